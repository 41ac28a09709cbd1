//! The host's access to a buffer's elements.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::Loan;
use crate::error::{error, require};
use crate::memory::{Address, Hold, Region};
use crate::schedule::{Access, Placement, Stream, StreamOptions, Submission, Submitted, Use, Work};
use crate::{Buffer, Device, Element, Result};

impl<T: Element, const D: usize> Buffer<T, D> {
    /// Waits for the commands that write the buffer, and returns its elements in row-major order.
    ///
    /// If one of those commands failed, or used the output of one that did, so does this.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        if self.region.storage.is_host_accessible() && self.region.strides.is_none() {
            return Ok(self.read()?.to_vec());
        }
        let mut vec = Vec::new();
        vec.try_reserve_exact(self.len()).map_err(|cause| error!(OutOfMemory, "{cause}"))?;
        // SAFETY: the copy writes a `T` to each of that many elements.
        unsafe {
            copy_here(&self.region, &Loan::empty(&mut vec.spare_capacity_mut()[..self.len()]).0)?;
            vec.set_len(self.len());
        }
        Ok(vec)
    }

    /// As [`to_vec`](Buffer::to_vec), but lends the host's own copy: SYCL's host accessor. A
    /// strided view with gaps has none to lend.
    pub fn read(&self) -> Result<ReadGuard<'_, T>> {
        let held = Held::acquire(&self.region, Access::Read)?;
        Ok(ReadGuard { held, len: self.len(), _elements: PhantomData })
    }

    /// Waits for every command that uses the buffer, and lends its elements for writing.
    pub fn write(&mut self) -> Result<WriteGuard<'_, T>> {
        let held = Held::acquire(&self.region, Access::Write)?;
        Ok(WriteGuard(ReadGuard { held, len: self.len(), _elements: PhantomData }, PhantomData))
    }
}

/// Runs a command on the calling thread, with the transfers that it needs.
///
/// # Safety
/// The work keeps to its uses, as [`Submission::finish`] asks.
pub(crate) unsafe fn run_here(
    uses: &[Use<'_>],
    prepare: impl FnOnce(&[Address]) -> Result<Work>,
) -> Result<Submitted> {
    let stream =
        Stream::new(Device::cpu(), StreamOptions { has_no_worker: true, ..Default::default() })?;
    let mut submission = Submission::new(uses);
    submission.begin(Device::cpu(), None, None)?;
    let mut allowed = Ok(());
    submission
        .hazards(|point| allowed = allowed.clone().and(point.stream.check_wait(point.number)));
    allowed?;
    let work = prepare(submission.addresses())?;
    // SAFETY: passed on from the caller.
    let submitted = unsafe { submission.finish(&stream, &[], work) };
    drop(submission);
    // Transfers may have been submitted even if the command was not.
    stream.drain();
    submitted
}

/// Copies one region over another, on the calling thread.
///
/// # Safety
/// They have the same type and length, and only one is strided.
pub(crate) unsafe fn copy_here(from: &Region, to: &Region) -> Result<()> {
    let uses = [
        Use { region: from, access: Access::Read, placement: Placement::Source },
        Use::replacing(to, Placement::Target),
    ];
    // SAFETY: the copy covers both regions exactly.
    outcome(&unsafe { run_here(&uses, |at| Ok(Work::copy_of((at[0], from), (at[1], to), None))) }?)
}

/// The error of a command that has run on this thread.
pub(crate) fn outcome(submitted: &Submitted) -> Result<()> {
    let context = "the buffer holds the output of a command that failed";
    submitted.point.failure().map_or(Ok(()), |failure| Err(failure.report().context(context)))
}

/// A region that is current on the host. Until this is dropped, conflicting commands are refused.
pub(crate) struct Held {
    region: Region,
    pub(crate) address: Address,
    writes: bool,
}

impl Held {
    pub(crate) fn acquire(region: &Region, access: Access) -> Result<Held> {
        require!(
            region.strides.is_none(),
            "a strided view with gaps is no slice: use `to_vec`, `copy_to_slice` or `copy_from_slice`"
        );
        let (writes, mut address) = (access.writes(), Address::of::<u8>(std::ptr::null()));
        // SAFETY: the work reaches nothing. The hold protects what the host does afterwards.
        let submitted = unsafe {
            run_here(&[Use { region, access, placement: Placement::Accessor }], |addresses| {
                address = addresses[0];
                Ok(Work::Nothing(if writes { "host write" } else { "host read" }))
            })
        }?;
        let held = Held { region: region.clone(), address, writes };
        outcome(&submitted).map(|()| held)
    }

    /// Lets commands read the region again.
    pub(crate) fn end_writing(&mut self) {
        let mut state = self.region.storage.state.lock();
        state.release(&self.hold());
        self.writes = false;
        state.hold(self.hold());
    }

    fn hold(&self) -> Hold {
        Hold { bytes: self.region.bytes.clone(), writes: self.writes }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.region.storage.state.lock().release(&self.hold());
    }
}

/// A buffer's elements as a slice on the host. [`Buffer::read`] makes it.
pub struct ReadGuard<'buffer, T> {
    held: Held,
    len: usize,
    _elements: PhantomData<&'buffer [T]>,
}

/// A buffer's elements as a mutable slice on the host. [`Buffer::write`] makes it.
pub struct WriteGuard<'buffer, T>(ReadGuard<'buffer, T>, PhantomData<&'buffer mut [T]>);

impl<T> Deref for ReadGuard<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the held copy is current, and nothing else can write it.
        unsafe { std::slice::from_raw_parts(self.held.address.as_ptr(), self.len) }
    }
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the held copy is the only current one, and nothing else can use it.
        unsafe { std::slice::from_raw_parts_mut(self.0.held.address.as_ptr(), self.0.len) }
    }
}

impl<T: fmt::Debug> fmt::Debug for ReadGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for WriteGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
