//! What stands in for `std` on the GPU: `core`, `alloc` and the float methods under `std`'s paths.
//!
//! `alloc` is here so that host-side parts of a crate compile. A kernel that reaches the allocator
//! is refused by the link step.

#![no_std]
#![feature(allow_internal_unstable, decl_macro, format_args_nl)]

extern crate alloc as allocating;
extern crate std_floats;

pub use allocating::{boxed, collections, format, rc, string, vec};
// Whatever this toolchain's `core` has, except where an item below takes its name.
pub use core::*;

macro_rules! from_both_crates {
    ($($module:ident),*) => {$(
        pub mod $module {
            pub use allocating::$module::*;
            pub use core::$module::*;
        }
    )*};
}
from_both_crates!(alloc, borrow, ffi, fmt, slice, str, sync, task);

pub mod os {
    pub use core::ffi as raw;
}

pub mod prelude {
    macro_rules! editions {
        ($($edition:ident),*) => {$(
            pub mod $edition {
                pub use core::prelude::$edition::*;

                pub use allocating::borrow::ToOwned;
                pub use allocating::boxed::Box;
                pub use allocating::format;
                pub use allocating::string::{String, ToString};
                pub use allocating::vec::Vec;

                pub use crate::vec_macro::vec;
                pub use crate::{dbg, eprint, eprintln, print, println};
            }
        )*};
    }
    editions!(v1, rust_2015, rust_2018, rust_2021, rust_2024);
}

/// The macro `vec!` without the module `vec`, which a private module of that name hides.
mod vec_macro {
    mod vec {}
    pub use allocating::*;
}

unsafe extern "Rust" {
    #[doc(hidden)]
    #[link_name = "sikl_print"]
    pub safe fn __print(text: fmt::Arguments<'_>);
}

#[macro_export]
macro_rules! print {
    ($($input:tt)*) => { $crate::__print($crate::format_args!($($input)*)) };
}

#[macro_export]
#[allow_internal_unstable(format_args_nl)]
macro_rules! println {
    () => { $crate::print!("\n") };
    ($($input:tt)*) => { $crate::__print($crate::__core::format_args_nl!($($input)*)) };
}

#[doc(hidden)]
pub use core as __core;

// The GPU has one output stream.

#[macro_export]
macro_rules! eprint {
    ($($input:tt)*) => { $crate::print!($($input)*) };
}

#[macro_export]
macro_rules! eprintln {
    ($($input:tt)*) => { $crate::println!($($input)*) };
}

#[macro_export]
macro_rules! dbg {
    () => { $crate::println!("[{}:{}]", $crate::file!(), $crate::line!()) };
    ($value:expr $(,)?) => {
        match $value {
            value => {
                let (file, line) = ($crate::file!(), $crate::line!());
                $crate::println!("[{}:{}] {} = {:?}", file, line, $crate::stringify!($value), &value);
                value
            }
        }
    };
    ($($value:expr),+ $(,)?) => { ($($crate::dbg!($value)),+,) };
}
