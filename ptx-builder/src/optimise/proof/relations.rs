//! Keeps what intervals forget: how two values that both vary relate.
//!
//! A fact `j <= t` bounds the difference `t - j`. A value that is a multiple of that difference plus
//! some rest, as polynomials, then has a second interval, and lies in both. The same gives an atom
//! its interval from a fact about `x + 1`.

use std::rc::Rc;

use sikl_proof::Operation::{self, *};
use sikl_proof::Relation::{self, *};

use super::meaning::{RELATIONS, checked, intrinsic, width};
use super::ranges::{Fact, Known, Ranges};
use super::steps::{Id, Step};
use crate::llvm::{Value, opcode};
use crate::optimise::polynomial::{Atom, Polynomial, exact_quotient};

/// A value is written in at most this many other ways.
const MOST_REWRITINGS: usize = 4;

/// A polynomial of which more is known than its atoms tell.
#[derive(Clone)]
pub(super) struct Bound {
    sum: Polynomial,
    /// The products in it that are not uniform.
    varying: Vec<Vec<Atom>>,
    source: Source,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    /// It is the subject of the fact.
    Subject(Fact),
    /// It is the fact's other operand less its subject.
    Difference(Fact),
    /// It is the result of this operation.
    Operation(Operation, Value, Value),
    /// It is the quotient by this division, times the divisor.
    Multiple(Operation, Value, Value),
    Value(Value),
    Step(Id),
}

impl Bound {
    pub(super) fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.varying.iter().flatten().copied()
    }

    /// The `scale` for which `sum - scale * self.sum` has none of the bound's varying terms.
    fn scale_in(&self, sum: &Polynomial) -> Option<i64> {
        let scale_of =
            |product| exact_quotient(sum.coefficient(product), self.sum.coefficient(product));
        let scale = scale_of(self.varying.first()?).filter(|_| sum.bits == self.sum.bits)?;
        let cancels = self.varying.iter().all(|product| scale_of(product) == Some(scale));
        (scale != 0 && cancels).then_some(scale)
    }
}

impl Ranges<'_> {
    pub(super) fn bound(&mut self, sum: Polynomial, source: Source) -> Bound {
        Bound { varying: self.varying(&sum), sum, source }
    }

    pub(super) fn varying(&mut self, sum: &Polynomial) -> Vec<Vec<Atom>> {
        let mut is_uniform =
            |&atom: &Atom| self.uniformity.is_uniform(self.polynomials.value(atom));
        let products = sum.terms().map(|(product, _)| product);
        products.filter(|product| !product.iter().all(&mut is_uniform)).map(Vec::from).collect()
    }

    /// The bounds that the facts give, latest first.
    pub(super) fn bounds(&mut self, known: Known) -> Rc<[Bound]> {
        let Some(index) = known else { return Rc::default() };
        if let Some(bounds) = self.bounds.get(&index) {
            return bounds.clone();
        }
        let (fact, mut bounds) = (self.facts[index], Vec::new());
        if fact.subject.ty().integer_bits().is_some() && !self.uniformity.is_uniform(fact.subject) {
            let subject = self.polynomials.of(fact.subject);
            let is_ordered = matches!(
                RELATIONS[fact.relation].0,
                Below | NotAbove | Less | NotGreater | NotEqual
            );
            if is_ordered && !self.uniformity.is_uniform(fact.other) {
                let difference = self.polynomials.of(fact.other).plus(-1, &subject);
                bounds.push(self.bound(difference, Source::Difference(fact)));
            }
            bounds.push(self.bound(subject, Source::Subject(fact)));
        }
        bounds.extend(self.bounds(fact.before).iter().cloned());
        self.bounds.entry(index).or_insert(bounds.into()).clone()
    }

    fn step_of(&mut self, bound: &Bound, known: Known) -> Id {
        let (bits, fact) = match bound.source {
            Source::Step(id) => return id,
            Source::Value(value) => return self.value(value, known),
            Source::Operation(operation, a, b) => {
                let [a, b] = [a, b].map(|value| self.value(value, known));
                return self.steps.add(Step::Binary(operation, bound.sum.bits, a, b));
            }
            Source::Multiple(divide, a, b) => {
                let ([a, b], bits) = ([a, b].map(|value| self.value(value, known)), bound.sum.bits);
                let quotient = self.steps.add(Step::Binary(divide, bits, a, b));
                return self.steps.product(bits, quotient, b);
            }
            Source::Subject(fact) | Source::Difference(fact) => (bound.sum.bits, fact),
        };
        let relation = RELATIONS[fact.relation].0;
        let [subject, other] =
            [fact.subject, fact.other].map(|value| self.value(value, fact.earlier));
        if let Source::Subject(_) = bound.source {
            return self.steps.add(Step::Where(relation, bits, subject, other));
        }
        let (zero, difference) = (
            self.steps.constant(0),
            match relation {
                Below | NotAbove => Step::Binary(SaturatingSubtract, bits, other, subject),
                Less | NotGreater => Step::Binary(SignedExcess, bits, other, subject),
                _ => Step::Binary(Subtract, bits, other, subject),
            },
        );
        let difference = self.steps.add(difference);
        match relation {
            NotAbove | NotGreater => difference,
            _ => self.steps.add(Step::Where(NotEqual, bits, difference, zero)),
        }
    }

    /// What an atom's definition says: a loop's variable has its trips, and a minimum or a maximum
    /// is as far from one operand as that is from the other.
    fn bounds_of(&mut self, atom: Value) -> Vec<Bound> {
        if atom.is(opcode::PHI) {
            return self.trips(atom.block()).bounds.clone();
        }
        let Some(operation) = intrinsic(atom, false) else { return Vec::new() };
        let (a, b, whole) = (atom.operands()[0], atom.operands()[1], self.polynomials.of(atom));
        let excess = if matches!(operation, SignedMin | SignedMax) {
            SignedExcess
        } else {
            SaturatingSubtract
        };
        let orders =
            if operation == SaturatingSubtract { vec![(a, b)] } else { vec![(a, b), (b, a)] };
        let bound = |(a, b)| {
            let above = whole.plus(-1, &self.polynomials.of(a));
            let (sum, source) = match operation {
                Min | SignedMin => {
                    (self.polynomials.of(a).plus(-1, &whole), Source::Operation(excess, a, b))
                }
                Max | SignedMax => (above, Source::Operation(excess, b, a)),
                _ => (above.plus(1, &self.polynomials.of(b)), Source::Operation(excess, b, a)),
            };
            self.bound(sum, source)
        };
        orders.into_iter().map(bound).collect()
    }

    /// The bound with each minimum or maximum in it written by one of its operands. A loop up to
    /// `min(x + r, n)` then relates its variable to `x`.
    pub(super) fn without_clamps(&mut self, bound: &Bound, known: Known) -> Vec<Bound> {
        let mut all = Vec::new();
        for product in &bound.varying {
            let [atom] = product[..] else { continue };
            let atom = Some(self.polynomials.value(atom)).filter(|atom| atom.is(opcode::CALL));
            for clamp in atom.map(|atom| self.bounds_of(atom)).unwrap_or_default() {
                let scale =
                    exact_quotient(bound.sum.coefficient(product), clamp.sum.coefficient(product));
                let Some(scale) = scale.map(i64::wrapping_neg) else { continue };
                let [whole, part] = [bound, &clamp].map(|bound| self.step_of(bound, known));
                let factor = self.steps.constant(scale);
                let part = self.steps.product(bound.sum.bits, part, factor);
                let id = self.steps.sum(bound.sum.bits, whole, part);
                all.push(self.bound(bound.sum.plus(scale, &clamp.sum), Source::Step(id)));
            }
        }
        all
    }

    /// The bounds of several terms that `sum` holds whole, each with its scale.
    fn bounds_in(&mut self, sum: &Polynomial, known: Known) -> Vec<(Bound, i64)> {
        let varying = self.varying(sum);
        if varying.len() < 2 {
            return Vec::new();
        }
        let mut bounds = Vec::new();
        for product in varying {
            if let [atom] = product[..] {
                bounds.extend(self.bounds_of(self.polynomials.value(atom)));
            }
            for atom in product {
                bounds.extend(self.other_part(self.polynomials.value(atom)));
            }
        }
        let facts = self.bounds(known);
        let several = bounds.iter().chain(facts.iter()).filter(|bound| bound.varying.len() > 1);
        let scaled = several.filter_map(|bound| Some((bound.clone(), bound.scale_in(sum)?)));
        scaled.take(MOST_REWRITINGS).collect()
    }

    /// The values of `sum`, by its atoms and by every bound that it holds.
    pub(super) fn sum(&mut self, sum: &Polynomial, known: Known) -> Id {
        let mut id = self.term_by_term(sum, known);
        for (bound, scale) in self.bounds_in(sum, known) {
            id = self.within_bound(id, sum, (&bound, scale), known);
        }
        id
    }

    fn term_by_term(&mut self, sum: &Polynomial, known: Known) -> Id {
        let mut total = self.steps.constant(0);
        for (product, coefficient) in sum.terms() {
            let mut term = self.steps.constant(coefficient);
            for &atom in product {
                let factor = self.value(self.polynomials.value(atom), known);
                term = self.steps.product(sum.bits, factor, term);
            }
            total = self.steps.sum(sum.bits, term, total);
        }
        total
    }

    /// Those of the values `id` of `sum` that the bound allows.
    fn within_bound(
        &mut self,
        id: Id,
        sum: &Polynomial,
        (bound, scale): (&Bound, i64),
        known: Known,
    ) -> Id {
        let rest = self.sum(&sum.plus(scale.wrapping_neg(), &bound.sum), known);
        let (part, scale) = (self.step_of(bound, known), self.steps.constant(scale));
        let part = self.steps.product(sum.bits, part, scale);
        let whole = self.steps.sum(sum.bits, part, rest);
        self.steps.common(sum.bits, id, whole)
    }

    /// Those of the values `id` of `value` that its relations allow.
    pub(super) fn related(&mut self, value: Value, mut id: Id, known: Known) -> Id {
        let sum = self.polynomials.of(value);
        let varying = self.varying(&sum);
        if let [product] = &varying[..]
            && let [atom] = product[..]
            && self.polynomials.value(atom) == value
        {
            let bounds = self.bounds(known);
            return self.solved(value, id, &bounds, known);
        }
        let operands = match checked(value) {
            Some((Add | Subtract, a, b)) => vec![a, b],
            _ if [opcode::ADD, opcode::SUBTRACT, opcode::OR].iter().any(|&adds| value.is(adds)) => {
                value.operands()
            }
            _ => return id,
        };
        let operands: Vec<_> =
            operands.into_iter().map(|operand| self.polynomials.of(operand)).collect();
        if operands
            .iter()
            .any(|operand| self.varying(operand).iter().any(|term| !varying.contains(term)))
        {
            let cancelled = self.sum(&sum, known);
            return self.steps.common(sum.bits, id, cancelled);
        }
        for (bound, scale) in self.bounds_in(&sum, known) {
            // Each bound is used where its terms first meet.
            let is_used = matches!(bound.source, Source::Subject(fact) if fact.subject == value)
                || operands.iter().any(|operand| bound.scale_in(operand).is_some());
            if !is_used {
                id = self.within_bound(id, &sum, (&bound, scale), known);
            }
        }
        id
    }

    /// Narrows an atom by each bound in which nothing else varies, also through a cast.
    pub(super) fn solved(&mut self, atom: Value, mut id: Id, bounds: &[Bound], known: Known) -> Id {
        let bits = width(atom);
        for bound in bounds {
            let [product] = &bound.varying[..] else { continue };
            let [only] = product[..] else { continue };
            let only = self.polynomials.value(only);
            let is_cast = [opcode::ZERO_EXTEND, opcode::SIGN_EXTEND, opcode::TRUNCATE]
                .iter()
                .any(|&cast| only.is(cast) && only.operands()[0] == atom);
            let is_used = matches!(bound.source, Source::Subject(fact) if fact.subject == atom);
            let alone = Polynomial::term(bound.sum.bits, product, 1);
            let scale = bound.scale_in(&alone).filter(|_| !is_used && (is_cast || only == atom));
            let Some(scale) = scale else { continue };
            let rest = self.term_by_term(&alone.plus(-scale, &bound.sum), known);
            let (part, scale) = (self.step_of(bound, known), self.steps.constant(scale));
            let part = self.steps.product(alone.bits, part, scale);
            let mut allowed = self.steps.sum(alone.bits, part, rest);
            if is_cast && only.is(opcode::TRUNCATE) {
                // Its low bits tell nothing of a value that does not fit them.
                let outside =
                    self.steps.outside(bits, id, -1 << (alone.bits - 1), !(-1 << (alone.bits - 1)));
                allowed = self.steps.add(Step::Join(allowed, outside));
            } else if is_cast {
                allowed = self.steps.add(Step::Truncate(bits, allowed));
            }
            id = self.steps.common(bits, id, allowed);
        }
        id
    }

    /// A step that has no value unless `left` can stand in `relation` to `right`, by their difference.
    /// `None` if nothing relates them.
    pub(super) fn by_difference(
        &mut self,
        left: Value,
        relation: usize,
        right: Value,
        known: Known,
    ) -> Option<Id> {
        let (relation, small, large): (Relation, _, _) = match RELATIONS[relation] {
            (Below | NotAbove | Less | NotGreater, _, swapped) => {
                (RELATIONS[swapped].0, right, left)
            }
            (relation, ..) => (relation, left, right),
        };
        let [first, second] = [small, large].map(|value| self.polynomials.of(value));
        let (difference, bits) = (second.plus(-1, &first), first.bits);
        let cancels = self.varying(&difference).len()
            < self.varying(&first).len() + self.varying(&second).len();
        if !cancels && self.bounds_in(&difference, known).is_empty() {
            return None;
        }
        let (difference, zero) = (self.sum(&difference, known), self.steps.constant(0));
        let largest = match relation {
            Equal | NotEqual => {
                return Some(self.steps.add(Step::Where(relation, bits, difference, zero)));
            }
            Above | NotBelow => -1,
            _ => !(-1 << (bits - 1)),
        };
        // `large` is `small + difference`, and so is the smaller only if that sum wraps.
        let room =
            Step::Binary(Subtract, bits, self.steps.constant(largest), self.value(small, known));
        let wraps = Step::Where(Above, bits, difference, self.steps.add(room));
        let wraps = self.steps.add(wraps);
        if matches!(relation, Above | Greater) {
            return Some(wraps);
        }
        let is_same = self.steps.add(Step::Where(Equal, bits, difference, zero));
        Some(self.steps.add(Step::Join(wraps, is_same)))
    }
}
