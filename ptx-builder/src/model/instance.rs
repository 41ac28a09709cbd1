//! The instantiations of kernels that a crate has.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::layout::Layout;
use super::site::Site;

/// One kernel with one set of generic arguments. Types are as symbols print them, except that
/// paths into this crate start with `crate`. Other crates have their hashes until they are resolved.
#[derive(Clone, Debug)]
pub(crate) struct Instance {
    pub(crate) site: String,
    /// The site's marker type, whose arguments are the generic arguments.
    pub(crate) marker: String,
    pub(crate) captures: String,
    pub(crate) kind: String,
    pub(crate) key: [u64; 2],
    /// A digest of the captures' sizes and alignments.
    pub(crate) layout: u64,
    /// The captures in full, if a crate other than Sikl's and the standard ones has a type in them.
    pub(crate) whole_layout: Option<Arc<Layout>>,
}

/// One marked closure with one set of generic arguments.
#[derive(Clone, Debug)]
pub(crate) struct MarkedInstance {
    pub(crate) site: String,
    pub(crate) marker: String,
    pub(crate) captures: String,
    pub(crate) closure: String,
}

#[derive(Debug, Default)]
pub(crate) struct Instances {
    pub(crate) launches: Vec<Instance>,
    pub(crate) closures: Vec<MarkedInstance>,
    /// Generic sites of other crates.
    pub(crate) carried: Vec<Site>,
    /// A public path for each type in the above, among others.
    pub(crate) public_paths: BTreeSet<String>,
}
