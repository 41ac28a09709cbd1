use sikl::{Tile, prelude::*};

#[kernel]
fn main() -> sikl::Result<()> {
    let (q, range) = (Queue::new()?, sikl::TileRange::<128>::new([1, 1]));
    q.parallel_for(range, |t| drop(Tile::<f64, 128, 48>::zero(t)))?.wait()
}
