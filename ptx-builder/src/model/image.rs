//! What the macro embeds in the program.

use serde::{Deserialize, Serialize};

/// What a launch must prove to run without index checks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    /// The kernel's index arithmetic.
    pub steps: Vec<sikl_proof::Step>,
    /// The steps that must have no value.
    pub failures: Vec<u16>,
}

/// One kernel's PTX for one architecture.
#[derive(Debug)]
pub struct Target {
    /// Such as 80 for `sm_80`.
    pub architecture: u32,
    /// The general variant.
    pub general: String,
    /// The narrow variant.
    pub narrow: String,
    /// The wide variant, if the kernel gains from it.
    pub wide: Option<String>,
    /// The narrow variant without its index checks, and what a launch must prove to run it.
    pub proven: Option<(String, Proof)>,
}

/// A compiled kernel, as the runtime wants it.
#[derive(Debug)]
pub struct Image {
    /// The instantiations that it serves.
    pub keys: Vec<[u64; 2]>,
    /// Its name in the PTX.
    pub name: String,
    /// Oldest architecture first.
    pub targets: Vec<Target>,
    /// How many ids a thread of the wide variant runs.
    pub lanes: usize,
    /// The launch bound, if it has one.
    pub max_group_size: Option<usize>,
    /// Whether it prints.
    pub prints: bool,
    /// The stack that a thread needs, if the driver cannot work it out. Otherwise 0.
    pub stack_bytes: usize,
}
