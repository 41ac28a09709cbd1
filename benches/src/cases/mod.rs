//! The cases. Each one allocates, times and checks itself. `benches/cuda/README.md` has their sizes.

mod algorithms;
mod applications;
mod arithmetic;
mod checking;
mod cpu;
mod cpu_groups;
mod grids;
mod irregular;
mod matmul;
mod natural;
mod overheads;
mod scatter;
mod streaming;
#[cfg(feature = "tensor")]
mod tensor;
mod views;
mod widths;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sikl::{Buffer, Device};

use crate::digest::{Digest, Output};
pub(crate) use cpu::{PAIRS, Pair};
use natural::{apps, lcals, lookups, polybench, rows, spellings, stencils};
#[cfg(feature = "tensor")]
use tensor::{attention, products};

/// The baseline's case that measures the card's copy bandwidth.
pub(crate) const COPY: &str = "memcpy_d2d";
const TUNED: [&str; 7] = [
    "vadd_f32_tuned",
    "scale_u8_tuned",
    "histogram256_u8_tuned",
    "spmv_csr_f64_tuned",
    "conv5x5_f32_tuned",
    "chain3_small_graph_tuned",
    "attention_bf16_tuned",
];

/// A run whose output was right, or will be compared with the baseline's.
#[derive(Serialize, Deserialize)]
pub(crate) struct Measured {
    pub(crate) median_us: f64,
    /// The least memory traffic: each input read and each output written once.
    pub(crate) bytes: f64,
    /// 0 where there is no usual count.
    pub(crate) flops: f64,
    pub(crate) digest: Digest,
}

impl Measured {
    fn new(median_us: f64, bytes: usize, flops: usize) -> Result<Self> {
        Ok(Measured {
            median_us,
            bytes: bytes as f64,
            flops: flops as f64,
            digest: Digest::default(),
        })
    }

    fn with_output<T: Output, const D: usize>(
        median_us: f64,
        bytes: usize,
        out: &Buffer<T, D>,
    ) -> Result<Self> {
        Ok(Measured { digest: Digest::of(&out.read()?), ..Measured::new(median_us, bytes, 0)? })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Group {
    Natural,
    /// Another way to write a natural kernel.
    Spelling,
    Application,
    MemoryBound,
    ComputeBound,
    /// An element-wise kernel that is compared only with the card's copy.
    Width,
    /// A view beside hand-written indexing.
    View,
    /// A scatter beside plain atomics.
    Scatter,
    /// An algorithm beside CUB's.
    Library,
    /// A tile kernel on tensor cores.
    Tensor,
    /// A `bf16` product that is small, skinny, batched or odd.
    TensorShape,
    Overhead,
    /// The CPU device.
    Cpu,
}

pub(crate) struct Case {
    pub(crate) name: &'static str,
    pub(crate) group: Group,
    pub(crate) run: fn(Device) -> Result<Measured>,
}

impl Case {
    pub(crate) fn all() -> impl Iterator<Item = &'static Case> {
        GROUPS.iter().copied().flatten()
    }

    pub(crate) fn named(name: &str) -> Option<&'static Case> {
        Case::all().find(|case| case.name == name)
    }

    pub(crate) fn is_for_cpu(&self) -> bool {
        self.group == Group::Cpu
    }

    pub(crate) fn is_tensor(&self) -> bool {
        matches!(self.group, Group::Tensor | Group::TensorShape)
    }

    pub(crate) fn is_beside_pytorch(&self) -> bool {
        self.name == "attention_bf16"
    }

    /// The older architecture whose code the case measures.
    pub(crate) fn newest_arch(&self) -> Option<&'static str> {
        (self.name == "user_kernel_sm80_bf16").then_some("sm_80")
    }

    /// The baseline's case to compare with.
    pub(crate) fn baseline(&self) -> &'static str {
        match (self.group, self.name) {
            (Group::Width, _) => COPY,
            (Group::Spelling, "heat_3d_unaligned") => "heat_3d_f64",
            (Group::Spelling, _) => "column_sums_f32",
            (_, "bias_gelu_fast_bf16") => "bias_gelu_bf16",
            (_, "user_kernel_bf16") => "product_bf16_4096",
            (_, name) => name.trim_end_matches("_graph"),
        }
    }

    /// The baseline's better case, where the plain one lacks a technique that Sikl applies.
    pub(crate) fn tuned_baseline(&self) -> Option<&'static str> {
        TUNED.into_iter().find(|tuned| tuned.strip_suffix("_tuned") == Some(self.name))
    }
}

macro_rules! cases {
    ($($(#[$condition:meta])? $group:ident: $($module:ident::$name:ident),*;)*) => {
        const GROUPS: &[&[Case]] = &[$(
            $(#[$condition])?
            &[$(Case { name: stringify!($name), group: Group::$group, run: $module::$name },)*],
        )*];
    };
}

cases! {
    Natural: lcals::hydro_1d_f64, lcals::equation_of_state_f64, lcals::planckian_f64,
        lcals::integrate_predictors_f64, lcals::hydro_2d_f64, apps::pressure_f64, apps::fir_f32, apps::ltimes_f64,
        apps::divergence_2d_f64, apps::zone_volumes_f64, apps::nodal_accumulation_f64, apps::lattice_boltzmann_f32,
        apps::causal_convolution_f32, polybench::gemm_f64, polybench::gesummv_f32, polybench::trmm_f32,
        polybench::floyd_warshall_f32, polybench::row_distances_f32, polybench::column_solves_f64,
        polybench::row_filters_f32, polybench::stepped_product_f32, stencils::jacobi_1d_f32, stencils::jacobi_2d_f32,
        stencils::heat_3d_f64, stencils::wave_3d_f32, stencils::transpose_plain_f32, stencils::residual_norm_f64,
        lookups::cross_sections_f64, lookups::neighbour_forces_f32, lookups::table_lookup_f32,
        lookups::rotate_image_f32, rows::softmax_bf16, rows::rms_norm_bf16, rows::matvec_bf16,
        rows::scale_and_add_bf16, spellings::column_sums_f32;
    Spelling: spellings::column_sums_inclusive, spellings::column_sums_while, spellings::column_sums_reversed,
        spellings::column_sums_signed, spellings::column_sums_stepped, spellings::column_sums_iterated,
        spellings::column_sums_chunked, spellings::heat_3d_unaligned;
    Application: applications::multigrid_f64, applications::conjugate_gradients_f64;
    MemoryBound: streaming::vadd_f32, streaming::triad_f64, streaming::scale_u8, grids::transpose_f32,
        grids::stencil7_f64, arithmetic::black_scholes_f32, irregular::histogram256_u8, irregular::spmv_csr_f64,
        algorithms::dot_f64;
    ComputeBound: matmul::matmul_naive_f32, matmul::matmul_tiled_f32, matmul::matmul_regtile_f32,
        grids::conv5x5_f32, arithmetic::nbody_f32, arithmetic::mandelbrot_f64;
    Width: widths::invert_u16, widths::invert_u8x3, widths::invert_u32x3, widths::invert_u32x4,
        widths::invert_u64x3, widths::invert_u64x4;
    View: views::window_f64, views::window_rows_u8, views::red_black_f32, views::permuted_axes_f32,
        views::broadcast_f32, views::six_dimensions_f32, views::face_copy_f64, views::transposed_copy_f32,
        views::lines_f32, views::line_solves_f64, views::blocks_f32, views::group_rows_f32, views::segments_f64,
        views::permuted_f32, views::struct_f64, views::patches_f64;
    Scatter: scatter::scatter_random_f32, scatter::scatter_cached_f32, scatter::scatter_distinct_f32,
        scatter::scatter_sorted_f64, scatter::scatter_hot_f64, scatter::scatter_max_random_u32,
        scatter::scatter_max_hot_u32;
    Library: algorithms::cub_reduce_f32, algorithms::cub_scan_u32, algorithms::cub_sort_u32;
    #[cfg(feature = "tensor")]
    Tensor: products::product_bf16_4096, products::product_bf16_8192, products::product_f16_4096,
        products::product_f16_8192, products::product_f64_4096, products::product_tf32_4096,
        products::bias_gelu_bf16, products::bias_gelu_fast_bf16, attention::attention_bf16, products::user_kernel_bf16,
        products::user_kernel_sm80_bf16;
    #[cfg(feature = "tensor")]
    TensorShape: products::shape_256, products::shape_512, products::shape_1024, products::shape_2048,
        products::shape_16x4096x4096, products::shape_8192x128x8192_bt, products::shape_256x256x32768,
        products::shape_8192x8192x256, products::shape_256_of_128, products::shape_32_of_1024,
        products::shape_1000, products::shape_4095x4097x4099;
    Overhead: overheads::launch_async, overheads::launch_sync, overheads::chain3_small,
        overheads::chain3_small_graph, overheads::h2d_pageable, overheads::h2d_pinned;
    Cpu: cpu::cpu_vadd_f32, cpu::cpu_matmul_naive_f32,
        cpu::cpu_matmul_tiled_f32, checking::cpu_reverse_u32, checking::cpu_reverse_u32_checked,
        checking::cpu_sort_u32, checking::cpu_sort_u32_checked, scatter::cpu_scatter_random_f64,
        scatter::cpu_scatter_random_f64_cells, scatter::cpu_scatter_distinct_f64,
        scatter::cpu_scatter_distinct_f64_cells, scatter::cpu_scatter_sorted_f64,
        scatter::cpu_scatter_sorted_f64_cells, scatter::cpu_scatter_hot_f64, scatter::cpu_scatter_hot_f64_cells;
    Cpu: cpu_groups::cpu_tree_sum_u32, cpu_groups::cpu_tree_sum_u32_helper, cpu_groups::cpu_group_sum_u32,
        cpu_groups::cpu_halo_u32;
}

/// The baseline's work-group for kernels that do not choose their own.
const GROUP: usize = 256;

/// The work-items of a grid-stride kernel: eight groups fill a multiprocessor.
fn resident_items(device: Device) -> usize {
    8 * device.compute_units() * GROUP
}
