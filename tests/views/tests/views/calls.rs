//! A method on a work-item's own element writes the buffer just if it takes `&mut self`.

use sikl::prelude::*;

use crate::{counting, each_device};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Stream {
    state: [u32; 2],
}

impl Stream {
    fn next(&mut self) -> u32 {
        self.state[0] += self.state[1];
        self.state[0]
    }

    fn peek(&self) -> u32 {
        self.state[0]
    }
}

struct Sampler {
    streams: Buffer<Stream>,
}

#[kernel]
impl Sampler {
    fn draw(&mut self, q: &Queue, out: &mut Buffer<u32>) -> sikl::Result<Event> {
        q.parallel_for(self.streams.len(), |i| {
            out[i] = self.streams[i].next() + self.streams[i].peek()
        })
    }

    fn peek(&self, q: &Queue, out: &mut Buffer<u32>) -> sikl::Result<Event> {
        q.parallel_for(self.streams.len(), |i| out[i] = self.streams[i].peek())
    }
}

#[test]
#[kernel]
fn a_method_that_takes_mut_self_writes_the_element() {
    each_device(|q| {
        let n = 9000;
        let mut sampler = Sampler { streams: (0..n).map(|k| Stream { state: [k, 2] }).collect() };
        let mut out = Buffer::filled(n as usize, 0)?;
        sampler.draw(q, &mut out)?;
        assert!(out.to_vec()?.into_iter().eq((0..n).map(|k| 2 * (k + 2))));

        let streams = &mut sampler.streams;
        q.parallel_for(NdRange::new([streams.len()], [50]), |it| {
            let i = it.id();
            streams[i].state.swap(0, 1);
        })?;
        let mut odd = streams.step_by_mut(0, 2)?;
        q.parallel_for(odd.len(), |i| _ = odd[i].next())?;
        sampler.peek(q, &mut out)?;
        assert_eq!(out.to_vec()?[..4], [4, 2, 6, 2]);
        Ok(())
    });
}

#[test]
#[kernel]
fn a_method_that_only_reads_leaves_the_buffer_shared() {
    each_device(|q| {
        let (values, mut out) = (counting([4]), Buffer::filled(4, 0)?);
        let (guard, part) = (values.read()?, values.slice(..)?);
        q.parallel_for(4, |i| out[i] = values[i].pow(2) + part[i].min(1) + values.len() as u32)?;
        assert_eq!((out.to_vec()?, guard[3]), (vec![4, 6, 9, 14], 3));
        Ok(())
    });
}

#[derive(Clone, Copy)]
struct Table([f32; 4]);

impl std::ops::Index<Id<'_>> for Table {
    type Output = f32;

    fn index(&self, i: Id<'_>) -> &f32 {
        &self.0[i[0]]
    }
}

#[test]
#[kernel]
fn what_is_only_read_is_still_copied_and_may_be_the_users_own() {
    each_device(|q| {
        let (a, table) = (counting([4]), Table([-1.0, 2.0, -3.0, 4.0]));
        let (constant, mut out) = (sikl::Constant::new(table), Buffer::filled(4, 0)?);
        q.parallel_for(4, |i| {
            let sum: u32 = (0..2).flat_map(|j| (0..2).map(move |k| a[i].pow(j + k))).sum();
            out[i] = sum + 100 * (table[i].abs() + constant[i].abs()) as u32;
        })?;
        assert_eq!(out.to_vec()?, [201, 404, 609, 816]);
        Ok(())
    });
}

#[test]
#[kernel]
fn a_method_writes_unified_memory_that_the_host_has_indexed() {
    each_device(|q| {
        let mut pairs = sikl::usm::SharedArray::filled(q, 2, [1, 2])?;
        assert_eq!(pairs[0], [1, 2]);
        q.parallel_for(2, |i| pairs[i].reverse())?;
        assert_eq!(pairs[1], [2, 1]);
        Ok(())
    });
}
