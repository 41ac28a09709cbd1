//! The passes that make a kernel's forms, one to a file. Each says why it is sound.

pub(crate) mod address;
pub(crate) mod alignment;
pub(crate) mod batch;
pub(crate) mod divisions;
pub(crate) mod fuse;
pub(crate) mod inline;
mod interval;
pub(crate) mod loops;
mod meaning;
mod neighbours;
pub(crate) mod odd_widths;
pub(crate) mod overwrites;
mod polynomial;
pub(crate) mod proof;
pub(crate) mod reach;
pub(crate) mod remainder;
mod role;
mod round;
pub(crate) mod run_ahead;
pub(crate) mod short_comparisons;
pub(crate) mod specialisable;
mod stepped;
pub(crate) mod strides;
mod uniform;
pub(crate) mod unroll;
pub(crate) mod wide_divisions;
pub(crate) mod widen;
