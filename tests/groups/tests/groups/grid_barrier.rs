//! The barrier over all work-groups of a launch.

use std::sync::atomic::Ordering::{Acquire, Release};

use sikl::prelude::*;
use sikl::{Device, ErrorKind, GridBarrier, MemoryScope};

use crate::{each_device, zeros};

/// Moves every value by one group, `steps` times, and keeps a count in local memory meanwhile.
#[kernel]
fn rotate(q: &Queue, x: &mut Buffer<usize>, size: usize, steps: usize) -> sikl::Result<Event> {
    let (len, grid, own) = (x.len(), GridBarrier::new(), Local::<[usize]>::with_len(size));
    let cells = x.cells();
    q.parallel_for(NdRange::new([len], [size]), |it| {
        let rank = it.group().rank();
        own[rank].set(it.id()[0]);
        for _ in 0..steps {
            let next = cells[(it.id() + size) % len].get();
            grid.wait(it);
            cells[it.id()].set(next);
            own[size - 1 - rank].update(|count| count + 1);
            grid.wait(it);
        }
        assert!(own[rank].get() == it.id() + steps, "local memory has changed");
    })
}

fn rotated(len: usize, by: usize) -> Vec<usize> {
    (0..len).map(|k| (k + by) % len).collect()
}

#[test]
fn it_orders_cells_among_as_many_groups_as_can_be_resident() {
    each_device(|q| {
        for size in [1, 40, 256, 1024] {
            let most = q.device().max_resident_groups(size, size * size_of::<usize>());
            for groups in [1, most] {
                let mut x = Buffer::from(rotated(groups * size, 0));
                // Enough launches for a GPU to change the kernel's form.
                for _ in 0..4 {
                    rotate(q, &mut x, size, 2)?;
                }
                assert!(x.to_vec()? == rotated(groups * size, 8 * size), "{groups} of {size}");
            }
            let error = rotate(q, &mut zeros((most + 1) * size), size, 1).expect_err("too many");
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(&format!("resident is {most}:")), "{error}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn groups_with_much_local_memory_fit_as_promised() {
    each_device(|q| {
        for len in [5_000, 12_000, q.device().max_local_bytes() / 4 - 64] {
            let (grid, tile) = (GridBarrier::new(), Local::<[u32]>::with_len(len));
            let (groups, mut last) = (q.device().max_resident_groups(32, 4 * len), zeros::<u32>(1));
            let cells = last.cells();
            q.parallel_for(NdRange::new([groups * 32], [32]), |it| {
                tile[len - 1 - it.group().rank()].set(1);
                grid.wait(it);
                cells[0].fetch_add(tile[len - 1].get());
            })?;
            assert!(groups > 0 && last.to_vec()? == [groups as u32 * 32], "{len}");
        }
        Ok(())
    });
}

#[test]
fn a_graph_replays_it() {
    each_device(|q| {
        let mut x = Buffer::from(rotated(8 * 64, 0));
        let graph = q.record(|q| rotate(q, &mut x, 64, 1))?;
        for _ in 0..3 {
            q.replay(&graph)?;
        }
        assert_eq!(x.to_vec()?, rotated(8 * 64, 3 * 64));
        Ok(())
    });
}

#[test]
#[kernel]
fn it_leaves_out_the_items_and_groups_that_returned() {
    each_device(|q| {
        let (grid, mut x) = (GridBarrier::new(), zeros::<u32>(6 * 70));
        let mut total = Reduction::<u32>::sum()?;
        let (cells, sum) = (x.cells(), total.reducer());
        q.parallel_for(NdRange::new([6 * 70], [70]), |it| {
            // Group `g` leaves after `g` barriers, and its first items before any.
            let [group] = it.group_id();
            for _ in 0..if it.group().rank() < 35 { 0 } else { group } {
                grid.wait(it);
            }
            cells[it.id()].set(1);
            if it.id()[0] == 6 * 70 - 1 {
                cells.iter().take(5 * 70 + 35).for_each(|cell| sum.combine(cell.get()));
            }
        })?;
        assert_eq!(total.get()?, 5 * 70 + 35);
        Ok(())
    });
}

#[test]
#[kernel]
fn a_panic_ends_those_that_wait_and_spoils_no_later_launch() {
    each_device(|q| {
        let grid = GridBarrier::new();
        for bad in [0..1, 64..128, 255..256, 0..0] {
            let (from, to, mut done) = (bad.start, bad.end, zeros::<u32>(1));
            let cells = done.cells();
            let launch = q.parallel_for(NdRange::new([256], [64]), |it| {
                grid.wait(it);
                assert!(!(from..to).contains(&it.id()[0]), "planted");
                cells[0].fetch_add(1);
                grid.wait(it);
                // After a panic, only the barrier can end this loop.
                while cells[0].get() < 256 {
                    grid.wait(it);
                }
            })?;
            match launch.wait() {
                Ok(()) => assert!(bad.is_empty()),
                Err(error) => {
                    let text = error.to_string();
                    assert!(text.contains("planted") && text.contains("grid_barrier.rs"), "{text}");
                }
            }
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_group_may_wait_for_a_later_one() {
    each_device(|q| {
        let (grid, mut flag, mut out) = (GridBarrier::new(), zeros::<u32>(1), zeros::<u32>(8));
        let cells = flag.cells();
        q.parallel_for(NdRange::new([8], [2]), |it| {
            if it.id()[0] == 7 {
                cells[0].atomic(Release, MemoryScope::Device).store(9);
            }
            while cells[0].atomic(Acquire, MemoryScope::Device).load() == 0 {
                it.pause();
            }
            grid.wait(it);
            out[it.id()] = cells[0].get();
        })?;
        assert_eq!(out.to_vec()?, [9; 8]);
        Ok(())
    });
}

#[test]
#[kernel]
fn the_checker_finds_what_the_barrier_does_not_order() -> anyhow::Result<()> {
    let q = Queue::on(Device::checker())?;
    for (bug, finding) in
        ["between work-groups", "within a work-group", "divergent"].iter().enumerate()
    {
        let (grid, tile, mut x) = (GridBarrier::new(), Local::<[u32; 2]>::new(), zeros::<u32>(4));
        let cells = x.cells();
        let launch = q.parallel_for(NdRange::new([4], [2]), |it| {
            let rank = it.group().rank();
            tile[rank].set(0);
            if bug == 2 && rank == 1 {
                it.barrier()
            } else {
                grid.wait(it)
            }
            cells[it.id()].set(cells[it.id()[0] ^ if bug == 0 { 2 } else { 0 }].get());
            tile[if bug == 1 { 0 } else { rank }].set(1);
        })?;
        let error = launch.wait().expect_err(finding);
        assert!(
            error.kind() == ErrorKind::Hazard && error.to_string().contains(finding),
            "{error}"
        );
    }
    Ok(())
}
