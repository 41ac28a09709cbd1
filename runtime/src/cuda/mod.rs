//! The CUDA back end: thin wrappers over the driver, which is loaded at run time. The checks and
//! the ordering of commands are in the layers above.

mod adopt;
mod attributes;
mod beacon;
mod builtins;
mod capture;
mod clock;
mod copies;
mod discover;
mod division;
mod driver;
mod evaluate;
mod faults;
mod fence;
mod flow;
mod fold;
mod gpu;
mod graph;
mod known;
mod launch;
mod managed;
mod memory;
mod merge;
mod module;
mod numbers;
mod offsets;
mod overlap;
mod peers;
mod plan;
mod prefetch;
mod specialise;
mod staging;
mod statement;
mod stream;
mod strided;
mod surround;
mod targets;
mod tiles;

/// What the doctor asks, so that it sees the driver that a program would.
pub mod diagnosis {
    pub use super::discover::architecture;
    pub use super::driver::{Found, Start, find, version};
}

#[cfg(feature = "python")]
pub(crate) use adopt::{LEGACY_STREAM, PER_THREAD_STREAM};
pub(crate) use beacon::Beacon;
pub(crate) use builtins::Builtins;
#[cfg(feature = "python")]
pub(crate) use capture::{Capture, GraphLife};
pub(crate) use capture::{Relaxed, is_any_capturing};
pub(crate) use clock::{Stopwatch, Timer};
pub(crate) use copies::WithCopies;
pub(crate) use discover::{Card, discover};
pub(crate) use faults::{FaultSlots, Slot};
pub(crate) use gpu::Gpu;
pub(crate) use graph::Graph;
pub(crate) use launch::{Arguments, Extras, Launch};
pub(crate) use memory::{Allocation, AllocationKind};
pub(crate) use numbers::Rule;
pub(crate) use plan::{
    Captures, Request, note_packing, note_staging_copy, prepare, print_report, stop_compiling,
    stop_compiling_with_main,
};
pub(crate) use staging::Landing;
pub(crate) use stream::{Marker, Stream};
pub(crate) use tiles::describe_tiles;
