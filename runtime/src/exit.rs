//! What happens when the process exits, even with queues still alive.

use std::sync::Once;

use crate::{Error, cuda, schedule, trace};

/// Has the process report its errors and write its trace at exit. Only the handler that was
/// installed last does anything.
pub(crate) fn install_handler() {
    extern "C" fn at_exit() {
        static DONE: Once = Once::new();
        DONE.call_once(|| {
            // The thread that exits has already lost its thread-local values.
            let _ = std::thread::Builder::new().spawn(finish).map(|thread| thread.join());
        });
    }
    // SAFETY: the handler is a plain function. If there is no room for it, only reports are lost.
    unsafe { libc::atexit(at_exit) };
}

/// A kernel that is still running is not waited for, since it may be why the program is leaving.
fn finish() {
    cuda::stop_compiling();
    schedule::retire_finished();
    for stream in schedule::all_streams() {
        std::iter::from_fn(|| stream.take_error()).for_each(print_unreported);
    }
    trace::write_files();
    cuda::print_report();
}

pub(crate) fn print_unreported(error: Error) {
    #[cfg(feature = "python")]
    let Some(error) = crate::python::offer_to_call(error) else { return };
    eprintln!("sikl: an error that nothing waited for: {error}");
}
