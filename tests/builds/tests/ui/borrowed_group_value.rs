use sikl::prelude::*;

#[kernel]
pub fn reference(q: &Queue, out: &mut Buffer<usize>) -> sikl::Result<Event> {
    q.parallel_for(NdRange::new([64], [64]), |it| {
        let rank = it.group().rank();
        out[it.id()] = *it.group().broadcast(&rank, 0);
    })
}

#[kernel]
pub fn id(q: &Queue, out: &mut Buffer<usize>) -> sikl::Result<Event> {
    q.parallel_for(NdRange::new([64], [64]), |it| out[it.sub_group().shuffle(it.id(), 0)] = 1)
}

fn main() {}
