//! Everything known about cargo's folders and records.

mod layout;
mod manifest;
mod pipelining;
mod records;
mod units;

pub(crate) use manifest::{edition, sikl_name_in_manifest};
pub(crate) use units::{Units, own_unit, profile_folder};
