use sikl::prelude::*;
use sikl::{Offsets, Permutation};

#[kernel]
pub fn window(q: &Queue, u: &mut Buffer<f32, 2>) -> sikl::Result<Event> {
    let mut face = u.window_mut([0..4, 0..1])?;
    q.parallel_for([4, 1], |i| face[[0, 0]] = face[i])
}

#[kernel]
pub fn line(q: &Queue, u: &mut Buffer<f32, 2>) -> sikl::Result<Event> {
    let mut site = u.lines(0)?;
    q.parallel_for(4, |i| site[i + 1][0] = 1.0)
}

#[kernel]
pub fn block(q: &Queue, u: &mut Buffer<f32, 2>) -> sikl::Result<Event> {
    let mut tile = u.group_blocks([2, 2], [2, 1])?;
    q.parallel_for(tile.nd_range(), |it| tile[it.group_id()][[0, 0]] = 1.0)
}

#[kernel]
pub fn segment(q: &Queue, u: &mut Buffer<f32>, offsets: &Offsets) -> sikl::Result<Event> {
    let mut row = u.segments(offsets)?;
    q.parallel_for(4, |i| row[i / 2][0] = 1.0)
}

#[kernel]
pub fn permuted(q: &Queue, u: &mut Buffer<f32>, order: &Permutation) -> sikl::Result<Event> {
    let mut sorted = u.permuted(order)?;
    q.parallel_for(4, |i| sorted[order[i]] = 1.0)
}

#[kernel]
pub fn list(q: &Queue, patches: &mut Vec<Buffer<f32>>) -> sikl::Result<Event> {
    q.parallel_for(4, |i| patches[0][i] = 1.0)
}

fn main() {}
