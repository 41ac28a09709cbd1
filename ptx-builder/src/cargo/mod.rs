//! Everything known about cargo's folders and records.

mod layout;
mod pipelining;
mod records;
mod units;

pub(crate) use units::{Units, own_unit, profile_folder};
