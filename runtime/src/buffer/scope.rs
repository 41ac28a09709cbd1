//! Buffers over the program's own memory.

use std::fmt;
use std::marker::PhantomData;

use parking_lot::Mutex;

use super::host::{outcome, run_here};
use super::{Loan, StreamLoan, SubBuffer};
use crate::memory::Region;
use crate::schedule::{Access, Placement, Use, Work};
use crate::{Buffer, Element, Error, Queue, Result};

/// Runs `body` with a [`Scope`], which makes buffers over borrowed slices.
///
/// When `body` returns, this waits for the commands on those buffers, and writes back what they
/// changed. The first error is returned, and the other buffers are still written back. A buffer
/// that outlives the scope is an error to use.
///
/// ```
/// use sikl::prelude::*;
///
/// let q = Queue::new()?;
/// let mut data = [1, 2, 3];
/// sikl::scope(|scope| {
///     let mut buffer = scope.buffer_mut(&mut data);
///     q.fill(&mut *buffer.slice_mut(1..)?, 7)
/// })?;
/// assert_eq!(data, [1, 7, 7]);
/// # Ok::<(), sikl::Error>(())
/// ```
pub fn scope<'memory, R>(body: impl FnOnce(&Scope<'memory>) -> Result<R>) -> Result<R> {
    Scope::run(body, Ending::Waits)
}

/// As [`scope`], but it does not wait for the GPU to finish with [another library's
/// memory](Scope::device_buffer) that is lent on that library's [stream](crate::Queue::on_cuda_stream).
///
/// It returns once the commands are on the stream, so the library's next work there follows them.
/// A kernel's panic is then an error from a later `stream_scope` or wait on that queue.
pub fn stream_scope<'memory, R>(body: impl FnOnce(&Scope<'memory>) -> Result<R>) -> Result<R> {
    Scope::run(body, Ending::HandsBack)
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Waits,
    HandsBack,
}

/// Waits for the commands that write `region`, and returns their errors.
fn write_back(region: &Region) -> Result<()> {
    // Lent device memory was written in place, so only its errors are wanted.
    let placement =
        if region.storage.unified.is_some() { Placement::Source } else { Placement::Host };
    let read = Use { region, access: Access::Read, placement };
    // SAFETY: the work reaches nothing.
    outcome(&unsafe { run_here(&[read], |_| Ok(Work::Nothing("write back"))) }?)
}

/// Lends the program's memory to buffers until the end of [`scope`] or [`stream_scope`].
pub struct Scope<'memory> {
    loans: Mutex<Vec<(Loan<'memory>, Access)>>,
    device_loans: Mutex<Vec<DeviceLoan<'memory>>>,
    ending: Ending,
    _invariant: PhantomData<fn(&'memory ()) -> &'memory ()>,
}

/// A loan of a device's memory in a scope. Its fields are dropped in this order.
pub(crate) struct DeviceLoan<'memory> {
    pub(crate) loan: StreamLoan,
    #[cfg_attr(not(feature = "cudarc"), expect(dead_code))]
    pub(crate) returned: Notice<'memory>,
    /// A program may destroy its stream once the last clone of this is gone.
    pub(crate) queue: Queue,
    pub(crate) access: Access,
}

/// Tells the memory's owner, when it is dropped, that the commands are on the stream.
#[derive(Default)]
pub(crate) struct Notice<'memory>(pub(crate) Option<Box<dyn FnOnce() + Send + 'memory>>);

impl Drop for Notice<'_> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|tell| tell());
    }
}

impl DeviceLoan<'_> {
    fn errors(&self) -> Result<()> {
        match self.queue.stream() {
            Some(stream) if self.loan.hands_back() => stream.poll_errors(),
            _ if self.access.writes() => self.loan.regions.iter().try_for_each(write_back),
            _ => Ok(()),
        }
    }
}

impl<'memory> Scope<'memory> {
    fn run<R>(body: impl FnOnce(&Self) -> Result<R>, ending: Ending) -> Result<R> {
        let (loans, device_loans) = Default::default();
        let scope = Scope { loans, device_loans, ending, _invariant: PhantomData };
        let result = body(&scope);
        let (loans, device_loans) = (scope.loans.into_inner(), scope.device_loans.into_inner());
        let written = loans.iter().filter(|(_, access)| access.writes());
        let outcomes = written.map(|(loan, _)| write_back(&loan.0));
        outcomes.chain(device_loans.iter().map(DeviceLoan::errors)).fold(result, Error::after)
    }

    pub(crate) fn keep(&self, mut loan: DeviceLoan<'memory>) {
        if self.ending == Ending::Waits {
            loan.loan.must_wait();
        }
        self.device_loans.lock().push(loan);
    }

    /// A buffer that kernels read from `elements`. The CPU device reads them in place.
    pub fn buffer<T: Element>(&self, elements: &'memory [T]) -> SubBuffer<'memory, T> {
        // SAFETY: the loan is of that many `T`s, and a `SubBuffer` can never be written.
        SubBuffer::new(unsafe { self.lend(elements.len(), Loan::shared(elements), Access::Read) })
    }

    /// A buffer that starts as `elements`, and is written back to them when the scope ends. The
    /// CPU device writes them in place.
    pub fn buffer_mut<T: Element>(&self, elements: &'memory mut [T]) -> Buffer<T> {
        // SAFETY: the loan is of that many `T`s.
        unsafe { self.lend(elements.len(), Loan::exclusive(elements), Access::Write) }
    }

    /// # Safety
    /// The loan is of `len` `T`s, and the result is used only with `access`.
    unsafe fn lend<T: Element>(
        &self,
        len: usize,
        loan: Loan<'memory>,
        access: Access,
    ) -> Buffer<T> {
        // SAFETY: passed on from the caller.
        let buffer = unsafe { Buffer::of_region(loan.0.clone(), [len]) };
        self.loans.lock().push((loan, access));
        buffer
    }
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
