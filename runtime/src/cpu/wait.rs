//! What a work-group's runner and the checker both know of a waiting item.

use std::panic::Location;
use std::ptr::NonNull;

use sikl_device::__private::{GroupCall, Parcel};

/// The call in which an item waits.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub(super) call: GroupCall,
    pub(super) at: &'static Location<'static>,
    pub(super) vote: bool,
    /// It lives for as long as the item waits.
    pub(super) parcel: Option<NonNull<Parcel>>,
}
