//! Compiles optional functions on a thread of their own, which lives while there are any.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::kernel::{Kernel, Recipe};

struct Jobs {
    waiting: VecDeque<(&'static Kernel, Recipe)>,
    has_thread: bool,
}

static JOBS: Mutex<Jobs> = Mutex::new(Jobs { waiting: VecDeque::new(), has_thread: false });
/// Held while the driver compiles. It says whether the process is leaving.
static IS_STOPPED: Mutex<bool> = Mutex::new(false);

/// A process that leaves first drops the thread-local values of the thread that ends it, and then runs
/// the destructors of libraries, some before Sikl's own handler.
struct StopsWithMain;

impl Drop for StopsWithMain {
    fn drop(&mut self) {
        // SAFETY: neither call has any condition.
        if unsafe { libc::gettid() == libc::getpid() } {
            stop_compiling();
        }
    }
}

thread_local! {
    static GUARD: StopsWithMain = const { StopsWithMain };
}

/// Waits for the function that is being compiled, and starts no other. The driver's compiler must not
/// be running while the process takes it apart.
pub(crate) fn stop_compiling() {
    *IS_STOPPED.lock() = true;
}

/// If no thread can be had, launches go on with the functions that they have.
pub(super) fn compile_later(kernel: &'static Kernel, recipe: Recipe) {
    let _ = GUARD.try_with(|_| ());
    let mut jobs = JOBS.lock();
    jobs.waiting.push_back((kernel, recipe));
    if !jobs.has_thread {
        crate::exit::install_handler();
        // The compiler recurses deeply, and expects as much stack as a main thread has.
        let thread = std::thread::Builder::new().name("sikl-compiler".into()).stack_size(8 << 20);
        jobs.has_thread = thread.spawn(work).is_ok();
    }
}

fn work() {
    let next = || {
        let mut jobs = JOBS.lock();
        jobs.has_thread = !jobs.waiting.is_empty();
        jobs.waiting.pop_front()
    };
    for (kernel, recipe) in std::iter::from_fn(next) {
        let is_stopped = IS_STOPPED.lock();
        if let Some(Err(error)) = (!*is_stopped).then(|| kernel.load(recipe)) {
            tracing::warn!("a faster form is not available: {error}");
        }
        // A thread that waits to leave goes before the next job.
        parking_lot::MutexGuard::unlock_fair(is_stopped);
    }
}
