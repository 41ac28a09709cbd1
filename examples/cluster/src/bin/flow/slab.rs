//! One rank's planes of the cube, as a structure of arrays: `[direction, z, y, x]`.

use std::array::from_fn;
use std::ops::Range;

use anyhow::{Result, ensure};
use sikl::mpi::Communicator;
use sikl::op::Sum;
use sikl::prelude::*;
use sikl_cluster_example::share;

use crate::beltrami::Beltrami;
use crate::lattice::{DIRECTIONS, DOWN, State, UP, VELOCITIES, collide};

pub(crate) struct Slab<'run> {
    q: &'run Queue,
    ranks: &'run Communicator,
    side: usize,
    /// The rank's own planes are `1..=planes`. Around them is a halo plane from each neighbour.
    planes: usize,
    now: Buffer<f32, 4>,
    next: Buffer<f32, 4>,
}

/// The index from which a step of -1, 0 or 1 leads to `at`, on a ring of `side`.
fn behind(at: usize, step: i32, side: usize) -> usize {
    match step {
        1 => (if at == 0 { side } else { at }) - 1,
        -1 if at + 1 == side => 0,
        -1 => at + 1,
        _ => at,
    }
}

#[kernel]
impl<'run> Slab<'run> {
    pub(crate) fn new(q: &'run Queue, ranks: &'run Communicator, flow: Beltrami) -> Result<Self> {
        let (side, size) = (flow.side, ranks.size());
        ensure!(side >= 2 * size, "{size} ranks need a side of at least {}, not {side}", 2 * size);
        let own = share(ranks.rank(), size, side);
        let shape = [DIRECTIONS, own.len() + 2, side, side];
        let (mut now, next) = (Buffer::filled(shape, 0.0)?, Buffer::filled(shape, 0.0)?);
        let mut site = now.lines(0)?;
        q.parallel_for(site.shape(), |i| {
            let z = (own.start + side + i[0] - 1) % side;
            let populations = flow.at(0, [z, i[1], i[2]]).equilibrium();
            site[i].iter_mut().zip(populations).for_each(|(to, from)| *to = from);
        })?;
        Ok(Slab { q, ranks, side, planes: own.len(), now, next })
    }

    /// Submits one time step, without waiting.
    pub(crate) fn step(&mut self) -> Result<()> {
        // The outer planes come first, and travel while the interior is computed. In memory the two
        // alternate, but they share no element, so neither waits.
        self.update(1..2)?;
        self.update(self.planes..self.planes + 1)?;
        self.exchange_halos()?;
        self.update(2..self.planes)?;
        std::mem::swap(&mut self.now, &mut self.next);
        Ok(())
    }

    /// Each site of `planes` pulls its populations from its neighbours, and collides them.
    fn update(&mut self, planes: Range<usize>) -> sikl::Result<Event> {
        let side = self.side;
        let old = self.now.window((.., planes.start - 1..planes.end + 1, .., ..))?;
        let mut new = self.next.window_mut((.., planes, .., ..))?;
        let mut site = new.lines(0)?;
        self.q.parallel_for(site.shape(), |i| {
            let [z, y, x] = i.coords();
            let arrived = from_fn(|k| {
                let [cx, cy, cz] = VELOCITIES[k];
                old[[k, z + (1 - cz) as usize, behind(y, cy, side), behind(x, cx, side)]]
            });
            for (k, population) in collide(arrived).into_iter().enumerate() {
                site[i][k] = population;
            }
        })
    }

    /// Only the five directions that cross a face travel.
    fn exchange_halos(&mut self) -> sikl::Result<Event> {
        let Slab { ranks, planes, .. } = *self;
        let [below, above] = [ranks.size() - 1, 1].map(|step| (ranks.rank() + step) % ranks.size());
        let face = |directions, z: usize| (directions, z..=z, .., ..);
        let mut halos = ranks.exchange();
        // With one or two ranks both neighbours are the same, so tags tell the messages apart.
        halos.send_tagged(&self.next.window(face(UP, planes))?, above, 0)?;
        halos.send_tagged(&self.next.window(face(DOWN, 1))?, below, 1)?;
        halos.receive_tagged(&mut self.next.window_mut(face(UP, 0))?, below, 0)?;
        halos.receive_tagged(&mut self.next.window_mut(face(DOWN, planes + 1))?, above, 1)?;
        halos.submit()
    }

    fn states(&self) -> sikl::Result<Buffer<State, 3>> {
        let mut states = Buffer::filled([self.planes, self.side, self.side], State::default())?;
        let own = self.now.window((.., 1..self.planes + 1, .., ..))?;
        self.q.parallel_for(states.shape(), |i| {
            states[i] = State::of(from_fn(|k| own[[k, i[0], i[1], i[2]]]))
        })?;
        Ok(states)
    }

    /// The sum of the squared speeds on all ranks.
    pub(crate) fn energy(&self) -> Result<f64> {
        let (states, mut here) = (self.states()?, Reduction::<f64>::sum()?);
        let sum = here.reducer();
        self.q.parallel_for(states.shape(), |i| sum.combine(states[i].speed_squared().into()))?;
        let mut everywhere = Buffer::filled(1, 0.0)?;
        self.ranks.all_reduce(&here, &mut everywhere, Sum)?;
        Ok(everywhere.to_vec()?[0])
    }

    /// The whole cube, on rank 0.
    pub(crate) fn gather(&self) -> Result<Option<Vec<State>>> {
        let (Slab { ranks, side, .. }, states) = (self, self.states()?);
        if ranks.rank() > 0 {
            ranks.send(&states, 0)?.wait()?;
            return Ok(None);
        }
        let mut cube = states.to_vec()?;
        for rank in 1..ranks.size() {
            let sites = share(rank, ranks.size(), *side).len() * side * side;
            let mut slab = Buffer::filled(sites, State::default())?;
            ranks.receive(&mut slab, rank)?;
            cube.extend_from_slice(&slab.read()?);
        }
        Ok(Some(cube))
    }
}
