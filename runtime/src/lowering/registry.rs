//! The compiled kernels that the program carries.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::hint::black_box;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use sikl_device::__private::Arg;
use sikl_proof::{Architecture, TileMemory};

/// Where a launch stands in the source.
#[derive(Debug)]
pub struct Site {
    /// The file, as `file!()` gives it.
    pub file: &'static str,
    /// The line of the kernel's closure.
    pub line: u32,
    /// For a generic kernel of a library, its lowered source. The builder of the crate that
    /// instantiates the kernel finds it in the probe.
    pub source: &'static str,
    /// In a program for the CPU alone, the kernel's image, which has no code.
    pub stand_in: Option<&'static Image>,
}

/// What the probe's sites point at, since it reads none of its own crate's.
pub static PROBE_SITE: Site = Site { file: "", line: 0, source: "", stand_in: None };

/// One compiled kernel.
#[derive(Debug)]
pub struct Image {
    /// For each instantiation that it serves, the bits of the [`TypeId`] of the kernel's closure.
    pub keys: &'static [[u64; 2]],
    /// The entry's name in each module, which is also what a profiler shows.
    pub name: &'static CStr,
    /// Its PTX for each architecture, oldest first, and a specific one after the plain one.
    pub targets: &'static [Target],
    /// How many ids a thread of the wide variant runs.
    pub lanes: usize,
    /// The most work-items in a group, if the kernel was compiled with such a bound.
    pub max_group_size: Option<usize>,
    /// The work-groups in a cluster, if the kernel was compiled for clusters.
    pub cluster: Option<usize>,
    /// Whether the kernel prints.
    pub prints: bool,
    /// The stack that a thread needs, if the driver cannot work it out. Otherwise 0.
    pub stack_bytes: usize,
    /// What its tiles take of local memory.
    pub tile_memory: TileMemory,
}

/// A kernel's PTX for one architecture.
#[derive(Debug)]
pub struct Target {
    /// What it is written for.
    pub architecture: Architecture,
    /// Each of its forms.
    pub modules: &'static [Module],
}

/// One form of a kernel.
#[derive(Debug)]
pub struct Module {
    /// Its code.
    pub ptx: &'static CStr,
    /// A [`sikl_proof::Form`] in JSON, which is read when the kernel is first launched.
    pub form: &'static str,
    /// The assembled code for some cards, oldest first, each named as an architecture is.
    pub machine_code: &'static [(u32, &'static [u8])],
}

static IMAGES: RwLock<BTreeMap<[u64; 2], &'static Image>> = RwLock::new(BTreeMap::new());

/// Adds a crate's kernels. Generated code calls this before `main`.
///
/// # Safety
/// The images are the builder's output for their keys.
pub unsafe fn register(images: &'static [Image]) {
    crate::cuda::stop_compiling_with_main();
    let mut known = IMAGES.write().unwrap_or_else(PoisonError::into_inner);
    known.extend(images.iter().flat_map(|image| image.keys.iter().map(move |&key| (key, image))));
}

static IS_CPU_ONLY: AtomicBool = AtomicBool::new(false);

/// Says that the program has no code for a GPU. Generated code calls this before `main`.
pub fn register_cpu_only() {
    IS_CPU_ONLY.store(true, Ordering::Relaxed);
}

pub(crate) fn is_cpu_only() -> bool {
    IS_CPU_ONLY.load(Ordering::Relaxed)
}

/// The compiled form of the kernel whose closure is `F`. There is none if the kernel is generic and
/// the crate that instantiates it has no `#[kernel]` function.
#[inline]
pub(crate) fn find_image<G, A: Arg, K, F: 'static>(site: &'static Site) -> Option<&'static Image> {
    // Keeps the site, and with it the kernel's source, in the instantiating crate's code.
    black_box(site);
    let key = __sikl_instance::<G, A, K, F>().key;
    // SAFETY: a `TypeId` is 16 bytes of hash, with no padding and no real pointer.
    let key = unsafe { std::mem::transmute::<TypeId, [u64; 2]>(key) };
    IMAGES.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied().or(site.stand_in)
}

#[repr(C)]
pub(crate) struct Instance {
    key: TypeId,
    layout: u64,
}

/// The builder's probe looks for this function by name. Each symbol spells out the types of one
/// instantiation, and the constant that it returns holds the rest.
#[inline(never)]
#[allow(clippy::extra_unused_type_parameters, reason = "they are there to be seen in the symbol")]
pub(crate) fn __sikl_instance<G, A: Arg, K, F: 'static>() -> &'static Instance {
    const { &Instance { key: TypeId::of::<F>(), layout: A::LAYOUT } }
}

/// Shows the probe a marked closure, whose one capture is a `C`. A closure cannot name its own
/// type, so it passes an `Inner` closure, whose name starts with it.
#[inline(always)]
pub fn show_marked_closure<G, C, Inner>(site: &'static Site, _: PhantomData<G>, _: &C, _: Inner) {
    // Never true. Only LLVM can tell, so the probe sees the call and an optimised program does not.
    if std::ptr::from_ref(site).addr() == 0 {
        black_box(site);
        __sikl_marked_closure::<G, C, Inner>();
    }
}

/// As [`__sikl_instance`]: the symbol ties a closure's type to its site.
#[inline(never)]
#[allow(clippy::extra_unused_type_parameters, reason = "they are there to be seen in the symbol")]
fn __sikl_marked_closure<G, C, F>() {
    black_box(());
}
