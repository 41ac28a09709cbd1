//! Arithmetic on ranges of machine integers. Every result holds all that the machine could compute.
//!
//! Ends have at most 64 bits, so working on them in 128 is exact. The tests try every interval of four bits.

use crate::step::{Operation, Relation};

/// The integers from `low` to `high`, read as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    low: i128,
    high: i128,
}

impl Interval {
    pub(super) const EMPTY: Self = Interval { low: 1, high: 0 };

    fn new(low: i128, high: i128) -> Self {
        if low <= high { Interval { low, high } } else { Self::EMPTY }
    }

    pub(super) fn exactly(value: i64) -> Self {
        Self::new(value.into(), value.into())
    }

    pub(super) fn any(bits: u8) -> Self {
        Self::new(-1 << (bits - 1), (1 << (bits - 1)) - 1)
    }

    pub(super) fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    pub(super) fn join(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self::new(self.low.min(other.low), self.high.max(other.high)),
        }
    }

    fn within(self, low: i128, high: i128) -> Self {
        if self.is_empty() { self } else { Self::new(self.low.max(low), self.high.min(high)) }
    }

    /// The same bits, read as unsigned.
    pub(super) fn unsigned(self, bits: u8) -> Self {
        self.unsigned_halves(bits).into_iter().fold(Self::EMPTY, Self::join)
    }

    fn unsigned_halves(self, bits: u8) -> [Self; 2] {
        let negative = self.within(i128::MIN, -1);
        [
            self.within(0, i128::MAX),
            Self::new(negative.low + (1 << bits), negative.high + (1 << bits)),
        ]
    }

    /// The low `bits` bits of the values.
    pub(super) fn wrapped(self, bits: u8) -> Self {
        let wrap = |value: i128| value << (128 - bits) >> (128 - bits);
        let (low, high) = (wrap(self.low), wrap(self.high));
        match self.high.checked_sub(self.low) {
            _ if self.is_empty() => self,
            // The ends are as far apart as before only if no value between them wraps.
            Some(width) if width == high - low => Self::new(low, high),
            _ => Self::any(bits),
        }
    }

    /// At least `self` and `new`. An end that moves jumps ahead, so that loops take few passes: first
    /// to where counters and indices usually end, and far enough from the limit not to wrap.
    pub(super) fn grown_to(self, new: Self, bits: u8) -> Self {
        let (all, both, far) =
            (Self::any(bits), self.join(new), 1 << bits.saturating_sub(2).min(40));
        if self.is_empty() {
            return both;
        }
        let low =
            [self.low, 1, 0, -far].into_iter().find(|&low| low <= both.low).unwrap_or(all.low);
        let high = [self.high, far].into_iter().find(|&high| high >= both.high).unwrap_or(all.high);
        Self::new(low, high).within(all.low, all.high)
    }

    pub(super) fn apply(self, operation: Operation, other: Self, bits: u8) -> Self {
        if self.is_empty() || other.is_empty() {
            return Self::EMPTY;
        }
        let (a, b, x, y) = (self, other, self.unsigned(bits), other.unsigned(bits));
        let (low, high) = match operation {
            Operation::Add => (a.low + b.low, a.high + b.high),
            Operation::Subtract => (a.low - b.high, a.high - b.low),
            Operation::Multiply => {
                let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
                (
                    corners.into_iter().fold(i128::MAX, i128::min),
                    corners.into_iter().fold(i128::MIN, i128::max),
                )
            }
            // Dividing by zero is undefined, so the kernel has a check or a branch before this.
            Operation::Divide => (x.low / y.high.max(1), x.high / y.low.max(1)),
            // Between two multiples of the divisor, the remainder grows with the dividend.
            Operation::Remainder
                if y.low == y.high && y.low > 0 && x.low / y.low == x.high / y.low =>
            {
                (x.low % y.low, x.high % y.low)
            }
            Operation::Remainder => (0, x.high.min((y.high - 1).max(0))),
            Operation::ShiftRight if y.high < bits.into() => (x.low >> y.high, x.high >> y.low),
            Operation::ShiftRight => return Self::any(bits),
            Operation::And if y.low == y.high && keeps_order(x, y.low) => {
                (x.low & y.low, x.high & y.low)
            }
            Operation::And => (0, x.high.min(y.high)),
            // Neither sets a bit above the highest of its operands.
            Operation::Merge => (0, all_ones(x.high | y.high)),
            Operation::Min => (x.low.min(y.low), x.high.min(y.high)),
            Operation::Max => (x.low.max(y.low), x.high.max(y.high)),
            Operation::SignedMin => (a.low.min(b.low), a.high.min(b.high)),
            Operation::SignedMax => (a.low.max(b.low), a.high.max(b.high)),
            Operation::SaturatingSubtract => ((x.low - y.high).max(0), (x.high - y.low).max(0)),
        };
        Self::new(low, high).wrapped(bits)
    }

    /// The values that stand in `relation` to some value of `other`.
    pub(super) fn narrowed(self, relation: Relation, other: Self, bits: u8) -> Self {
        if other.is_empty() {
            return other;
        }
        let y = other.unsigned(bits);
        let unsigned = |low, high| {
            self.unsigned_halves(bits)
                .into_iter()
                .map(|half| half.within(low, high).wrapped(bits))
                .fold(Self::EMPTY, Self::join)
        };
        match relation {
            Relation::Equal => self.within(other.low, other.high),
            Relation::NotEqual if other.low == other.high => {
                self.within(i128::MIN, other.low - 1).join(self.within(other.low + 1, i128::MAX))
            }
            Relation::NotEqual => self,
            Relation::Below => unsigned(0, y.high - 1),
            Relation::NotAbove => unsigned(0, y.high),
            Relation::Above => unsigned(y.low + 1, i128::MAX),
            Relation::NotBelow => unsigned(y.low, i128::MAX),
            Relation::Less => self.within(i128::MIN, other.high - 1),
            Relation::NotGreater => self.within(i128::MIN, other.high),
            Relation::Greater => self.within(other.low + 1, i128::MAX),
            Relation::NotLess => self.within(other.low, i128::MAX),
        }
    }
}

/// `value` with every bit below its highest set.
fn all_ones(value: i128) -> i128 {
    (1 << (128 - value.leading_zeros())) - 1
}

/// Whether `& mask` never decreases over `values`: among the bits that vary, it clears only the lowest.
fn keeps_order(values: Interval, mask: i128) -> bool {
    let cleared = !mask & all_ones(values.low ^ values.high);
    cleared == all_ones(cleared)
}

#[cfg(test)]
mod tests {
    use super::Operation::*;
    use super::Relation::*;
    use super::*;

    const BITS: u8 = 4;

    fn every_interval() -> impl Iterator<Item = Interval> {
        (-8..8).flat_map(|low| (low..8).map(move |high| Interval::new(low, high)))
    }

    /// Calls `check` for every pair of 4-bit intervals, and then what it gives for every pair of their values.
    fn for_every_pair<Check: Fn(i128, i128)>(check: impl Fn(Interval, Interval) -> Check) {
        for (a, b) in every_interval().flat_map(|a| every_interval().map(move |b| (a, b))) {
            let check = check(a, b);
            (a.low..=a.high).for_each(|a| (b.low..=b.high).for_each(|b| check(a, b)));
        }
    }

    fn holds(interval: Interval, value: i128) -> bool {
        (interval.low..=interval.high).contains(&(((value + 8) & 15) - 8))
    }

    #[test]
    fn operations_hold_every_result() {
        type Machine = fn(i128, i128) -> Option<i128>;
        let operations: [(Operation, Machine); 14] = [
            (Add, |a, b| Some(a + b)),
            (Subtract, |a, b| Some(a - b)),
            (Multiply, |a, b| Some(a * b)),
            (Divide, |a, b| (a & 15).checked_div(b & 15)),
            (Remainder, |a, b| (a & 15).checked_rem(b & 15)),
            (ShiftRight, |a, b| Some((a & 15) >> (b & 15))),
            (And, |a, b| Some(a & b)),
            (Merge, |a, b| Some(a | b)),
            (Merge, |a, b| Some(a ^ b)),
            (Min, |a, b| Some((a & 15).min(b & 15))),
            (Max, |a, b| Some((a & 15).max(b & 15))),
            (SignedMin, |a, b| Some(a.min(b))),
            (SignedMax, |a, b| Some(a.max(b))),
            (SaturatingSubtract, |a, b| Some(((a & 15) - (b & 15)).max(0))),
        ];
        for (operation, machine) in operations {
            for_every_pair(|x, y| {
                let result = x.apply(operation, y, BITS);
                move |a, b| {
                    assert!(
                        machine(a, b).is_none_or(|value| holds(result, value)),
                        "{operation:?} {x:?} {y:?}"
                    )
                }
            });
        }
    }

    #[test]
    fn narrowing_keeps_every_value_that_can_compare_so() {
        type Machine = fn(i128, i128) -> bool;
        let relations: [(Relation, Machine); 10] = [
            (Equal, |a, b| a == b),
            (NotEqual, |a, b| a != b),
            (Below, |a, b| a & 15 < b & 15),
            (NotBelow, |a, b| a & 15 >= b & 15),
            (Above, |a, b| a & 15 > b & 15),
            (NotAbove, |a, b| a & 15 <= b & 15),
            (Less, |a, b| a < b),
            (NotLess, |a, b| a >= b),
            (Greater, |a, b| a > b),
            (NotGreater, |a, b| a <= b),
        ];
        for (relation, machine) in relations {
            for_every_pair(|x, y| {
                let result = x.narrowed(relation, y, BITS);
                move |a, b| assert!(!machine(a, b) || holds(result, a), "{relation:?} {x:?} {y:?}")
            });
        }
    }

    #[test]
    fn casts_and_growth_hold_every_value() {
        for_every_pair(|x, y| {
            let (grown, wide, narrow) = (x.grown_to(y, BITS), x.unsigned(BITS), x.wrapped(2));
            move |a, b| {
                assert!(holds(grown, a) && holds(grown, b), "{x:?} {y:?}");
                assert!((wide.low..=wide.high).contains(&(a & 15)), "{x:?}");
                assert!((narrow.low..=narrow.high).contains(&(((a + 2) & 3) - 2)), "{x:?}");
            }
        });
    }
}
