use sikl::prelude::*;

#[derive(Clone, Copy)]
pub struct Labelled {
    label: &'static str,
}

#[kernel]
pub fn pointer(q: &Queue, f: fn(f32) -> f32, c: &mut Buffer<f32>) -> sikl::Result<Event> {
    q.parallel_for(1, |i| c[i] = f(c[i]))
}

#[kernel]
pub fn elements(q: &Queue, items: &Buffer<Labelled>, c: &mut Buffer<usize>) -> sikl::Result<Event> {
    q.parallel_for(1, |i| c[i] = items[i].label.len())
}

#[derive(Clone, Copy)]
pub struct Borrowed<'a>(&'a f32);

#[kernel]
pub fn borrowed(q: &Queue, k: Borrowed<'static>, c: &mut Buffer<f32>) -> sikl::Result<Event> {
    q.parallel_for(1, |i| c[i] = *{ k }.0)
}

fn main() {}
