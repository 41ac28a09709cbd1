//! The contract between the runtime, generated code and the two devices.
//!
//! A launch is a [`Space`], an [`Arg`] that describes the captures, and a table with one pointer
//! for each captured buffer. Pointers travel apart from the rest so that the GPU entry can take
//! each as a parameter of its own, which LLVM can then know to be aligned and unaliased.

mod arg;
mod array_of;
mod buffer_args;
mod called;
mod fault;
mod geometry;
mod group_entry;
mod group_reduce;
mod kind;
mod pointers;
mod space;
mod spacing;
mod struct_arg;
mod sweep;
mod tile_order;

#[cfg(not(target_arch = "nvptx64"))]
mod cpu_dispatch;
#[cfg(not(target_arch = "nvptx64"))]
mod cpu_entry;
#[cfg(not(target_arch = "nvptx64"))]
mod cpu_groups;
#[cfg(not(target_arch = "nvptx64"))]
mod cpu_steps;
#[cfg(target_arch = "nvptx64")]
pub mod gpu_entry;
#[cfg(target_arch = "nvptx64")]
mod gpu_exchange;
#[cfg(target_arch = "nvptx64")]
mod gpu_reduce;
#[cfg(target_arch = "nvptx64")]
pub mod gpu_report;
#[cfg(target_arch = "nvptx64")]
pub mod gpu_site;

pub use arg::{Arg, Cursor, LOCAL_ALIGN, LocalArg, Open, Phase, Survey, ValueArg, ValueRef};
pub(crate) use arg::{layout_of, only_memories, opens_as_itself};
pub use array_of::array_of;
pub use buffer_args::{CellsArg, ReadArg, SharedArg, UndecidedArg, WriteArg};
pub use called::{CalledArg, Mode, Undecided};
#[cfg(not(target_arch = "nvptx64"))]
pub use cpu_dispatch::with_widest_vectors;
#[cfg(not(target_arch = "nvptx64"))]
pub use cpu_entry::{CpuLaunch, Totals};
#[cfg(not(target_arch = "nvptx64"))]
pub use cpu_groups::{CpuGroup, OnStack, RunLanes, SameBody};
#[cfg(not(target_arch = "nvptx64"))]
pub use cpu_steps::{Apart, NoArray, Steps, steps_over};
pub use fault::{FaultRecord, FaultSlot, GridState, IndexFault};
pub use geometry::{
    AXES, Geometry, Group, Header, MAX_BLOCK_Z, Params, Variant, are_aligned, batch_axis,
};
pub use group_entry::{GRID_BARRIER_BYTES, reserved_local_bytes};
pub use group_reduce::count_nodes;
pub use kind::{ByItems, Kind, NdKind, RangeKind, Suits};
pub use pointers::Pointers;
pub use space::{Dimensions, MOST_DIMENSIONS, OneMoreThan, Space, product, row_major, unflatten};
pub(crate) use space::{each_dimension, per_dimension, strided};
pub use spacing::{Dense, Spaced, Spacing};
pub use struct_arg::{AsSelf, Assemble, Nested, Relend, SharedField, StructArg};
pub use sweep::{SWEEP_THREADS, SweepPlan};
#[cfg(target_arch = "nvptx64")]
pub(crate) use {arg::run_item, geometry::Thread};

pub use crate::nd_item::GroupPlace;
#[cfg(not(target_arch = "nvptx64"))]
pub use crate::target::{
    CellAccess, GroupCall, Looped, Needs, NoNamesake, Observer, Seat, Seats, Touch, Wait,
};
