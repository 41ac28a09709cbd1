//! The memory behind buffers: where its copies are, which are current, and who is using them.

mod block;
mod damage;
mod footprint;
mod handle;
mod pattern;
mod segments;
mod storage;
mod strided_uses;
mod tracker;
mod walk;

pub(crate) use block::{Address, Block, HeapBlock, Location, Residence};
#[cfg(feature = "python")]
pub(crate) use footprint::Footprint;
pub(crate) use footprint::{Axis, Strides};
pub(crate) use handle::Handle;
pub(crate) use pattern::Pattern;
pub(crate) use segments::{Need, Segments};
pub(crate) use storage::{Hold, Region, State, Storage, overlap};
pub(crate) use tracker::{StateGuard, Tracker};
pub(crate) use walk::{Leg, Walk, distance};
