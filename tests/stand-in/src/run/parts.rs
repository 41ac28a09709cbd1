//! Meetings of only some lanes of a warp.

use super::WARP;
use super::thread::{State, Thread};
use crate::memory::UNWRITTEN;
use crate::program::{Meeting, PartMeeting};

/// Ends one such meeting, if all of its lanes have come.
pub(super) fn meet(warp: &mut [Thread<'_>]) -> bool {
    let waits: Vec<_> = (warp.iter())
        .map(|thread| match thread.state {
            State::Waiting(Meeting::Part(meeting), _, operands) => Some((meeting, operands)),
            _ => None,
        })
        .collect();
    let lanes_where = |holds: &dyn Fn(usize) -> bool| {
        (0..waits.len()).filter(|&lane| holds(lane)).fold(0u64, |lanes, lane| lanes | 1 << lane)
    };
    let live = lanes_where(&|lane| !matches!(warp[lane].state, State::Exited));
    let ready = waits.iter().enumerate().find_map(|(first, wait)| {
        let (meeting, operands) = (*wait)?;
        let is_there = |lane: usize| waits[lane].is_some_and(|(other, _)| other == meeting);
        let lanes = match meeting {
            // Any of the lanes that are at this instruction would do.
            PartMeeting::Present => {
                lanes_where(&|lane| is_there(lane) && warp[lane].is_beside(&warp[first]))
            }
            PartMeeting::Ballot => operands[1] & live,
            PartMeeting::Shuffle => operands[3] & live,
        };
        (lanes & 1 << first != 0 && lanes & !lanes_where(&is_there) == 0)
            .then_some((meeting, lanes))
    });
    let Some((meeting, lanes)) = ready else { return false };

    let operands =
        |lane: usize| Some(waits.get(lane).copied()??.1).filter(|_| lanes & 1 << lane != 0);
    let votes = lanes_where(&|lane| operands(lane).is_some_and(|[holds, ..]| holds & 1 == 1));
    for (lane, thread) in warp.iter_mut().enumerate() {
        let Some([_, from, ..]) = operands(lane) else { continue };
        let unspecified = u32::from_le_bytes([UNWRITTEN; 4]).into();
        thread.resume(match meeting {
            PartMeeting::Present => lanes,
            PartMeeting::Ballot => votes,
            PartMeeting::Shuffle => operands(from as usize % WARP).map_or(unspecified, |it| it[0]),
        });
    }
    true
}
