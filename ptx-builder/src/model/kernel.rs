//! A kernel on its way through the link step.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::site::Options;

/// What a kernel may assume about one of its pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Pointer {
    /// Nothing writes to the memory during the launch.
    ReadOnly,
    /// Nothing but this pointer reaches the memory, and no two work-items share an element.
    Exclusive,
    /// Other work-items write to it.
    Shared,
    /// It leads to a parameter that describes tiles, which nothing writes to.
    Tiled,
}

#[derive(Debug, Hash, Serialize, Deserialize)]
pub(crate) struct KernelJob {
    /// The name of its entry.
    pub(crate) symbol: String,
    /// The file that holds the entry.
    pub(crate) bitcode: PathBuf,
    pub(crate) name: String,
    pub(crate) options: Options,
    /// Where in its line the closure starts.
    pub(crate) column: usize,
}

/// What the device crate's `facts` computed for a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) params_size: u64,
    pub(crate) is_indirect: bool,
    pub(crate) layout: u64,
    pub(crate) lanes: u64,
    /// The size of the largest element that is indexed by a work-item's own id.
    pub(crate) own_size: u64,
    /// The threads that run one tile, if the launch is over tiles.
    pub(crate) tile_threads: Option<u64>,
    pub(crate) pointers: Vec<Pointer>,
}

impl Facts {
    /// Reads the array that `facts` returned.
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let words: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let (&[params_size, is_indirect, layout, lanes, own_size, tile_threads], codes) =
            words.split_first_chunk()?;
        let kinds = [Pointer::ReadOnly, Pointer::Exclusive, Pointer::Shared, Pointer::Tiled];
        let pointers =
            codes.iter().map(|&code| kinds.get(code as usize).copied()).collect::<Option<_>>()?;
        Some(Facts {
            params_size,
            is_indirect: is_indirect != 0,
            layout,
            lanes,
            own_size,
            tile_threads: (tile_threads != 0).then_some(tile_threads),
            pointers,
        })
    }
}
