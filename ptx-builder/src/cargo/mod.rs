//! Everything known about cargo's folders and records.

mod units;

pub(crate) use units::Units;
