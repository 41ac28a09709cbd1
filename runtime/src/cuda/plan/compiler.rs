//! Compiles optional functions on threads of their own, which live while there are any.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::kernel::{Kernel, Recipe};

/// What a function is wanted for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// Launches will take it as soon as it is there, so it comes first.
    Plan,
    Rival,
}

struct Jobs {
    /// By purpose. The latest is taken first, since a program may be done with older kernels.
    waiting: [Vec<(&'static Kernel, Recipe)>; 2],
    threads: usize,
}

/// Half of the cores are left to the program.
static MOST_THREADS: LazyLock<usize> = LazyLock::new(|| {
    std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4))
});
static JOBS: Mutex<Jobs> = Mutex::new(Jobs { waiting: [const { Vec::new() }; 2], threads: 0 });
/// Read while the driver compiles.
static COMPILING: RwLock<()> = RwLock::new(());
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

/// Waits for the functions that are being compiled, and starts no other. The driver's compiler must not
/// be running while the process takes it apart.
pub(crate) fn stop_compiling() {
    if !IS_STOPPED.swap(true, Ordering::SeqCst) {
        drop(COMPILING.try_write_for(LONGEST_WAIT));
    }
}

/// If no thread can be had, launches go on with the functions that they have.
pub(super) fn compile_later(kernel: &'static Kernel, recipe: Recipe, purpose: Purpose) {
    let mut jobs = JOBS.lock();
    jobs.waiting[purpose as usize].push((kernel, recipe));
    if jobs.threads < *MOST_THREADS {
        crate::exit::install_handler();
        // The compiler recurses deeply, and expects as much stack as a main thread has.
        let thread = std::thread::Builder::new().name("sikl-compiler".into()).stack_size(8 << 20);
        jobs.threads += usize::from(thread.spawn(work).is_ok());
    }
}

fn work() {
    let _relaxed = crate::cuda::Relaxed::new();
    let next = || {
        let mut jobs = JOBS.lock();
        let job = jobs.waiting.iter_mut().find_map(Vec::pop);
        jobs.threads -= usize::from(job.is_none());
        job
    };
    for (kernel, recipe) in std::iter::from_fn(next) {
        let _compiling = COMPILING.read();
        if !IS_STOPPED.load(Ordering::SeqCst) {
            kernel.load_optional(recipe);
        }
    }
}
