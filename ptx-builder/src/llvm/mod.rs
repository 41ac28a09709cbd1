//! LLVM's C API behind safe wrappers.

mod builder;
mod ffi;
mod flow;
mod module;
mod value;

pub(crate) use builder::Builder;
pub(crate) use ffi::load;
pub(crate) use flow::{Edge, Flow};
pub(crate) use module::{Context, Module, Target};
pub(crate) use value::{Block, Value, opcode, ordering};
