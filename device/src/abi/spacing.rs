//! Whether a captured array has strides of its own, as a type.

use crate::Element;

/// How far apart an array's elements lie.
pub trait Spacing<const D: usize>: Element {
    /// Whether they are in row-major order with no gaps.
    const IS_DENSE: bool;

    /// In elements, unless they are dense.
    fn strides(&self) -> Option<[usize; D]>;
}

/// The spacing of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Dense;

impl<const D: usize> Spacing<D> for Dense {
    const IS_DENSE: bool = true;

    #[inline(always)]
    fn strides(&self) -> Option<[usize; D]> {
        None
    }
}

/// The strides of a view.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Spaced<const D: usize>(pub [usize; D]);

impl<const D: usize> Spacing<D> for Spaced<D> {
    const IS_DENSE: bool = false;

    #[inline(always)]
    fn strides(&self) -> Option<[usize; D]> {
        Some(self.0)
    }
}
