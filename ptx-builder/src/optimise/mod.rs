//! The passes that make a kernel's variants, one to a file. Each says why it is sound.

pub(crate) mod inline;
pub(crate) mod loops;
mod meaning;
pub(crate) mod odd_widths;
mod polynomial;
pub(crate) mod proof;
mod round;
pub(crate) mod run_ahead;
pub(crate) mod specialisable;
pub(crate) mod widen;
