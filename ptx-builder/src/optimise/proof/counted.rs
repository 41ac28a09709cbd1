//! Bounds a loop's variables by the number of its trips.
//!
//! Say that the only way round needs two values to differ, and that their difference changes by a
//! constant on each trip. It is then zero on some trip `last`, and no later trip is made. So a
//! variable with a fixed step is `start + trip * step`, for a `trip` from zero to `last`. All of this
//! wraps as the kernel does: a countdown from zero allows every trip.

use std::rc::Rc;

use sikl_proof::Operation::*;
use sikl_proof::Relation::*;

use super::meaning::{Logic, NOT_EQUAL, RELATIONS, intrinsic, width};
use super::ranges::{Fact, Ranges};
use super::relations::{Bound, Source};
use super::steps::{Id, Step};
use crate::llvm::{Block, Value, opcode};
use crate::optimise::polynomial::Polynomial;
use crate::optimise::round::{Progression, Round};

/// What a loop's tests say of its trips.
#[derive(Default)]
pub(super) struct Trips {
    limits: Vec<Limit>,
    /// What these say of differences.
    pub(super) bounds: Vec<Bound>,
}

struct Limit {
    bits: u8,
    last: Option<Polynomial>,
    /// From zero to `last`. That covers both the trips made before one and those left after it.
    trip: Id,
    test: Fact,
}

impl Ranges<'_> {
    pub(super) fn trips(&mut self, header: Block) -> Rc<Trips> {
        if let Some(trips) = self.trips.get(&header) {
            return trips.clone();
        }
        let trips =
            Round::at(header, self.flow).map(|round| self.count(&round)).unwrap_or_default();
        self.trips.entry(header).or_insert(trips.into()).clone()
    }

    fn count(&mut self, round: &Round<'_>) -> Trips {
        let [entry, back] = [round.from, round.latch].map(|from| self.known_on(from, round.header));
        let mut trips = Trips::default();
        for test in self.latest_first(back).collect::<Vec<_>>() {
            // Each fact is there in both orders, and this takes one.
            if !test.is_first_order()
                || !matches!(RELATIONS[test.relation].0, NotEqual | Below | Above | Less | Greater)
            {
                continue;
            }
            let difference =
                self.polynomials.of(test.other).plus(-1, &self.polynomials.of(test.subject));
            let Some((last, most, closing)) = self.last_trip(&difference, test, round) else {
                continue;
            };
            let bits = difference.bits;
            let trip = Step::Where(NotAbove, bits, self.steps.add(Step::Any(bits)), most);
            let trip = self.steps.add(trip);
            // A loop of `n` trips has no last one if `n` is zero.
            let trip = self.if_launch_allows(trip, entry, None);
            let closing = self.steps.constant(closing);
            let left = self.steps.product(bits, trip, closing);
            trips.bounds.push(self.bound(difference, Source::Step(left)));
            trips.limits.push(Limit { bits, last, trip, test });
        }
        for variable in round.header.phis() {
            if let Some(Limit { trip, .. }) =
                trips.limits.iter().find(|limit| variable.ty().width() == Some(limit.bits.into()))
                && let Some(Progression { first, change }) = self.progression(variable, round)
                && !self.varying(&first).is_empty()
            {
                let step = self.sum(&change, entry);
                let moved = self.steps.product(first.bits, *trip, step);
                let distance = self.polynomials.of(variable).plus(-1, &first);
                trips.bounds.push(self.bound(distance, Source::Step(moved)));
            }
        }
        let loosened: Vec<Bound> =
            trips.bounds.iter().flat_map(|bound| self.without_clamps(bound, entry)).collect();
        trips.bounds.extend(loosened);
        trips
    }

    /// Whether it is the variable of a loop that has a count of trips, and steps by one.
    pub(super) fn is_counter(&mut self, value: Value) -> bool {
        let round = value.is(opcode::PHI).then(|| Round::at(value.block(), self.flow)).flatten();
        let progression = round.and_then(|round| self.progression(value, &round));
        progression
            .is_some_and(|progression| matches!(progression.change.as_constant(), Some(1 | -1)))
            && !self.trips(value.block()).limits.is_empty()
    }

    fn progression(&mut self, variable: Value, round: &Round<'_>) -> Option<Progression> {
        variable.ty().integer_bits()?;
        round.progression(&self.polynomials.of(variable), &mut self.polynomials)
    }

    /// A trip on which `difference` is zero, as a polynomial if there is one and as a step, and what
    /// each trip takes from the difference.
    fn last_trip(
        &mut self,
        difference: &Polynomial,
        test: Fact,
        round: &Round<'_>,
    ) -> Option<(Option<Polynomial>, Id, i64)> {
        let Progression { first, change } = round.progression(difference, &mut self.polynomials)?;
        let closing = change.as_constant()?.checked_neg().filter(|&closing| closing != 0)?;
        let (bits, entry) = (first.bits, self.known_on(round.from, round.header));
        if let Some(last) = first.divided(closing) {
            let most = self.sum(&last, entry);
            return Some((Some(last), most, closing));
        }
        // Only a loop that ends on `==` is likely to meet its end exactly. If not, any trip may be made.
        (RELATIONS[test.relation].0 == NotEqual).then_some(())?;
        let distance = self.sum(&first.divided(closing.signum())?, entry);
        let [zero, any, step] = [0, -1, closing.abs()].map(|number| self.steps.constant(number));
        let [quotient, rest] = [Divide, Remainder]
            .map(|operation| self.steps.add(Step::Binary(operation, bits, distance, step)));
        let misses = self.steps.add(Step::Where(NotEqual, bits, rest, zero));
        let endless = self.steps.add(Step::Gate(any, misses));
        Some((None, self.steps.add(Step::Join(quotient, endless)), closing))
    }

    /// The values of `variable`, which starts among those of `start`. Beside them, whether the loop
    /// compares it by order, which can bound it more closely. `None` for any other kind of loop.
    pub(super) fn counted(&mut self, variable: Value, start: Id) -> Option<(Id, bool)> {
        let (round, bits) = (Round::at(variable.block(), self.flow)?, width(variable));
        let Progression { first, change } = self.progression(variable, &round)?;
        let (trips, entry) = (self.trips(round.header), self.known_on(round.from, round.header));
        let (step, mut all) = (self.sum(&change, entry), None);
        for limit in &trips.limits {
            let trip = match limit.bits {
                same if same == bits => limit.trip,
                fewer if fewer < bits => self.steps.add(Step::Unsigned(fewer, limit.trip)),
                _ => self.steps.add(Step::Truncate(bits, limit.trip)),
            };
            let moved = self.steps.product(bits, trip, step);
            let mut id = self.steps.sum(bits, moved, start);
            // Intervals forget that an item which starts later also makes fewer trips.
            if let Some(last) = limit.last.as_ref().filter(|last| last.bits == bits)
                && !self.varying(&first).is_empty()
            {
                let end = first.plus(1, &change.times(last));
                let from_end = Step::Binary(Subtract, bits, self.sum(&end, entry), moved);
                let from_end = self.steps.add(from_end);
                id = self.steps.common(bits, id, from_end);
                if let Some(end) = self.end_of_span(variable, &change, &round, limit) {
                    let below_end = Step::Where(Below, bits, id, self.value(end, entry));
                    id = self.steps.add(below_end);
                } else if !self.varying(last).is_empty()
                    && self.varying(&first).iter().all(|term| end.coefficient(term) != 0)
                {
                    id = self.steps.as_data(id);
                }
            }
            all = Some(all.map_or(id, |earlier| self.steps.common(bits, earlier, id)));
        }
        let back = self.known_on(round.latch, round.header);
        let next = round.start_and_next(variable)?.1;
        let is_ordered = self.latest_first(back).any(|fact| {
            [variable, next].contains(&fact.subject)
                && !matches!(RELATIONS[fact.relation].0, Equal | NotEqual)
        });
        Some((all?, is_ordered))
    }

    /// `step_by` makes `distance / step` trips, rounded up. If that is not zero, then `distance` is
    /// `end - start`, and `trip * step` is below it. With no trip to make, the loop runs on past `end`.
    fn end_of_span(
        &mut self,
        variable: Value,
        step: &Polynomial,
        round: &Round<'_>,
        limit: &Limit,
    ) -> Option<Value> {
        let start = round.start_and_next(variable)?.0;
        // The trips are counted up to their number, or down from it.
        let starts =
            round.header.phis().into_iter().filter_map(|phi| Some(round.start_and_next(phi)?.0));
        let count = limit.last.as_ref()?.plus(1, &Polynomial::constant(limit.bits, 1));
        let trips = starts
            .chain([limit.test.subject, limit.test.other])
            .find(|&trips| trips.ty() == variable.ty() && self.polynomials.of(trips) == count)?;
        let distance = self.rounded_up_quotient(trips, step)?;
        let saturates = intrinsic(distance, false) == Some(SaturatingSubtract);
        let ends = (saturates || distance.is(opcode::SUBTRACT)).then(|| distance.operands())?;
        let end = (ends[1] == start).then_some(ends[0])?;
        // If the difference saturates, each of these follows from any other.
        let entry = self.known_on(round.from, round.header);
        let has_a_trip = self.latest_first(entry).any(|fact| match RELATIONS[fact.relation].0 {
            NotEqual => {
                saturates
                    && [trips, distance].contains(&fact.subject)
                    && fact.other.constant() == Some(0)
            }
            Below => (fact.subject, fact.other) == (start, end),
            _ => false,
        });
        has_a_trip.then_some(end)
    }

    /// `distance`, if `trips` is `distance.div_ceil(step)`.
    fn rounded_up_quotient(&mut self, trips: Value, step: &Polynomial) -> Option<Value> {
        let operands = |value: Value, operation| value.is(operation).then(|| value.operands());
        // The value that `value` divides by `step`, or takes the remainder of. LLVM uses bits for a power of two.
        let mut divided = |value: Value, plain: u32, with_bits: u32, bits: fn(i64) -> i64| {
            let is_power = |by: Value| {
                step.as_constant()
                    .is_some_and(|step| step.count_ones() == 1 && by.constant() == Some(bits(step)))
            };
            let by_step =
                operands(value, plain).filter(|operands| self.polynomials.of(operands[1]) == *step);
            by_step
                .or_else(|| operands(value, with_bits).filter(|operands| is_power(operands[1])))
                .map(|operands| operands[0])
        };
        // LLVM rounds a half up by taking the other half away.
        if let Some(parts) = operands(trips, opcode::SUBTRACT) {
            let halved = operands(parts[1], opcode::SHIFT_RIGHT)?;
            let is_half = halved[0] == parts[0] && halved[1].constant() == Some(1);
            return (is_half && step.as_constant() == Some(2)).then_some(parts[0]);
        }
        let sum = operands(trips, opcode::ADD)?;
        let (quotient, rounding) =
            if sum[0].is(opcode::ZERO_EXTEND) { (sum[1], sum[0]) } else { (sum[0], sum[1]) };
        let distance = divided(quotient, opcode::DIVIDE, opcode::SHIFT_RIGHT, |step| {
            step.trailing_zeros().into()
        })?;
        let flag =
            Some(operands(rounding, opcode::ZERO_EXTEND)?[0]).filter(|&flag| width(flag) == 1)?;
        let Logic::Compare(NOT_EQUAL, remainder, zero) = Logic::of(flag, true) else { return None };
        let is_rounded_up = zero.constant() == Some(0)
            && divided(remainder, opcode::REMAINDER, opcode::AND, |step| step.wrapping_sub(1))
                == Some(distance);
        is_rounded_up.then_some(distance)
    }
}
