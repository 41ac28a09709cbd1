//! The parameters that describe a kernel's tiles to it, and to the copy engine.

use std::ffi::c_void;

use sikl_device::__private::{TiledParameter, panel_bytes};

use super::Gpu;
use super::driver::call;
use super::driver::types::*;
use crate::Result;
use crate::buffer::StagedMatrices;
use crate::error::require;
use crate::schedule::Tiled;

const OLDEST_WITH_COPY_ENGINE: u32 = 90;

// The builder declares the parameter with this size.
const _: () = assert!(size_of::<TiledParameter>() == 192);

/// Gives each parameter with the place of the pointer that it replaces. The addresses of the copies,
/// which end `pointers`, are taken away.
pub(crate) fn describe_tiles(
    gpu: &Gpu,
    captures: &[Tiled<'_>],
    pointers: &mut Vec<u64>,
) -> Result<Vec<(usize, TiledParameter)>> {
    let (mut parameters, mut own) = (Vec::with_capacity(captures.len()), pointers.len());
    for &Tiled { position, staged, .. } in captures {
        let mut parameter =
            TiledParameter { data: pointers[position], ..TiledParameter::default() };
        if let Some((read, matrices)) = staged.filter(|(_, it)| !it.shape.contains(&0)) {
            own -= usize::from(read != position);
            parameter.staged = pointers[read];
            parameter.strides = matrices.strides.map(|bytes| bytes as u64);
            parameter.is_flipped = matrices.is_flipped.into();
            require!(
                parameter.staged.is_multiple_of(16),
                "tiles cannot be streamed from an allocation that does not start at a multiple of 16 bytes"
            );
            if gpu.architecture >= OLDEST_WITH_COPY_ENGINE {
                gpu.bind()?;
                encode_map(&mut parameter, matrices)?;
            }
        }
        parameters.push((position, parameter));
    }
    pointers.truncate(own);
    Ok(parameters)
}

fn encode_map(parameter: &mut TiledParameter, matrices: StagedMatrices) -> Result<()> {
    let StagedMatrices { element_bytes, shape, strides, tile: [rows, columns], .. } = matrices;
    // The engine only moves the bits.
    let element = match element_bytes {
        1 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        2 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        4 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        _ => CU_TENSOR_MAP_DATA_TYPE_UINT64,
    };
    let width = panel_bytes(columns * element_bytes);
    let swizzle = match width {
        32 => CU_TENSOR_MAP_SWIZZLE_32B,
        64 => CU_TENSOR_MAP_SWIZZLE_64B,
        _ => CU_TENSOR_MAP_SWIZZLE_128B,
    };
    // The fastest axis comes first. One that is repeated has one element, so any stride serves it.
    let extents = [3, 2, 1, 0].map(|axis| shape[axis] as u64);
    let strides =
        [2, 1, 0].map(|axis| if strides[axis] == 0 { strides[2] } else { strides[axis] } as u64);
    // The engine is slow at filling rows with zeros. Where there are many, the threads do that once.
    parameter.copied_rows = if shape[2] <= rows * 3 / 4 { shape[2] } else { rows } as u32;
    let panel = [(width / element_bytes) as u32, parameter.copied_rows, 1, 1];
    let address = std::ptr::without_provenance_mut::<c_void>(parameter.staged as usize);
    let map = std::ptr::from_mut(parameter).cast::<CUtensorMap_st>();
    // SAFETY: the parameter starts with an aligned map, and each array has a number for each of its axes.
    Ok(unsafe {
        call!(cuTensorMapEncodeTiled(
            map,
            element,
            4,
            address,
            extents.as_ptr(),
            strides.as_ptr(),
            panel.as_ptr(),
            [1u32; 4].as_ptr(),
            CU_TENSOR_MAP_INTERLEAVE_NONE,
            swizzle,
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE
        ))
    }?)
}
