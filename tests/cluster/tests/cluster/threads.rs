//! Programs that start MPI with less than `Threading::Multiple`.

use std::sync::Arc;

use mpi::Threading;
use mpi::traits::CommunicatorCollectives;
use sikl::mpi::Communicator;
use sikl::prelude::*;
use sikl_tests::devices;

use crate::support::{add, assert_says, computed, counting, in_job};

fn at_level(level: Threading) {
    in_job(2, &[], || {
        let (universe, granted) = mpi::initialize_with_threading(level).unwrap();
        assert_eq!(granted, level);
        for device in devices() {
            let q = Queue::on(device)?;
            let ranks = Arc::new(Communicator::new(&q, &universe.world())?);
            let (rank, peer) = (ranks.rank(), 1 - ranks.rank());
            assert!(ranks.is_blocking());

            let (own, mut received) = (computed(&q, 10 * rank, 3)?, Buffer::filled(3, 0)?);
            let event =
                ranks.exchange().send(&own, peer)?.receive(&mut received, peer)?.submit()?;
            // So the program may use MPI itself at once.
            assert!(event.is_complete());
            universe.world().barrier();
            add(&q, &mut received, 100, 0)?;
            assert_eq!(received.to_vec()?, counting(100 + 10 * peer, 3));

            let elsewhere = || ranks.broadcast(&mut received, 0);
            let result = std::thread::scope(|scope| scope.spawn(elsewhere).join().unwrap());
            if level == Threading::Serialized {
                result?;
                assert_eq!(received.to_vec()?, counting(110, 3));
            } else {
                assert_says(result, "only the thread that started it");
            }

            let shared = ranks.clone();
            let task = move |()| assert_says(shared.send(&own, peer), "a host task can use MPI");
            q.host_task((), task)?.wait()?;

            // What was refused has not put the ranks out of step.
            let mut sum = Buffer::filled(2, 0)?;
            ranks.all_reduce(&computed(&q, rank, 2)?, &mut sum, sikl::op::Sum)?;
            assert_eq!(sum.to_vec()?, [1, 3]);
        }
        Ok(())
    });
}

#[test]
fn a_single_thread_makes_blocking_calls() {
    at_level(Threading::Single);
}

#[test]
fn a_funneled_program_calls_from_its_main_thread() {
    at_level(Threading::Funneled);
}

#[test]
fn a_serialized_program_calls_from_any_thread() {
    at_level(Threading::Serialized);
}
