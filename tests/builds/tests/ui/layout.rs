use sikl::prelude::*;

#[derive(Clone, Copy)]
pub struct Wide {
    #[cfg(not(target_arch = "nvptx64"))]
    pub padding: u64,
    pub value: u32,
}

#[kernel]
pub fn differs(q: &Queue, a: &Buffer<Wide>, c: &mut Buffer<u32>) -> sikl::Result<Event> {
    q.parallel_for(1, |i| c[i] = a[i].value)
}

#[derive(Clone, Copy)]
pub enum Method {
    #[cfg(not(target_arch = "nvptx64"))]
    Vectorised,
    Euler,
    Heun,
}

#[kernel]
pub fn renumbered(q: &Queue, a: &Buffer<[Option<Method>; 2]>, c: &mut Buffer<bool>) -> sikl::Result<Event> {
    q.parallel_for(1, |i| c[i] = matches!(a[i][1], Some(Method::Heun)))
}

#[derive(Clone, Copy)]
pub struct Halves(#[cfg(not(target_arch = "nvptx64"))] u16, u16, u32);

#[kernel]
pub fn shifted(q: &Queue, halves: Halves, c: &mut Buffer<u16>) -> sikl::Result<Event> {
    q.parallel_for(1, |i| c[i] = match halves { Halves(.., half, _) => half })
}

fn main() {}
