//! Recursion works up to the size of a GPU thread's stack, and is a panic beyond it.

use sikl::prelude::*;
use sikl_tests::{each_device, each_gpu};

use crate::zeros;

/// Its last step is no sum, so LLVM cannot make a loop of it.
fn mix(below: u32, depth: u32) -> u32 {
    below.rotate_left(5) ^ depth
}

const DIRECT_LINE: u32 = line!() + 2;
fn direct(depth: u32) -> u32 {
    if depth == 0 { 1 } else { mix(direct(depth - 1), depth) }
}

#[inline(never)]
fn ping(depth: u32) -> u32 {
    if depth == 0 { 1 } else { mix(pong(depth - 1), depth) }
}

#[inline(never)]
fn pong(depth: u32) -> u32 {
    if depth == 0 { 2 } else { mix(ping(depth - 1), !depth) }
}

struct Steps([fn(&Steps, u32) -> u32; 2]);

fn through_pointers(depth: u32) -> u32 {
    let even = |steps: &Steps, depth: u32| match depth {
        0 => 1,
        _ => mix(steps.0[depth.count_ones() as usize % 2](steps, depth - 1), depth),
    };
    let steps = Steps([even, |steps, depth| !steps.0[0](steps, depth)]);
    steps.0[depth as usize % 2](&steps, depth)
}

/// Each level keeps 1 KiB.
fn with_large_frames(depth: u32, above: &[u32; 256]) -> u32 {
    let mut own = *above;
    own[depth as usize % 256] += 1;
    let below = if depth == 0 { 1 } else { with_large_frames(depth - 1, &own) };
    mix(below, own[below as usize % 256])
}

fn recurse(kind: usize, depth: u32) -> u32 {
    match kind {
        0 => direct(depth),
        1 => ping(depth),
        2 => through_pointers(depth),
        _ => with_large_frames(depth / 12, &[7; 256]),
    }
}

/// Item 70 goes to `depth`, and the others to 3.
#[kernel]
fn run(q: &Queue, kind: usize, depth: u32) -> sikl::Result<Vec<u32>> {
    let mut out = zeros(100);
    q.parallel_for(100, |i| out[i] = recurse(kind, if i[0] == 70 { depth } else { 3 }))?.wait()?;
    out.to_vec()
}

#[test]
fn a_shallow_recursion_gives_its_value() {
    each_device(|q| {
        for kind in 0..4 {
            assert_eq!(run(q, kind, 40)?[69..71], [recurse(kind, 3), recurse(kind, 40)]);
        }
        Ok(())
    });
}

#[test]
fn each_depth_gives_its_value_or_an_error_that_the_gpu_survives() {
    each_gpu(|q| {
        for kind in 0..4 {
            let failure = (1..10_000).find_map(|depth| match run(q, kind, depth) {
                Ok(values) => {
                    assert_eq!(values[70], recurse(kind, depth));
                    None
                }
                Err(error) => Some(error.to_string()),
            });
            let text = failure.expect("the stack has a limit");
            for part in [file!(), "[70]", "too deep", "write it as a loop"] {
                assert!(text.contains(part), "{text}");
            }
            assert!(kind != 0 || text.contains(&format!(":{DIRECT_LINE} ")), "{text}");
            assert!(run(q, kind, u32::MAX).is_err());
            assert_eq!(run(q, kind, 5)?[70], recurse(kind, 5));
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_reduction_names_the_item_that_went_too_deep() {
    each_gpu(|q| {
        let (len, mut total) = (3 << 20, Reduction::<u32>::sum()?);
        let sum = total.reducer();
        let launch = q.parallel_for(len, |i| {
            sum.combine(direct(if i[0] == len - 6 { 1 << 20 } else { 2 }) & 1);
        });
        let text = launch?.wait().expect_err("one item overflows").to_string();
        assert!(text.contains(&format!("[{}]: the recursion is too deep", len - 6)), "{text}");
        Ok(())
    });
}
