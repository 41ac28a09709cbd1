//! Drives a `for` loop whose body the macro has copied, once for each buffer of an array.
//!
//! An array of views that a loop indexes is written to memory for each work-item. With constant
//! indices it never exists.

use core::{array, iter, slice};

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
    /// Set during a step too, so that it stays set if the step has no item.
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

/// Holds an array outside the adapters that step through it. LLVM keeps an iterator that owns an array
/// in memory, with all that wraps it, and the index from an `enumerate` is then no constant.
///
/// Method lookup prefers the forms for arrays to [`NoArray`]'s.
#[derive(Debug)]
pub struct Apart<T>(Option<T>);

impl<T> Apart<T> {
    /// Takes an iterator, or what becomes one.
    #[inline(always)]
    pub fn new(items: T) -> Self {
        Apart(Some(items))
    }

    #[inline(always)]
    fn held(&self) -> &T {
        self.0.as_ref().expect("it is used once")
    }
}

impl<T: Copy, const N: usize> Apart<[T; N]> {
    /// The array's elements.
    #[inline(always)]
    pub fn __sikl_items(&mut self) -> iter::Copied<slice::Iter<'_, T>> {
        self.held().iter().copied()
    }
}

impl<T: Copy, const N: usize> Apart<array::IntoIter<T, N>> {
    /// The iterator's items.
    #[inline(always)]
    pub fn __sikl_items(&mut self) -> iter::Copied<slice::Iter<'_, T>> {
        self.held().as_slice().iter().copied()
    }
}

/// Gives back anything else that an [`Apart`] took.
pub trait NoArray<T> {
    /// The value itself.
    fn __sikl_items(&mut self) -> T;
}

impl<T> NoArray<T> for Apart<T> {
    #[inline(always)]
    fn __sikl_items(&mut self) -> T {
        self.0.take().expect("it is used once")
    }
}

#[test]
fn only_a_short_array_of_captures_has_steps() {
    assert_eq!([steps_over(&()), steps_over(&[(); 3]), steps_over(&[[(); 9]; 2])], [0, 3, 9]);
    assert_eq!([steps_over(&[(); LONGEST]), steps_over(&[(); LONGEST + 1])], [LONGEST, 0]);
}
