//! Group functions on values that not all bits make.

use sikl::Device;
use sikl::prelude::*;

use crate::{each_device, zeros};

/// It has padding, and neither zeros nor a small number make a valid tag.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
enum Span {
    Empty = 77,
    Ranks(u16, u64),
    OutOfOrder,
}

impl Span {
    fn of(from: usize, to: usize) -> Span {
        if from == to { Span::Empty } else { Span::Ranks(from as u16, to as u64) }
    }

    fn join(self, next: Span) -> Span {
        match (self, next) {
            (Span::Ranks(from, end), Span::Ranks(start, to)) if end == u64::from(start) => {
                Span::Ranks(from, to)
            }
            _ => Span::OutOfOrder,
        }
    }
}

fn score(rank: usize) -> f32 {
    (rank * 37 % 101) as f32
}

fn larger(a: (f32, usize), b: (f32, usize)) -> (f32, usize) {
    if b.0 > a.0 { b } else { a }
}

#[test]
#[kernel]
fn tuples_and_bools_are_reduced_and_shuffled() {
    each_device(|q| {
        for size in [1, 33, 256, 1000] {
            let mut out = zeros::<((f32, usize), bool)>(size);
            q.parallel_for(NdRange::new([size], [size]), |it| {
                let rank = it.group().rank();
                let best = it.group().reduce((score(rank), rank), larger);
                out[it.id()] = (best, it.sub_group().shuffle_xor(rank % 2 == 1, 1));
            })?;
            let best = (0..size).map(|rank| (score(rank), rank)).fold((-1.0, 0), larger);
            let expected = (0..size).map(|rank| (best, rank % 2 == 0 && rank + 1 < size));
            assert!(out.to_vec()? == expected.collect::<Vec<_>>(), "{size}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn enums_are_scanned_in_order() {
    each_device(|q| {
        for size in [5, 65, 481, 1024] {
            let mut out = Buffer::filled(size, [Span::Empty; 3])?;
            q.parallel_for(NdRange::new([size], [size]), |it| {
                let (group, rank) = (it.group(), it.group().rank());
                let own = Span::of(rank, rank + 1);
                out[it.id()] = [
                    group.exclusive_scan(own, Span::Empty, Span::join),
                    it.sub_group().inclusive_scan(own, Span::join),
                    group.broadcast(own, 3),
                ];
            })?;
            let expected = |k| [Span::of(0, k), Span::of(k / 32 * 32, k + 1), Span::of(3, 4)];
            assert!(out.to_vec()? == (0..size).map(expected).collect::<Vec<_>>(), "{size}");
        }
        Ok(())
    });
}

/// The checking device reports these kernels, so they run on the others.
#[test]
#[kernel]
fn a_value_from_an_item_that_returned_is_a_valid_one() {
    sikl_tests::each_device(|q| {
        if q.device() == Device::checker() {
            return Ok(());
        }
        let mut out = Buffer::filled(96, [Span::Empty; 4])?;
        q.parallel_for(NdRange::new([96], [96]), |it| {
            let (group, rank) = (it.group(), it.group().rank());
            if rank >= 40 {
                return;
            }
            let own = Span::of(rank, rank + 1);
            out[it.id()] = [
                it.sub_group().shuffle(own, 20),
                group.broadcast(own, 39),
                group.broadcast(own, 70),
                group.reduce(own, |_, right| right),
            ];
        })?;
        let is_some_items = |span| (0..40).any(|rank| span == Span::of(rank, rank + 1));
        for (rank, got) in out.to_vec()?.into_iter().enumerate().take(40) {
            assert!(got.into_iter().all(is_some_items), "{got:?}");
            assert!(rank >= 32 || got[0] == Span::of(20, 21), "{got:?}");
            assert_eq!(got[1], Span::of(39, 40));
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn items_in_calls_on_different_types_get_no_value_of_each_other() {
    sikl_tests::each_device(|q| {
        let mut out = Buffer::filled(64, Span::Empty)?;
        let launch = q.parallel_for(NdRange::new([64], [64]), |it| {
            if it.group().rank() < 32 {
                it.group().broadcast((u64::MAX, u64::MAX), 0);
            } else {
                out[it.id()] = it.group().broadcast(Span::OutOfOrder, 0);
            }
        })?;
        match launch.wait() {
            Ok(()) => assert_eq!(out.to_vec()?[32..], [Span::OutOfOrder; 32]),
            Err(error) => assert!(error.to_string().contains("group calls"), "{error}"),
        }
        Ok(())
    });
}
