//! More bytes than one of MPI's counts holds.

use anyhow::Result;
use mpi::traits::Communicator as _;
use sikl::Device;
use sikl::mpi::Communicator;
use sikl::prelude::*;

use crate::support::{assert_says, computed, counting, in_job, on_ranks_with, with_world};

const PIECE: &str = "SIKL_MPI_PIECE_BYTES";
/// With pieces of four elements, these are less than one, whole ones, and some with a rest.
const LENGTHS: [usize; 7] = [0, 3, 4, 5, 8, 11, 5003];

#[test]
fn everything_travels_in_pieces() {
    on_ranks_with(3, &[(PIECE, "16")], &[messages, collectives, wrong_sizes_fail_the_receiver]);
}

fn messages(q: &Queue, ranks: &Communicator) -> Result<()> {
    let (before, after) = ((ranks.rank() + 2) % 3, (ranks.rank() + 1) % 3);
    for len in LENGTHS {
        let (own, mut received) = (computed(q, ranks.rank(), len)?, Buffer::filled(len, 0)?);
        ranks.exchange().send(&own, after)?.receive(&mut received, before)?.submit()?;
        assert_eq!(received.to_vec()?, counting(before, len));
    }
    Ok(())
}

fn collectives(q: &Queue, ranks: &Communicator) -> Result<()> {
    let rank = ranks.rank();
    for len in LENGTHS {
        let (mut own, mut sum) = (computed(q, rank * len, len)?, Buffer::filled(len, 0)?);
        ranks.all_reduce(&own, &mut sum, sikl::op::Sum)?;
        assert_eq!(sum.to_vec()?, counting(len, len).iter().map(|k| 3 * k).collect::<Vec<_>>());

        let (mut whole, mut turned) = (Buffer::filled(3 * len, 0)?, Buffer::filled(3 * len, 0)?);
        ranks.all_gather(&own, &mut whole)?;
        assert_eq!(whole.to_vec()?, counting(0, 3 * len));
        ranks.all_to_all(&computed(q, 7 * rank, 3 * len)?, &mut turned)?;
        let parts = [0, 7, 14].map(|start| counting(start + rank * len, len));
        assert_eq!(turned.to_vec()?, parts.concat());

        ranks.broadcast(&mut own, 1)?;
        assert_eq!(own.to_vec()?, counting(len, len));
    }
    Ok(())
}

fn wrong_sizes_fail_the_receiver(q: &Queue, ranks: &Communicator) -> Result<()> {
    for (len, text) in [(2, "has 8 bytes"), (8, "has 32 bytes"), (13, "truncated")] {
        if ranks.rank() == 0 {
            ranks.send(&computed(q, 0, len)?, 1)?;
        } else if ranks.rank() == 1 {
            assert_says(ranks.receive(&mut Buffer::filled(9, 0u32)?, 0)?.wait(), text);
        }
    }
    Ok(())
}

#[test]
fn a_piece_must_hold_whole_numbers() {
    in_job(1, &[(PIECE, "12")], || {
        with_world(|world| {
            assert_says(Communicator::new(&Queue::new()?, world), "=12: use a multiple of 8");
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn a_message_and_a_broadcast_exceed_2_gib() {
    const BYTES: usize = (1 << 31) + 4099;
    let marks = [(0, 1), ((1 << 31) - 9, 2), ((1 << 31) - 8, 3), (1 << 31, 4), (BYTES - 1, 5)];
    if Device::cpu().memory_bytes() < 5 * BYTES {
        return eprintln!("note: too little memory for large messages, so they are skipped");
    }
    in_job(2, &[], || {
        with_world(|world| {
            let ranks = Communicator::new(&Queue::on(Device::cpu())?, world)?;
            let mut bytes = Buffer::from(vec![0u8; BYTES]);
            let mark = |bytes: &mut Buffer<u8>, factor: u8| -> Result<()> {
                let mut bytes = bytes.write()?;
                marks.iter().for_each(|&(at, value)| bytes[at] = value * factor);
                Ok(())
            };
            let check = |bytes: &Buffer<u8>, factor: u8| -> Result<()> {
                let bytes = bytes.read()?;
                assert_eq!(marks.map(|(at, _)| bytes[at]), marks.map(|(_, value)| value * factor));
                Ok(())
            };
            if world.rank() == 0 {
                mark(&mut bytes, 1)?;
                ranks.send(&bytes, 1)?;
            } else {
                ranks.receive(&mut bytes, 0)?;
                check(&bytes, 1)?;
                mark(&mut bytes, 10)?;
            }
            ranks.broadcast(&mut bytes, 1)?;
            check(&bytes, 10)
        });
        Ok(())
    });
}
