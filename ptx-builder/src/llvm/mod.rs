//! LLVM's C API behind safe wrappers.

mod builder;
mod check;
mod ffi;
mod flow;
mod loop_properties;
mod module;
mod numbers;
mod options;
mod value;

use std::path::Path;

pub(crate) use builder::Builder;
pub(crate) use flow::{Edge, Flow};
pub(crate) use module::{Context, Module, Target};
pub(crate) use numbers::{fast_math, opcode, ordering};
pub(crate) use options::{UNROLLED_STEPS, options_for};
pub(crate) use value::{Block, Location, Type, Value};

/// Readies the LLVM in the file `other`, or else that of the running rustc. Everything else here
/// needs this to have succeeded.
pub(crate) fn start(other: Option<&Path>) -> anyhow::Result<()> {
    ffi::load(other)?;
    options::set_options();
    check::check_numbers()
}
