//! What the solvers over MPI share.

#![cfg(feature = "mpi")]

pub mod picture;

use std::ops::Range;

use anyhow::{Context, Result};
use mpi::traits::Communicator as _;
use sikl::mpi::Communicator;
use sikl::{Device, Queue};

/// The rows or planes, of `side`, that a rank owns. They need not divide evenly.
pub fn share(rank: usize, ranks: usize, side: usize) -> Range<usize> {
    rank * side / ranks..(rank + 1) * side / ranks
}

/// Starts MPI, and calls `run` with a queue on this rank's device. An error ends the whole job.
pub fn on_each_rank(run: impl FnOnce(&Queue, &Communicator) -> Result<()>) -> Result<()> {
    // Some MPI libraries look at the GPU as they start, so it is chosen first.
    let q = Queue::on(Device::for_local_rank()?)?;
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Multiple)
        .context("MPI is already running")?;
    let world = universe.world();
    let ranks = Communicator::new(&q, &world).map_err(anyhow::Error::from);
    if let Err(error) = ranks.and_then(|ranks| run(&q, &ranks)) {
        // Returning would leave the other ranks waiting for this one.
        eprintln!("rank {}: {error:#}", world.rank());
        world.abort(1);
    }
    Ok(())
}
