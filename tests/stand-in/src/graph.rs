//! Commands, which run at once unless this thread is capturing them for a graph.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::Result;

/// Both a graph and its executable.
pub(crate) type Graph = Vec<Arc<dyn Fn() -> Result<()>>>;

thread_local! {
    /// All streams have one handle, so a capture goes by its thread.
    pub(crate) static CAPTURED: RefCell<Option<Graph>> = const { RefCell::new(None) };
}

pub(crate) fn issue(command: impl Fn() -> Result<()> + 'static) -> Result<()> {
    CAPTURED.with_borrow_mut(|captured| match captured {
        Some(graph) => {
            graph.push(Arc::new(command));
            Ok(())
        }
        None => command(),
    })
}
