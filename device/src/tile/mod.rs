//! Kernels that work on whole tiles of matrices, as one logical thread for each.
//!
//! The files here hold what both devices share. `cpu` has a tile's elements in one array. `gpu`
//! spreads them over a group's threads, all of which run the kernel's closure in step.

#[cfg(not(target_arch = "nvptx64"))]
mod cpu;
#[cfg(target_arch = "nvptx64")]
mod gpu;

mod capture;
mod factor;
mod id;
mod matrix;
mod product;
mod sizes;
mod strip;
mod value;

#[cfg(not(target_arch = "nvptx64"))]
use cpu as device;
#[cfg(target_arch = "nvptx64")]
use gpu as device;

pub use capture::{OwnTile, TiledParameter, TilesArg, TilesMutArg, TilesView, TilesViewMut};
pub use factor::{Factor, WithTileSizes};
pub use id::{TileId, TileKind};
pub use product::{LeftFactor, Staged};
pub use sizes::{
    MOST_TILE_STAGES, MOST_TILED_CAPTURES, TILE_RESERVED_BYTES, can_stage, check_tile_size,
    panel_bytes, tile_threads,
};
pub use strip::Strip;
pub use value::Tile;
