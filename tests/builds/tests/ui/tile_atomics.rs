use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use sikl::prelude::*;

#[kernel]
pub fn leak(q: &Queue, x: &Buffer<u32, 2>) -> sikl::Result<Event> {
    let x = x.tiles::<64, 16>();
    q.parallel_for(x.range(), |t| {
        let last = AtomicU32::new(0);
        x.load(t, [0, 0]).map(|v| last.store(v, Relaxed));
    })
}

fn main() {}
