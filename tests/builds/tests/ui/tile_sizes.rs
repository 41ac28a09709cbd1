use sikl::{Tile, prelude::*};

#[kernel]
fn main() -> sikl::Result<()> {
    let (q, mut x) = (Queue::new()?, Buffer::filled([9, 9], 0.0f64)?);
    x.tiles::<48, 16>();
    let mut x = x.tiles_mut::<128, 256>();
    q.parallel_for(x.range(), |t| x[t].store(Tile::zero(t)))?.wait()
}
