//! Commands on views wait for each other just where their elements meet.

use std::sync::mpsc;
use std::time::Duration;

use fastrand::Rng;
use sikl::Device;
use sikl::prelude::*;

use crate::strided::{Cut, scramble, scramble_on_host};
use crate::{counting, each_device};

#[test]
fn the_interior_does_not_wait_for_the_halo() {
    each_device(|q| {
        let (other, mut grid) = (Queue::on(q.device())?, counting([6, 6, 6]));
        q.prefetch(&grid)?.wait()?;
        let (release, held) = mpsc::channel::<()>();
        other.host_task((), move |()| _ = held.recv_timeout(Duration::from_secs(60)))?;
        let halo = other.fill(&mut grid.window_mut([0..6, 0..6, 0..1])?, 7)?;
        scramble(q, &mut grid.window_mut([1..5, 1..5, 1..5])?, 0)?.wait()?;
        let across = scramble(q, &mut grid.window_mut([0..1, 0..1, 0..2])?, 0)?;
        assert!(!halo.is_complete() && !across.is_complete());
        drop(release);
        assert_eq!(grid.to_vec()?[..3], [21, 2, 2]);
        Ok(())
    });
}

#[test]
fn random_commands_on_several_queues_give_the_serial_result() {
    each_device(|q| {
        let out_of_order = Queue::builder().device(q.device()).out_of_order().build()?;
        let queues = [q.clone(), out_of_order, Queue::on(q.device())?, Queue::on(Device::cpu())?];
        // The second is large enough for a view to span only some of it.
        for (seed, shape) in [(4, [5, 6, 7]), (5, [40, 8, 128])] {
            let (mut random, mut buffer) = (Rng::with_seed(seed), counting(shape));
            let (mut expected, mut snapshots) = (buffer.to_ndarray()?, Vec::new());
            for key in 0..if shape[0] < 10 { 400 } else { 60 } {
                let (cut, q) = (Cut::random(&mut random, shape), &queues[random.usize(..4)]);
                match random.usize(..8) {
                    0..3 => {
                        cut.with(&mut buffer, |view| scramble(q, view, key))?;
                        scramble_on_host(cut.of(&mut expected), key);
                    }
                    3..5 => {
                        cut.with(&mut buffer, |view| q.fill(view, key))?;
                        cut.of(&mut expected).fill(key);
                    }
                    _ => {
                        let model = cut.of(&mut expected).to_owned();
                        let mut snapshot = Buffer::filled(model.len(), 0)?;
                        cut.with(&mut buffer, |view| q.copy(view, &mut snapshot))?;
                        snapshots.push((snapshot, model));
                    }
                }
            }
            assert_eq!(buffer.to_ndarray()?, expected);
            for (snapshot, model) in snapshots {
                assert!(snapshot.to_vec()?.iter().eq(&model));
            }
        }
        Ok(())
    });
}

#[test]
fn many_columns_in_flight_keep_their_order() {
    each_device(|q| {
        let (other, mut grid) = (Queue::on(q.device())?, Buffer::filled([3, 200], 0)?);
        let (release, held) = mpsc::channel::<()>();
        q.prefetch(&grid)?;
        other.host_task((), move |()| _ = held.recv_timeout(Duration::from_secs(60)))?;
        for column in 0..200 {
            other.fill(&mut grid.index_axis_mut(1, column)?, column)?;
        }
        let mut third = Buffer::filled(3, 0)?;
        q.copy(&grid.index_axis(1, 2)?, &mut third)?;
        drop(release);
        assert_eq!(third.to_vec()?, [2; 3]);
        Ok(())
    });
}
