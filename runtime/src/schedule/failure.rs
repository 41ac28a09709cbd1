use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use crate::Error;

/// Names a thread, more cheaply than `ThreadId`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Submitter(u32);

impl Submitter {
    #[inline]
    pub(super) fn current() -> Submitter {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        thread_local!(static OWN: Submitter = Submitter(NEXT.fetch_add(1, Ordering::Relaxed)));
        // Only Python asks whose a failure is, so other programs' launches do not look.
        if cfg!(feature = "python") { OWN.with(|own| *own) } else { Submitter(0) }
    }
}

/// The error of one command, shared by every command and buffer that it reached.
pub(crate) struct Failure {
    error: Error,
    submitter: Submitter,
    is_reported: AtomicBool,
    /// Python's threads share their streams, and each must learn of its own failures.
    submitter_knows: AtomicBool,
}

impl Failure {
    pub(super) fn new(error: Error, submitter: Submitter) -> Arc<Failure> {
        let (is_reported, submitter_knows) = Default::default();
        Arc::new(Failure { error, submitter, is_reported, submitter_knows })
    }

    /// The error, which no queue will then report again.
    pub(crate) fn report(&self) -> Error {
        self.is_reported.store(true, Ordering::Relaxed);
        self.tell_submitter();
        self.error.clone()
    }

    /// The error, unless it has been reported.
    pub(crate) fn report_once(&self) -> Option<Error> {
        (!self.is_reported.swap(true, Ordering::Relaxed)).then(|| self.report())
    }

    /// The error, if this thread submitted the command and has not been told.
    #[cfg(feature = "python")]
    pub(super) fn report_to_submitter(&self) -> Option<Error> {
        self.tell_submitter().then(|| self.error.clone())
    }

    /// Returns whether this thread is the submitter, and the failure is news to it.
    fn tell_submitter(&self) -> bool {
        self.submitter == Submitter::current()
            && !self.submitter_knows.swap(true, Ordering::Relaxed)
    }

    /// Whether the command's output may not even be values of its type. After a panic, each element
    /// holds its old value or its new one, but after a failed copy it may hold anything.
    pub(crate) fn leaves_garbage(&self) -> bool {
        !self.error.is_programs_fault()
    }

    /// The first of the two, unless only the second leaves garbage.
    pub(crate) fn worse(first: Arc<Failure>, second: Arc<Failure>) -> Arc<Failure> {
        if second.leaves_garbage() && !first.leaves_garbage() { second } else { first }
    }
}
