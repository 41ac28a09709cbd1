//! The passes that make a kernel's variants, one to a file. Each says why it is sound.

pub(crate) mod inline;
mod interval;
pub(crate) mod odd_widths;
pub(crate) mod proof;
pub(crate) mod run_ahead;
pub(crate) mod short_comparisons;
pub(crate) mod specialisable;
pub(crate) mod widen;
