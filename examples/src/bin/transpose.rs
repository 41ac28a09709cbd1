//! Transposes a matrix through local memory, so that both its reads and its writes run along rows.

use sikl::prelude::*;

#[kernel]
fn transpose(
    q: &Queue,
    n: usize,
    src: &Buffer<f32, 2>,
    dst: &mut Buffer<f32, 2>,
) -> sikl::Result<Event> {
    let tile = Local::<[[f32; 17]; 16]>::new();
    q.parallel_for(NdRange::new([n, n], [16, 16]), |it| {
        let ([y, x], [gy, gx]) = (it.local_id(), it.group_id());
        tile[y][x].set(src[[gx * 16 + y, gy * 16 + x]]);
        it.barrier();
        dst[it.id()] = tile[x][y].get();
    })
}

fn main() -> anyhow::Result<()> {
    let (q, n) = (Queue::new()?, 256);
    let src = Buffer::from_vec([n, n], (0..n * n).map(|k| k as f32).collect())?;
    let mut dst = Buffer::filled([n, n], 0.0)?;
    transpose(&q, n, &src, &mut dst)?;

    let expected = (0..n * n).map(|k| (k % n * n + k / n) as f32);
    assert!(dst.read()?.iter().copied().eq(expected));
    println!("transposed {n} x {n} on {}", q.device().name());
    Ok(())
}
