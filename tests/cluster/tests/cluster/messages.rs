//! Sends and receives.

use std::sync::mpsc;

use anyhow::Result;
use mpi::topology::SimpleCommunicator;
use mpi::traits::CommunicatorCollectives;
use sikl::mpi::Communicator;
use sikl::prelude::*;
use sikl::usm::{DeviceArray, HostArray, SharedArray};

use crate::support::{add, assert_says, computed, counting, is_gpu, on_ranks};

#[test]
fn messages_go_round_a_ring() {
    on_ranks(3, &[between_kernels, in_any_memory, strided_faces, in_order_of_submission, by_tag]);
}

#[test]
fn messages_overlap_kernels() {
    on_ranks(2, &[a_late_message_holds_up_only_its_readers, a_later_kernel_holds_up_no_message]);
}

#[test]
fn bad_messages_are_errors() {
    on_ranks(2, &[bad_arguments_submit_nothing, wrong_sizes_fail_the_receiver, failures_spread]);
}

/// The ranks before and after this one.
fn neighbours(ranks: &Communicator) -> (usize, usize) {
    ((ranks.rank() + ranks.size() - 1) % ranks.size(), (ranks.rank() + 1) % ranks.size())
}

fn between_kernels(q: &Queue, ranks: &Communicator) -> Result<()> {
    let (before, after) = neighbours(ranks);
    // The longest is beyond what MPI sends eagerly, and makes the staging memory grow.
    for len in [0, 1, 7, if is_gpu(q) { 3 << 20 } else { 20_000 }, 5] {
        let mut values = computed(q, 1000 * ranks.rank(), 2 * len + 1)?;
        let mut exchange = ranks.exchange();
        exchange.send(&*values.slice(..len)?, after)?;
        exchange.receive(&mut *values.slice_mut(len + 1..)?, before)?.submit()?;
        add(q, &mut values, 1, 0)?;
        let expected =
            [counting(1000 * ranks.rank() + 1, len + 1), counting(1000 * before + 1, len)];
        assert!(values.to_vec()? == expected.concat(), "with {len} elements");
    }
    Ok(())
}

/// Each rank's last inner column goes to the first column of the next rank.
fn strided_faces(q: &Queue, ranks: &Communicator) -> Result<()> {
    let (before, after) = neighbours(ranks);
    let mut grid = Buffer::from_vec([3, 4], counting(100 * ranks.rank(), 12))?;
    let [mut halo, face] = grid.windows_mut([[0..3, 0..1], [0..3, 2..3]])?;
    ranks.exchange().send(&face, after)?.receive(&mut halo, before)?.submit()?;
    drop((halo, face));
    let mut expected = counting(100 * ranks.rank(), 12);
    for row in 0..3 {
        expected[4 * row] = counting(100 * before, 12)[4 * row + 2];
    }
    q.wait()?;
    assert_eq!(grid.to_vec()?, expected);
    Ok(())
}

fn in_any_memory(q: &Queue, ranks: &Communicator) -> Result<()> {
    let ((before, after), own) = (neighbours(ranks), counting(10 * ranks.rank(), 2));
    let mut on_device = DeviceArray::from_slice(q, &own)?;
    let (mut pinned, mut shared) = (HostArray::filled(q, 2, 0)?, SharedArray::filled(q, 2, 0)?);
    let mut lent = [0; 2];
    sikl::scope(|scope| {
        // The numbers pass through each kind of memory, moving on one rank each time.
        let mut lent = scope.buffer_mut(&mut lent);
        ranks.exchange().send(&on_device, after)?.receive(&mut pinned, before)?.submit()?;
        ranks.exchange().send(&pinned, after)?.receive(&mut shared, before)?.submit()?;
        ranks.exchange().send(&shared, after)?.receive(&mut lent, before)?.submit()?;
        ranks.exchange().send(&lent, after)?.receive(&mut on_device, before)?.submit()
    })?;
    assert_eq!(lent[..], own);
    assert_eq!(on_device.to_vec()?, counting(10 * before, 2));
    Ok(())
}

fn in_order_of_submission(q: &Queue, ranks: &Communicator) -> Result<()> {
    let mut received = Buffer::filled(3, 0)?;
    if ranks.rank() == 0 {
        // The first is ready last, and its buffer is dropped before it leaves.
        ranks.send(&computed(q, 7, 1)?, 1)?;
        ranks
            .exchange()
            .send(&Buffer::from(vec![8]), 1)?
            .send(&Buffer::from(vec![9]), 1)?
            .submit()?;
    } else if ranks.rank() == 1 {
        for mut part in received.split_every_mut(1)? {
            ranks.receive(&mut part, 0)?;
        }
        assert_eq!(received.to_vec()?, [7u32, 8, 9]);
    }
    Ok(())
}

fn by_tag(q: &Queue, ranks: &Communicator) -> Result<()> {
    let ((before, after), own) = (neighbours(ranks), computed(q, 10 * ranks.rank(), 4)?);
    let (mut received, mut exchange) = (Buffer::filled(4, 0u32)?, ranks.exchange());
    exchange.send(&*own.slice(..1)?, after)?;
    for (k, tag) in [(1, 7), (2, 32_767), (3, 7)] {
        exchange.send_tagged(&*own.slice(k..=k)?, after, tag)?;
    }
    for (k, tag) in [32_767, 7, 7, 0].into_iter().enumerate() {
        exchange.receive_tagged(&mut *received.slice_mut(k..=k)?, before, tag)?;
    }
    exchange.submit()?;
    assert_eq!(received.to_vec()?, [2, 1, 3, 0].map(|k| k + 10 * before as u32));
    Ok(())
}

fn a_late_message_holds_up_only_its_readers(q: &Queue, ranks: &Communicator) -> Result<()> {
    let (world, mut values) = (SimpleCommunicator::world(), computed(q, 0, 3)?);
    if ranks.rank() == 1 {
        world.barrier();
        ranks.send(&Buffer::from(vec![50u32]), 0)?;
        return Ok(());
    }
    let halo = ranks.receive(&mut *values.slice_mut(..1)?, 1)?;
    add(q, &mut *values.slice_mut(1..)?, 10, 0)?.wait()?;
    let reader = add(q, &mut values, 100, 0)?;
    assert!(!halo.is_complete() && !reader.is_complete());
    world.barrier();
    assert_eq!(values.to_vec()?, [150, 111, 112]);
    Ok(())
}

fn a_later_kernel_holds_up_no_message(q: &Queue, ranks: &Communicator) -> Result<()> {
    // The message's kernel reaches the device at once, or after waiting in the queue's backlog.
    for is_held_back in [false, true].into_iter().filter(|_| ranks.rank() == 0) {
        let (mut edge, mut halo, mut interior) =
            (computed(q, 0, 1)?, computed(q, 0, 1)?, computed(q, 0, 1)?);
        // The first launch of a kernel and the first message allocate, which waits for the GPU.
        ranks.exchange().send(&edge, 0)?.receive(&mut halo, 0)?.submit()?.wait()?;
        let (open, gate) = mpsc::channel::<()>();
        if is_held_back {
            q.host_task((), move |()| _ = gate.recv())?;
        }
        add(q, &mut edge, 5, 1_000_000)?;
        let message = ranks.exchange().send(&edge, 0)?.receive(&mut halo, 0)?.submit()?;
        // A GPU's kernel cannot wait for the test, so it takes a good part of a second.
        let (finish, hold) = mpsc::channel::<()>();
        let later = match is_gpu(q) {
            true => add(q, &mut interior, 1, 50_000_000)?,
            false => q.host_task(&mut interior, move |_| _ = hold.recv())?,
        };
        drop(open);
        assert!(!message.duration()?.is_zero());
        assert!(!later.is_complete(), "the message waited for a later kernel");
        drop(finish);
        assert_eq!(halo.to_vec()?, [5]);
        q.wait()?;
    }
    Ok(())
}

fn bad_arguments_submit_nothing(q: &Queue, ranks: &Communicator) -> Result<()> {
    let (mut values, peer) = (computed(q, 0, 4)?, 1 - ranks.rank());
    assert_says(ranks.send(&values, 2), "no rank 2 among 2");
    assert_says(ranks.receive(&mut values, usize::MAX), "no rank");
    assert_says(ranks.exchange().send_tagged(&values, peer, 32_768), "the most, 32767");
    let mut exchange = ranks.exchange();
    exchange.send(&*values.slice(..3)?, peer)?.receive(&mut *values.slice_mut(2..)?, peer)?;
    assert_says(exchange.submit(), "cannot write memory that it also reaches");

    let mut exchange = ranks.exchange();
    exchange.send(&*values.slice(..2)?, peer)?.receive(&mut *values.slice_mut(2..)?, peer)?;
    let guard = values.read()?;
    assert_says(exchange.submit(), "drop its accessor");
    drop(guard);
    exchange.submit()?;
    assert_eq!(values.to_vec()?, [0, 1, 0, 1]);
    assert_says(q.record(|q| Communicator::new(q, &SimpleCommunicator::world())), "recorded");
    Ok(())
}

fn wrong_sizes_fail_the_receiver(q: &Queue, ranks: &Communicator) -> Result<()> {
    let mut values = computed(q, 0, 4)?;
    for (len, text) in [(1, "the message has 4 bytes"), (3, "truncated"), (2, "")] {
        if ranks.rank() == 0 {
            ranks.send(&computed(q, 70, len)?, 1)?;
            continue;
        }
        ranks.receive(&mut *values.slice_mut(..2)?, 0)?;
        assert_eq!(values.slice(2..)?.to_vec()?, [2, 3]);
        if len == 2 {
            assert_eq!(values.to_vec()?, [70, 71, 2, 3]);
        } else {
            assert_says(values.to_vec(), "receiving 8 bytes from rank 0");
            assert_says(values.to_vec(), text);
        }
    }
    Ok(())
}

fn failures_spread(q: &Queue, ranks: &Communicator) -> Result<()> {
    let (mut values, own) = (computed(q, 0, 2)?, ranks.rank());
    q.native_command(&mut values, |_, _| Err("planted".into()))?;
    assert_says(ranks.send(&values, own)?.wait(), "planted");
    // That was never sent, so this would arrive in its place.
    assert_says(ranks.send(&computed(q, 0, 2)?, own)?.wait(), "out of step");
    Ok(())
}
