//! Every queue's streams, for the times when the whole process must catch up.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Stream;

static STREAMS: Mutex<Vec<Weak<Stream>>> = Mutex::new(Vec::new());

pub(super) fn add(stream: &Arc<Stream>) {
    let mut streams = STREAMS.lock();
    streams.retain(|stream| stream.strong_count() > 0);
    streams.push(Arc::downgrade(stream));
}

pub(crate) fn all_streams() -> Vec<Arc<Stream>> {
    STREAMS.lock().iter().filter_map(Weak::upgrade).collect()
}

/// Retires the commands that are over.
pub(crate) fn retire_finished() {
    all_streams().iter().for_each(|stream| stream.poll(stream.progress().0));
}

/// Waits for all that the GPUs have been given. It waits for no host work, so it always ends.
pub(crate) fn retire_issued() {
    for stream in all_streams() {
        let (issued, _) = stream.progress();
        // An adopted stream with nothing in flight may be gone.
        if stream.retired() < issued && !stream.is_captured() {
            stream.wait_for_issued(issued);
        }
    }
}
