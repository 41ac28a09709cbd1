//! Plain data that the stages share. It imports nothing of the builder's.

mod architecture;
mod image;
mod instance;
mod kernel;
mod names;
mod position;
mod problem;
pub(crate) mod site;
mod unit;

pub(crate) use architecture::Architecture;
pub use image::{Image, Proof, Target};
pub(crate) use instance::{Instance, Instances, MarkedInstance};
pub(crate) use kernel::{Facts, KernelJob, Pointer, Variant};
pub(crate) use names::{INTERNAL_PREFIX, MATHS_FUNCTIONS, STUB_PREFIX};
pub use position::Position;
pub use problem::Problem;
pub(crate) use problem::{Failure, Frame, Need, Problems, Refusal};
pub(crate) use unit::{Recipe, UnitId};
