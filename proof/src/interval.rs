//! Arithmetic on ranges of machine integers. Every result holds all that the machine could compute.
//!
//! Ends have at most 64 bits, so working on them in 128 is exact. The tests try every interval of four bits.

use crate::step::{Operation, Relation};

/// The integers from `low` to `high` in steps of `stride`, read as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    low: i128,
    high: i128,
    /// It divides `high - low`, and is zero only if that is.
    stride: u128,
}

impl Interval {
    pub(super) const EMPTY: Self = Interval { low: 1, high: 0, stride: 1 };

    fn new(low: i128, high: i128) -> Self {
        Self::spaced(low, high, 1)
    }

    /// From `low` up to at most `high`.
    fn spaced(low: i128, high: i128, stride: u128) -> Self {
        let distance = high.abs_diff(low);
        if low > high {
            Self::EMPTY
        } else if stride == 0 || stride > distance {
            Interval { low, high: low, stride: 0 }
        } else {
            Interval { low, high: high - excess(distance, stride), stride }
        }
    }

    /// The integers from `low` to `high` that differ from `anchor` by a multiple of `stride`, which is not zero.
    fn through(anchor: i128, stride: u128, low: i128, high: i128) -> Self {
        let first = match excess(anchor.abs_diff(low), stride) {
            excess if anchor >= low || excess == 0 => low + excess,
            excess => low + (stride as i128 - excess),
        };
        Self::spaced(first, high, stride)
    }

    pub(super) fn exactly(value: i64) -> Self {
        Self::new(value.into(), value.into())
    }

    pub(super) fn below(count: i64) -> Self {
        Self::new(0, (count - 1).max(0).into())
    }

    pub(super) fn any(bits: u8) -> Self {
        Self::new(-1 << (bits - 1), (1 << (bits - 1)) - 1)
    }

    pub(super) fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub(super) fn join(self, other: Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other,
            (_, true) => self,
            _ => Self::spaced(
                self.low.min(other.low),
                self.high.max(other.high),
                gcd(gcd(self.stride, other.stride), self.low.abs_diff(other.low)),
            ),
        }
    }

    fn within(self, low: i128, high: i128) -> Self {
        match (self.low.max(low), self.high.min(high)) {
            (low, high) if low > high => Self::EMPTY,
            ends if ends == (self.low, self.high) => self,
            (low, high) => Self::through(self.low, self.stride, low, high),
        }
    }

    /// The same bits, read as unsigned.
    pub(super) fn unsigned(self, bits: u8) -> Self {
        if self.low >= 0 {
            return self;
        }
        self.unsigned_halves(bits).into_iter().fold(Self::EMPTY, Self::join)
    }

    fn unsigned_halves(self, bits: u8) -> [Self; 2] {
        let Interval { low, high, stride } = self.within(i128::MIN, -1);
        [self.within(0, i128::MAX), Self::spaced(low + (1 << bits), high + (1 << bits), stride)]
    }

    /// The low `bits` bits of the values.
    pub(super) fn wrapped(self, bits: u8) -> Self {
        let wrap = |value: i128| value << (128 - bits) >> (128 - bits);
        let (low, high, all) = (wrap(self.low), wrap(self.high), Self::any(bits));
        match self.high.checked_sub(self.low) {
            _ if self.is_empty() => self,
            // The ends are as far apart as before only if no value between them wraps.
            Some(width) if width == high - low => Interval { low, high, ..self },
            _ => Self::through(low, gcd(self.stride, 1 << bits), all.low, all.high),
        }
    }

    /// At least `self` and `new`. An end that moves jumps ahead, so that loops take few passes: first
    /// to where counters and indices usually end, and far enough from the limit not to wrap.
    pub(super) fn grown_to(self, new: Self, bits: u8) -> Self {
        let (all, both, far) =
            (Self::any(bits), self.join(new), 1 << bits.saturating_sub(2).min(40));
        if self.is_empty() || both == self {
            return both;
        }
        let low =
            [self.low, 1, 0, -far].into_iter().find(|&low| low <= both.low).unwrap_or(all.low);
        let high = [self.high, far].into_iter().find(|&high| high >= both.high).unwrap_or(all.high);
        Self::through(both.low, both.stride, low.max(all.low), high.min(all.high))
    }

    pub(super) fn apply(self, operation: Operation, other: Self, bits: u8) -> Self {
        if self.is_empty() || other.is_empty() {
            return Self::EMPTY;
        }
        let (a, b, x, y) = (self, other, self.unsigned(bits), other.unsigned(bits));
        let is_shift_defined = y.high < bits.into();
        let result = match operation {
            Operation::Add => Self::spaced(a.low + b.low, a.high + b.high, gcd(a.stride, b.stride)),
            Operation::Subtract => a.minus(b),
            Operation::Multiply => a.times(b),
            // Dividing by zero is undefined, so the kernel has a check or a branch before this.
            Operation::Divide => x.over(y.within(1, i128::MAX)),
            Operation::Remainder => x.modulo(y.within(1, i128::MAX)),
            Operation::SignedDivide => a.by_signs(b, Self::over, |a, b| a != b),
            Operation::SignedRemainder => a.by_signs(b, Self::modulo, |a, _| a),
            Operation::ShiftLeft if is_shift_defined => a.times(y.powers_of_two()),
            Operation::ShiftRight if is_shift_defined => x.over(y.powers_of_two()),
            Operation::SignedShiftRight if is_shift_defined => Self::new(
                (a.low >> y.low).min(a.low >> y.high),
                (a.high >> y.low).max(a.high >> y.high),
            ),
            Operation::ShiftLeft | Operation::ShiftRight | Operation::SignedShiftRight => {
                Self::any(bits)
            }
            Operation::And => x.masked(y),
            // Neither changes a bit above the highest of the smaller operand.
            Operation::Merge => {
                let (large, small) = if x.high >= y.high { (x, y) } else { (y, x) };
                Self::new(large.low & !all_ones(small.high), large.high | all_ones(small.high))
            }
            Operation::Min => x.join(y).within(i128::MIN, x.high.min(y.high)),
            Operation::Max => x.join(y).within(x.low.max(y.low), i128::MAX),
            Operation::SignedMin => a.join(b).within(i128::MIN, a.high.min(b.high)),
            Operation::SignedMax => a.join(b).within(a.low.max(b.low), i128::MAX),
            Operation::SaturatingSubtract => x.minus(y).at_least_zero(),
            Operation::SignedExcess => a.minus(b).at_least_zero(),
        };
        result.wrapped(bits)
    }

    fn minus(self, other: Self) -> Self {
        Self::spaced(self.low - other.high, self.high - other.low, gcd(self.stride, other.stride))
    }

    fn at_least_zero(self) -> Self {
        if self.low >= 0 { self } else { self.within(0, i128::MAX).join(Self::exactly(0)) }
    }

    fn times(self, other: Self) -> Self {
        let (a, b) = (self, other);
        let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
        let crossed = gcd(a.stride * b.low.unsigned_abs(), b.stride * a.low.unsigned_abs());
        Self::spaced(
            corners.into_iter().fold(i128::MAX, i128::min),
            corners.into_iter().fold(i128::MIN, i128::max),
            gcd(a.stride * b.stride, crossed),
        )
    }

    fn powers_of_two(self) -> Self {
        Self::spaced(1 << self.low, 1 << self.high, 1 << self.low)
    }

    /// For values that are not negative, and divisors above zero. With no divisor, it is zero.
    fn over(self, divisor: Self) -> Self {
        if divisor.is_empty() {
            return Self::exactly(0);
        }
        let is_even = divisor.stride == 0 && excess(self.stride, divisor.low as u128) == 0;
        let stride = if is_even { self.stride / divisor.low as u128 } else { 1 };
        Self::spaced(self.low / divisor.high, self.high / divisor.low, stride)
    }

    /// Likewise.
    fn modulo(self, divisor: Self) -> Self {
        let Interval { low: least, high: most, stride } = divisor;
        if divisor.is_empty() {
            Self::exactly(0)
        } else if self.high < least {
            self
        } else if stride == 0 && self.low / least == self.high / least {
            // Between two multiples of the divisor, the remainder grows with the dividend.
            Self::spaced(self.low % least, self.high % least, self.stride)
        } else {
            let common = gcd(gcd(self.stride, stride), least as u128);
            Self::through(self.low, common, 0, self.high.min(most - 1))
        }
    }

    /// A signed operation, from what it does to magnitudes and from which operands are negative.
    fn by_signs(
        self,
        divisor: Self,
        operation: fn(Self, Self) -> Self,
        is_negative: fn(bool, bool) -> bool,
    ) -> Self {
        let signed = |values: Self, is_negative: bool| {
            if is_negative && !values.is_empty() { Self::exactly(0).minus(values) } else { values }
        };
        let mut all = Self::EMPTY;
        for (first, second) in [(false, false), (false, true), (true, false), (true, true)] {
            let dividend = signed(self, first).within(first.into(), i128::MAX);
            let divisor = signed(divisor, second).within(1, i128::MAX);
            if !dividend.is_empty() && !divisor.is_empty() {
                all = all.join(signed(operation(dividend, divisor), is_negative(first, second)));
            }
        }
        if all.is_empty() { Self::exactly(0) } else { all }
    }

    /// For values that are not negative.
    fn masked(self, mask: Self) -> Self {
        let zeros = |values: Self| (values.low as u128 | values.stride | 1 << 64).trailing_zeros();
        let stride = 1 << zeros(self).max(zeros(mask));
        let cleared = !mask.low & all_ones(self.low ^ self.high);
        // If among the bits that vary it clears only the lowest, the result never decreases.
        if mask.stride == 0 && cleared == all_ones(cleared) {
            let stride = if cleared == 0 { self.stride } else { stride };
            Self::spaced(self.low & mask.low, self.high & mask.low, stride)
        } else {
            Self::spaced(0, self.high.min(mask.high), stride)
        }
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
            Relation::Equal if other.stride > self.stride => other.within(self.low, self.high),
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

/// `value % stride`. Most strides are powers of two, which need no division.
fn excess(value: u128, stride: u128) -> i128 {
    (if stride.is_power_of_two() { value & (stride - 1) } else { value % stride }) as i128
}

fn gcd(mut a: u128, mut b: u128) -> u128 {
    if a == 1 || b == 1 {
        return 1;
    }
    while b != 0 {
        (a, b) = (b, excess(a, b) as u128);
    }
    a
}

#[cfg(test)]
mod tests {
    use super::Operation::*;
    use super::Relation::*;
    use super::*;

    const BITS: u8 = 4;

    fn every_interval() -> impl Iterator<Item = Interval> {
        let ends = (-8..8).flat_map(|low| (low..8).map(move |high| (low, high)));
        ends.flat_map(|(low, high): (i128, i128)| {
            let distance = high.abs_diff(low);
            let strides = (1..=distance.max(1)).filter(move |stride| distance % stride == 0);
            strides.map(move |stride| Interval::spaced(low, high, stride))
        })
    }

    fn values(interval: Interval) -> impl Iterator<Item = i128> {
        (interval.low..=interval.high).step_by(interval.stride.max(1) as usize)
    }

    fn contains(interval: Interval, value: i128) -> bool {
        let Interval { low, high, stride } = interval;
        let is_on_stride = |value: i128| value.abs_diff(low).is_multiple_of(stride);
        (low..=high).contains(&value) && is_on_stride(value) && is_on_stride(high)
    }

    /// Calls `check` for every pair of 4-bit intervals, and then what it gives for every pair of their values.
    fn for_every_pair<Check: Fn(i128, i128)>(check: impl Fn(Interval, Interval) -> Check) {
        for (a, b) in every_interval().flat_map(|a| every_interval().map(move |b| (a, b))) {
            let check = check(a, b);
            values(a).for_each(|a| values(b).for_each(|b| check(a, b)));
        }
    }

    fn holds(interval: Interval, value: i128) -> bool {
        contains(interval, ((value + 8) & 15) - 8)
    }

    #[test]
    fn operations_hold_every_result() {
        type Machine = fn(i128, i128) -> Option<i128>;
        let operations: [(Operation, Machine); 19] = [
            (Add, |a, b| Some(a + b)),
            (Subtract, |a, b| Some(a - b)),
            (Multiply, |a, b| Some(a * b)),
            (Divide, |a, b| (a & 15).checked_div(b & 15)),
            (Remainder, |a, b| (a & 15).checked_rem(b & 15)),
            (ShiftRight, |a, b| Some((a & 15) >> (b & 15))),
            (SignedDivide, |a, b| a.checked_div(b)),
            (SignedRemainder, |a, b| a.checked_rem(b)),
            (ShiftLeft, |a, b| Some(a << (b & 15))),
            (SignedShiftRight, |a, b| Some(a >> (b & 15))),
            (And, |a, b| Some(a & b)),
            (Merge, |a, b| Some(a | b)),
            (Merge, |a, b| Some(a ^ b)),
            (Min, |a, b| Some((a & 15).min(b & 15))),
            (Max, |a, b| Some((a & 15).max(b & 15))),
            (SignedExcess, |a, b| Some((a - b).max(0))),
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
    fn ends_of_64_bits_do_not_overflow() {
        let ends = [i64::MIN, i64::MIN + 1, -1, 0, 1, 63, i64::MAX].map(Interval::exactly);
        let pairs = || ends.iter().flat_map(|a| ends.map(|b| a.join(b)));
        type Machine = fn(i64, i64) -> Option<i64>;
        let operations: [(Operation, Machine); 5] = [
            (Multiply, |a, b| Some(a.wrapping_mul(b))),
            (ShiftLeft, |a, b| a.checked_shl(b.try_into().ok()?)),
            (Remainder, |a, b| Some((a as u64).checked_rem(b as u64)? as i64)),
            (SignedDivide, i64::checked_div),
            (And, |a, b| Some(a & b)),
        ];
        for (x, y) in pairs().flat_map(|x| pairs().map(move |y| (x, y))) {
            for (operation, machine) in operations {
                let (result, value) =
                    (x.apply(operation, y, 64), machine(x.low as i64, y.high as i64));
                assert!(value.is_none_or(|value| contains(result, value.into())), "{x:?} {y:?}");
            }
        }
    }

    #[test]
    fn casts_and_growth_hold_every_value() {
        for_every_pair(|x, y| {
            let (grown, wide, narrow) = (x.grown_to(y, BITS), x.unsigned(BITS), x.wrapped(2));
            move |a, b| {
                assert!(holds(grown, a) && holds(grown, b), "{x:?} {y:?}");
                assert!(contains(wide, a & 15), "{x:?}");
                assert!(contains(narrow, ((a + 2) & 3) - 2), "{x:?}");
            }
        });
    }
}
