//! Compiles optional functions on a thread of their own, which lives while there are any.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::kernel::{Kernel, Recipe};

struct Jobs {
    waiting: VecDeque<(&'static Kernel, Recipe)>,
    has_thread: bool,
}

static JOBS: Mutex<Jobs> = Mutex::new(Jobs { waiting: VecDeque::new(), has_thread: false });
/// Held while the driver compiles.
static COMPILING: Mutex<()> = Mutex::new(());
static IS_STOPPED: AtomicBool = AtomicBool::new(false);
/// Loading waits for the GPU's kernels, and one that never ends may be why the program is leaving.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// A process that leaves first drops the thread-local values of the thread that ends it, and then runs
/// the destructors of libraries, some before Sikl's own handler.
struct StopsWithMain;

impl Drop for StopsWithMain {
    fn drop(&mut self) {
        // SAFETY: the call has no condition. Before version 2.30, glibc has no function for it.
        if unsafe { libc::syscall(libc::SYS_gettid) } == i64::from(std::process::id()) {
            stop_compiling();
        }
    }
}

thread_local! {
    static GUARD: StopsWithMain = const { StopsWithMain };
}

/// Has compiling stop when this thread ends, if it is the main one.
pub(crate) fn stop_compiling_with_main() {
    let _ = GUARD.try_with(|_| ());
}

/// Waits for the function that is being compiled, and starts no other. The driver's compiler must not
/// be running while the process takes it apart.
pub(crate) fn stop_compiling() {
    if !IS_STOPPED.swap(true, Ordering::SeqCst) {
        drop(COMPILING.try_lock_for(LONGEST_WAIT));
    }
}

/// If no thread can be had, launches go on with the functions that they have.
pub(super) fn compile_later(kernel: &'static Kernel, recipe: Recipe) {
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
        let _compiling = COMPILING.lock();
        if !IS_STOPPED.load(Ordering::SeqCst) {
            kernel.load_optional(recipe);
        }
    }
}
