//! Drives a `for` loop whose body the macro has copied, once for each buffer of an array.
//!
//! An array of views that a loop indexes is written to memory for each work-item. With constant
//! indices it never exists.

use super::Open;
use super::array_of::LONGEST;

/// The steps to unroll in a loop over this capture. There are none unless it is an array of views.
#[inline(always)]
pub fn steps_over<Bound: Open>(_: &Bound) -> usize {
    const { if Bound::LONGEST_ARRAY <= LONGEST { Bound::LONGEST_ARRAY } else { 0 } }
}

/// A loop's iterator, which several loops of one step take from, and then one for the rest.
#[derive(Debug)]
pub struct Steps<I> {
    items: I,
    /// Also set during a step, so that a `break` leaves it set.
    is_over: bool,
}

impl<I: Iterator> Steps<I> {
    /// Takes what stood after the loop's `in`.
    #[inline(always)]
    pub fn new(items: impl IntoIterator<IntoIter = I>) -> Self {
        Steps { items: items.into_iter(), is_over: false }
    }

    /// The next item alone.
    #[inline(always)]
    pub fn one(&mut self) -> Step<'_, I> {
        Step { steps: self, has_begun: false }
    }

    /// The items that are left, unless the loop has ended.
    #[inline(always)]
    pub fn rest(self) -> Option<I> {
        if self.is_over { None } else { Some(self.items) }
    }
}

/// What [`Steps::one`] returns.
#[derive(Debug)]
pub struct Step<'steps, I> {
    steps: &'steps mut Steps<I>,
    has_begun: bool,
}

impl<I: Iterator> Iterator for Step<'_, I> {
    type Item = I::Item;

    #[inline(always)]
    fn next(&mut self) -> Option<I::Item> {
        if self.has_begun {
            self.steps.is_over = false;
            None
        } else if self.steps.is_over {
            None
        } else {
            (self.has_begun, self.steps.is_over) = (true, true);
            self.steps.items.next()
        }
    }
}
