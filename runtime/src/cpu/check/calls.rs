//! Whether the items that meet are in one group call.

use std::mem::discriminant;

use sikl_device::__private::{GroupCall, Seat};

use super::Item;
use super::finding::Finding;

/// The call in which all of `seats` wait. `item` names the one at an offset.
pub(super) fn agreed(
    seats: &[Seat],
    item: impl Fn(usize) -> Item,
) -> Result<Option<GroupCall>, Finding> {
    let mut first = None;
    for (offset, seat) in seats.iter().enumerate() {
        let Some(wait) = seat.wait() else { continue };
        let (first_item, first_wait) = *first.get_or_insert((item(offset), wait));
        if discriminant(&wait.call) != discriminant(&first_wait.call) || wait.at != first_wait.at {
            return Err(Finding::Divergence([(first_item, first_wait), (item(offset), wait)]));
        }
        if let GroupCall::Shuffle(from) | GroupCall::Relay(from) = wait.call
            && seats[from].wait().is_none()
        {
            return Err(Finding::Returned { reader: item(offset), wait, source: item(from) });
        }
    }
    Ok(first.map(|(_, wait)| wait.call))
}
