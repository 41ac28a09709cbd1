//! Plain data that the stages share. It imports nothing of the builder's.

mod calls;
mod difference;
mod image;
mod instance;
mod kernel;
pub(crate) mod layout;
mod names;
mod position;
mod problem;
pub(crate) mod site;
mod source_map;
mod unit;

pub(crate) use calls::HostCalls;
pub(crate) use difference::Difference;
pub use image::{Image, Module, Target};
pub(crate) use instance::{Instance, Instances, MarkedInstance};
pub(crate) use kernel::{Facts, KernelJob, Pointer};
pub(crate) use names::{
    HOST_ONLY_PREFIX, INTERNAL_PREFIX, MATHS_FUNCTIONS, POISON_TYPES, SCOPE_PREFIX, SITE_PREFIX,
    SOURCE_PREFIX, STUB_PREFIX,
};
pub use position::Position;
pub use problem::Problem;
pub(crate) use problem::{Failure, Fault, Frame, Need, Problems, Refusal, Slowdown, Withheld};
pub use sikl_proof::Architecture;
pub(crate) use sikl_proof::{Proof, Variant};
pub(crate) use source_map::{FilePosition, SourceMap};
pub(crate) use unit::{Recipe, UnitId};
