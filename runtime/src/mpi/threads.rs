//! Which threads may call MPI.

use mpi::Threading;
use parking_lot::{Mutex, MutexGuard};

use super::library::call;
use super::session::Permit;
use crate::Result;
use crate::error::require;
use crate::schedule::is_worker_thread;

/// The level of threading that MPI was started with.
#[derive(Clone, Copy)]
pub(super) struct Level(Threading);

impl Level {
    pub(super) fn query(_: &Permit) -> Level {
        Level(mpi::environment::threading_support())
    }

    /// Whether calls must be made inside the program's own calls to Sikl. Even `Serialized` needs
    /// that, since nothing tells another thread when the program is using MPI itself.
    pub(super) fn is_blocking(self) -> bool {
        self.0 != Threading::Multiple
    }

    /// Refuses a thread that the level does not allow.
    pub(super) fn check_thread(self, _: &Permit) -> Result<()> {
        if !self.is_blocking() {
            return Ok(());
        }
        let (level, mut is_main) = (self.0, 0);
        require!(
            !is_worker_thread(),
            "a host task can use MPI only at the level Multiple, not {level:?}"
        );
        // SAFETY: MPI is running, and any thread may ask this at any level.
        unsafe { call!(MPI_Is_thread_main(&raw mut is_main)) }?;
        require!(
            level == Threading::Serialized || is_main != 0,
            "MPI's level is {level:?}, so only the thread that started it can use it"
        );
        Ok(())
    }

    /// Keeps Sikl's other calls out, unless MPI does that itself.
    pub(super) fn exclude_others(self) -> Option<MutexGuard<'static, ()>> {
        static CALLING: Mutex<()> = Mutex::new(());
        self.is_blocking().then(|| CALLING.lock())
    }
}
