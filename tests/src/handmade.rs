//! Launches whose expansion is written out, for kernels that the builder would never make. They are
//! here because the builder does not look at this crate, which has no `#[kernel]`.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::Mutex;

use sikl::__private::{Architecture, Image, Lowered, Module, Site, Target, register};
use sikl::{Event, Id, Queue};

static SITE: Site = Site { file: "library.rs", line: 7, source: "", stand_in: None };

fn launch(
    q: &Queue,
    items: usize,
    body: impl Fn((), Id<'_>) + Copy + Send + Sync + 'static,
) -> sikl::Result<Event> {
    q.__parallel_for(items, Lowered::new(&SITE, PhantomData::<()>, ()), body)
}

/// Launches a kernel of `library.rs:7` for which the program has no code.
#[inline(never)]
pub fn launch_uncompiled(q: &Queue) -> sikl::Result<Event> {
    launch(q, 1, |(), _| {})
}

/// A target with only the general form.
macro_rules! target {
    ($architecture:literal, $ptx:literal $(,)?) => {
        Target {
            architecture: Architecture::plain($architecture),
            modules: &[Module { ptx: $ptx, form: "{}", machine_code: &[] }],
        }
    };
}

const FUTURE: Target = target!(80, c".version 99.9\n.target sm_80\n.address_size 64\n");

/// Launches the kernel `from_the_future`, whose PTX is version 99.9.
#[inline(never)]
pub fn launch_future_ptx(q: &Queue) -> sikl::Result<Event> {
    launch_ptx(q, 1, c"from_the_future", &[FUTURE], |(), _| {})
}

/// Launches a kernel that does nothing. Its PTX is version 99.9 for `sm_80`, and sound for `sm_75`.
#[inline(never)]
pub fn launch_future_and_sound_ptx(q: &Queue, items: usize) -> sikl::Result<Event> {
    const SOUND: Target = target!(
        75,
        c".version 7.0\n.target sm_75\n.address_size 64\n\
          .visible .entry idle(.param .u64 idle_param_0)\n{\nret;\n}\n",
    );
    launch_ptx(q, items, c"idle", &[SOUND, FUTURE], |(), _| {})
}

/// Launches a kernel whose PTX is version 99.9 for `sm_80`, and nonsense for `sm_75`.
#[inline(never)]
pub fn launch_future_and_invalid_ptx(q: &Queue) -> sikl::Result<Event> {
    const INVALID: Target = target!(75, c".version 7.0\n.target sm_75\nnonsense\n");
    launch_ptx(q, 1, c"hopeless", &[INVALID, FUTURE], |(), _| {})
}

fn launch_ptx<F: Fn((), Id<'_>) + Copy + Send + Sync + 'static>(
    q: &Queue,
    items: usize,
    name: &'static CStr,
    targets: &'static [Target],
    body: F,
) -> sikl::Result<Event> {
    // The runtime knows a kernel by its image's address, so each is registered once.
    static REGISTERED: Mutex<BTreeSet<TypeId>> = Mutex::new(BTreeSet::new());
    let mut registered = REGISTERED.lock().unwrap();
    if registered.insert(TypeId::of::<F>()) {
        // SAFETY: a `TypeId` is 16 bytes of hash.
        let key = unsafe { std::mem::transmute::<TypeId, [u64; 2]>(TypeId::of::<F>()) };
        let image = Image {
            keys: Box::leak(Box::new([key])),
            name,
            targets,
            lanes: 1,
            max_group_size: None,
            cluster: None,
            prints: false,
            stack_bytes: 0,
            tile_memory: sikl::__private::TileMemory::NONE,
        };
        // SAFETY: the only PTX here that a driver loads touches no memory.
        unsafe { register(Box::leak(Box::new([image]))) };
    }
    drop(registered);
    launch(q, items, body)
}
