//! Everything known about rustc: its command line, its flags and the text that it writes.

mod command;
mod dep_info;
mod diagnostics;
mod ir;
pub(crate) mod mir;
mod printed;
mod toolchain;

pub(crate) use command::HostCommand;
pub(crate) use dep_info::DepInfo;
pub(crate) use diagnostics::{RustcError, errors_of};
pub(crate) use printed::split_list;
pub(crate) use toolchain::Toolchain;
