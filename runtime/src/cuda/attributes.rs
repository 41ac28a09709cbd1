//! What a card says of itself, with no context on it.

use super::driver::call;
use super::driver::types::{
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    CUdevice, CUdevice_attribute,
};
use crate::Result;

pub(super) fn get(card: CUdevice, attribute: CUdevice_attribute) -> Result<usize> {
    let mut value = 0;
    // SAFETY: the pointer is to a live integer, and the driver checks the rest.
    unsafe { call!(cuDeviceGetAttribute(&raw mut value, attribute, card)) }?;
    Ok(value as usize)
}

/// Such as 90 for `sm_90`.
pub(super) fn architecture(card: CUdevice) -> Result<u32> {
    let major = get(card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = get(card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Ok((10 * major + minor) as u32)
}
