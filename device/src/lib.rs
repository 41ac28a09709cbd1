//! What the body of a Sikl kernel sees. Programs use these types through the `sikl` crate.
//!
//! This crate is compiled twice: for the host, where it serves the CPU device, and for the GPU,
//! where it stands in for `sikl` under the generated crate.

#![no_std]
// The builder, and only the builder, compiles for the GPU with unstable features switched on.
#![cfg_attr(
    target_arch = "nvptx64",
    feature(
        asm_experimental_arch,
        auto_traits,
        fn_traits,
        negative_impls,
        specialization,
        tuple_trait,
        unboxed_closures
    ),
    allow(incomplete_features)
)]

mod abi;
mod atomic;
mod cell;
mod constant;
mod device_ptr;
mod element;
mod grid_barrier;
mod group;
mod id;
mod index;
mod indices;
mod indirect;
mod list;
mod local_slice;
mod nd_item;
mod operator;
mod part;
mod partition;
mod pod;
mod reducer;
mod rows;
mod scatter;
mod target;
mod tile;
mod unroll;
mod view;

pub use atomic::{Atomic, AtomicInteger, AtomicNumber, MemoryScope, fence};
pub use cell::{Cell, CellView};
pub use device_ptr::DevicePtr;
pub use element::Element;
pub use grid_barrier::GridBarrierView;
pub use group::{SubGroup, WorkGroup};
pub use id::Id;
pub use index::{Integer, ViewIndex};
pub use indirect::{PermutedView, SegmentsView};
pub use list::{ListMember, ListView, ListViewMut};
pub use nd_item::NdItem;
pub use part::{Part, PartsView};
pub use pod::Pod;
pub use reducer::ReducerView;
pub use rows::RowsView;
pub use scatter::ScatterView;
pub use tile::{Factor, LeftFactor, OwnTile, Staged, Strip, Tile, TileId, TilesView, TilesViewMut};
pub use unroll::{unroll, unroll_fully};
pub use view::{View, ViewMut};

/// The operators of reductions and scans.
pub mod op {
    // The builder reads this file to learn which names the GPU has, so each is spelled out here.
    pub use crate::operator::{Max, Min, Operator, Product, Sum};
}

/// The names that kernels and their helpers use most.
pub mod prelude {
    pub use crate::{CellView, Element, Id, NdItem, View, ViewMut};
}

/// What the runtime and generated code share with this crate. It changes without notice.
#[doc(hidden)]
pub mod __private {
    pub use bytemuck::Zeroable;

    pub use crate::abi::*;
    pub use crate::constant::{ConstantArg, ConstantRef};
    pub use crate::grid_barrier::GridBarrierArg;
    pub use crate::index::Coordinate;
    pub use crate::indirect::{PermutedArg, SegmentsArg};
    pub use crate::list::{ListArg, Listable};
    pub use crate::local_slice::LocalSliceArg;
    pub use crate::partition::{BlockLayout, LineLayout, Partition, PartsArg};
    pub use crate::pod::PodField;
    pub use crate::reducer::{MOST_PARTS, ReduceArg, ReductionArg};
    pub use crate::rows::RowsArg;
    #[cfg(not(target_arch = "nvptx64"))]
    pub use crate::scatter::{Addends, Scattering, Table, VisitScatter, prefetch};
    pub use crate::scatter::{ScatterArg, ScatteringArg};
    pub use crate::tile::{
        MOST_TILE_STAGES, MOST_TILED_CAPTURES, TILE_RESERVED_BYTES, TileKind, TiledParameter,
        TilesArg, TilesMutArg, WithTileSizes, can_stage, check_tile_size, panel_bytes,
        tile_threads,
    };
}
