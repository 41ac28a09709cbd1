//! Tile kernels on each device. With `SIKL_NEWEST_ARCH=sm_80`, a newer card runs an A100's code.

mod attention;
mod elements;
mod failures;
mod matmul;
mod products;
mod support;
