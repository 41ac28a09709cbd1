//! Finds kernels and their captures, and asks rustc for their types.

pub(crate) mod crate_names;
pub(crate) mod doctest;
pub(crate) mod find;
pub(crate) mod probe;
pub(crate) mod sites;
pub(crate) mod surroundings;
