//! What the macro embeds in the program.

use sikl_proof::{Form, TileMemory};

use super::Architecture;

/// One form of a kernel.
#[derive(Debug)]
pub struct Module {
    /// Its code.
    pub ptx: String,
    /// Which launches may take it.
    pub form: Form,
    /// The assembled code for some cards, each named as an architecture is.
    pub machine_code: Vec<(u32, Vec<u8>)>,
}

/// One kernel's modules for one architecture.
#[derive(Debug)]
pub struct Target {
    /// What they are written for.
    pub architecture: Architecture,
    /// Each of its forms.
    pub modules: Vec<Module>,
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
    /// The work-groups in a cluster, if it has clusters.
    pub cluster: Option<usize>,
    /// Whether it prints.
    pub prints: bool,
    /// The stack that a thread needs, if the driver cannot work it out. Otherwise 0.
    pub stack_bytes: usize,
    /// What its tiles take of local memory.
    pub tile_memory: TileMemory,
}
