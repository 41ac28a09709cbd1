//! A kernel's variant without index checks, which a launch must prove itself fit to run.

use std::ffi::CStr;

use sikl_proof::Claim;
pub(crate) use sikl_proof::Launch;
pub use sikl_proof::{Operation, Relation, Step};

/// A variant without checks, and what must hold to run it.
#[derive(Debug)]
pub struct Proof {
    /// The module, which is launched as [`Variant::Narrow`](sikl_device::__private::Variant) is.
    pub ptx: &'static CStr,
    /// As in a [`Claim`].
    pub steps: &'static [Step],
    /// As in a [`Claim`].
    pub failures: &'static [u16],
}

impl Proof {
    /// The width and the offset of each parameter that it reads. Beside the grid and the block,
    /// [`Proof::holds`] depends on nothing else.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (u8, u16)> {
        self.steps.iter().map_while(|step| match *step {
            Step::Parameter(bits, offset) => Some((bits, offset)),
            _ => None,
        })
    }

    pub(crate) fn holds(&self, launch: &Launch<'_>) -> bool {
        Claim { steps: self.steps, failures: self.failures }.holds(launch)
    }
}
