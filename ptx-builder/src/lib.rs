//! Finds Sikl's kernels and compiles them to PTX. Only Sikl's own packages are meant to use this crate,
//! and its interface changes without notice. `docs/architecture.md` walks through the stages.

#![doc(hidden)]

mod cache;
mod cargo;
mod compare;
mod compile;
mod front;
pub mod install;
mod link;
mod llvm;
mod model;
mod nvptx;
mod optimise;
mod parallel;
mod pipeline;
mod report;
mod rustc;
mod self_check;
mod session;
mod settings;
mod source;

pub use front::find::{
    Access, Capture, Condition, Found, awaiting_body, is_kernel, lower_item, parenthesise_fragments,
};
pub use link::serve_link_request;
pub use model::site::{OWN_CRATE_FUNCTION, Options};
pub use model::{Architecture, Image, Module, Position, Problem, Target};
pub use rustc::Release;
pub use self_check::{KNOWN_GOOD_RUST, has_passed_self_check};
pub use session::{Outcome, Registration, Session, SiteInfo};
pub use settings::{
    OLDEST_ARCHITECTURE, WATCHED_VARIABLES, built_architectures, cards_served, cuda_folders,
    is_cpu_only, libdevice,
};
pub use source::view_struct::{Passing, ViewStruct, nested_pairs};
