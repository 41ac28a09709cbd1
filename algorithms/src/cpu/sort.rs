//! A pass of the radix sort that first counts the digits of each part.

use bytemuck::Pod;
use sikl::Result;
use sikl::prelude::*;

use super::{part, part_len};
use crate::RadixKey;
use crate::sort::DIGITS;

/// Moves the keys and their values into the order of their digits at `place`.
#[kernel(name = "sort_pass_on_cpu")]
pub(crate) fn sort_pass<K: RadixKey, V: Element + Pod>(
    q: &Queue,
    place: u32,
    (keys, values): (&Buffer<K>, &Buffer<V>),
    (sorted_keys, sorted_values): (&mut Buffer<K>, &mut Buffer<V>),
) -> Result<Event> {
    let width = part_len(q, keys.len());
    let mut counts = Buffer::filled(keys.len().div_ceil(width), [0usize; DIGITS])?;
    q.parallel_for(counts.len(), |i| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let mut own = [0; DIGITS];
            for key in part(keys.as_slice(), width, i[0]) {
                own[key.digit(place) as usize] += 1;
            }
            counts[i] = own;
        }
    })?;

    let (sorted_keys, sorted_values) = (sorted_keys.cells(), sorted_values.cells());
    q.parallel_for(counts.len(), |i| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let mut targets = first_targets(counts.as_slice(), i[0]);
            for (k, &key) in part(keys.as_slice(), width, i[0]).iter().enumerate() {
                let next = &mut targets[key.digit(place) as usize];
                let target = std::mem::replace(next, *next + 1);
                append(&sorted_keys[target], key);
                if size_of::<V>() > 0 {
                    append(&sorted_values[target], values[i[0] * width + k]);
                }
            }
        }
    })
}

/// Writes to the end of a digit's run. There are more runs than a processor fetches ahead of by itself.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
fn append<T: Pod>(cell: &sikl::Cell<T>, value: T) {
    const LINE_BYTES: usize = 64;
    sikl::__private::prefetch(cell.as_ptr().wrapping_byte_add(LINE_BYTES).cast());
    cell.set(value);
}

/// Where the first key with each digit of the part at `index` goes.
fn first_targets(counts: &[[usize; DIGITS]], index: usize) -> [usize; DIGITS] {
    let totals = |parts: &[[usize; DIGITS]]| {
        let mut totals = [0; DIGITS];
        for part in parts {
            totals.iter_mut().zip(part).for_each(|(total, count)| *total += count);
        }
        totals
    };
    let (mut targets, later) = (totals(&counts[..index]), totals(&counts[index..]));
    let mut smaller = 0;
    for (target, later) in targets.iter_mut().zip(later) {
        *target += smaller;
        smaller = *target + later;
    }
    targets
}
