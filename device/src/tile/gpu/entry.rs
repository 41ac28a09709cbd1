//! What one thread of a launch over tiles does around the kernel's closure.

use core::mem::MaybeUninit;

use super::Group;
use crate::abi::gpu_entry::Entry;
use crate::abi::gpu_site::Body;
use crate::abi::{Arg, Cursor, Header, Thread, Variant, run_item};
use crate::tile::{TileId, TileKind, tile_threads};

impl<const ROWS: usize, const D: usize> Entry for TileKind<ROWS, D> {
    const MAY_COARSEN: bool = false;
    const TILE_THREADS: usize = tile_threads(ROWS);

    #[inline(always)]
    unsafe fn run<Site, A: Arg>(
        _: Variant,
        header: &Header,
        at: &Thread,
        args: &A,
        memories: &[*mut u8],
    ) where
        Site: for<'a, 'b> Body<(A::Bound<'a>, TileId<'b, ROWS, D>), Output = ()>,
    {
        let (space, coords) = header.tile::<D>(at);
        // SAFETY: the runtime launched with those threads, and with local memory for those stages.
        let group = &unsafe { Group::join(Self::TILE_THREADS as u32, header.tile_stages(), at) };
        let cursor = Cursor::in_group(memories, space, coords, core::ptr::from_ref(group).cast());
        let id = TileId { coords, counts: space.extent, group };
        // SAFETY: the geometry gives each tile to one group.
        unsafe {
            run_item(args, &mut MaybeUninit::uninit(), cursor, |bound| Site::__run((bound, id)))
        }
    }
}
