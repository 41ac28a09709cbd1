//! SYCL's programming model for Rust: closures that run on NVIDIA GPUs and on the CPU.
//!
//! A function marked [`#[kernel]`](kernel) launches closures with [`Queue::parallel_for`]. What a
//! closure reads and writes orders it with other commands, and moves its data to the device.
//!
//! | For | See |
//! |---|---|
//! | Choosing where to run | [`Device`], [`Queue`], [`QueueBuilder`] |
//! | Data | [`Buffer`], [`Constant`], [`scope`] for the program's own memory, [`usm`] |
//! | Views of it | [`Strided`], [`Lines`], [`Blocks`], [`Segments`], [`Permuted`], [`derive@Capture`] |
//! | What a kernel sees | [`Id`], [`View`], [`ViewMut`], [`CellView`] |
//! | Work-groups | [`NdRange`], [`NdItem`], [`Local`], [`WorkGroup`], [`SubGroup`], [`GridBarrier`] |
//! | Tensor cores | [`Tiles`], [`TilesMut`], [`TileRange`], [`TileId`], [`Tile`], [`Factor`] |
//! | Combining values | [`Reduction`], [`Scatter`], [`op`], [`Atomic`] |
//! | Waiting and failing | [`Event`], [`Error`] |
//! | Repeating commands | [`Graph`] |
//!
//! The features `mpi`, `nccl` and `python` add modules of those names, and `cudarc`, `cust` and
//! `ndarray` add conversions. The repository's README has a first program, and leads to the manual.

mod buffer;
#[cfg(any(feature = "mpi", feature = "nccl"))]
mod collective;
mod constant;
mod cpu;
mod cuda;
mod device;
mod error;
mod event;
mod exit;
mod grid_barrier;
mod interop;
mod local;
mod local_rank;
mod lowering;
mod memory;
#[cfg(feature = "mpi")]
pub mod mpi;
#[cfg(feature = "nccl")]
pub mod nccl;
#[cfg(feature = "python")]
pub mod python;
mod queue;
mod range;
#[cfg(feature = "python")]
mod rare;
mod reduction;
mod schedule;
mod trace;
pub mod usm;

pub use buffer::{
    Blocks, Buffer, BufferShape, Cells, Lines, Offsets, Permutation, Permuted, ReadGuard, Rows,
    Scatter, Scope, Segments, Strided, StridedMut, SubBuffer, SubBufferMut, Tiles, TilesMut,
    WindowRanges, WriteGuard, scope, stream_scope,
};
#[cfg(any(feature = "mpi", feature = "nccl"))]
pub use collective::{CollectiveNumber, CollectiveOperator};
pub use constant::Constant;
pub use device::{Aspect, Device, DeviceKind};
pub use error::{Error, ErrorKind, Result};
pub use event::Event;
pub use grid_barrier::GridBarrier;
pub use local::Local;
pub use queue::{BufferList, Graph, Queue, QueueBuilder};
pub use range::{Grouped, LaunchRange, NdRange, TileRange};
pub use reduction::{Reducer, Reduction};
pub use sikl_device::{
    Atomic, AtomicInteger, AtomicNumber, Cell, CellView, DevicePtr, Element, Factor,
    GridBarrierView, Id, Integer, LeftFactor, ListMember, ListView, ListViewMut, MemoryScope,
    NdItem, OwnTile, Part, PartsView, PermutedView, Pod, ReducerView, RowsView, ScatterView,
    SegmentsView, Staged, Strip, SubGroup, Tile, TileId, TilesView, TilesViewMut, View, ViewIndex,
    ViewMut, WorkGroup, fence, op, unroll, unroll_fully,
};
pub use sikl_macros::{Capture, kernel};

/// The names that most programs use.
pub mod prelude {
    pub use sikl_device::prelude::*;

    pub use crate::{Buffer, Event, Local, NdRange, Queue, Reduction, kernel};
}

/// What `#[kernel]` expands to, and what the doctor asks. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use sikl_device::__private::*;

    pub use sikl_proof::{Architecture, TileMemory};

    pub use crate::cuda::diagnosis;
    pub use crate::lowering::*;
    pub use crate::schedule::Uses;
}
