//! The range kernels of the natural suite, as they first come to mind in rayon.
//!
//! Sizes pass through `black_box`, since a kernel gets its captures at run time too.

mod apps;
mod lcals;
mod lookups;
mod polybench;
mod stencils;

pub(super) use {apps::*, lcals::*, lookups::*, polybench::*, stencils::*};
