//! The methods of `f32` and `f64` that live in `std`, compiled from the toolchain's own source.
//! The builder fills in the paths, and turns on the unstable features that they need.

#![no_std]
#![stable(feature = "rust1", since = "1.0.0")]
#![feature(rustc_attrs, staged_api)]

use core::intrinsics;

#[path = "{library}/std/src/num/f32.rs"]
pub mod f32;
#[path = "{library}/std/src/num/f64.rs"]
pub mod f64;

mod sys {
    pub(crate) use crate::cmath;
}

#[path = "{library}/std/src/sys/cmath.rs"]
pub(crate) mod cmath;
