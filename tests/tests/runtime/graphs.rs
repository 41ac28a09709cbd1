//! Recording commands once and replaying them.

use sikl::Device;
use sikl::ErrorKind::{InvalidInput, Panic};
use sikl::prelude::*;
use sikl_tests::{each_device, each_gpu};

use crate::support::{add, assert_error, counting, fail_at, sum};

#[kernel]
fn number(q: &Queue, out: &mut Buffer<u32>, ids: std::ops::Range<usize>) -> sikl::Result<Event> {
    q.parallel_for(ids, |i| out[i] = i[0] as u32)
}

#[test]
fn a_temporary_starts_each_replay_anew() {
    type Make = fn(&Queue) -> sikl::Result<Buffer<u32>>;
    fn numbered(q: &Queue, ids: std::ops::Range<usize>) -> sikl::Result<Buffer<u32>> {
        let mut buffer = Buffer::filled(4, 9)?;
        number(q, &mut buffer, ids).map(|_| buffer)
    }
    let ways: [(Make, [u32; 4]); 7] = [
        (|_| Buffer::filled(4, 9), [10; 4]),
        (|_| Ok(counting(4)), [1, 2, 3, 4]),
        (|q| numbered(q, 0..4), [1, 2, 3, 4]),
        (|q| numbered(q, 1..4), [10, 2, 3, 4]),
        (|q| numbered(q, 1..2), [10, 2, 10, 10]),
        (
            |_| {
                let mut buffer = Buffer::filled(4, 9)?;
                buffer.write()?[3] = 0;
                Ok(buffer)
            },
            [10, 10, 10, 1],
        ),
        (
            |q| {
                let mut buffer = Buffer::filled(4, 9)?;
                q.fill(&mut *buffer.slice_mut(..2)?, 0)?;
                Ok(buffer)
            },
            [1, 1, 10, 10],
        ),
    ];
    each_device(|q| {
        for (make, expected) in ways {
            let mut out = counting(4);
            let graph = q.record(|q| {
                let mut temporary = make(q)?;
                add(q, &mut temporary, 1)?;
                q.copy(&temporary, &mut out)
            })?;
            for _ in 0..3 {
                q.replay(&graph)?;
                assert_eq!(out.to_vec()?, expected);
            }
        }
        Ok(())
    });
}

#[test]
fn a_buffer_that_outlives_the_recording_or_precedes_it_is_not_reset() {
    each_device(|q| {
        let (mut later, mut earlier, mut out) = (None, counting(2), counting(2));
        let graph = q.record(|q| {
            add(q, later.insert(Buffer::filled(2, 0)?), 1)?;
            add(q, &mut earlier, 1)?;
            q.copy(&{ earlier }, &mut out)
        })?;
        (0..3).try_for_each(|_| q.replay(&graph).map(drop))?;
        assert_eq!((later.unwrap().to_vec()?, out.to_vec()?), (vec![3, 3], vec![3, 4]));
        Ok(())
    });
}

#[test]
fn a_replay_sees_the_present_contents() {
    each_device(|q| {
        let (mut step, mut total, mut next) = (counting(3), counting(3), counting(3));
        let mut marks = Buffer::filled(3, 0u64)?;
        let graph = q.record(|q| {
            sum(q, &total, &step, &mut next)?;
            q.copy(&next, &mut total)?;
            q.fill(&mut marks, 1 << 40)
        })?;
        assert_eq!(total.to_vec()?, [0, 1, 2], "recording runs nothing");

        for _ in 0..10 {
            q.replay(&graph)?;
        }
        step.write()?.fill(100);
        drop((step, next));
        Queue::on(q.device())?.replay(&graph)?;
        add(q, &mut total, 1)?;
        assert_eq!((total.to_vec()?, marks.to_vec()?), (vec![101, 112, 123], vec![1 << 40; 3]));
        Ok(q.replay(&q.record(|_| Ok(()))?)?.wait()?)
    });
}

#[test]
fn an_update_changes_only_later_replays() {
    each_device(|q| {
        let mut values = counting(2);
        let mut graph = q.record(|q| add(q, &mut values, 1))?;
        // Until the gate opens, the replays wait on the host while their graph is updated.
        let (open, gate) = std::sync::mpsc::channel::<()>();
        q.host_task((), move |()| _ = gate.recv())?;
        for amount in [10, 100] {
            q.replay(&graph)?;
            q.update(&mut graph, |q| add(q, &mut values, amount))?;
        }
        drop(open);
        assert_eq!(values.to_vec()?, [11, 12]);

        for amount in [1000, 10_000] {
            q.replay(&graph)?;
            q.update(&mut graph, |q| add(q, &mut values, amount))?;
        }
        let clone = graph.clone();
        q.update(&mut graph, |q| add(q, &mut values, 100_000))?;
        q.replay(&graph)?;
        q.replay(&clone)?;
        assert_eq!(values.to_vec()?, [111_111, 111_112]);
        Ok(())
    });
}

#[test]
fn an_update_may_have_other_commands_or_fail() {
    each_device(|q| {
        let (mut first, mut second) = (counting(2), counting(3));
        let mut graph = q.record(|q| add(q, &mut first, 1))?;
        q.update(&mut graph, |q| add(q, &mut second, 1))?;
        q.replay(&graph)?;
        q.update(&mut graph, |q| q.fill(&mut first, 7).and_then(|_| add(q, &mut first, 2)))?;
        assert_error(q.update(&mut graph, Queue::wait), InvalidInput, &["wait"]);
        q.replay(&graph)?;
        assert_eq!((first.to_vec()?, second.to_vec()?), (vec![9, 9], vec![1, 2, 3]));

        let other = Queue::on(Device::checker())?;
        if other.device() != q.device() {
            assert_error(other.update(&mut graph, |_| Ok(())), InvalidInput, &["updated on check"]);
        }
        Ok(())
    });
}

#[kernel]
fn shift(q: &Queue, from: &Buffer<u32>, to: &mut Buffer<u32>, by: usize) -> sikl::Result<Event> {
    q.parallel_for(to.len(), |i| to[i] = from[i + by])
}

#[test]
fn an_update_is_proven_for_its_own_values() {
    each_device(|q| {
        let (from, mut to) = (counting(68), counting(64));
        let mut graph = q.record(|q| shift(q, &from, &mut to, 0))?;
        for by in [0, 0, 0, 0, 4, 1] {
            q.update(&mut graph, |q| shift(q, &from, &mut to, by))?;
            q.replay(&graph)?;
            assert_eq!(to.to_vec()?, Vec::from_iter(by as u32..by as u32 + 64));
        }
        q.update(&mut graph, |q| shift(q, &from, &mut to, 5))?;
        assert_error(q.replay(&graph)?.wait(), Panic, &["[63]", "out of bounds"]);
        Ok(())
    });
}

#[test]
fn each_replay_reports_its_panics() {
    each_device(|q| {
        let (mut first, mut second) = (counting(4), counting(4));
        let graph =
            q.record(|q| fail_at(q, &mut first, 1).and_then(|_| fail_at(q, &mut second, 2)))?;
        for _ in 0..2 {
            assert_error(q.replay(&graph)?.wait(), Panic, &["[1]", "[2]"]);
            assert_error(first.to_vec(), Panic, &["planted"]);
            first.clear_error()?;
            second.clear_error()?;
        }
        Ok(())
    });
}

#[test]
fn a_panic_does_not_hide_that_of_a_later_replay() {
    each_device(|q| {
        let mut values = counting(4);
        let graph = q.record(|q| fail_at(q, &mut values, 1))?;
        let first = q.replay(&graph)?;
        q.fill(&mut values, 0)?;
        q.replay(&graph)?;
        assert_error(values.to_vec(), Panic, &["planted"]);
        assert_error(first.wait(), Panic, &["planted"]);
        Ok(())
    });
}

#[test]
fn a_replay_cannot_write_what_the_host_is_reading() {
    each_device(|q| {
        let mut values = sikl::usm::SharedArray::filled(q, 1, 0)?;
        let graph = q.record(|q| add(q, &mut values, 1))?;
        let guard = values.read()?;
        assert_error(q.replay(&graph), InvalidInput, &["accessor"]);
        drop(guard);
        q.replay(&graph)?;

        let element = &values[0];
        assert_error(q.replay(&graph), InvalidInput, &["accessor"]);
        assert_eq!(*element, 1);

        let graph = sikl::scope(|scope| q.record(|q| add(q, &mut scope.buffer_mut(&mut []), 1)))?;
        assert_error(q.replay(&graph), InvalidInput, &["scope"]);
        Ok(())
    });
}

#[test]
fn host_work_cannot_be_recorded() {
    each_device(|q| {
        let mut values = counting(1);
        let outside = add(q, &mut values, 1)?;
        let mut escaped = None;
        q.record(|q| {
            assert_error(q.host_task((), |()| {}), InvalidInput, &["host task"]);
            assert_error(q.copy_from_slice(&[1], &mut values), InvalidInput, &["slice"]);
            assert_error(q.wait(), InvalidInput, &["wait"]);
            assert_error(add(&q.after([&outside]), &mut values, 1), InvalidInput, &["event"]);
            assert_error(add(q, &mut values, 1)?.wait(), InvalidInput, &["has not run"]);
            escaped = Some(q.clone());
            Ok(())
        })?;
        let escaped = escaped.expect("the recording stored it");
        assert_error(add(&escaped, &mut values, 1), InvalidInput, &["has ended"]);
        Ok(())
    });
}

#[test]
fn a_graph_stays_on_its_device() {
    each_gpu(|q| {
        let graph = q.record(|q| add(q, &mut counting(1), 1))?;
        assert_error(Queue::on(Device::cpu())?.replay(&graph), InvalidInput, &["cuda:", "cpu"]);
        Ok(())
    });
}
