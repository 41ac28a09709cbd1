//! One rank's rows of the plate.

use std::ops::Range;

use anyhow::{Result, ensure};
use sikl::mpi::Communicator;
use sikl::op::Max;
use sikl::prelude::*;
use sikl_cluster_example::share;

use crate::RATE;

pub(crate) struct Strip<'run> {
    q: &'run Queue,
    ranks: &'run Communicator,
    side: usize,
    /// The rank's own rows are `1..=rows`. Around them is a halo row from each neighbour, or the rim.
    rows: usize,
    now: Buffer<f64, 2>,
    next: Buffer<f64, 2>,
}

#[kernel]
impl<'run> Strip<'run> {
    /// `start` gives the temperature at a row and a column of the plate.
    pub(crate) fn new(
        q: &'run Queue,
        ranks: &'run Communicator,
        side: usize,
        start: impl Fn(usize, usize) -> f64,
    ) -> Result<Self> {
        let size = ranks.size();
        ensure!(side >= 2 * size, "{size} ranks need a side of at least {}, not {side}", 2 * size);
        ensure!(side < 1 << 24, "a side of {side} is too long for any machine");
        let own = share(ranks.rank(), size, side);
        let shape = [own.len() + 2, side];
        let (mut now, next) = (Buffer::filled(shape, 0.0)?, Buffer::filled(shape, 0.0)?);
        for (row, y) in now.write()?.chunks_mut(side).skip(1).zip(own.clone()) {
            row.iter_mut().enumerate().for_each(|(x, value)| *value = start(y, x));
        }
        let mut strip = Strip { q, ranks, side, rows: own.len(), now, next };
        exchange_halos(ranks, &mut strip.now)?;
        Ok(strip)
    }

    /// Submits one time step, without waiting.
    pub(crate) fn step(&mut self) -> Result<()> {
        // The neighbours need only the outer rows, so those come first, and travel while the
        // interior is computed. It borrows neither them nor the halo, so it does not wait.
        self.relax(1..2)?;
        self.relax(self.rows..self.rows + 1)?;
        exchange_halos(self.ranks, &mut self.next)?;
        self.relax(2..self.rows)?;
        std::mem::swap(&mut self.now, &mut self.next);
        Ok(())
    }

    fn relax(&mut self, rows: Range<usize>) -> sikl::Result<Event> {
        let (side, old) = (self.side, self.now.slice(rows.start - 1..rows.end + 1)?);
        let mut new = self.next.slice_mut(rows)?;
        self.q.parallel_for(new.shape(), |i| {
            let (y, x) = (i[0] + 1, i[1]);
            let left = if x > 0 { old[[y, x - 1]] } else { 0.0 };
            let right = if x + 1 < side { old[[y, x + 1]] } else { 0.0 };
            let around = old[[y - 1, x]] + old[[y + 1, x]] + left + right;
            new[i] = old[[y, x]] + RATE * (around - 4.0 * old[[y, x]]);
        })
    }

    /// The highest temperature on any rank.
    pub(crate) fn hottest(&self) -> Result<f64> {
        let own = self.now.slice(1..=self.rows)?;
        let mut here = Reduction::new(f64::MIN, Max)?;
        let max = here.reducer();
        self.q.parallel_for(own.shape(), |i| max.combine(own[i]))?;
        let mut anywhere = Buffer::filled(1, 0.0)?;
        self.ranks.all_reduce(&here, &mut anywhere, Max)?;
        Ok(anywhere.to_vec()?[0])
    }

    /// The whole plate, on rank 0.
    pub(crate) fn gather(&self) -> Result<Option<Vec<f64>>> {
        let Strip { ranks, side, .. } = *self;
        let own = self.now.slice(1..=self.rows)?;
        if ranks.rank() > 0 {
            ranks.send(&own, 0)?.wait()?;
            return Ok(None);
        }
        let mut plate = own.to_vec()?;
        // One strip at a time, since the plate may not fit on one GPU.
        for rank in 1..ranks.size() {
            let mut strip = Buffer::filled([share(rank, ranks.size(), side).len(), side], 0.0)?;
            ranks.receive(&mut strip, rank)?;
            plate.extend_from_slice(&strip.read()?);
        }
        Ok(Some(plate))
    }
}

/// Sends the outermost own rows to the neighbours, and receives theirs as the halo.
fn exchange_halos(ranks: &Communicator, strip: &mut Buffer<f64, 2>) -> sikl::Result<Event> {
    let (rank, last) = (ranks.rank(), strip.shape()[0] - 1);
    let mut halos = ranks.exchange();
    if rank > 0 {
        halos.receive(&mut *strip.slice_mut(..1)?, rank - 1)?;
        halos.send(&*strip.slice(1..2)?, rank - 1)?;
    }
    if rank + 1 < ranks.size() {
        halos.receive(&mut *strip.slice_mut(last..)?, rank + 1)?;
        halos.send(&*strip.slice(last - 1..last)?, rank + 1)?;
    }
    halos.submit()
}
