use sikl::{Tile, prelude::*};

#[kernel]
fn cells(q: &Queue, x: &Buffer<f32, 2>, count: &mut Buffer<u32>) -> sikl::Result<Event> {
    let count = count.cells();
    q.parallel_for(x.tiles::<64, 16>().range(), |_| count[0].set(1))
}

#[kernel]
fn leak(q: &Queue, x: &Buffer<f32, 2>) -> sikl::Result<Event> {
    let x = x.tiles::<64, 16>();
    q.parallel_for(x.range(), |t| {
        let last = std::cell::Cell::new(0.0);
        x.load(t, [0, 0]).map(|v| last.set(v));
    })
}

#[kernel]
fn other_factor(q: &Queue, x: &Buffer<u16, 2>) -> sikl::Result<Event> {
    let x = x.tiles::<64, 16>();
    q.parallel_for(x.range(), |t| t.for_each(x.row(0), |_| {}))
}

#[kernel]
fn other_depth(q: &Queue, a: &Buffer<f32, 2>, b: &Buffer<f32, 2>) -> sikl::Result<Event> {
    let (a, b) = (a.tiles::<64, 16>(), b.tiles::<32, 16>());
    q.parallel_for(a.range(), |t| {
        let mut sum = Tile::<f32, 64, 16>::zero(t);
        t.stream(a.row(0), b.column(0), |x, y| sum.add_product(x, y));
    })
}

fn main() {}
