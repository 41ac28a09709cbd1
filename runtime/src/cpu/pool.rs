use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Once};

use parking_lot::Mutex;

use crate::Result;
use crate::error::error;

const STACK_BYTES: usize = 8 << 20;

/// The number of cores that the process may use.
pub(super) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// How many forks lie between the first process and this one.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Threads of our own. In rayon's global pool, a program whose tasks all wait for a kernel would
/// leave no thread to run it.
pub(crate) struct ThreadPool {
    name: &'static str,
    threads: fn() -> usize,
    /// With the count of forks at its start, since a child has none of its parent's threads.
    started: Mutex<Option<(usize, &'static rayon::ThreadPool)>>,
}

impl ThreadPool {
    pub(crate) const fn new(name: &'static str, threads: fn() -> usize) -> Self {
        ThreadPool { name, threads, started: Mutex::new(None) }
    }

    pub(crate) fn get(&self) -> Result<&rayon::ThreadPool> {
        let (mut started, forks) = (self.started.lock(), FORKS.load(Ordering::Relaxed));
        match *started {
            Some((known, pool)) if known == forks => Ok(pool),
            _ => Ok(started.insert((forks, Box::leak(Box::new(self.start()?)))).1),
        }
    }

    #[cold]
    fn start(&self) -> Result<rayon::ThreadPool> {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        static WATCH: Once = Once::new();
        // SAFETY: the handler only touches an atomic, which a child may do.
        WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) });

        let (name, threads) = (self.name, (self.threads)());
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .thread_name(move |index| format!("{name}-{index}"))
            .start_handler(|_| std::mem::forget(crate::cuda::Relaxed::new()))
            .build()
            .map_err(|cause| error!(Backend, "cannot start {threads} threads: {cause}"))
    }
}

/// One thread for each core that the process may use, unless `RAYON_NUM_THREADS` says otherwise.
pub(crate) fn thread_count() -> usize {
    let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    asked.map_or(*CORES, NonZero::get)
}
