//! NVIDIA's driver: the part of `cuda.h` that is used, and the search for its library.
//!
//! `cudarc` declares all this too, but its CUDA version and its way of linking are cargo features,
//! so using it would choose them for every other crate of the program.

mod call;
pub(super) mod functions;
mod library;
mod places;
pub(super) mod types;

pub(super) use call::{DriverError, Handle, call, check, log};
pub use library::{Found, Start, find, version};
