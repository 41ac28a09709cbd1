//! Running totals, in one pass over the data.

use bytemuck::Pod;
use sikl::Result;
use sikl::op::Operator;
use sikl::prelude::*;

use crate::chain::{self, Link};
use crate::tiles::{LANES, one_group_a_tile, unrolled};
use crate::{check_lengths, cpu};

const ITEMS: usize = 256;
/// A lane takes this many neighbours at a time, which for most types is one wide access.
const RUN: usize = 4;
/// A sub-group's part of a tile is this many rows of one run for each lane.
const ROWS: usize = 8;
const ROW: usize = LANES * RUN;
const TILE: usize = ITEMS * RUN * ROWS;

/// Sets `output[i]` to the combination of `input[..=i]`. The buffers have one length, and
/// `identity` changes no value.
///
/// The elements keep their order, but how they are bracketed depends on timing, so a scan of
/// floats may round differently from run to run.
pub fn inclusive_scan<T: Element + Pod>(
    q: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    identity: T,
    operator: impl Operator<T>,
) -> Result<Event> {
    scan::<T, _, true>(q, input, output, identity, operator)
}

/// As [`inclusive_scan`], but `output[i]` is the combination of `input[..i]`.
pub fn exclusive_scan<T: Element + Pod>(
    q: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    identity: T,
    operator: impl Operator<T>,
) -> Result<Event> {
    scan::<T, _, false>(q, input, output, identity, operator)
}

#[kernel(max_group_size = 256, min_resident_groups = 4)]
fn scan<T: Element + Pod, Op: Operator<T>, const INCLUSIVE: bool>(
    q: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    identity: T,
    operator: Op,
) -> Result<Event> {
    check_lengths("a scan", input.len(), output.len())?;
    if cpu::is_device_of(q) {
        return cpu::scan::<T, Op, INCLUSIVE>(q, input, output, identity, operator);
    }
    let mut memory = chain::memory::<T>(input.len().div_ceil(TILE))?;
    let (memory, output, sums) =
        (memory.cells(), output.cells(), Local::<[T; ITEMS / LANES]>::new());
    q.parallel_for(one_group_a_tile(input.len(), TILE, ITEMS), |it| {
        let (link, sub_group) = (Link::claim(it, memory.as_slice()), it.sub_group());
        let combine = |a, b| operator.apply(a, b);
        let start = link.tile * TILE + sub_group.id() * ROWS * ROW + sub_group.lane() * RUN;
        let whole = start..start + (ROWS - 1) * ROW + RUN;

        let mut runs = [[identity; RUN]; ROWS];
        match input.as_slice().get(whole.clone()) {
            Some(values) => each_element(|row, k| runs[row][k] = values[row * ROW + k]),
            None => each_element(|row, k| {
                runs[row][k] =
                    input.as_slice().get(start + row * ROW + k).copied().unwrap_or(identity);
            }),
        }

        let mut total = identity;
        unrolled::<ROWS>(|row| {
            let [a, b, c, d] = runs[row];
            let scanned = sub_group.inclusive_scan(combine(combine(combine(a, b), c), d), combine);
            let below = sub_group.shuffle_up(scanned, 1);
            let mut running = if sub_group.lane() == 0 { total } else { combine(total, below) };
            unrolled::<RUN>(|k| {
                let next = combine(running, runs[row][k]);
                runs[row][k] = if INCLUSIVE { next } else { running };
                running = next;
            });
            total = sub_group.broadcast(running, LANES - 1);
        });

        let before = link.before_sub_group(total, sums.as_slice(), (identity, operator));
        each_element(|row, k| runs[row][k] = combine(before, runs[row][k]));
        match output.as_slice().get(whole) {
            Some(cells) => each_element(|row, k| cells[row * ROW + k].set(runs[row][k])),
            None => each_element(|row, k| {
                if let Some(cell) = output.as_slice().get(start + row * ROW + k) {
                    cell.set(runs[row][k]);
                }
            }),
        }
    })
}

/// Visits a lane's elements by their row and their place in the run.
#[inline(always)]
fn each_element(mut visit: impl FnMut(usize, usize)) {
    unrolled::<ROWS>(|row| unrolled::<RUN>(|k| visit(row, k)));
}
