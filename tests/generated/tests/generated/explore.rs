//! Chooses the launches that take a kernel through each variant, in bounds and just out.

use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;

use crate::case::{Numbers, Subject, Trial};
use crate::gpu::Gpu;

/// Each has other numbers. The later ones have one that makes arithmetic wrap, or leave 32 bits.
const ROUNDS: usize = 6;
const TAME_ROUNDS: usize = 3;
const FEW_ITEMS: usize = 150;
/// Enough for whole batches in each number of dimensions.
const ITEMS_FOR_BATCHES: usize = 700;

const EXTREMES: [usize; 9] = [
    0,
    (1 << 31) - 1,
    1 << 31,
    (1 << 32) - 1,
    (1 << 32) + 1,
    1 << 62,
    1 << 63,
    usize::MAX - 1,
    usize::MAX,
];
const EXTREME_STRIDES: [usize; 4] = [(1 << 31) - 1, 1 << 32, 1 << 63, 1000usize.wrapping_neg()];

/// `lanes` is more than one if the kernel may have a wide variant.
pub(crate) fn explore(gpu: &mut Gpu, subject: &Subject, seed: u64, lanes: usize) -> Result<()> {
    let mut random = Rng::with_seed(!seed);
    for round in 0..ROUNDS {
        let mut new_trial = |items| roomy_trial(&mut random, subject.dimensions, items, round);

        for trial in around_the_limit(subject, new_trial(FEW_ITEMS)) {
            subject.compare(gpu, &Trial { is_aligned: false, ..trial.clone() })?;
            subject.compare(gpu, &Trial { is_huge: true, ..trial })?;
        }

        let is_wide = lanes > 1 && round % 2 == 0;
        let roomy = new_trial(if is_wide { gpu.items_to_fill(lanes) } else { ITEMS_FOR_BATCHES });
        let mut trials = around_the_limit(subject, roomy.clone());
        // Intervals are not exact, so many proofs hold only with room to spare.
        trials.extend((trials[0].len != roomy.len).then(|| roomy.clone()));
        if round == 0 {
            // The last work-item of each row has no element of its own.
            let mut shape = roomy.shape.clone();
            shape[subject.dimensions - 1] = roomy.range[subject.dimensions - 1].end - 1;
            trials.push(Trial { shape, ..roomy });
        }
        for trial in trials {
            // Later launches then show that a specialised form is not taken for other numbers.
            subject.compare(
                gpu,
                &Trial { repeats: !is_wide && [0, 1, 4].contains(&round), ..trial },
            )?;
        }
    }
    Ok(())
}

/// A trial of at least `items` work-items, with buffers that most indices stay inside.
fn roomy_trial(random: &mut Rng, dimensions: usize, items: usize, round: usize) -> Trial {
    let side = (items as f64).powf(1.0 / dimensions as f64) as usize;
    let mut extents: Vec<usize> = (1..dimensions).map(|_| random.usize(side / 2..=side)).collect();
    let width = items.div_ceil(extents.iter().product()) + random.usize(..4);
    extents.push(width);
    let mut placed = |extent: usize| {
        let start = [0, 0, 1, 3, 21][random.usize(..5)];
        start..start + extent
    };
    let range: Vec<Range<usize>> = extents.into_iter().map(&mut placed).collect();
    let mut shape: Vec<usize> = range.iter().map(|range| range.end).collect();
    if dimensions > 1 {
        // Wide threads need each row to be aligned.
        shape[dimensions - 1] = shape[dimensions - 1].next_multiple_of(16);
    }

    let mut numbers = Numbers {
        few: [0, 1, 2, 8, 9, 10, 17, 19][random.usize(if round == 0 { 3..8 } else { 0..8 })],
        some: random.usize(..6),
        step: random.usize(1..5),
        width,
        limit: [items / 2, items - 1, items, 2 * items + 40][random.usize(..4)],
        stride: [items / 4, items / 3 + 1, items][random.usize(..3)],
        shift: random.usize(..4),
        scale: random.usize(1..4),
        period: [1, 7, 64, items][random.usize(..4)],
    };
    if round >= TAME_ROUNDS {
        let extreme = EXTREMES[random.usize(..EXTREMES.len())];
        match round % 3 {
            0 => numbers.shift = extreme,
            1 => numbers.scale = extreme,
            _ => numbers.period = extreme,
        }
        if random.u8(..3) == 0 {
            numbers.stride = EXTREME_STRIDES[random.usize(..EXTREME_STRIDES.len())];
        }
    }
    Trial {
        range,
        numbers,
        len: 4 * items + 5000,
        shape,
        is_aligned: true,
        is_huge: false,
        repeats: false,
    }
}

/// The trials with the shortest buffers on which the CPU does not panic, and with one element
/// fewer. If it panics even on those of `roomy`, that alone.
fn around_the_limit(subject: &Subject, roomy: Trial) -> Vec<Trial> {
    let passes = |trial: &Trial, len| subject.on_cpu(&Trial { len, ..trial.clone() }).is_ok();
    if !passes(&roomy, roomy.len) {
        return vec![roomy];
    }
    let shortest = |trial: &Trial, mut lens: Range<usize>| {
        while !lens.is_empty() {
            let middle = lens.start.midpoint(lens.end);
            lens = if passes(trial, middle) { lens.start..middle } else { middle + 1..lens.end };
        }
        lens.start
    };
    // The last work-items mostly reach farthest, and are quick to try.
    let range = roomy.range.iter().map(|all| all.start.max(all.end.saturating_sub(4))..all.end);
    let mut len = shortest(&Trial { range: range.collect(), ..roomy.clone() }, 1..roomy.len);
    if !passes(&roomy, len) {
        len = shortest(&roomy, len + 1..roomy.len);
    }
    [len, len - 1].map(|len| Trial { len, ..roomy.clone() }).into()
}
