//! A communicator's side on the thread that calls MPI.

use std::ffi::c_void;

use mpi::ffi::{self, MPI_Comm};
use parking_lot::Mutex;

use super::library::call;
use super::session::Permit;
use super::staging::Staging;
use super::threads::Level;
use crate::Result;
use crate::cuda::Gpu;
use crate::error::error;
use crate::memory::Address;
use crate::schedule::Access;

pub(super) struct Link {
    handle: Handle,
    pub(super) level: Level,
    /// The GPU whose memory MPI can reach.
    pub(super) direct: Option<&'static Gpu>,
    /// The number of turns that have been taken, and the memory that they reuse.
    state: Mutex<(u64, Staging)>,
}

struct Handle(MPI_Comm);

// SAFETY: a handle is used only under a permit, by a thread that MPI's level allows.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Link {
    pub(super) fn duplicate(
        _: &Permit,
        level: Level,
        original: MPI_Comm,
        direct: Option<&'static Gpu>,
    ) -> Result<Link> {
        let mut copy = original;
        let alone = level.exclude_others();
        // SAFETY: MPI is running, and both handles are live.
        unsafe { call!(MPI_Comm_dup(original, &raw mut copy)) }?;
        // SAFETY: as above. By default, MPI would end the job at an error.
        let handled = unsafe { call!(MPI_Comm_set_errhandler(copy, ffi::RSMPI_ERRORS_RETURN)) };
        drop(alone);
        let link = Link { handle: Handle(copy), level, direct, state: Mutex::default() };
        handled.map(|()| link)
    }

    /// Makes the call of the communicator's command number `turn`, counting from 0.
    ///
    /// # Safety
    /// Each address is valid for its extent's bytes and access, and `call` keeps to those. The
    /// level allows this thread.
    pub(super) unsafe fn take_turn(
        &self,
        _: &Permit,
        turn: u64,
        addresses: &[Address],
        extents: &[(usize, Access)],
        call: impl FnOnce(MPI_Comm, &[*mut c_void]) -> Result<()>,
    ) -> Result<()> {
        let (taken, staging) = &mut *self.state.lock();
        // A command whose input is garbage never gets here. Messages match by their order alone,
        // so the next would reach the other ranks in its place.
        if turn != *taken {
            return Err(error!(
                Backend,
                "an earlier command never ran, so the ranks are out of step"
            ));
        }
        self.direct.map_or(Ok(()), Gpu::bind)?;
        // SAFETY: passed on from the caller.
        unsafe {
            staging.around(self.direct, addresses, extents, |pointers| {
                *taken += 1;
                let _alone = self.level.exclude_others();
                call(self.handle.0, pointers)
            })
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Finalising frees it otherwise.
        if let Ok(permit) = Permit::new()
            && self.level.check_thread(&permit).is_ok()
        {
            let _alone = self.level.exclude_others();
            // SAFETY: the handle is ours, and no call uses it. A failure only leaks it.
            let _ = unsafe { call!(MPI_Comm_free(&raw mut self.handle.0)) };
        }
    }
}
