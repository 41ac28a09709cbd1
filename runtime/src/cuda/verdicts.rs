//! Remembers which launches were proven, and compiles a kernel again for sizes that it keeps.
//!
//! The numbers that a proof reads are those that indices are made of. Once they are constants,
//! the driver's compiler unrolls loops whole and folds strides into addresses.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;
use std::sync::LazyLock;

use sikl_device::__private::Geometry;
use smallvec::SmallVec;

use super::Gpu;
use super::module::Function;
use super::specialise::{Fixed, Parameter, rounding_is_settled};
use crate::lowering::Image;
use crate::proof::{self, Proof};

/// Enough for a kernel that visits each level of a multigrid in turn.
const SIZES_KEPT: usize = 16;
/// Compiling takes tens of milliseconds, so it waits until the same numbers have served this many
/// launches.
const LAUNCHES_TO_SPECIALISE: usize = 3;
/// It also waits for this many work-items. Tests lower it, to reach the form with small launches.
static ITEMS_TO_SPECIALISE: LazyLock<usize> = LazyLock::new(|| {
    let given = std::env::var("SIKL_SPECIALISE_AFTER").ok();
    given.and_then(|items| items.parse().ok()).unwrap_or(1 << 23)
});

static MAY_SPECIALISE: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("SIKL_NO_SPECIALISE").is_none_or(|value| value.is_empty()));

thread_local! {
    /// By the addresses of a proof and a GPU, newest first.
    static SEEN: RefCell<BTreeMap<(usize, usize), VecDeque<Seen>>> = RefCell::default();
}

#[derive(Clone, Copy)]
pub(super) enum Verdict {
    /// A check may fail.
    Unproven,
    Proven,
    /// Proven, and this function was compiled for the launch's very numbers.
    Specialised(&'static Function),
}

/// The launches so far with one set of numbers. These are all that a proof reads and all that a
/// specialised function has as constants, so its verdict holds for any launch that has the same.
struct Seen {
    values: SmallVec<[i64; 16]>,
    grid_and_block: [[u32; 3]; 2],
    verdict: Verdict,
    /// The launches and the work-items that are still to come before specialising, if it is to.
    awaited: Option<(usize, usize)>,
}

/// A launch that would like to run without its checks.
pub(super) struct Launch<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) image: &'static Image,
    pub(super) proof: &'static Proof,
    pub(super) geometry: &'a Geometry,
    pub(super) items: usize,
}

impl Launch<'_> {
    pub(super) fn verdict(&self, params: Bytes<'_>) -> Verdict {
        let Geometry { grid, block, .. } = *self.geometry;
        let parameter = |bits, offset| params.number(bits, offset);
        let values: SmallVec<_> =
            self.proof.parameters().map(|(bits, offset)| parameter(bits, offset)).collect();
        let key = (std::ptr::from_ref(self.proof).addr(), std::ptr::from_ref(self.gpu).addr());
        SEEN.with_borrow_mut(|all| {
            let all = all.entry(key).or_default();
            let is_same =
                |seen: &Seen| seen.grid_and_block == [grid, block] && seen.values == values;
            let index = all.iter().position(is_same).unwrap_or_else(|| {
                let holds = self.proof.holds(&proof::Launch { parameter: &parameter, grid, block });
                if !holds {
                    tracing::debug!(
                        "an index may be out of bounds, so the launch keeps its checks"
                    );
                }
                all.truncate(SIZES_KEPT - 1);
                all.push_front(Seen {
                    values,
                    grid_and_block: [grid, block],
                    verdict: if holds { Verdict::Proven } else { Verdict::Unproven },
                    awaited: (holds && *MAY_SPECIALISE)
                        .then_some((LAUNCHES_TO_SPECIALISE, *ITEMS_TO_SPECIALISE)),
                });
                0
            });
            let seen = &mut all[index];
            if let Some((launches, items)) = &mut seen.awaited {
                (*launches, *items) =
                    (launches.saturating_sub(1), items.saturating_sub(self.items));
            }
            if seen.awaited.take_if(|awaited| *awaited == (0, 0)).is_some() {
                seen.verdict =
                    self.specialise(&seen.values).map_or(Verdict::Proven, Verdict::Specialised);
            }
            seen.verdict
        })
    }

    #[cold]
    fn specialise(&self, values: &[i64]) -> Option<&'static Function> {
        let Launch { gpu, image, proof, geometry, .. } = *self;
        let parameters = proof.parameters().zip(values);
        let fixed = Fixed {
            block: Some(geometry.block),
            grid: Some(geometry.grid),
            parameters: parameters
                .map(|((bits, offset), &value)| Parameter { bits, offset, value })
                .collect(),
        };
        if !gpu.has_room_for(image, proof.ptx, &fixed) || !rounding_is_settled(proof.ptx) {
            return None;
        }
        // The function that has served so far still can.
        let compiled = gpu.function(image, proof.ptx, fixed);
        let kernel = image.name.to_string_lossy();
        match &compiled {
            Ok(_) => tracing::debug!("specialised {kernel} for the sizes of this launch"),
            Err(error) => tracing::warn!("cannot specialise {kernel}: {error}"),
        }
        compiled.ok()
    }
}

/// A kernel's first parameter, padding and all.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a> {
    start: *const u8,
    len: usize,
    _borrow: PhantomData<&'a ()>,
}

impl<'a> Bytes<'a> {
    pub(super) fn of<P>(params: &'a P) -> Self {
        Bytes {
            start: std::ptr::from_ref(params).cast(),
            len: size_of::<P>(),
            _borrow: PhantomData,
        }
    }

    /// The signed number of `bits` at `offset`.
    fn number(self, bits: u8, offset: u16) -> i64 {
        let (mut value, len, offset) = (0i64, usize::from(bits / 8).min(8), usize::from(offset));
        assert!(offset + len <= self.len, "a proof reads past its kernel's parameter");
        // SAFETY: the bytes are inside the parameter. The kernel may load padding along with a field;
        // to the compiler, the assembly may have written any value there, so it is initialised.
        unsafe {
            std::ptr::copy_nonoverlapping(self.start.add(offset), (&raw mut value).cast(), len);
            std::arch::asm!("/* {} */", in(reg) &raw mut value, options(nostack, preserves_flags));
        }
        i64::from_le(value) << (64 - bits) >> (64 - bits)
    }
}
