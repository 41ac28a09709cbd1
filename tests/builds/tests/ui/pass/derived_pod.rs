//! The derive needs no crate but `sikl`, on the host or on the GPU.

#![forbid(unsafe_code)]

use sikl::prelude::*;

#[derive(Clone, Copy, sikl::Pod)]
#[repr(C)]
struct Point {
    x: f32,
    y: f32,
}

#[kernel]
fn main() -> sikl::Result<()> {
    let mut points = Buffer::from(vec![Point { x: 1.0, y: 2.0 }]);
    let cells = points.cells();
    let q = Queue::on(sikl::Device::cpu())?;
    q.single_task(|| cells[0].update(|old| Point { x: old.y, y: old.x }))?;
    assert_eq!(points.to_vec()?[0].x, 2.0);
    Ok(())
}
