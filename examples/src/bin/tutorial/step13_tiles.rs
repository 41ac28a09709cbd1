//! A tile kernel runs once for each tile of a matrix, and multiplies whole tiles on tensor cores.
//!
//! This finds the centre whose direction is nearest to each point's: the largest of their dot products.

use sikl::{Tile, prelude::*};

const POINTS: usize = 200;
const CENTRES: usize = 10;
const AXES: usize = 40;

#[kernel]
pub(crate) fn run(q: &Queue) -> anyhow::Result<()> {
    // Centre `c` is a wave of frequency `c + 1`, and point `p` is centre `p % CENTRES` with some noise.
    let wave = |row: usize, axis: usize| (((row % CENTRES + 1) * axis) as f64 * 0.25).sin();
    let noisy = |at: usize| wave(at / AXES, at % AXES) + 0.1 * (at as f64).cos();
    let points = Buffer::from_vec([POINTS, AXES], (0..POINTS * AXES).map(noisy).collect())?;
    let centres = Buffer::from_vec(
        [CENTRES, AXES],
        (0..CENTRES * AXES).map(|at| wave(at / AXES, at % AXES)).collect(),
    )?;
    let mut nearest = Buffer::filled([POINTS, 1], 0)?;

    // The sizes need not divide the shapes: tiles are zero beyond an edge, and stores stop there.
    let (points, centres) = (points.tiles::<64, 16>(), centres.tiles::<16, 16>());
    let mut out = nearest.tiles_mut::<64, 1>();
    q.parallel_for(out.range(), |t| {
        let mut dots = Tile::<f64, 64, 16>::zero(t);
        t.stream(points.row(t[0]), centres.row(0), |x, y| dots.add_product(x, y.transposed()));

        let dots = dots.mask(|[_, centre]| centre < CENTRES, f64::MIN);
        let numbered = dots.map_indexed(|[_, centre], dot| [dot, centre as f64]);
        let best = numbered.reduce_rows(|a, b| if a > b { a } else { b });
        out[t].store(best.map(|[_, centre]| centre as usize));
    })?;

    assert!(nearest.to_vec()?.into_iter().eq((0..POINTS).map(|point| point % CENTRES)));
    println!("   each of {POINTS} points found its centre");
    Ok(())
}
