//! What the checker reports, and its words for it.

use std::panic::Location;

use sikl_device::__private::{GroupCall, Touch, Wait};

use super::Item;
use super::shadow::Record;
use crate::Error;
use crate::error::error;

#[derive(Clone, Copy)]
pub(super) enum Place {
    /// An offset in the group's local memory.
    Local(usize),
    /// An address in a buffer.
    Global(usize),
}

impl Place {
    pub(super) fn plus(self, bytes: usize) -> Place {
        match self {
            Place::Local(offset) => Place::Local(offset + bytes),
            Place::Global(address) => Place::Global(address + bytes),
        }
    }

    fn describe(self, buffers: &[u64]) -> String {
        match self {
            Place::Local(offset) => format!("byte {offset} of local memory"),
            Place::Global(address) => {
                let offsets =
                    buffers.iter().filter_map(|&start| (address as u64).checked_sub(start));
                format!("byte {} of a buffer", offsets.min().unwrap_or_default())
            }
        }
    }
}

pub(super) enum Finding {
    Race {
        place: Place,
        earlier: Record,
        later: Record,
    },
    Unwritten {
        place: Place,
        read: Record,
    },
    /// Two items that should be in one call are not.
    Divergence([(Item, Wait); 2]),
    /// A group call needs the value of an item that has returned.
    Returned {
        reader: Item,
        wait: Wait,
        source: Item,
    },
}

impl Finding {
    pub(super) fn into_error(self, buffers: &[u64], id: &dyn Fn(Item) -> Vec<usize>) -> Error {
        let does = |item, verb: &str, at: &Location<'_>| {
            format!("work-item {:?} {verb} at {}:{}", id(item), at.file(), at.line())
        };
        let accesses = |record: Record| does(record.item(), access_verb(&record), record.at);
        let waits = |(item, wait): (Item, Wait)| does(item, wait_verb(wait.call), wait.at);
        match self {
            Finding::Race { place, earlier, later } => {
                let is_inside = earlier.item().group == later.item().group;
                let hint = match earlier.scope.and(later.scope) {
                    Some(_) => ", and a scope does not hold both",
                    None => ", and nothing orders the two",
                };
                error!(
                    Hazard,
                    "data race {} on {}: {}, {}{hint}",
                    if is_inside { "within a work-group" } else { "between work-groups" },
                    place.describe(buffers),
                    accesses(earlier),
                    accesses(later)
                )
            }
            Finding::Unwritten { place, read } => error!(
                Hazard,
                "read of unwritten memory: nothing has written {} when {}",
                place.describe(buffers),
                accesses(read)
            ),
            Finding::Divergence([first, second]) => {
                error!(Hazard, "divergent group calls: {}, but {}", waits(first), waits(second))
            }
            Finding::Returned { reader, wait, source } => error!(
                Hazard,
                "group call with a missing item: {} for the value of work-item {:?}, which has \
                 returned",
                waits((reader, wait)),
                id(source)
            ),
        }
    }
}

fn access_verb(record: &Record) -> &'static str {
    match (record.touch, record.scope) {
        (Touch::Read, None) => "reads it",
        (Touch::Read, Some(_)) => "reads it atomically",
        (Touch::Write, None) => "writes it",
        (Touch::Write, Some(_)) => "writes it atomically",
        (Touch::Update, _) => "updates it atomically",
    }
}

fn wait_verb(call: GroupCall) -> &'static str {
    match call {
        GroupCall::Barrier => "waits in a barrier",
        GroupCall::GridBarrier => "waits in the grid's barrier",
        GroupCall::SubBarrier => "waits in a sub-group barrier",
        GroupCall::Count | GroupCall::Relay(_) => "waits in a work-group function",
        GroupCall::Ballot | GroupCall::Shuffle(_) => "waits in a group function",
        GroupCall::Pause => "pauses",
    }
}
