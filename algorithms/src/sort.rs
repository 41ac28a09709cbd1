//! A stable radix sort, least significant byte first.
//!
//! One launch counts every digit. Then each byte takes one pass, in which a work-group orders its
//! tile in local memory, and learns from its predecessors where each digit's keys go.

use bytemuck::Pod;
use sikl::prelude::*;
use sikl::{Cell, Result, SubGroup};

use crate::tiles::{LANES, claim_tile, lanes_below, mailbox, one_group_a_tile, unrolled};
use crate::{RadixKey, check_lengths, cpu};

pub(crate) const DIGITS: usize = 256;
/// Each work-item looks after one digit.
const ITEMS: usize = DIGITS;
const SUB_GROUPS: usize = ITEMS / LANES;
/// A sub-group's part of a tile is this many rows of one key for each lane.
const ROWS: usize = 24;
const TILE: usize = ITEMS * ROWS;
const COUNTED_TILE: usize = 64 * 1024;

/// Sorts `keys` in ascending order. It takes a second buffer of that size while it runs.
pub fn sort<K: RadixKey>(q: &Queue, keys: &mut Buffer<K>) -> Result<Event> {
    sort_from::<K, ()>(q, None, keys, &mut Buffer::filled(0, ())?)
}

/// As [`sort`], but leaves `input` as it is. The buffers have one length.
pub fn sort_into<K: RadixKey>(
    q: &Queue,
    input: &Buffer<K>,
    output: &mut Buffer<K>,
) -> Result<Event> {
    check_lengths("a sort", input.len(), output.len())?;
    sort_from::<K, ()>(q, Some(input), output, &mut Buffer::filled(0, ())?)
}

/// As [`sort`], and moves each value with its key. Equal keys keep their order.
pub fn sort_pairs<K: RadixKey, V: Element + Pod>(
    q: &Queue,
    keys: &mut Buffer<K>,
    values: &mut Buffer<V>,
) -> Result<Event> {
    check_lengths("a sort of pairs", keys.len(), values.len())?;
    sort_from(q, None, keys, values)
}

/// Sorts `input`, or else `keys` themselves, into `keys`.
fn sort_from<K: RadixKey, V: Element + Pod>(
    q: &Queue,
    input: Option<&Buffer<K>>,
    keys: &mut Buffer<K>,
    values: &mut Buffer<V>,
) -> Result<Event> {
    let mut passes = match cpu::is_device_of(q) {
        true => None,
        false => Some(Passes {
            counts: count_digits(q, input.unwrap_or(keys))?,
            claimed: Buffer::filled(size_of::<K>(), 0)?,
            posts: Buffer::filled([keys.len().div_ceil(TILE), DIGITS], 0)?,
        }),
    };
    let mut pass = |place, from: (&_, &_), to: (&mut _, &mut _)| match &mut passes {
        Some(passes) => passes.run::<K, V>(q, place, from, to),
        None => cpu::sort_pass(q, place, from, to),
    };
    let (mut spare_keys, mut spare_values) = (scratch(keys.len())?, scratch(values.len())?);
    let first = (input.unwrap_or(keys), &*values);
    let mut event = pass(0, first, (&mut spare_keys, &mut spare_values))?;
    if size_of::<K>() == 1 {
        let values_back = q.copy(&spare_values, values)?;
        return q.after([&values_back]).copy(&spare_keys, keys);
    }
    for place in 1..size_of::<K>() as u32 {
        event = match place % 2 {
            1 => pass(place, (&spare_keys, &spare_values), (keys, values))?,
            _ => pass(place, (keys, values), (&mut spare_keys, &mut spare_values))?,
        };
    }
    Ok(event)
}

/// A buffer that is written before it is read, so it need not be filled.
fn scratch<T: Element + Pod>(len: usize) -> Result<Buffer<T>> {
    let mut buffer = Buffer::filled(len, T::zeroed())?;
    buffer.discard();
    Ok(buffer)
}

/// How many keys have each digit at each place.
#[kernel]
fn count_digits<K: RadixKey>(q: &Queue, keys: &Buffer<K>) -> Result<Buffer<u64, 2>> {
    /// The keys that an item loads before it counts them.
    const BATCH: usize = 8;
    let mut totals = Buffer::filled([size_of::<K>(), DIGITS], 0u64)?;
    let (counts, local) = (totals.cells(), Local::<[[u32; DIGITS]; 8]>::new());
    q.parallel_for(one_group_a_tile(keys.len(), COUNTED_TILE, ITEMS), |it| {
        let (rank, start, places) =
            (it.group().rank(), it.group_id()[0] * COUNTED_TILE, size_of::<K>());
        (0..places).for_each(|place| local[place][rank].set(0));
        it.barrier();
        let count = |key: &K| {
            for place in 0..places {
                local[place][key.digit(place as u32)].fetch_add(1);
            }
        };
        let tile = keys.as_slice().get(start..keys.len().min(start + COUNTED_TILE));
        let (batches, rest) = tile.unwrap_or_default().as_chunks::<BATCH>();
        for index in (rank..batches.len()).step_by(ITEMS) {
            { batches[index] }.iter().for_each(count);
        }
        rest.get(rank).into_iter().for_each(count);
        it.barrier();
        for place in 0..places {
            counts[[place, rank]].fetch_add(local[place][rank].get().into());
        }
    })?;
    Ok(totals)
}

/// What the passes of one sort share.
struct Passes {
    counts: Buffer<u64, 2>,
    /// For each pass, how many tiles have been claimed.
    claimed: Buffer<u64>,
    /// For each tile and digit, a [`Post`].
    posts: Buffer<u64, 2>,
}

impl Passes {
    /// Moves the keys and their values into the order of their digits at `place`.
    #[kernel(name = "sort_pass", max_group_size = 256, min_resident_groups = 3)]
    fn run<K: RadixKey, V: Element + Pod>(
        &mut self,
        q: &Queue,
        place: u32,
        (keys, values): (&Buffer<K>, &Buffer<V>),
        (sorted_keys, sorted_values): (&mut Buffer<K>, &mut Buffer<V>),
    ) -> Result<Event> {
        let (counts, claimed, posts) = (&self.counts, self.claimed.cells(), self.posts.cells());
        let (sorted_keys, sorted_values) = (sorted_keys.cells(), sorted_values.cells());
        let offsets = Local::<[[u32; DIGITS]; SUB_GROUPS]>::new();
        let claims = Local::<[[u32; DIGITS]; SUB_GROUPS]>::new();
        let (staged, targets) = (Local::<[K; TILE]>::new(), Local::<[usize; DIGITS]>::new());
        let origins = Local::<[u16]>::with_len(if size_of::<V>() > 0 { TILE } else { 0 });
        q.parallel_for(one_group_a_tile(keys.len(), TILE, ITEMS), |it| {
            let (group, sub_group) = (it.group(), it.sub_group());
            let (rank, own) = (group.rank() % ITEMS, &offsets[sub_group.id() % SUB_GROUPS]);
            let tile = claim_tile(it, &claimed[place]);
            let first = rank / LANES * ROWS * LANES + sub_group.lane();
            let rows = load_rows(keys.as_slice(), tile * TILE + first);

            unrolled::<SUB_GROUPS>(|k| offsets[k][rank].set(0));
            unrolled::<SUB_GROUPS>(|k| claims[k][rank].set(0));
            it.barrier();
            unrolled::<ROWS>(|row| _ = own[rows[row].digit(place)].fetch_add(1));
            it.barrier();

            // Each sub-group's count of a digit becomes the slot of its first such key.
            let mut count = 0u32;
            unrolled::<SUB_GROUPS>(|k| count = count.wrapping_add(offsets[k][rank].get()));
            let post = Post { posts, tile, digit: rank, place };
            post.own_count(count);
            let slot = group.exclusive_scan(count, 0, u32::wrapping_add);
            let mut next = slot;
            unrolled::<SUB_GROUPS>(|k| {
                let count = offsets[k][rank].get();
                offsets[k][rank].set(next);
                next = next.wrapping_add(count);
            });
            it.barrier();

            unrolled::<ROWS>(|row| {
                // The limit changes no slot, but spares a bounds check.
                let slot = next_slot(
                    sub_group,
                    [own, &claims[sub_group.id() % SUB_GROUPS]],
                    rows[row].digit(place),
                )
                .min(TILE as u32 - 1);
                staged[slot].set(rows[row]);
                if size_of::<V>() > 0 {
                    origins[slot as usize].set((first + row * LANES) as u16);
                }
            });
            let before = match tile {
                0 => group.exclusive_scan(counts[[place as usize, rank]], 0, u64::wrapping_add),
                _ => post.look_back(it),
            };
            post.running_count(before + u64::from(count));
            targets[rank].set((before as usize).wrapping_sub(slot as usize));
            it.barrier();

            unrolled::<ROWS>(|row| {
                let slot = row * ITEMS + rank;
                let key = staged[slot].get();
                let target = targets[key.digit(place)].get().wrapping_add(slot);
                // What filled up the last tile lands past the end.
                if let Some(cell) = sorted_keys.as_slice().get(target) {
                    cell.set(key);
                    if size_of::<V>() > 0 {
                        let origin = tile * TILE + usize::from(origins[slot].get());
                        sorted_values[target].set(values[origin]);
                    }
                }
            });
        })
    }
}

/// A lane's keys from `start` on. The last tile is filled up with keys that stay at its end.
#[inline(always)]
fn load_rows<K: RadixKey>(keys: &[K], start: usize) -> [K; ROWS] {
    let mut rows = [K::LAST; ROWS];
    match keys.get(start..start + (ROWS - 1) * LANES + 1) {
        Some(keys) => unrolled::<ROWS>(|row| rows[row] = keys[row * LANES]),
        None => unrolled::<ROWS>(|row| {
            rows[row] = keys.get(start + row * LANES).copied().unwrap_or(K::LAST);
        }),
    }
    rows
}

/// Takes the next slot for `digit` from the sub-group's `offsets`. Lower lanes get lower slots: the
/// lanes with one digit find each other in `claims`, which is all zeros between calls.
#[inline(always)]
fn next_slot(
    sub_group: SubGroup<'_>,
    [offsets, claims]: [&Cell<[u32; DIGITS]>; 2],
    digit: u32,
) -> u32 {
    let (offset, claim) = (&offsets[digit], &claims[digit]);
    claim.fetch_or(1 << sub_group.lane());
    sub_group.barrier();
    let alike = claim.get();
    let slot = offset.get().wrapping_add((alike & lanes_below(sub_group)).count_ones());
    sub_group.barrier();
    if alike >> sub_group.lane() == 1 {
        claim.set(0);
        offset.set(slot.wrapping_add(1));
    }
    sub_group.barrier();
    slot
}

/// What one tile tells the later ones about one digit: first its own count, and then where the next
/// such key goes. The top byte says which, and of which pass, so posts are cleared only once.
struct Post<'item> {
    posts: CellView<'item, u64, 2>,
    tile: usize,
    digit: usize,
    place: u32,
}

impl Post<'_> {
    const COUNT_BITS: u32 = 56;

    #[inline(always)]
    fn own_tag(&self) -> u64 {
        2 * u64::from(self.place) + 1
    }

    #[inline(always)]
    fn send(&self, tag: u64, count: u64) {
        mailbox(&self.posts[[self.tile, self.digit]]).store(tag << Self::COUNT_BITS | count);
    }

    #[inline(always)]
    fn own_count(&self, count: u32) {
        // The first tile's post must also hold the smaller digits' keys, so it sends only that.
        if self.tile > 0 {
            self.send(self.own_tag(), count.into());
        }
    }

    #[inline(always)]
    fn running_count(&self, count: u64) {
        self.send(self.own_tag() + 1, count);
    }

    /// Where this tile's first key with the digit goes.
    #[inline(always)]
    fn look_back(&self, it: NdItem<'_>) -> u64 {
        let (mut before, mut tile) = (0, self.tile - 1);
        loop {
            let post = mailbox(&self.posts[[tile, self.digit]]).load();
            let tag = post >> Self::COUNT_BITS;
            if tag < self.own_tag() {
                it.pause();
                continue;
            }
            before += post & ((1 << Self::COUNT_BITS) - 1);
            if tag > self.own_tag() {
                return before;
            }
            tile -= 1;
        }
    }
}
