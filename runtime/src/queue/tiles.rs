//! Launches over tiles.

use sikl_device::__private::{
    Arg, MOST_TILE_STAGES, MOST_TILED_CAPTURES, Suits, TILE_RESERVED_BYTES, TileKind, tile_threads,
};
use sikl_proof::TileMemory;

use super::LaunchKind;
use crate::error::require;
use crate::lowering::{Image, Lowered};
use crate::range::{Groups, Shape, TileGroup, checked_product};
use crate::schedule::Access;
use crate::{Device, Event, Queue, Result, TileId, cpu, cuda};

/// With fewer stages than this, a stream waits for memory.
const STAGES_TO_HIDE_LATENCY: usize = 3;
const MOST_THREADS_WORTH_SHARING: usize = 512;
/// A multiprocessor has registers for these, however many each takes.
const THREADS_THAT_ALWAYS_FIT: usize = 256;
/// What the driver keeps of a multiprocessor's local memory for each group.
const DRIVER_BYTES: usize = 1024;

impl<const ROWS: usize, const D: usize> LaunchKind for TileKind<ROWS, D> {
    fn launch<G, A: Arg + Suits<Self>>(
        queue: &Queue,
        mut shape: Shape<D>,
        image: &'static Image,
        lowered: Lowered<'_, G, A>,
        body: impl Fn(A::Bound<'_>, TileId<'_, ROWS, D>) + Copy + Send + Sync + 'static,
    ) -> Result<Event> {
        const {
            assert!(
                A::POINTERS.count_tiled() <= MOST_TILED_CAPTURES,
                "a kernel reads the tiles of at most 8 buffers"
            )
        };
        let mut copies = Vec::new();
        let mut lowered = lowered.shortened();
        if queue.shared.gpu.is_some() && !shape.space.is_empty() {
            let (memory, uses) = (image.tile_memory, &mut lowered.uses);
            let tiles = checked_product(shape.space.extent).unwrap_or(usize::MAX);
            shape.groups =
                Groups::Tiles(group_for(queue.device(), memory, tile_threads(ROWS), tiles)?);
            for (_, tiled) in uses
                .tiled
                .iter_mut()
                .enumerate()
                .filter(|(n, it)| memory.staged >> n & 1 != 0 && it.tiles.can_stage())
            {
                let (matrices, copy) = tiled.tiles.stage(queue)?;
                let read =
                    if copy.is_some() { uses.all.len() + copies.len() } else { tiled.position };
                tiled.staged = Some((read, matrices));
                copies.extend(copy);
            }
            for copy in &copies {
                cuda::note_staging_copy(lowered.site);
                uses.push(copy, Access::Read);
            }
        }
        let (kernel, args) = (queue.cpu_kernel(image, &lowered), &lowered.args);
        queue.launch(shape, image, &lowered, &|pointers, _| {
            cpu::Launch::range(kernel, shape.space, *args, pointers, move |bound, id| {
                body(bound, TileId::__of(id))
            })
        })
    }
}

/// Shares a multiprocessor among as many groups as leave each enough stages. One's stores then overlap
/// with another's products.
fn group_for(
    device: Device,
    memory: TileMemory,
    threads: usize,
    tiles: usize,
) -> Result<TileGroup> {
    let (fixed, most) = (TILE_RESERVED_BYTES + memory.held_bytes, device.max_local_bytes());
    let least = fixed + memory.stage_bytes;
    require!(
        least <= most,
        "the kernel's tiles need {least} bytes of local memory, but the most allowed is {most}: stage smaller ones"
    );
    let stages = |resident: usize| {
        let share = (most + DRIVER_BYTES) / resident - DRIVER_BYTES;
        let fitting = share.saturating_sub(fixed).checked_div(memory.stage_bytes);
        fitting.unwrap_or(1).min(MOST_TILE_STAGES)
    };
    let wanted = tiles.div_ceil(device.compute_units()).min(MOST_THREADS_WORTH_SHARING / threads);
    // Where registers surely allow all of them, one group's copies also hide another's.
    let is_enough = |&resident: &usize| {
        stages(resident) + usize::from(resident * threads <= THREADS_THAT_ALWAYS_FIT)
            >= STAGES_TO_HIDE_LATENCY
    };
    let stages = stages((2..=wanted).rev().find(is_enough).unwrap_or(1));
    Ok(TileGroup { threads, stages, local_bytes: fixed + stages * memory.stage_bytes })
}
