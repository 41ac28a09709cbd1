//! Turns a panic in a kernel or a host task into a value, quietly.
//!
//! Only a panic hook learns a panic's place, so ours wraps the program's. It keeps the panics that
//! are being caught here, and passes on the rest.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// A panic that was caught.
pub(crate) struct Caught {
    /// The file and the line, unless the program's own hook took the panic from ours.
    pub(crate) place: Option<(String, u32)>,
    pub(crate) message: String,
}

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: Cell<Option<(String, u32)>> = const { Cell::new(None) };
}

static IS_HOOKED: AtomicBool = AtomicBool::new(false);

/// Lives in our hook. A program that sets a hook drops ours, and then we wrap the new one.
struct HookIsSet;

impl Drop for HookIsSet {
    fn drop(&mut self) {
        IS_HOOKED.store(false, Ordering::Release);
    }
}

fn install_hook() {
    static INSTALLING: Mutex<()> = Mutex::new(());
    let _installing = INSTALLING.lock();
    if IS_HOOKED.load(Ordering::Acquire) {
        return;
    }
    let (theirs, is_set) = (panic::take_hook(), HookIsSet);
    IS_HOOKED.store(true, Ordering::Release);
    panic::set_hook(Box::new(move |info| {
        let _ = &is_set;
        if IS_CATCHING.get() {
            PLACE.set(info.location().map(|place| (place.file().into(), place.line())));
        } else {
            theirs(info);
        }
    }));
}

/// Runs `body` on one of the runtime's threads.
pub(crate) fn catch(body: impl FnOnce()) -> Result<(), Caught> {
    // Where panics abort, the program's hook is the only way for the message to get out.
    if cfg!(panic = "unwind") && !IS_HOOKED.load(Ordering::Acquire) {
        install_hook();
    }
    let result = quietly(|| panic::catch_unwind(AssertUnwindSafe(body)));
    let place = PLACE.take();
    result.map_err(|payload| Caught { place, message: message(&*payload).into() })
}

/// Keeps panics from the program's hook during `body`, which catches them all.
pub(super) fn quietly<R>(body: impl FnOnce() -> R) -> R {
    let was_catching = IS_CATCHING.replace(true);
    let result = body();
    IS_CATCHING.set(was_catching);
    result
}

fn message(payload: &(dyn Any + Send)) -> &str {
    let formatted = || payload.downcast_ref::<String>().map(String::as_str);
    payload.downcast_ref().copied().or_else(formatted).unwrap_or("a panic that is not text")
}
