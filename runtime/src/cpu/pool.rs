use std::num::NonZero;
use std::sync::LazyLock;

use crate::Result;
use crate::error::error;

const STACK_BYTES: usize = 8 << 20;

/// The number of cores that the process may use.
pub(super) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Threads of our own. In rayon's global pool, a program whose tasks all wait for a kernel would
/// leave no thread to run it.
pub(crate) struct ThreadPool(Result<rayon::ThreadPool>);

impl ThreadPool {
    pub(crate) fn new(name: &'static str, threads: usize) -> Self {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .stack_size(STACK_BYTES)
            .thread_name(move |index| format!("{name}-{index}"))
            .build();
        ThreadPool(pool.map_err(|cause| error!(Backend, "cannot start {threads} threads: {cause}")))
    }

    pub(crate) fn get(&self) -> Result<&rayon::ThreadPool> {
        self.0.as_ref().map_err(Clone::clone)
    }
}

/// One thread for each core that the process may use, unless `RAYON_NUM_THREADS` says otherwise.
pub(crate) fn thread_count() -> usize {
    let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    asked.map_or(*CORES, NonZero::get)
}
