//! Tile kernels on tensor cores, beside cuBLAS, PyTorch and a kernel of the same design.

pub(super) mod attention;
pub(super) mod products;
