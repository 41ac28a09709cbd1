//! NCCL's messages and collectives.

use std::sync::mpsc;

use anyhow::Result;
use mpi::traits::Communicator as _;
use sikl::nccl::{Communicator, UniqueId};
use sikl::op::{Max, Min, Product, Sum};
use sikl::prelude::*;
use sikl::{Device, DeviceKind};
use sikl_tests::gpus;

use crate::collectives::check_all_reduce;
use crate::support::{add, assert_says, computed, counting, in_job, with_world};

/// The ranks are all on this machine.
const LOCAL: [(&str, &str); 2] = [("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_IB_DISABLE", "1")];

fn check_messages(q: &Queue, ranks: &Communicator) -> Result<()> {
    let (rank, size) = (ranks.rank(), ranks.size());
    let (before, after) = ((rank + size - 1) % size, (rank + 1) % size);
    for len in [0, 1, 7, 100_000] {
        let mut values = computed(q, 1000 * rank, 2 * len + 1)?;
        let mut exchange = ranks.exchange();
        exchange.send(&*values.slice(..len)?, after)?;
        exchange.receive(&mut *values.slice_mut(len + 1..)?, before)?.submit()?;
        add(q, &mut values, 1, 0)?;
        let expected = [counting(1000 * rank + 1, len + 1), counting(1000 * before + 1, len)];
        assert!(values.to_vec()? == expected.concat(), "with {len} elements");
    }

    let mut values = computed(q, 10 * rank, 2)?;
    assert_says(ranks.send(&values, size), "there is no rank");
    assert_says(ranks.send(&values, rank), "sends [8] bytes and receives []");
    if size > 1 && rank == 0 {
        ranks.send(&values, 1)?;
    } else if rank == 1 {
        ranks.receive(&mut values, 0)?;
        assert_eq!(values.to_vec()?, [0, 1]);
    }
    Ok(())
}

fn check_collectives(q: &Queue, ranks: &Communicator) -> Result<()> {
    let (rank, size) = (ranks.rank(), ranks.size());
    check_all_reduce!(q, ranks);
    check_messages(q, ranks)?;

    let (part, mut whole) = (computed(q, 2 * rank, 2)?, Buffer::filled(2 * size, 0)?);
    assert_says(ranks.all_gather(&part, &mut *whole.slice_mut(1..)?), "not a part of 2");
    ranks.all_gather(&part, &mut whole)?;
    add(q, &mut whole, 10, 0)?;
    let mut sums = Buffer::filled(2, 0)?;
    ranks.reduce_scatter(&whole, &mut sums, Sum)?;
    assert_eq!(whole.to_vec()?, counting(10, 2 * size));
    assert_eq!(sums.to_vec()?, [10, 11].map(|start| ((start + 2 * rank) * size) as u32));

    let mut values = computed(q, 10 * rank, 3)?;
    assert_says(ranks.broadcast(&mut values, size), "there is no rank");
    ranks.broadcast(&mut *values.slice_mut(..0)?, 0)?;
    ranks.broadcast(&mut *values.slice_mut(1..)?, size - 1)?;
    assert_eq!(values.to_vec()?, [10 * rank, 10 * size - 9, 10 * size - 8].map(|it| it as u32));
    Ok(q.wait()?)
}

#[test]
fn the_gpus_of_one_process_run_collectives() {
    let gpus: Vec<_> = gpus().collect();
    if gpus.is_empty() {
        return;
    }
    in_job(1, &LOCAL, || {
        let (id, size) = (UniqueId::new()?.to_bytes(), gpus.len());
        std::thread::scope(|scope| {
            for (rank, &gpu) in gpus.iter().enumerate() {
                scope.spawn(move || {
                    let q = Queue::on(gpu).unwrap();
                    let ranks =
                        Communicator::new(&q, UniqueId::from_bytes(id), rank, size).unwrap();
                    check_collectives(&q, &ranks).unwrap();
                });
            }
        });
        Ok(())
    });
}

#[test]
fn two_processes_run_collectives() {
    if let Ok(rank) = std::env::var("OMPI_COMM_WORLD_RANK") {
        // NCCL refuses two ranks on one GPU, unless it takes them for two machines.
        // SAFETY: a rank runs only this test, and has started no library yet.
        unsafe { std::env::set_var("NCCL_HOSTID", rank) };
    }
    if gpus().next().is_none() {
        return;
    }
    in_job(2, &LOCAL, || {
        let builder = Queue::builder().device(Device::for_local_rank()?);
        let queues = [builder.clone().build()?, builder.out_of_order().build()?];
        with_world(|world| {
            for q in &queues {
                check_collectives(q, &Communicator::over_mpi(q, world)?).unwrap();
            }
            Ok(())
        });
        Ok(())
    });
}

/// Submits `held` behind a host task, and checks that the unrelated `next` waits for it.
fn check_order(
    q: &Queue,
    held: impl FnOnce(&mut Buffer<u32>) -> sikl::Result<Event>,
    next: impl FnOnce(&mut Buffer<u32>) -> sikl::Result<Event>,
) -> Result<()> {
    let (mut first, mut second) = (computed(q, 0, 1)?, computed(q, 0, 1)?);
    let (open, gate) = mpsc::channel::<()>();
    q.wait()?;
    q.host_task(&mut first, move |_| _ = gate.recv())?;
    let (held, next) = (held(&mut first)?, next(&mut second)?);
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert!(!next.is_complete());
    drop(open);
    next.wait()?;
    assert!(held.is_complete());
    Ok(())
}

#[test]
fn the_communicators_of_one_gpu_take_turns() {
    let Some(gpu) = gpus().next() else { return };
    // A broadcast to no other rank never follows its pointer, so any library will do.
    in_job(1, &[LOCAL[0], LOCAL[1], ("SIKL_MPI_GPU_AWARE", "1")], || {
        let [q, a, b] = [(); 3].map(|()| Queue::on(gpu).unwrap());
        with_world(|world| {
            let (a, b) = (Communicator::over_mpi(&a, world)?, Communicator::over_mpi(&b, world)?);
            let mpi = sikl::mpi::Communicator::new(&q, world)?;
            check_order(&q, |it| a.broadcast(it, 0), |it| b.broadcast(it, 0))?;
            check_order(&q, |it| a.broadcast(it, 0), |it| mpi.broadcast(it, 0))?;
            check_order(&q, |it| mpi.broadcast(it, 0), |it| b.broadcast(it, 0))
        });
        Ok(())
    });
}

#[test]
fn a_rank_without_a_gpu_fails_every_rank() {
    in_job(2, &LOCAL, || {
        let (cpu, best) = (Queue::on(Device::cpu())?, Queue::new()?);
        assert_says(Communicator::new(&cpu, UniqueId::from_bytes([0; _]), 0, 1), "needs a GPU");
        assert_says(Communicator::new(&best, UniqueId::from_bytes([0; _]), 1, 1), "no rank 1");
        with_world(|world| {
            let q = if world.rank() == 1 { &cpu } else { &best };
            let has_gpu = q.device().kind() == DeviceKind::Gpu;
            let text = if has_gpu { "rank 1 cannot use NCCL" } else { "needs a GPU" };
            assert_says(Communicator::over_mpi(q, world), text);
            Ok(())
        });
        Ok(())
    });
}
