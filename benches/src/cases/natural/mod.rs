//! Kernels as they first come to mind from their definitions, each with a twin in `benches/cuda`.
//!
//! These are frozen: none may be reworded to suit the optimiser.

pub(super) mod apps;
pub(super) mod lcals;
pub(super) mod lookups;
pub(super) mod polybench;
pub(super) mod rows;
pub(super) mod spellings;
pub(super) mod stencils;
