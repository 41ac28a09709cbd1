//! Orders commands, on every device alike.
//!
//! A *stream* runs commands one after another and numbers them, so a [`Point`] names a command
//! without any CUDA event. A command is *submitted*, then *issued* to the GPU or run on the host,
//! and at last *retired*: seen to be over, with its failure recorded and its memory let go.
//!
//! The submitting thread issues a GPU command at once if CUDA can express all that it waits for.
//! Any other command goes to the stream's backlog, which a worker thread issues in order. So a CUDA
//! stream never waits for the host, and a wait for issued commands always ends. A command waits
//! only for commands that were submitted before it, so streams cannot deadlock either.
//!
//! Locks are taken in this order: storages, by id; a queue's streams; one stream; and then
//! those under which nothing else is taken, such as a storage's damage.

mod adopted;
#[cfg(feature = "python")]
mod captured;
mod command;
mod download;
mod failure;
mod foreign;
mod host_task;
mod orphans;
mod point;
mod polling;
mod registry;
mod repeat;
mod retire;
mod sequence;
mod stream;
mod strided_transfer;
mod submit;
mod transfer;
mod uses;
mod wakers;
mod work;
mod worker;

pub(crate) use adopted::Visit;
#[cfg(feature = "python")]
pub(crate) use captured::{add_to_graph, graph_errors, while_recording};
pub(crate) use command::{Command, Timing};
pub(crate) use failure::Failure;
pub(crate) use foreign::Foreign;
pub(crate) use host_task::HostTask;
pub(crate) use orphans::{Orphaned, note_orphan, with_reclaiming};
pub(crate) use point::Point;
pub(crate) use registry::{all_streams, retire_finished, retire_issued};
pub(crate) use sequence::Sequence;
pub(crate) use stream::{Stream, StreamOptions};
pub(crate) use strided_transfer::StridedTransfer;
pub(crate) use submit::{Submission, Submitted};
pub use uses::Uses;
pub(crate) use uses::{Access, List, Placement, Tiled, Use};
pub(crate) use work::Work;
pub(crate) use worker::is_worker_thread;
