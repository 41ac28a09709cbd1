//! Makes the source of the GPU's crates from that of the host's.

pub(crate) mod generate;
pub(crate) mod items;
pub(crate) mod slice;
pub(crate) mod tokens;
pub(crate) mod view_struct;
