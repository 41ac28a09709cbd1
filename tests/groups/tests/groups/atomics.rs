//! Atomic operations on global and local cells.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use half::{bf16, f16};
use sikl::prelude::*;
use sikl::{AtomicInteger, AtomicNumber, Cell, MemoryScope, fence};

use crate::{each_device, zeros};

/// Cell 0 adds, 1 subtracts, 2 and 3 keep the extremes, and 4 adds by compare-and-exchange.
fn arithmetic<T: AtomicNumber>(cells: &[Cell<T>], value: T, add: impl Fn(T, T) -> T) {
    cells[0].fetch_add(value);
    cells[1].fetch_sub(value);
    cells[2].fetch_min(value);
    cells[3].fetch_max(value);
    let mut seen = cells[4].atomic(Relaxed, MemoryScope::Device).load();
    while let Err(actual) = cells[4].compare_exchange(seen, add(seen, value)) {
        seen = actual;
    }
}

/// Has one group apply `values` to global and to local cells that start as 7, and returns both.
#[kernel]
fn contend<T>(q: &Queue, values: Vec<T>) -> anyhow::Result<Vec<T>>
where
    T: AtomicNumber + Element + From<u8> + std::ops::Add<Output = T>,
{
    let (values, mut memory) = (Buffer::from(values), Buffer::from(vec![T::from(7); 10]));
    let (global, local) = (memory.cells(), Local::<[T; 5]>::new());
    q.parallel_for(NdRange::new([values.len()], [values.len()]), |it| {
        let rank = it.group().rank();
        if rank == 0 {
            local.set([T::from(7); 5]);
        }
        it.barrier();
        arithmetic(global.as_slice(), values[rank], |a, b| a + b);
        arithmetic(local.as_slice(), values[rank], |a, b| a + b);
        it.barrier();
        if rank < 5 {
            global[5 + rank].set(local[rank].get());
        }
    })?;
    Ok(memory.to_vec()?)
}

/// The buffer's last cell has no neighbour in its 32-bit word.
#[kernel]
fn count_at_the_end<T>(q: &Queue) -> anyhow::Result<Vec<T>>
where
    T: AtomicNumber + Element + From<u8>,
{
    let mut memory = Buffer::from(vec![T::from(7); 3]);
    let cells = memory.cells();
    q.parallel_for(NdRange::new([100], [50]), |it| {
        cells[2].fetch_add(T::from(2));
        if it.id()[0] == 0 {
            let old = cells[0].atomic(SeqCst, MemoryScope::System).fetch_add(T::from(1));
            let old = cells[1].atomic(Relaxed, MemoryScope::WorkGroup).swap(old);
            cells[1].atomic(Release, MemoryScope::Device).store(cells[0].fetch_add(old));
        }
    })?;
    Ok(memory.to_vec()?)
}

#[test]
fn arithmetic_is_atomic_for_halves() {
    // Every partial sum is a whole number that 8 bits hold.
    let values = (0..60).map(|k| [-3, 9, -2, 1][k % 4]);
    let expected = [[82, -68, -3, 9, 82]; 2].concat();
    fn all<T: From<i8>>(values: impl IntoIterator<Item = i8>) -> Vec<T> {
        values.into_iter().map(T::from).collect()
    }
    each_device(|q| {
        assert_eq!(contend::<f16>(q, all(values.clone()))?, all::<f16>(expected.clone()));
        assert_eq!(contend::<bf16>(q, all(values.clone()))?, all::<bf16>(expected.clone()));
        assert_eq!(count_at_the_end::<f16>(q)?, [15, 8, 207].map(<f16 as From<u8>>::from));
        assert_eq!(count_at_the_end::<bf16>(q)?, [15, 8, 207].map(<bf16 as From<u8>>::from));
        Ok(())
    });
}

#[test]
fn arithmetic_is_atomic_for_every_kind_of_number() {
    each_device(|q| {
        let signed = [57, -43, -49, 50, 57];
        assert_eq!(contend(q, (-49..=50).collect())?, signed.repeat(2));
        assert_eq!(contend(q, (-49..=50).collect())?, signed.map(i64::from).repeat(2));
        assert_eq!(
            contend(q, (-49..=50).map(f64::from).collect())?,
            signed.map(f64::from).repeat(2)
        );
        let floats = contend(q, (-49..=50i8).map(f32::from).collect())?;
        assert_eq!(floats, signed.map(|x| x as f32).repeat(2));

        let (top, sum) = (1u32 << 31, (1u32 << 31) + 10);
        let unsigned = [sum + 7, 7u32.wrapping_sub(sum), 1, top, sum + 7];
        assert_eq!(contend(q, vec![1, 2, top, 3, 4])?, unsigned.repeat(2));
        let (top, sum) = (1u64 << 63, (1u64 << 63) + 10);
        let unsigned = [sum + 7, 7u64.wrapping_sub(sum), 1, top, sum + 7];
        assert_eq!(contend(q, vec![1, 2, top, 3, 4])?, unsigned.repeat(2));
        Ok(())
    });
}

/// Applies every operation to one cell, and returns what each saw.
fn sequence<T: AtomicInteger + From<u8>>(
    cell: &Cell<T>,
    order: Ordering,
    scope: MemoryScope,
) -> [T; 11] {
    let (atomic, n) = (cell.atomic(order, scope), T::from);
    atomic.store(n(12));
    [
        atomic.fetch_and(n(10)),
        atomic.fetch_or(n(3)),
        atomic.fetch_xor(n(6)),
        atomic.fetch_add(n(7)),
        atomic.fetch_sub(n(2)),
        atomic.fetch_min(n(9)),
        atomic.fetch_max(n(30)),
        atomic.swap(n(4)),
        atomic.compare_exchange(n(5), n(6)).err().unwrap_or(n(0)),
        atomic.compare_exchange(n(4), n(1)).unwrap_or(n(0)),
        atomic.load(),
    ]
}

#[test]
#[kernel(name = "orderings_and_scopes")]
fn every_ordering_and_scope_gives_the_old_values() {
    each_device(|q| {
        let scopes = [MemoryScope::WorkGroup, MemoryScope::Device, MemoryScope::System];
        let orders = [Relaxed, Acquire, Release, AcqRel, SeqCst];
        let (mut narrow, mut wide, mut real) =
            (zeros::<u32>(15), zeros::<i64>(15), zeros::<f64>(15));
        let (narrow, wide, real, mut out) = (narrow.cells(), wide.cells(), real.cells(), zeros(15));
        q.parallel_for(15, |i| {
            let (order, scope) = (orders[i[0] % 5], scopes[i[0] / 5]);
            let real = real[i].atomic(order, scope);
            let reals =
                [real.fetch_add(2.5), real.fetch_min(f64::NAN), real.swap(1.0), real.load()];
            out[i] = (sequence(&narrow[i], order, scope), sequence(&wide[i], order, scope), reals);
        })?;
        let seen = [12, 8, 11, 13, 20, 18, 9, 30, 4, 4, 1];
        assert_eq!(out.to_vec()?, [(seen, seen.map(i64::from), [0.0, 2.5, 2.5, 1.0]); 15]);
        Ok(())
    });
}

#[test]
#[kernel(name = "last_group_adds_up")]
fn fences_hand_data_from_every_group_to_the_last() {
    each_device(|q| {
        let (mut parts, mut state) = (zeros::<u32>(2000), zeros::<u32>(2));
        let (parts, cells) = (parts.cells(), state.cells());
        q.parallel_for(NdRange::new([2000], [2]), |it| {
            parts[it.id()].set(it.id()[0] as u32);
            it.barrier();
            if it.group().rank() == 0 {
                fence(Release, MemoryScope::Device);
                if cells[0].fetch_add(1) as usize == it.group_range()[0] - 1 {
                    fence(Acquire, MemoryScope::Device);
                    cells[1].set(parts.iter().map(Cell::get).sum());
                }
            }
        })?;
        assert_eq!(state.to_vec()?, [1000, 1999 * 1000]);
        Ok(())
    });
}
