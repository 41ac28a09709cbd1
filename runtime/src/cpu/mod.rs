//! The CPU back end: it runs the closures themselves, on all cores.

mod brief;
mod check;
mod fibers;
mod grid;
mod group_launch;
mod groups;
mod host;
mod launch;
pub(crate) mod panics;
mod pool;
mod sharing;
mod stacks;
mod tables;

pub(crate) use check::Checks;
pub(crate) use group_launch::SecondForm;
pub(crate) use host::{copy, copy_with_all_cores, describe, describe_checker, fill, free_memory};
pub(crate) use launch::{Kernel, Launch};
pub(crate) use pool::{ThreadPool, thread_count};
