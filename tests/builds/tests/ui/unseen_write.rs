use sikl::prelude::*;

#[kernel]
pub fn sort(q: &Queue, c: &mut [Buffer<[u32; 4]>; 2]) -> sikl::Result<Event> {
    q.parallel_for(1, |i| c[0][i].reverse())
}

fn main() {}
