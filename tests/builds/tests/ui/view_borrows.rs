use sikl::prelude::*;

#[kernel]
pub fn broadcast(q: &Queue, row: &mut Buffer<f32>) -> sikl::Result<Event> {
    let mut rows = row.broadcast([4, 4])?;
    q.fill(&mut rows, 0.0)?;
    q.parallel_for([4, 4], |i| rows[i] = 1.0)
}

#[kernel]
pub fn two_owners(q: &Queue, u: &mut Buffer<f32, 2>) -> sikl::Result<Event> {
    let (mut rows, mut columns) = (u.lines(1)?, u.lines(0)?);
    q.parallel_for(4, |i| rows[i][0] = std::mem::take(&mut columns[i][1]))
}

#[kernel]
pub fn changed_offsets(q: &Queue, offsets: &mut sikl::Offsets) -> sikl::Result<Event> {
    q.parallel_for(4, |i| offsets[i] = 0)
}

#[kernel]
pub fn swapped_lines(q: &Queue, a: &mut Buffer<f32, 2>, b: &mut Buffer<f32, 2>) -> sikl::Result<Event> {
    let (mut x, mut y) = (a.lines(0)?, b.lines(0)?);
    q.parallel_for(4, |i| std::mem::swap(&mut x[i], &mut y[i]))
}

pub struct Sorter {
    keys: Buffer<[u32; 4]>,
}

#[kernel]
impl Sorter {
    pub fn through_shared_self(&self, q: &Queue) -> sikl::Result<Event> {
        q.parallel_for(4, |i| self.keys[i].reverse())
    }

    pub fn while_read(&mut self, q: &Queue) -> sikl::Result<Event> {
        let others = self.keys.slice(1..)?;
        q.parallel_for(3, |i| self.keys[i].copy_from_slice(&others[i]))?;
        q.prefetch(&others)
    }
}

fn main() {}
