//! What is known while the generated code is being written.

use std::collections::{BTreeMap, HashMap};

use crate::cargo::Units;
use crate::model::site::Site;
use crate::model::{Instances, UnitId};
use crate::source::slice::{PartId, Slicer};

/// The path of what generated code builds on.
pub(super) const SUPPORT: &str = "::sikl_device::__private";

pub(super) struct Generator<'a, 'b> {
    pub(super) units: &'a Units,
    pub(super) slicer: &'a mut Slicer<'b>,
    pub(super) sites: &'a BTreeMap<String, Site>,
    pub(super) instances: &'a Instances,
    /// The sites whose impls are written.
    pub(super) placed: BTreeMap<String, Placed>,
    /// The items of each crate's module `__sikl`, one to a line.
    pub(super) modules: BTreeMap<UnitId, Vec<String>>,
    pub(super) extra_externs: BTreeMap<UnitId, BTreeMap<String, UnitId>>,
    /// The names of printed types that mean the same at every site of a crate. Most kernels share
    /// a few, and working one out is slow.
    pub(super) known_types: HashMap<(UnitId, String), String>,
}

#[derive(Clone)]
pub(super) struct Placed {
    pub(super) unit: UnitId,
    /// The block or module that the site stands in.
    pub(super) scope: PartId,
    /// Which of the host marker's arguments the GPU's marker has.
    pub(super) arguments: Vec<usize>,
}
