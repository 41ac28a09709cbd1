//! What the host has, and plain operations on its memory.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use sikl_device::__private::LOCAL_ALIGN;

use super::sharing::share_bytes;
use crate::Aspect::*;
use crate::device::Description;

/// The limits are an A100's, so that a program that passes here launches there too.
pub(crate) fn describe() -> Description {
    Description {
        name: proc_field("/proc/cpuinfo", "model name").unwrap_or_else(|| "CPU".into()),
        compute_units: super::thread_count(),
        memory_bytes: meminfo_bytes("MemTotal"),
        max_group_size: 1024,
        max_local_bytes: 163 * 1024 - LOCAL_ALIGN,
        aspects: vec![
            UsmDeviceAllocations,
            UsmHostAllocations,
            UsmAtomicHostAllocations,
            UsmSharedAllocations,
            UsmAtomicSharedAllocations,
            UsmSystemAllocations,
        ],
        card: None,
    }
}

pub(crate) fn describe_checker() -> Description {
    let cpu = describe();
    Description { name: format!("{}, with checks", cpu.name), compute_units: 1, ..cpu }
}

pub(crate) fn free_memory() -> usize {
    meminfo_bytes("MemAvailable")
}

/// Where the system does not say, there is no limit but the allocator's.
fn meminfo_bytes(name: &str) -> usize {
    let kibibytes = |text: String| text.strip_suffix(" kB")?.parse::<usize>().ok();
    proc_field("/proc/meminfo", name).and_then(kibibytes).map_or(isize::MAX as usize, |n| n * 1024)
}

fn proc_field(file: &str, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().into())
}

/// # Safety
/// The ranges are disjoint host memory, valid and free of conflicting use.
#[inline]
pub(crate) unsafe fn copy(from: u64, to: u64, bytes: usize) {
    let from = with_exposed_provenance::<u8>(from as usize);
    // SAFETY: passed on from the caller.
    unsafe { from.copy_to_nonoverlapping(with_exposed_provenance_mut(to as usize), bytes) }
}

/// # Safety
/// As for [`copy`].
pub(crate) unsafe fn copy_with_all_cores(from: u64, to: u64, bytes: usize) {
    // SAFETY: the pieces are disjoint, and lie in the caller's ranges.
    share_bytes(bytes, 1, &|piece| unsafe {
        copy(from + piece.start as u64, to + piece.start as u64, piece.len());
    });
}

/// Repeats `pattern`, which is not empty, over `bytes`.
///
/// # Safety
/// The range is host memory, valid and free of conflicting use.
pub(crate) unsafe fn fill(to: u64, bytes: usize, pattern: &[u8]) {
    /// Small enough to stay in the cache while it is copied over the rest.
    const BLOCK_BYTES: usize = 16 << 10;
    let block = pattern.repeat(bytes.min(BLOCK_BYTES).div_ceil(pattern.len()).max(1));
    let from = block.as_ptr().expose_provenance() as u64;
    share_bytes(bytes, block.len(), &|piece| {
        for offset in piece.clone().step_by(block.len()) {
            // SAFETY: these bytes lie in the caller's range, in no other piece, and in the block.
            unsafe { copy(from, to + offset as u64, block.len().min(piece.end - offset)) };
        }
    });
}

#[test]
fn a_fill_and_a_copy_of_many_pieces_keep_the_pattern_and_their_ends() {
    const BYTES: usize = 3 * 1_500_001;
    let (mut filled, mut copied) = (vec![0u8; BYTES + 1], vec![0u8; BYTES + 1]);
    let [from, to] =
        [&mut filled, &mut copied].map(|it| it.as_mut_ptr().expose_provenance() as u64);
    // SAFETY: both ranges lie in vectors of their own.
    unsafe {
        fill(from, BYTES, &[1, 2, 3]);
        copy_with_all_cores(from, to, BYTES);
    }
    assert!(filled[..BYTES] == [1, 2, 3].repeat(BYTES / 3) && filled[BYTES] == 0);
    assert!(copied == filled);
}
