//! Finds Sikl's kernels and compiles them to PTX. Only Sikl's own packages are meant to use this crate,
//! and its interface changes without notice. `docs/architecture.md` walks through the stages.

#![doc(hidden)]

mod cache;
mod cargo;
mod compile;
mod front;
mod link;
mod llvm;
mod model;
mod nvptx;
mod optimise;
mod pipeline;
mod report;
mod rustc;
mod session;
mod settings;
mod source;

pub use front::find::{Access, Capture, Found, lower_item, parenthesise_fragments};
pub use link::serve_link_request;
pub use model::site::Options;
pub use model::{Image, Position, Problem, Proof, Target};
pub use session::{Outcome, Session, SiteInfo};
pub use settings::{
    OLDEST_ARCHITECTURE, WATCHED_VARIABLES, built_architecture, check_rust_version, cuda_folders,
    libdevice, rust_source, tools_folder, tries_any_rust,
};
