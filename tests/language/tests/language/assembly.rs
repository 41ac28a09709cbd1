//! `asm!`, and the options that let it reach the instructions of newer cards.

#[cfg(target_arch = "nvptx64")]
use std::arch::asm;

use sikl::prelude::*;
use sikl::{Cell, ErrorKind, GridBarrier};
use sikl_tests::each_device;

use crate::zeros;

/// Whether the launch ran, which it does on the CPU and on a card that has code.
fn ran(launch: sikl::Result<Event>) -> sikl::Result<bool> {
    match launch {
        Err(error) if error.to_string().contains("and this GPU is sm_") => {
            eprintln!("skipped: {error}");
            Ok(false)
        }
        launch => launch.map(|_| true),
    }
}

/// The sum of `k / 3` for each `k` from 1 to `last`, which is at least 1.
fn sum_of_thirds(last: u32) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    {
        let sum;
        // SAFETY: the block only reads and writes registers.
        unsafe {
            asm!(
                "{{",
                ".reg .b32 %a, %quotient;",
                ".reg .b16 %b;",
                ".reg .pred done;",
                "mov.b32 %a, {last}; mov.b32 {sum}, 0;",
                "again: /* a comment",
                "of two lines */",
                "div.u32 %quotient, %a, 3;",
                "add.s32 {sum},",
                "    {sum}, %quotient; // and one that ends the line",
                "cvt.u16.u32 %b, %a;",
                "sub.s16 %b, %b, 1;",
                "cvt.u32.u16 %a, %b;",
                "setp.eq.b32 done, %a, 0;",
                "@!done bra again;",
                "}}",
                last = in(reg32) last,
                sum = out(reg32) sum,
                options(pure, nomem, nostack),
            );
        }
        sum
    }
    #[cfg(not(target_arch = "nvptx64"))]
    (1..=last).map(|k| k / 3).sum()
}

#[test]
#[kernel]
fn a_block_may_have_scopes_labels_and_comments() {
    each_device(|q| {
        let (mut out, steps) = (zeros(64), Buffer::from(vec![1u32, 5, 9]));
        q.parallel_for(64, |i| {
            out[i] = (0..steps.len()).map(|k| sum_of_thirds(steps[k] + i[0] as u32)).sum::<u32>()
                + sum_of_thirds(7);
        })?;
        let expected = |i: u32| [1 + i, 5 + i, 9 + i, 7].map(sum_of_thirds).iter().sum::<u32>();
        assert_eq!(out.to_vec()?, Vec::from_iter((0..64).map(expected)));
        Ok(())
    });
}

#[cfg(target_arch = "nvptx64")]
fn shared_address<T>(cell: &Cell<T>) -> u32 {
    let address: u64;
    // SAFETY: the instruction only converts a number.
    unsafe {
        asm!("cvta.to.shared.u64 {}, {};", out(reg64) address, in(reg64) cell.as_ptr(), options(pure, nomem, nostack));
    }
    address as u32
}

/// Reads a cell of local memory by both of its addresses.
fn read_twice(cell: &Cell<u32>) -> [u32; 2] {
    #[cfg(target_arch = "nvptx64")]
    {
        let (generic, shared);
        // SAFETY: both addresses are the cell's.
        unsafe {
            asm!("ld.u32 {}, [{}];", out(reg32) generic, in(reg64) cell.as_ptr());
            asm!("ld.shared.u32 {}, [{}];", out(reg32) shared, in(reg32) shared_address(cell));
        }
        [generic, shared]
    }
    #[cfg(not(target_arch = "nvptx64"))]
    [cell.get(); 2]
}

#[test]
#[kernel]
fn local_memory_has_a_generic_and_a_shared_address() {
    each_device(|q| {
        let (mut out, tile) = (zeros(64), Local::<[u32; 32]>::new());
        q.parallel_for(NdRange::new([64], [32]), |it| {
            let [own] = it.local_id();
            tile[own].set(it.id()[0] as u32);
            it.barrier();
            out[it.id()] = read_twice(&tile[own ^ 1]);
        })?;
        assert_eq!(out.to_vec()?, Vec::from_iter((0..64).map(|i| [i ^ 1; 2])));
        Ok(())
    });
}

/// What the other group of a pair has in `cell`, which holds the number of its group.
fn of_partner(cell: &Cell<u32>) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    {
        let value;
        // SAFETY: every item of the cluster gets here, and none leaves before all have read.
        unsafe {
            asm!(
                "{{ .reg .b32 rank, remote;",
                "barrier.cluster.arrive; barrier.cluster.wait;",
                "mov.u32 rank, %cluster_ctarank; xor.b32 rank, rank, 1;",
                "mapa.shared::cluster.u32 remote, {own}, rank;",
                "ld.shared::cluster.u32 {value}, [remote];",
                "barrier.cluster.arrive; barrier.cluster.wait; }}",
                own = in(reg32) shared_address(cell),
                value = out(reg32) value,
            );
        }
        value
    }
    #[cfg(not(target_arch = "nvptx64"))]
    (cell.get() ^ 1)
}

#[kernel(arch = "sm_90", cluster = 2)]
fn swap_in_pairs(q: &Queue, out: &mut Buffer<u32, 2>) -> sikl::Result<Event> {
    let tile = Local::<[u32; 32]>::new();
    q.parallel_for(NdRange::new(out.shape(), [1, 32]), |it| {
        let cell = &tile[it.local_id()[1]];
        cell.set(it.group_id()[1] as u32);
        out[it.id()] = of_partner(cell);
    })
}

#[test]
fn the_groups_of_a_cluster_read_each_others_local_memory() {
    each_device(|q| {
        // The second has more rows than a grid, so its groups are laid out in a line.
        for rows in [3, if q.device().kind() == sikl::DeviceKind::Gpu { 70_000 } else { 1 }] {
            let mut out = Buffer::filled([rows, 128], 9)?;
            if ran(swap_in_pairs(q, &mut out))? {
                let expected = (0..rows * 128).map(|i| (i as u32 % 128 / 32) ^ 1);
                assert!(out.to_vec()?.into_iter().eq(expected));
            }
        }
        Ok(())
    });
}

#[test]
#[kernel(arch = "sm_90", cluster = 2)]
fn a_launch_that_has_no_whole_clusters_is_refused() {
    each_device(|q| {
        let barrier = GridBarrier::new();
        for (launch, why) in [
            (swap_in_pairs(q, &mut Buffer::filled([2, 96], 0)?), "has 3 work-groups"),
            (q.parallel_for(64, |_| {}), "needs an `NdRange`"),
            (q.parallel_for(NdRange::new([64], [32]), |it| barrier.wait(it)), "`GridBarrier`"),
        ] {
            let error = launch.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(why), "{error}");
        }
        Ok(())
    });
}

const TWO_ONES: u32 = 0x3C00_3C00;

/// An item's part of the product of 64 by 16 and 16 by 8 ones, which are `f16`s. `right` has the latter.
fn product_of_ones(right: &Cell<[u32; 128]>) -> [f32; 4] {
    #[cfg(target_arch = "nvptx64")]
    {
        let (mut a, mut b, mut c, mut d) = (0.0, 0.0, 0.0, 0.0);
        // The address and both strides count 16 bytes.
        let descriptor = u64::from(shared_address(right) >> 4) | 8 << 16 | 8 << 32;
        // SAFETY: all four warps get here, and the descriptor stays within `right`.
        unsafe {
            asm!(
                "fence.proxy.async; barrier.sync 0;",
                "wgmma.fence.sync.aligned;",
                "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16",
                "    {{{0}, {1}, {2}, {3}}}, {{{4}, {4}, {4}, {4}}}, {5}, 1, 1, 1, 0;",
                "wgmma.commit_group.sync.aligned;",
                "wgmma.wait_group.sync.aligned 0;",
                inout(reg32) a, inout(reg32) b, inout(reg32) c, inout(reg32) d,
                in(reg32) TWO_ONES, in(reg64) descriptor,
            );
        }
        [a, b, c, d]
    }
    #[cfg(not(target_arch = "nvptx64"))]
    [right.len() as f32 / 8.0; 4]
}

#[test]
#[kernel(arch = "sm_90a")]
fn a_specific_target_has_its_own_instructions() {
    each_device(|q| {
        let (mut out, right) = (zeros(128), Local::<[u32; 128]>::new());
        let launch = q.parallel_for(NdRange::new([128], [128]), |it| {
            right[it.local_id()[0]].set(TWO_ONES);
            out[it.id()] = product_of_ones(right);
        });
        if ran(launch)? {
            assert_eq!(out.to_vec()?, [[16.0; 4]; 128]);
        }
        Ok(())
    });
}
