//! Compares the GPU's program with the host's, from what rustc says of each.
//!
//! Nothing here knows how the GPU's source was cut, so a mistake there cannot hide itself.

pub(crate) mod layouts;
