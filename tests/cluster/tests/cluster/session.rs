//! The start and the end of MPI.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use sikl::mpi::Communicator;
use sikl::prelude::*;
use sikl_tests::gpus;

use crate::support::{assert_says, in_job, with_world};

#[test]
fn mpi_must_be_running() {
    in_job(1, &[], || {
        let (q, world) = (Queue::new()?, SimpleCommunicator::world());
        assert_says(Communicator::new(&q, &world), "MPI is not running");
        let universe = mpi::initialize_with_threading(Threading::Multiple);
        assert!(!Communicator::new(&q, &world)?.is_blocking());
        drop(universe);
        assert_says(Communicator::new(&q, &world), "MPI is not running");
        Ok(())
    });
}

#[test]
fn finalising_waits_even_for_a_leaked_communicator() {
    in_job(2, &[], || {
        let (q, mut received) = (Queue::new()?, Buffer::filled(1, 0)?);
        let mut kept = None;
        with_world(|world| {
            let (ranks, mut own) = (Communicator::new(&q, world)?, Buffer::filled(1, 0)?);
            let (rank, peer) = (ranks.rank(), 1 - ranks.rank());
            q.host_task(&mut own, move |own| {
                std::thread::sleep(Duration::from_millis(200));
                own[0] = 10 + rank;
            })?;
            ranks.exchange().send(&own, peer)?.receive(&mut received, peer)?.submit()?;
            std::mem::forget(ranks);
            kept = Some(Communicator::new(&q, world)?);
            Ok(())
        });
        let ranks = kept.unwrap();
        assert_eq!(received.to_vec()?, [11 - ranks.rank()]);
        assert_says(ranks.send(&received, 0), "MPI has been finalised");
        Ok(())
    });
}

/// MPICH has no locks from the first of its callbacks on.
#[test]
fn commands_are_over_before_finalising_begins() {
    static IS_READY: AtomicBool = AtomicBool::new(false);
    static WAS_READY: AtomicBool = AtomicBool::new(false);
    extern "C" fn look(_: mpi::ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        WAS_READY.store(IS_READY.load(SeqCst), SeqCst);
        0
    }
    unsafe extern "C" fn copy(
        _: mpi::ffi::MPI_Comm,
        _: c_int,
        _: *mut c_void,
        _: *mut c_void,
        _: *mut c_void,
        is_copied: *mut c_int,
    ) -> c_int {
        // SAFETY: MPI passes the address of its flag.
        unsafe { is_copied.write(0) };
        0
    }

    in_job(1, &[], || {
        let (q, mut value) = (Queue::new()?, Buffer::filled(1, 0)?);
        with_world(|world| {
            let (ranks, mut key) = (Communicator::new(&q, world)?, 0);
            // SAFETY: MPI is running. The last attribute to be set is the first to be deleted.
            unsafe {
                mpi::ffi::MPI_Comm_create_keyval(Some(copy), Some(look), &raw mut key, null_mut());
                mpi::ffi::MPI_Comm_set_attr(mpi::ffi::RSMPI_COMM_SELF, key, null_mut());
            }
            q.host_task(&mut value, |_| {
                std::thread::sleep(Duration::from_millis(200));
                IS_READY.store(true, SeqCst);
            })?;
            ranks.broadcast(&mut value, 0)?;
            std::mem::forget(ranks);
            Ok(())
        });
        assert!(WAS_READY.load(SeqCst));
        Ok(())
    });
}

#[test]
fn gpu_awareness_can_be_overridden() {
    let verdict = |variables: &[_]| {
        let printed = in_job(1, variables, || {
            let q = Queue::new()?;
            with_world(|world| {
                let is_aware = Communicator::new(&q, world).map(|ranks| ranks.is_gpu_aware());
                println!("<{is_aware:?}>");
                Ok(())
            });
            Ok(())
        })?;
        Some(printed.split(['<', '>']).nth(1).expect("a verdict").to_string())
    };
    let Some(detected) = verdict(&[]) else { return };
    for (variable, expected) in [
        // Cray's setting is nothing to Open MPI.
        (("MPICH_GPU_SUPPORT_ENABLED", "1"), detected),
        (("SIKL_MPI_GPU_AWARE", "0"), "Ok(false)".into()),
        (("SIKL_MPI_GPU_AWARE", "1"), format!("Ok({})", gpus().next().is_some())),
        (("SIKL_MPI_GPU_AWARE", "yes"), "SIKL_MPI_GPU_AWARE=yes: use 0 or 1".into()),
    ] {
        let found = verdict(&[variable]).unwrap();
        assert!(found.contains(&expected), "with {variable:?}: {found}");
    }
}
