//! The tables through which a kernel finds the members of its lists of buffers.

use std::alloc::Layout;
use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Result;
use crate::cuda::{Allocation, Gpu};
use crate::memory::Address;
use crate::schedule::List;

/// An upload waits for the GPU, and a time step mostly has the tables of an earlier one.
const MOST_KEPT: usize = 64;

/// The least recently used comes first.
static UPLOADED: Mutex<VecDeque<(Vec<u64>, Arc<Allocation>)>> = Mutex::new(VecDeque::new());

/// Takes the members' addresses, which end `pointers`. Each member's is followed by its extents.
fn tables(lists: &[List<'_>], pointers: &[u64]) -> (usize, Vec<Vec<u64>>) {
    let own = pointers.len() - lists.iter().map(|list| list.members.len()).sum::<usize>();
    let mut addresses = pointers[own..].iter().copied();
    let table = |list: &List<'_>| {
        let dimensions = list.shapes.len().checked_div(list.members.len()).unwrap_or(1);
        let mut words = Vec::with_capacity(list.members.len() + list.shapes.len());
        for (shape, address) in list.shapes.chunks(dimensions).zip(&mut addresses) {
            words.push(address);
            words.extend(shape.iter().map(|&extent| extent as u64));
        }
        words
    };
    (own, lists.iter().map(table).collect())
}

/// Puts each table's address in its place. The members' stay at the end, for the checking device.
#[inline]
pub(super) fn on_host(lists: &[List<'_>], pointers: &mut [u64]) -> Vec<Vec<u64>> {
    let (_, tables) = tables(lists, pointers);
    for (list, table) in lists.iter().zip(&tables) {
        pointers[list.position] = Address::of(table.as_ptr()).value;
    }
    tables
}

/// Puts each table's address in its place, and takes the members' away.
pub(super) fn on_gpu(
    gpu: &'static Gpu,
    lists: &[List<'_>],
    pointers: &mut Vec<u64>,
) -> Result<Vec<Arc<Allocation>>> {
    let (own, tables) = tables(lists, pointers);
    pointers.truncate(own);
    let mut kept = Vec::new();
    for (list, table) in lists.iter().zip(tables).filter(|(_, table)| !table.is_empty()) {
        let allocation = upload(gpu, table)?;
        pointers[list.position] = allocation.address();
        kept.push(allocation);
    }
    Ok(kept)
}

fn upload(gpu: &'static Gpu, table: Vec<u64>) -> Result<Arc<Allocation>> {
    let mut uploaded = UPLOADED.lock();
    let known = uploaded.iter().rposition(|(words, copy)| copy.gpu == gpu && *words == table);
    let allocation = match known.and_then(|index| uploaded.remove(index)) {
        Some((_, allocation)) => allocation,
        // SAFETY: the layout is the table's.
        None => Arc::new(unsafe {
            Allocation::with_copy_of(gpu, table.as_ptr().cast(), Layout::for_value(&*table))
        }?),
    };
    if uploaded.len() == MOST_KEPT {
        uploaded.pop_front();
    }
    uploaded.push_back((table, allocation.clone()));
    Ok(allocation)
}
