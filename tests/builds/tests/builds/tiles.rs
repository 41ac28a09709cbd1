//! What the PTX of a tile kernel must be like.

use half::bf16;
use sikl::Tile;
use sikl::prelude::*;

use crate::ptx::{Launch, assert_count, entry_for};

#[allow(dead_code)]
#[kernel]
fn two_products(
    q: &Queue,
    a: &Buffer<bf16, 2>,
    scales: &Buffer<f32>,
    c: &mut Buffer<bf16, 2>,
) -> Launch {
    let (a, mut c) = (a.tiles::<64, 32>(), c.tiles_mut::<64, 32>());
    q.parallel_for(c.range(), |t| {
        let mut sum = Tile::<f32, 64, 32>::zero(t);
        t.stream(a.row(t[0]), a.row(t[1]), |x, y| {
            let mut scores = Tile::<f32, 64, 64>::zero(t);
            scores.add_product(x, y.transposed());
            sum.add_product(&scores.map(bf16::from_f32), y);
        });
        c[t].store(sum.map_indexed(|[_, column], v| bf16::from_f32(v * scales[column])));
    })
}

#[test]
fn a_default_build_has_the_instructions_of_each_card() {
    for (target, instructions) in [
        ("sm_80", ["cp.async.cg", "ldmatrix", "mma.sync"]),
        ("sm_90a", ["cp.async.bulk.tensor", "mbarrier.try_wait", "wgmma.mma_async"]),
    ] {
        let code = entry_for("two_products", "tiles", target);
        instructions.iter().for_each(|it| assert!(code.contains(it), "no `{it}` for {target}"));
        // Tiles stay in registers, and their halves are rounded in pairs.
        assert_count(&code, ".local", 0);
        assert!(code.matches("cvt.rn.bf16x2.f32").count() >= 16, "{code}");
        // Only the closure that indexes can fail.
        assert_count(&code, ".red.popc", 1);
    }
}
