//! Buffers, their parts, and the host's access to them.

use std::mem;

use sikl::ErrorKind::{InvalidInput, Panic};
use sikl::prelude::*;
use sikl_tests::each_device;

use crate::support::{Gate, add, assert_error, counting, fail_at, out_of_order, set_slowly, sum};

#[test]
fn host_accessors_take_their_turn() {
    each_device(|q| {
        let mut values = counting(3);
        set_slowly(q, &mut values, 5)?;
        values.write()?[1] += 10;
        add(q, &mut values, 1)?;

        let (guard, mut doubled) = (values.read()?, counting(3));
        sum(q, &values, &values, &mut doubled)?;
        assert_eq!(*guard, [6, 16, 6]);
        assert_eq!(doubled.to_vec()?, [12, 32, 12]);
        Ok(())
    });
}

#[test]
fn fills_take_any_element_at_any_offset() {
    fn check<T: Element + PartialEq + std::fmt::Debug>(
        q: &Queue,
        old: T,
        new: T,
    ) -> anyhow::Result<()> {
        for len in [2, 3, 1000, 70_001] {
            let mut values = Buffer::filled(len, old)?;
            q.fill(&mut *values.slice_mut(1..len - 1)?, new)?;
            q.prefetch(&values)?;
            let expected = [vec![old], vec![new; len - 2], vec![old]].concat();
            assert!(values.to_vec()? == expected, "{len} of {new:?}");
        }
        Ok(())
    }
    each_device(|q| {
        check(q, false, true)?;
        check(q, 0x0102u16, 0x0304)?;
        check(q, 1.5f32, -2.5)?;
        check(q, 1.5f64, f64::MAX)?;
        check(q, [1u8, 2, 3], [4, 5, 6])?;
        check(q, (1u8, 2u64), (3, 4))?;
        check(q, [1u32, 2, 3], [4, 5, 6])?;
        check(q, (), ())?;

        let mut words = counting(2);
        q.memset(&mut words, 0xAB)?;
        assert_eq!(words.to_vec()?, [0xABAB_ABAB; 2]);
        Ok(())
    });
}

#[test]
fn copies_of_every_size_arrive() {
    each_device(|q| {
        // One length for each path: immediate, through the driver, and staged with a tail.
        for len in [0, 5, 100_000, 5_000_003] {
            let source = vec![0x0102_0304u32; len].into_iter().zip(0..).map(|(x, k)| x ^ k);
            let source: Vec<_> = source.collect();
            let (mut first, mut second) = (Buffer::filled(len, 0)?, Buffer::filled(len, 0)?);
            q.copy_from_slice(&source, &mut first)?;
            q.copy(&first, &mut second)?;
            let mut back = vec![0; len];
            q.copy_to_slice(&second, &mut back)?;
            assert!(back == source && *first.read()? == source, "length {len}");
        }
        Ok(())
    });
}

#[test]
fn a_small_read_gets_what_the_last_kernel_wrote() {
    each_device(|q| {
        // One length for each path: by a kernel, by the driver, and after a wait.
        for len in [1, 300, 5000, 20_000] {
            let (mut values, mut back) = (counting(len), vec![0; len as usize]);
            add(q, &mut values, 1)?;
            assert!(values.to_vec()?.into_iter().eq(1..len + 1));
            add(q, &mut values, 1)?;
            q.copy_to_slice(&values, &mut back)?;
            assert!(back.into_iter().eq(2..len + 2));
        }
        let mut values = counting(2);
        add(q, &mut values, 0x0403_0201)?;
        let bytes = values.reinterpret::<u8>()?;
        assert_eq!(bytes.slice(1..4)?.to_vec()?, 0x0403_0201u32.to_ne_bytes()[1..]);
        Ok(())
    });
}

#[test]
fn ranged_copies_leave_the_rest() {
    each_device(|q| {
        let (source, mut target) = (counting(6), Buffer::filled([3, 2], 9)?);
        q.copy(&*source.slice(3..5)?, &mut *target.slice_mut(1..2)?)?;
        let (top, mut bottom) = target.split_at_mut(2)?;
        q.copy(&*top.slice(1..)?, &mut bottom)?;
        assert_eq!(target.to_vec()?, [9, 9, 3, 4, 3, 4]);
        Ok(())
    });
}

#[test]
#[kernel]
fn disjoint_parts_do_not_wait_for_each_other() {
    each_device(|q| {
        let (q, mut values) = (out_of_order(q)?, counting(7));
        let (mut left, mut right) = values.split_at_mut(3)?;
        let gate = Gate::on(&q, &mut left)?;
        let held = add(&q, &mut left, 100)?;
        q.parallel_for(right.len(), |i| right[i] *= 2)?;
        assert_eq!(right.to_vec()?, [6, 8, 10, 12]);
        assert!(!held.is_complete());

        drop(gate);
        add(&q, &mut values, 1)?;
        assert_eq!(values.to_vec()?, [101, 102, 103, 7, 9, 11, 13]);
        Ok(())
    });
}

#[test]
fn parts_can_be_on_different_devices() {
    each_device(|q| {
        let (cpu, mut values) = (Queue::on(sikl::Device::cpu())?, counting(5));
        for (mut part, q) in values.split_every_mut(2)?.into_iter().zip([q, &cpu, q]) {
            add(q, &mut part, 10)?;
        }
        add(q, &mut values, 1)?;
        assert_eq!(values.to_vec()?, [11, 12, 13, 14, 15]);
        Ok(())
    });
}

#[test]
#[kernel]
fn reshaping_and_reinterpreting_share_the_bytes() {
    each_device(|q| {
        let mut values = Buffer::filled(4, 0x0403_0201u32)?;
        assert_eq!(values.reinterpret::<u8>()?.slice(5..8)?.to_vec()?, [2, 3, 4]);

        let mut grid = values.reshape_mut([2, 2])?;
        q.parallel_for([2, 2], |i| grid[i] = (10 * i[0] + i[1]) as u32)?;
        let mut pairs = values.reinterpret_mut::<[u32; 2]>()?;
        q.parallel_for(2, |i| pairs[i] = [pairs[i][1], pairs[i][0]])?;
        assert_eq!(values.to_vec()?, [1, 0, 11, 10]);
        Ok(())
    });
}

#[test]
#[kernel]
fn a_discarded_buffer_still_waits_for_its_readers() {
    each_device(|q| {
        let (q, mut values, mut copy) = (out_of_order(q)?, counting(3), counting(3));
        let gate = Gate::on(&q, &mut copy)?;
        sum(&q, &values, &values, &mut copy)?;
        values.discard();
        let writer = q.parallel_for(3, |i| values[i] = 7)?;
        assert!(!writer.is_complete());
        drop(gate);
        assert_eq!((copy.to_vec()?, values.to_vec()?), (vec![0, 2, 4], vec![7; 3]));
        Ok(())
    });
}

#[test]
fn a_scope_writes_back() {
    each_device(|q| {
        let (input, mut output) = ([1, 2, 3], [0; 3]);
        sikl::scope(|scope| {
            let (input, mut output) = (scope.buffer(&input), scope.buffer_mut(&mut output));
            set_slowly(q, &mut output, 9)?;
            sum(q, &input, &input, &mut output)?;
            output.write()?[0] += 100;
            add(q, &mut output, 1)?;
            mem::forget(output);
            Ok(())
        })?;
        assert_eq!(output, [103, 5, 7]);
        Ok(())
    });
}

#[test]
fn a_scope_reports_a_failure_and_writes_back_the_rest() {
    each_device(|q| {
        let (mut bad, mut good) = ([0; 2], [0; 2]);
        let result = sikl::scope(|scope| {
            fail_at(q, &mut scope.buffer_mut(&mut bad), 1)?;
            add(q, &mut scope.buffer_mut(&mut good), 4)
        });
        assert_error(result, Panic, &["planted"]);
        assert_eq!(good, [4, 4]);
        Ok(())
    });
}

#[test]
fn nothing_reaches_lent_memory_after_its_scope() {
    each_device(|q| {
        let mut data = vec![1, 2];
        let mut escaped = None;
        let guard = sikl::scope(|scope| escaped.insert(scope.buffer_mut(&mut data)).read())?;
        data.fill(0);
        assert_eq!(*guard, [1, 2]);
        drop(guard);
        let mut escaped = escaped.expect("the scope stored it");
        assert_error(add(q, &mut escaped, 1), InvalidInput, &["after the end of its scope"]);
        assert_error(escaped.to_vec(), InvalidInput, &["after the end of its scope"]);

        let mut event = None;
        let unwound = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            sikl::scope::<()>(|scope| {
                event = Some(set_slowly(q, &mut scope.buffer_mut(&mut data), 5)?);
                std::panic::resume_unwind(Box::new(()))
            })
        }));
        assert!(unwound.is_err() && event.is_some_and(|event| event.is_complete()));
        Ok(())
    });
}

#[test]
fn a_part_that_escapes_its_borrow_cannot_race() {
    each_device(|q| {
        let mut whole = counting(2);
        let mut alias = mem::replace(&mut *whole.slice_mut(..)?, counting(0));
        assert_error(sum(q, &whole, &whole, &mut alias), InvalidInput, &["another buffer"]);

        let guard = whole.read()?;
        assert_error(add(q, &mut alias, 1), InvalidInput, &["accessor"]);
        assert_error(alias.write(), InvalidInput, &["accessor"]);
        drop(guard);
        add(q, &mut alias, 1)?;
        assert_eq!(whole.to_vec()?, [1, 2]);
        Ok(())
    });
}

#[test]
fn a_new_buffer_takes_nothing_from_a_dropped_one_but_its_memory() {
    each_device(|q| {
        let (other, mut dropped) = (Queue::on(q.device())?, Buffer::filled(123, 0)?);
        set_slowly(q, &mut dropped, 9)?;
        fail_at(q, &mut dropped, 5)?;
        drop(dropped);
        // The other queue's command must not come before those on the dropped buffer.
        let mut new = Buffer::filled(123, 1)?;
        q.prefetch(&new)?;
        add(&other, &mut new, 1)?;
        assert_error(q.wait(), Panic, &["planted"]);
        assert_eq!(new.to_vec()?, [2; 123]);
        Ok(())
    });
}

#[test]
fn a_dropped_buffer_lives_until_its_commands_are_over() {
    each_device(|q| {
        let (input, mut out) = (counting(256), counting(256));
        let gate = Gate::on(q, &mut out)?;
        sum(q, &input, &input, &mut out)?;
        drop(input);
        let other = Queue::on(q.device())?;
        other.fill(&mut Buffer::filled(256, 0u32)?, 77)?.wait()?;
        drop(gate);
        assert!(out.to_vec()?.into_iter().eq((0..512).step_by(2)));
        Ok(())
    });
}
