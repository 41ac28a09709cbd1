//! The CPU device, beside the same work done without Sikl.

mod algorithms;
mod grids;
mod host;
#[cfg(feature = "gemm")]
mod products;
mod simple;
mod twins;

use anyhow::Result;
use sikl::Device;

use super::{Measured, natural};
pub(super) use simple::*;

/// A case on the CPU device, and its baseline.
pub(crate) struct Pair {
    pub(crate) name: &'static str,
    pub(crate) is_natural: bool,
    pub(crate) ours: fn(Device) -> Result<Measured>,
    pub(crate) baseline: fn() -> Result<Measured>,
}

macro_rules! pairs {
    (
        $($(#[$condition:meta])? $module:ident::$name:ident beside $baseline:ident),*;
        $($suite:ident::$kernel:ident),*;
    ) => {
        pub(crate) const PAIRS: &[Pair] = &[
            $($(#[$condition])? Pair {
                name: stringify!($name), is_natural: false, ours: $module::$name, baseline: $module::$baseline,
            },)*
            $(Pair {
                name: stringify!($kernel), is_natural: true, ours: natural::$suite::$kernel, baseline: twins::$kernel,
            },)*
        ];
    };
}

pairs! {
    simple::cpu_vadd_f32 beside vadd_f32_rayon,
    simple::cpu_matmul_naive_f32 beside matmul_naive_f32_rayon,
    grids::stencil7_interior_f64 beside stencil7_interior_f64_rayon,
    grids::lattice_cells_f32 beside lattice_f32_rayon,
    grids::lattice_buffers_f32 beside lattice_f32_rayon,
    algorithms::scan_u32 beside scan_u32_serial,
    algorithms::filter_u32 beside filter_u32_rayon,
    algorithms::histogram_u32 beside histogram_u32_rayon,
    algorithms::sort_u32 beside sort_u32_rayon,
    algorithms::sort_f64 beside sort_f64_rayon,
    #[cfg(feature = "gemm")]
    products::product_f32 beside product_f32_gemm,
    #[cfg(feature = "gemm")]
    products::product_f64 beside product_f64_gemm;

    lcals::hydro_1d_f64, lcals::equation_of_state_f64, lcals::planckian_f64, lcals::integrate_predictors_f64,
    lcals::hydro_2d_f64, apps::pressure_f64, apps::fir_f32, apps::ltimes_f64, apps::divergence_2d_f64,
    apps::zone_volumes_f64, apps::nodal_accumulation_f64, apps::lattice_boltzmann_f32, apps::causal_convolution_f32,
    polybench::gemm_f64, polybench::gesummv_f32, polybench::trmm_f32, polybench::floyd_warshall_f32,
    polybench::row_distances_f32, polybench::column_solves_f64, polybench::row_filters_f32, stencils::jacobi_1d_f32,
    stencils::jacobi_2d_f32, stencils::heat_3d_f64, stencils::wave_3d_f32, stencils::transpose_plain_f32,
    stencils::residual_norm_f64, lookups::cross_sections_f64, lookups::neighbour_forces_f32,
    lookups::table_lookup_f32, lookups::rotate_image_f32, rows::scale_and_add_bf16, spellings::column_sums_f32;
}
