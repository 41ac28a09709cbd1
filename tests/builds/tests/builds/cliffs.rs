//! Natural code that is slow unless the builder takes care. These kernels too are never launched.

#![allow(dead_code)]

use sikl::prelude::*;

use crate::ptx::{Launch, assert_count, counts_between_branches, entry, ptx};

#[kernel]
fn guarded(q: &Queue, x: &Buffer<f32>, out: &mut Buffer<f32>) -> Launch {
    q.parallel_for(x.len(), |i| out[i] = if x[i] < 0.0 { 1.0 } else { x[i].sqrt() })?;
    q.parallel_for(x.len(), |i| out[i] = if x[i] == 0.0 { 1.0 } else { 3.0 / x[i] })
}

#[test]
fn a_root_or_a_division_gets_no_operand_that_its_guard_rules_out() {
    let mut cases = vec![("guarded", "sqrt.rn", "bra")];
    // LLVM 23 gives a lone division its own operands, and is what this variable names in a test run.
    if std::env::var_os("SIKL_LLVM").is_none() {
        cases.push(("guarded_2", "div.rn", "selp"));
    }
    for (kernel, instruction, guard) in cases {
        let code = entry(kernel, "narrow");
        let (before, _) = code.split_once(instruction).unwrap();
        assert!(before.rsplit_once("ld.global").unwrap().1.contains(guard), "{code}");
    }
}

#[kernel]
fn zipped(q: &Queue, x: &Buffer<f32>, taps: [f32; 9], out: &mut Buffer<f32>) -> Launch {
    q.parallel_for(x.len(), |i| {
        out[i] = x.as_slice()[i[0]..].iter().zip(taps).map(|(x, tap)| x * tap).sum()
    })
}

#[test]
fn an_array_that_bounds_its_loop_stays_in_registers() {
    assert_count(&entry("zipped", "proven"), ".local", 0);
}

#[kernel]
fn placed(q: &Queue, x: &Buffer<f32, 2>, out: &mut Buffer<f32, 2>) -> Launch {
    let mut tile = out.blocks([1, 4])?;
    q.parallel_for(tile.shape(), |i| tile[i].for_each_mut(|at, value| *value = x[at]))?;
    let mut share = out.group_blocks([8, 1000], [2, 128])?;
    q.parallel_for(share.nd_range(), |it| share[it.id()].for_each_mut(|at, value| *value = x[at]))
}

#[test]
fn the_positions_of_a_block_are_proven() {
    assert_count(&entry("placed", "proven"), "call", 0);
    assert_count(&entry("placed_2", "proven"), "call", 0);
}

#[kernel]
fn pairs(q: &Queue, x: &Buffer<f32>, out: &mut Buffer<[f32; 4]>) -> Launch {
    q.parallel_for(out.len(), |i| {
        out[i] = [x[i], x[i + 1], x[i + 2] * x[i + 3], x[i + 4] * x[i + 5]]
    })
}

#[test]
fn each_item_of_a_batch_has_one_wide_store() {
    let code = entry("pairs", "batched4-aligned");
    assert!(counts_between_branches(&code, "st.global.v4").any(|stores| stores == 4), "{code}");
}

#[kernel]
fn striding(q: &Queue, x: &Buffer<f32>, out: &mut Buffer<f32>) -> Launch {
    q.parallel_for(NdRange::new([64], [64]), |it| {
        out[it.id()] = (it.local_id()[0]..x.len()).step_by(it.local_range()[0]).map(|k| x[k]).sum();
    })
}

#[test]
fn a_loop_in_steps_of_the_groups_size_is_proven() {
    assert_count(&entry("striding", "proven"), "call", 0);
}

#[kernel]
fn totalled(q: &Queue, x: &Buffer<f32>, taps: usize, total: &mut Reduction<f32>) -> Launch {
    let sum = total.reducer();
    q.parallel_for(x.len(), |i| sum.combine(x[i]))?;
    q.parallel_for(x.len(), |i| sum.combine(x[i] * (0..taps).map(|k| x[k]).sum::<f32>()))
}

#[test]
fn a_reduction_is_wide_unless_its_items_loop() {
    assert!(ptx("totalled", "wide").is_some() && ptx("totalled_2", "wide").is_none());
}
