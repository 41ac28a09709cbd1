//! Keeps MPI from being finalised under a command.
//!
//! A lifetime could not, since a communicator can be leaked. So the wait stands in front of
//! `MPI_Finalize`, as MPI's profiling interface allows. A call from outside the Rust program may go
//! round that. But MPI begins finalising by deleting the attributes of `MPI_COMM_SELF`, and ours
//! waits there too. That alone is not enough, since MPICH has turned its locks off by then.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use mpi::ffi::{self, MPI_Comm};
use parking_lot::{Condvar, Mutex};

use super::library::call;
use super::threads::Level;
use crate::Result;
use crate::error::require;

struct Session {
    permits: usize,
    is_over: bool,
}

static SESSION: Mutex<Session> = Mutex::new(Session { permits: 0, is_over: false });
static PERMIT_RETURNED: Condvar = Condvar::new();

/// While this lives, MPI is running.
pub(super) struct Permit(());

impl Permit {
    /// Checks that this thread may call MPI, and has it wait for permits from now on.
    pub(super) fn first() -> Result<Permit> {
        static HOOKED: OnceLock<Result<()>> = OnceLock::new();
        let advice = "start it with `mpi::initialize_with_threading(Threading::Multiple)`";
        require!(mpi::is_initialized() && !mpi::is_finalized(), "MPI is not running: {advice}");
        let permit = Permit::new()?;
        let level = Level::query(&permit);
        level.check_thread(&permit)?;
        let _alone = level.exclude_others();
        HOOKED.get_or_init(hook).clone()?;
        Ok(permit)
    }

    /// Another permit, once there has been a first.
    pub(super) fn new() -> Result<Permit> {
        let mut session = SESSION.lock();
        require!(!session.is_over, "MPI has been finalised");
        session.permits += 1;
        Ok(Permit(()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        SESSION.lock().permits -= 1;
        PERMIT_RETURNED.notify_all();
    }
}

/// Refuses new permits, and waits for the rest.
fn close() {
    let mut session = SESSION.lock();
    session.is_over = true;
    PERMIT_RETURNED.wait_while(&mut session, |session| session.permits > 0);
}

/// # Safety
/// As for the library's own.
#[unsafe(export_name = "MPI_Finalize")]
unsafe extern "C" fn finalise() -> c_int {
    type Finalise = unsafe extern "C" fn() -> c_int;
    unsafe extern "C" {
        fn PMPI_Finalize() -> c_int;
    }
    close();
    // SAFETY: the next definition is a profiler's or the library's, with this signature. A library
    // that is linked statically has only its second name left.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"MPI_Finalize".as_ptr());
        std::mem::transmute::<*mut c_void, Option<Finalise>>(next).unwrap_or(PMPI_Finalize)()
    }
}

fn hook() -> Result<()> {
    unsafe extern "C" fn never_copy(
        _: MPI_Comm,
        _: c_int,
        _: *mut c_void,
        _: *mut c_void,
        _: *mut c_void,
        is_copied: *mut c_int,
    ) -> c_int {
        // SAFETY: MPI passes the address of its flag.
        unsafe { is_copied.write(0) };
        ffi::MPI_SUCCESS as c_int
    }

    extern "C" fn end(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        close();
        ffi::MPI_SUCCESS as c_int
    }

    let mut key = 0;
    // SAFETY: MPI is running, the key is live, and the callbacks follow no pointer of ours.
    unsafe {
        call!(MPI_Comm_create_keyval(Some(never_copy), Some(end), &raw mut key, null_mut()))?;
        call!(MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, null_mut()))
    }
}
