//! Follows a position that is taken apart by `/` and `%`.
//!
//! A dividend is its quotient times the divisor, plus its remainder. So what a branch shows of a row or
//! a column bounds the position too. A divisor may be zero where no division by it is made, so only
//! divisions that a fact or an index is made from are used, and others with the same two operands.

use std::rc::Rc;

use sikl_proof::Operation::{self, *};

use super::meaning::width;
use super::ranges::{Known, Ranges};
use super::relations::{Bound, Source};
use super::steps::{Id, Step};
use crate::llvm::{Value, opcode};
use crate::optimise::polynomial::Polynomial;

/// With more than this, those of the latest facts are followed.
const MOST_DIVISIONS: usize = 8;
/// Enough for three axes in any order.
const MOST_ROUNDS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Division {
    dividend: Value,
    divisor: Value,
    is_signed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Quotient,
    /// Without the bits of this mask. LLVM tests `i / 8 % 8` as `i & 56`.
    Remainder {
        cleared: i64,
    },
}

impl Division {
    /// The division that `value` is a part of.
    fn of(value: Value) -> Option<(Division, Part)> {
        let bits = value.ty().integer_bits().filter(|_| value.is_instruction())?;
        let [dividend, second] = value.operands()[..] else { return None };
        let power = |log: i64| {
            (1..i64::from(bits) - 1).contains(&log).then(|| value.ty().integer(1 << log))
        };
        let whole = Part::Remainder { cleared: 0 };
        let (divisor, is_signed, part) = match value.opcode() {
            opcode::DIVIDE => (second, false, Part::Quotient),
            opcode::SIGNED_DIVIDE => (second, true, Part::Quotient),
            opcode::REMAINDER => (second, false, whole),
            opcode::SIGNED_REMAINDER => (second, true, whole),
            opcode::SHIFT_RIGHT => (power(second.constant()?)?, false, Part::Quotient),
            opcode::AND => {
                let mask = second.constant().filter(|&mask| mask > 0)?;
                let cleared = (mask - 1) & !mask;
                let end = Some((mask | cleared) as u64 + 1).filter(|end| end.is_power_of_two())?;
                (power(end.ilog2().into())?, false, Part::Remainder { cleared })
            }
            _ => return None,
        };
        Some((Division { dividend, divisor, is_signed }, part))
    }

    fn operations(self) -> [Operation; 2] {
        if self.is_signed { [SignedDivide, SignedRemainder] } else { [Divide, Remainder] }
    }
}

impl Ranges<'_> {
    /// The division by something uniform that `value` is a part of.
    fn division(&mut self, value: Value) -> Option<(Division, Part)> {
        Division::of(value).filter(|(it, _)| self.uniformity.is_uniform(it.divisor))
    }

    /// The divisions that the facts are made from.
    fn tested_divisions(&mut self, known: Known) -> Rc<[Division]> {
        if let Some(tested) = self.divisions.get(&known) {
            return tested.clone();
        }
        let mut tested = Vec::new();
        for atom in self.bounds(known).iter().flat_map(Bound::atoms) {
            let mut part = self.polynomials.value(atom);
            while let Some((division, _)) = self.division(part).filter(|it| !tested.contains(&it.0))
            {
                tested.push(division);
                part = division.dividend;
            }
        }
        tested.truncate(MOST_DIVISIONS);
        self.divisions.entry(known).or_insert(tested.into()).clone()
    }

    /// Those of the values `id` of `dividend` that the facts about its parts allow.
    pub(super) fn by_parts(&mut self, dividend: Value, mut id: Id, known: Known) -> Id {
        let mut own = self.tested_divisions(known).to_vec();
        own.retain(|division| division.dividend == dividend);
        // What a row shows must be known before its column can add to it.
        for division in own.repeat(own.len().min(MOST_ROUNDS)) {
            id = self.put_together(division, id, known);
        }
        id
    }

    /// Likewise for an atom, by the parts of a cast of it or of a sum with it.
    pub(super) fn by_parts_of_others(&mut self, atom: Value, id: Id, known: Known) -> Id {
        let mut others = Vec::new();
        for &Division { dividend, .. } in self.tested_divisions(known).iter() {
            if dividend != atom {
                let sum = self.polynomials.of(dividend);
                others.push(self.bound(sum, Source::Value(dividend)));
            }
        }
        self.solved(atom, id, &others, known)
    }

    fn put_together(&mut self, division: Division, id: Id, known: Known) -> Id {
        let (bits, divisor) = (width(division.dividend), self.value(division.divisor, None));
        let [mut quotient, mut remainder] = division
            .operations()
            .map(|operation| self.steps.add(Step::Binary(operation, bits, id, divisor)));
        for value in division.dividend.users() {
            let is_own =
                |it: &(Division, Part)| it.0 == division && self.flow.is_reachable(value.block());
            let Some((_, part)) = Division::of(value).filter(is_own) else { continue };
            let mut own = self.value(value, known);
            match part {
                Part::Quotient => {
                    quotient = self.steps.common(bits, quotient, own);
                    quotient = self.by_parts(value, quotient, known);
                    // A kernel may also get the remainder by subtracting.
                    let left = self.left_over(division, value);
                    let left = self.sum(&left, known);
                    remainder = self.steps.common(bits, remainder, left);
                }
                Part::Remainder { cleared: 0 } => {
                    remainder = self.steps.common(bits, remainder, own);
                    remainder = self.by_parts(value, remainder, known);
                }
                Part::Remainder { cleared } => {
                    let cleared = self.steps.constant(cleared);
                    let low = self.steps.add(Step::Binary(And, bits, id, cleared));
                    own = self.steps.sum(bits, own, low);
                    remainder = self.steps.common(bits, remainder, own);
                }
            }
        }
        let multiple = self.steps.product(bits, quotient, divisor);
        let whole = self.steps.sum(bits, multiple, remainder);
        self.steps.common(bits, id, whole)
    }

    /// `dividend - quotient * divisor`
    fn left_over(&mut self, division: Division, quotient: Value) -> Polynomial {
        let multiple = self.polynomials.of(quotient).times(&self.polynomials.of(division.divisor));
        self.polynomials.of(division.dividend).plus(-1, &multiple)
    }

    /// What is left of the dividend when `atom`, if it is one part, is taken from it.
    pub(super) fn other_part(&mut self, atom: Value) -> Option<Bound> {
        let (division, part) = self.division(atom)?;
        let (Division { dividend, divisor, .. }, [divide, remainder]) =
            (division, division.operations());
        let (sum, source) = match part {
            Part::Quotient => {
                (self.left_over(division, atom), Source::Operation(remainder, dividend, divisor))
            }
            Part::Remainder { cleared: 0 } => {
                let sum = self.polynomials.of(dividend).plus(-1, &self.polynomials.of(atom));
                (sum, Source::Multiple(divide, dividend, divisor))
            }
            Part::Remainder { .. } => return None,
        };
        Some(self.bound(sum, source))
    }
}
