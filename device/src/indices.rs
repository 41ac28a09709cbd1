//! The indices of a shape in row-major order.

use core::ops::Range;

use crate::abi::{each_dimension, per_dimension, product, unflatten};

/// Going forwards takes no division, which would cost a GPU more than the element does.
#[derive(Clone)]
pub(crate) struct Indices<const D: usize> {
    shape: [usize; D],
    left: Range<usize>,
    /// The index at the start of those that are left.
    next: [usize; D],
    /// Known once a launch's sizes are constants, when it leaves nothing of the counting.
    is_one_row: bool,
}

impl<const D: usize> Indices<D> {
    #[inline(always)]
    pub(crate) fn new(shape: [usize; D], is_one_row: bool) -> Self {
        Indices { shape, left: 0..product(shape), next: [0; D], is_one_row }
    }
}

impl<const D: usize> Iterator for Indices<D> {
    type Item = [usize; D];

    #[inline(always)]
    fn next(&mut self) -> Option<[usize; D]> {
        let linear = self.left.next()?;
        let in_row = per_dimension(|d| if d == D - 1 { linear } else { 0 });
        let (index, mut carries) = (if self.is_one_row { in_row } else { self.next }, true);
        each_dimension!(step < D, {
            let d = (2 * D - 1 - step) % D;
            let later = self.next[d].wrapping_add(carries.into());
            carries = d > 0 && later == self.shape[d];
            self.next[d] = if carries { 0 } else { later };
        });
        Some(index)
    }

    #[inline(always)]
    fn nth(&mut self, skipped: usize) -> Option<[usize; D]> {
        self.left.start = self.left.end.min(self.left.start.saturating_add(skipped));
        self.next = unflatten(self.left.start, self.shape);
        self.next()
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.left.size_hint()
    }
}

impl<const D: usize> DoubleEndedIterator for Indices<D> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<[usize; D]> {
        Some(unflatten(self.left.next_back()?, self.shape))
    }
}

impl<const D: usize> ExactSizeIterator for Indices<D> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_meet_in_row_major_order() {
        for shape in [[2, 3, 4], [1, 1, 5], [3, 1, 1], [2, 0, 2]] {
            let new = || Indices::new(shape, shape[..2] == [1, 1]);
            let plain = || (0..product(shape)).map(|linear| unflatten(linear, shape));
            assert!(new().eq(plain()));
            assert!(new().skip(1).step_by(5).eq(plain().skip(1).step_by(5)));
            let (mut ours, mut theirs) = (new(), plain());
            while ours.len() > 0 {
                assert_eq!((ours.next(), ours.next_back()), (theirs.next(), theirs.next_back()));
            }
            assert_eq!(theirs.next(), None);
        }
    }
}
