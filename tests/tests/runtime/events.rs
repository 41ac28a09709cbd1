//! Polling, awaiting and timing commands.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use pollster::block_on;
use sikl::ErrorKind::{InvalidInput, Panic};
use sikl::prelude::*;
use sikl_tests::each_device;

use crate::support::{Gate, PATIENCE, add, assert_error, counting, fail_at, set_slowly};

#[test]
fn polling_alone_sees_a_command_end() {
    each_device(|q| {
        let (start, event) = (std::time::Instant::now(), set_slowly(q, &mut counting(1), 1)?);
        while !event.is_complete() {
            assert!(start.elapsed() < PATIENCE);
            std::thread::yield_now();
        }
        Ok(())
    });
}

#[test]
fn events_can_be_awaited() {
    each_device(|q| {
        block_on(async {
            let mut values = counting(2);
            set_slowly(q, &mut values, 3)?.await?;
            assert_eq!(values.to_vec()?, [3, 3]);
            assert_error(fail_at(q, &mut values, 1)?.await, Panic, &["planted"]);
            Ok(())
        })
    });
}

struct Notify(mpsc::Sender<&'static str>, &'static str);

impl Wake for Notify {
    fn wake(self: Arc<Self>) {
        // The test may be over.
        let _ = self.0.send(self.1);
    }
}

#[test]
fn an_early_future_wakes_while_a_later_one_is_held() {
    each_device(|q| {
        let (first, second) = (Gate::on(q, &mut counting(1))?, Gate::on(q, &mut counting(1))?);
        let (sender, woken) = mpsc::channel();
        for (gate, name) in [(&second, "second"), (&first, "first")] {
            let waker = Waker::from(Arc::new(Notify(sender.clone(), name)));
            let polled = Pin::new(&mut gate.event.clone()).poll(&mut Context::from_waker(&waker));
            assert!(polled.is_pending());
        }
        drop(first);
        assert_eq!(woken.recv_timeout(PATIENCE)?, "first");
        drop(second);
        assert_eq!(woken.recv_timeout(PATIENCE)?, "second");
        Ok(())
    });
}

#[test]
fn a_cancelled_future_frees_no_live_memory() {
    each_device(|q| {
        let other = Queue::on(q.device())?;
        for abandon in [drop, std::mem::forget] {
            let mut future = Box::pin(async {
                let mut values = Buffer::filled(256, 0)?;
                set_slowly(q, &mut values, 9)?.await
            });
            let _ = future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            abandon(future);

            let mut ones = Buffer::filled(256, 0u32)?;
            other.fill(&mut ones, 1)?;
            q.wait()?;
            assert_eq!(ones.read()?.iter().sum::<u32>(), 256);
        }
        Ok(())
    });
}

#[test]
fn timestamps_follow_the_order_of_commands() {
    each_device(|q| {
        let mut values = counting(1);
        assert_error(add(q, &mut values, 1)?.duration(), InvalidInput, &["profiling"]);

        let q = Queue::builder().device(q.device()).profiling().build()?;
        let (first, second) = (set_slowly(&q, &mut values, 1)?, set_slowly(&q, &mut values, 2)?);
        let (first_times, second_times) = (first.timestamps()?, second.timestamps()?);
        assert!(first_times.start < first_times.end, "{first_times:?}");
        assert!(first_times.end <= second_times.start && first_times.end < second_times.end);
        assert_eq!(first.duration()?, first_times.end - first_times.start);
        Ok(())
    });
}

#[test]
fn a_command_starts_neither_before_it_is_submitted_nor_while_it_waits() {
    each_device(|q| {
        let timed = || Queue::builder().device(q.device()).profiling().build();
        let (q, other, mut values, mut awaited) = (timed()?, timed()?, counting(1), counting(1));
        let before_pause = add(&q, &mut values, 1)?.timestamps()?;
        std::thread::sleep(Duration::from_millis(10));
        let after_pause = add(&q, &mut values, 1)?.timestamps()?;
        assert!(after_pause.start > before_pause.end + Duration::from_millis(5));

        set_slowly(&other, &mut awaited, 1)?;
        let last = set_slowly(&other, &mut awaited, 2)?;
        set_slowly(&q, &mut values, 1)?;
        let (waiting, last) = (add(&q, &mut awaited, 1)?.timestamps()?, last.timestamps()?);
        assert!(waiting.start > (last.start + last.end) / 2, "{waiting:?} after {last:?}");
        Ok(())
    });
}
