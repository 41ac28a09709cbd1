//! One process with several devices.

use sikl::prelude::*;
use sikl::usm::DeviceArray;
use sikl::{Device, DeviceKind, ErrorKind};
use sikl_tests::{devices, gpus};

use crate::support::{Child, add, assert_error, counting};

/// A queue on every GPU, the CPU and the checking device.
fn queues() -> sikl::Result<Vec<Queue>> {
    devices().into_iter().chain([Device::checker()]).map(Queue::on).collect()
}

#[test]
fn the_parts_of_a_buffer_go_round_all_devices() -> sikl::Result<()> {
    let queues = queues()?;
    let count = queues.len();
    let mut values = counting(1000 * count as u32);
    for round in 0..count {
        for (index, mut part) in values.split_every_mut(1000)?.into_iter().enumerate() {
            let turn = (index + round) % count;
            add(&queues[turn], &mut part, 1 << turn)?;
        }
    }
    let expected: Vec<_> = (0..values.len() as u32).map(|k| k + (1 << count) - 1).collect();
    assert_eq!(values.to_vec()?, expected);
    Ok(())
}

#[test]
fn any_queue_copies_between_any_two_devices() -> sikl::Result<()> {
    let queues = queues()?;
    for (first, second) in queues.iter().flat_map(|a| queues.iter().map(move |b| (a, b))) {
        for copier in &queues {
            let mut from = DeviceArray::from_slice(first, &[1, 2])?;
            let mut to = DeviceArray::filled(second, 2, 0)?;
            add(first, &mut from, 10)?;
            copier.copy(&from, &mut to)?;
            add(second, &mut to, 100)?;
            assert_eq!(to.to_vec()?, [111, 112], "from {first:?} to {second:?} by {copier:?}");
        }
    }
    Ok(())
}

#[test]
fn kernels_use_the_device_memory_of_peers_alone() -> sikl::Result<()> {
    let queues = queues()?;
    for (owner, user) in queues.iter().flat_map(|a| queues.iter().map(move |b| (a, b))) {
        let mut values = DeviceArray::from_slice(owner, &[1, 2])?;
        add(owner, &mut values, 10)?;
        let used = add(user, &mut values, 100);
        if user.device().can_access(owner.device())? {
            used?;
            add(owner, &mut values, 1000)?;
            assert_eq!(values.to_vec()?, [1111, 1112], "{user:?} on {owner:?}");
        } else {
            assert_error(used, ErrorKind::InvalidInput, &["cannot be used by a queue on"]);
        }
        if user.device() != owner.device() {
            assert_error(user.fill(&mut values, 0), ErrorKind::InvalidInput, &["cannot be used"]);
        }
    }
    Ok(())
}

#[test]
fn the_first_copy_between_peers_turns_their_access_on() -> sikl::Result<()> {
    let program = || {
        let queues = [Queue::on(Device::gpu(0)?)?, Queue::on(Device::gpu(1)?)?];
        let mut values = counting(2);
        eprintln!("the first copy is next");
        queues.iter().cycle().take(4).try_for_each(|q| add(q, &mut values, 1).map(drop))?;
        assert_eq!(values.to_vec()?, [4, 5]);
        Ok(())
    };
    let name = "devices::the_first_copy_between_peers_turns_their_access_on";
    let Some(test) = Child::of(name, program) else { return Ok(()) };
    let [first, second, ..] = gpus().collect::<Vec<_>>()[..] else { return Ok(()) };
    let log = test.on(first).env("SIKL_LOG", "1").stderr();
    let (before, after) = log.split_once("the first copy is next").expect("the child's note");
    let ways = usize::from(first.can_access(second)?) + usize::from(second.can_access(first)?);
    assert_eq!([before, after].map(|it| it.matches("cuCtxEnablePeerAccess(").count()), [0, ways]);
    Ok(())
}

#[test]
fn a_rank_takes_its_share_of_the_gpus_unless_a_device_is_named() {
    let program = || {
        eprintln!("took {}.", Device::for_local_rank()?);
        Ok(())
    };
    let name = "devices::a_rank_takes_its_share_of_the_gpus_unless_a_device_is_named";
    let Some(test) = Child::of(name, program) else { return };
    let all = Device::all().unwrap();
    let gpus: Vec<_> = all.iter().filter(|device| device.kind() == DeviceKind::Gpu).collect();
    let share = gpus.iter().cycle().nth(7).map_or(Device::cpu(), |gpu| **gpu);
    let named = devices().into_iter().map(|device| (device.to_string(), device));
    for (setting, expected) in named.chain([(String::new(), share)]) {
        let child = test.on(expected).env("SIKL_DEVICE", setting).env("SLURM_LOCALID", "7");
        let printed = child.stderr();
        assert!(printed.contains(&format!("took {expected}.")), "{printed}");
    }
}
