//! Requests to unroll, which change no result.

use sikl::prelude::*;

use crate::assert_as_on_host;

fn mixed(state: u32, step: usize) -> u32 {
    state.rotate_left(5) ^ step as u32
}

fn in_unrolled_loops(len: usize) -> u32 {
    let mut state = 1;
    for outer in 0..len {
        sikl::unroll::<3>();
        for step in 0..5 {
            sikl::unroll_fully();
            state = mixed(state, outer + step);
        }
        if state % 13 == 0 {
            break;
        }
    }
    // Its length is not known, so it stays a loop.
    while state % 4 != 0 && state > 9 {
        sikl::unroll_fully();
        state /= 3;
    }
    (0..=len).filter(|step| step % 3 != 1).fold(state, |state, step| {
        sikl::unroll::<4>();
        mixed(state, step)
    })
}

#[test]
fn unrolled_loops_run_each_step_once() {
    assert_as_on_host!(20, |len| in_unrolled_loops(len));
}
