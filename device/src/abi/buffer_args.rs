//! The ways to capture a buffer. Each takes one pointer from the launch's table.
//!
//! `OWN` says that the macro saw the buffer indexed by the work-item's id. It is only a hint: it
//! decides which buffers the launch surveys for the faster path, and the survey decides the rest.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use bytemuck::Pod;

use super::geometry::WIDE_BYTES;
use super::{
    Arg, ByItems, Cursor, Dense, Mode, Pointers, Spacing, Suits, Survey, layout_of,
    opens_as_itself, per_dimension, product, row_major, strided,
};
use crate::view::Elements;
use crate::{CellView, Element, View, ViewMut};

/// Three wide accesses hold 16 pixels of three bytes, or four vectors of three floats. A CPU thread
/// stages nothing.
pub(super) const STAGE_BYTES: usize =
    if cfg!(target_arch = "nvptx64") { 3 * WIDE_BYTES } else { 0 };

/// The own elements of a thread's work-items, between their wide loads and their wide stores.
#[derive(Debug)]
#[repr(C, align(16))]
pub struct Stage(MaybeUninit<[u8; STAGE_BYTES]>);

/// A buffer's shape, with the steps that reading and writing have in common.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Shaped<T, const D: usize, const OWN: bool, S> {
    shape: [usize; D],
    spacing: S,
    _element: PhantomData<T>,
}

impl<T, const D: usize, const OWN: bool, S: Spacing<D>> Shaped<T, D, OWN, S> {
    const OWN_SIZE: usize = if OWN { size_of::<T>() } else { 0 };

    #[inline]
    fn survey<const R: usize>(&self, survey: &mut Survey<R>) {
        survey.add_sizes(self.shape);
        survey.add_sizes([product(self.shape)]);
        let strides = self.spacing.strides();
        if let Some(strides) = strides {
            survey.add_sizes(strides);
            survey.add_sizes([strided(self.shape.map(|len| len.saturating_sub(1)), strides) + 1]);
            survey.covered &= strides[D - 1] == 1;
            survey.has_far_strides |= strides[D - 1] * size_of::<T>() > 2 * WIDE_BYTES;
        }
        if !OWN {
            return;
        }
        let space = survey.space;
        survey.covered &= match D {
            _ if D == R => (0..D).all(|d| space.end(d) <= self.shape[d]),
            1 => space.flattens_to(self.shape[0]),
            _ => false,
        };
        survey.row_bits |= match strides {
            _ if R == 1 => 0,
            _ if D != R => space.extent[R - 1],
            None => self.shape[D - 1],
            // The ends of a short row are most of it, and go one by one.
            Some(_) if self.shape[D - 1] < 2 * WIDE_BYTES => 1,
            Some(strides) => strides[..D - 1].iter().fold(0, |bits, stride| bits | stride),
        };
    }

    /// Takes this buffer from the cursor. `own` is the element of the thread's first work-item.
    ///
    /// # Safety
    /// `cursor` keeps its promises for this capture.
    #[inline(always)]
    unsafe fn elements<const R: usize>(&self, cursor: &mut Cursor<'_, R>) -> Elements<T, D> {
        // SAFETY: the table has an entry for each buffer.
        let data = unsafe { cursor.next_memory::<T>() };
        let mut elements = Elements::dense(data, cursor.sizes(self.shape));
        if const { !S::IS_DENSE } {
            elements.strides = self.spacing.strides().map(|strides| cursor.strides(strides));
        }
        if OWN && cursor.covered {
            let offset = match D == R {
                true => elements.offset(per_dimension(|d| cursor.coords[d % R])),
                false => row_major(cursor.coords, cursor.space.extent),
            };
            // SAFETY: in a covered launch every item has an element, at the offset that
            // indexing by its id would give.
            elements.own = Some(unsafe { data.add(offset) });
        }
        elements
    }

    /// # Safety
    /// `cursor` keeps its promises for this capture.
    #[inline(always)]
    unsafe fn load<const R: usize>(&self, cursor: &mut Cursor<'_, R>) -> Stage {
        let mut stage = Stage(MaybeUninit::uninit());
        // SAFETY: with several lanes, their elements exist, fit the stage and are aligned as one.
        unsafe {
            if let Some(own) = self.elements(cursor).own.filter(|_| cursor.lanes > 1) {
                copy_block(own.cast(), (&raw mut stage).cast(), size_of::<T>() * cursor.lanes);
            }
        }
        stage
    }

    /// Undoes [`Shaped::load`], if the kernel `writes`.
    ///
    /// # Safety
    /// As for [`Shaped::staged`].
    #[inline(always)]
    unsafe fn store<const R: usize>(
        &self,
        stage: &Stage,
        cursor: &mut Cursor<'_, R>,
        writes: bool,
    ) {
        // SAFETY: passed on from the caller.
        let elements = unsafe { self.elements(cursor) };
        let Some(own) = elements.own.filter(|_| writes && cursor.lanes > 1) else { return };
        let (stage, bytes) = (&raw const *stage, size_of::<T>() * cursor.lanes);
        #[cfg(target_arch = "nvptx64")]
        if const { size_of::<T>().is_multiple_of(3) }
            && bytes == 3 * WIDE_BYTES
            && cursor.is_last_pass
        {
            // SAFETY: the stage and the block are three wide words, and the cursor vouches for the warp.
            let is_stored = unsafe {
                let index = own.offset_from_unsigned(elements.data) / cursor.lanes;
                super::gpu_exchange::store_together(*stage.cast(), own.cast(), index as u32)
            };
            if is_stored {
                return;
            }
        }
        // SAFETY: as in `load`.
        unsafe { copy_block(stage.cast(), own.cast(), bytes) }
    }

    /// # Safety
    /// `cursor` keeps its promises for this capture, and `load` made `stage`.
    #[inline(always)]
    unsafe fn staged<const R: usize>(
        &self,
        stage: &mut Stage,
        cursor: &mut Cursor<'_, R>,
    ) -> Elements<T, D> {
        // SAFETY: passed on from the caller.
        let mut elements = unsafe { self.elements(cursor) };
        if OWN && cursor.lanes > 1 {
            // SAFETY: `load` put one element for each lane there.
            elements.own = Some(unsafe { (&raw mut *stage).cast::<T>().add(cursor.lane) });
        }
        elements
    }
}

/// Copies `bytes` in the widest accesses that divide them.
///
/// # Safety
/// Both pointers are valid for `bytes`, and aligned to each power of two up to 16 that divides it.
#[inline(always)]
unsafe fn copy_block(from: *const u8, to: *mut u8, bytes: usize) {
    #[inline(always)]
    unsafe fn copy<Word>(from: *const u8, to: *mut u8, bytes: usize) {
        let words = bytes / size_of::<Word>();
        // SAFETY: passed on from the caller.
        unsafe { core::ptr::copy_nonoverlapping(from.cast::<Word>(), to.cast(), words) }
    }

    // SAFETY: each integer's size and alignment divide `bytes`, which is even if there are lanes.
    unsafe {
        match bytes.trailing_zeros() {
            1 => copy::<u16>(from, to, bytes),
            2 => copy::<u32>(from, to, bytes),
            3 => copy::<u64>(from, to, bytes),
            _ => copy::<u128>(from, to, bytes),
        }
    }
}

#[cfg(target_arch = "nvptx64")]
unsafe extern "C" {
    /// Lets the builder read these bytes ahead of a loop's checks. Only the narrow variant says so.
    fn sikl_readable(start: *const u8, bytes: usize, element_size: usize, element_align: usize);
    /// Tells the builder that an item starts which may write its own element there.
    safe fn sikl_own_element(start: *const u8, element_size: usize);
}

macro_rules! buffer_arg {
    ($(#[$doc:meta])* $arg:ident $(<$mode:ident>)?: $($bound:ident)? => $view:ident, $access:expr $(, in $kind:ident)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        pub struct $arg<T, const D: usize, const OWN: bool, $($mode,)? S = Dense>(
            Shaped<T, D, OWN, S>,
            $(PhantomData<$mode>,)?
        );

        impl<T, const D: usize, const OWN: bool, $($mode: Mode,)? S> $arg<T, D, OWN, $($mode,)? S> {
            #[cfg(target_arch = "nvptx64")]
            const READS_ONLY: bool = matches!($access, Pointers::ReadOnly);
            const WRITES_OWN: bool = matches!($access, Pointers::Exclusive);

            /// Describes a buffer of this shape.
            #[inline]
            pub fn new(shape: [usize; D], spacing: S) -> Self {
                $arg(Shaped { shape, spacing, _element: PhantomData } $(, PhantomData::<$mode>)?)
            }

            /// The buffer's shape.
            #[inline]
            pub fn shape(&self) -> [usize; D] {
                self.0.shape
            }

            /// How far apart its elements lie.
            #[inline]
            pub fn spacing(&self) -> &S {
                &self.0.spacing
            }
        }

        impl<K $(: $kind)?, T, const D: usize, const OWN: bool, $($mode,)? S> Suits<K> for $arg<T, D, OWN, $($mode,)? S> {}

        // SAFETY: the view checks its indices against the shape, and allows no more than the
        // access that the runtime ordered the launch for. A staged element belongs to one thread.
        unsafe impl<T: Element $(+ $bound)?, const D: usize, const OWN: bool, $($mode: Mode,)? S: Spacing<D>>
            Arg for $arg<T, D, OWN, $($mode,)? S>
        {
            type Bound<'item> = $view<'item, T, D>;
            type State = Stage;
            const LAYOUT: u64 = layout_of::<T>();
            const POINTERS: &'static Pointers = &$access;
            const OWN_SIZE: usize = Shaped::<T, D, OWN, S>::OWN_SIZE;

            #[inline]
            fn survey<const R: usize>(&self, survey: &mut Survey<R>) {
                self.0.survey(survey);
                if Self::WRITES_OWN && S::IS_DENSE {
                    survey.add_written(self.0.shape);
                }
            }

            #[inline(always)]
            unsafe fn begin<const R: usize>(&self, cursor: &mut Cursor<'_, R>) -> Stage {
                // SAFETY: passed on from the caller.
                unsafe { self.0.load(cursor) }
            }

            #[inline(always)]
            unsafe fn bind<'item, const R: usize>(
                &'item self,
                stage: &'item mut Stage,
                cursor: &mut Cursor<'_, R>,
            ) -> Self::Bound<'item> {
                // SAFETY: passed on from the caller.
                let elements = unsafe { self.0.staged(stage, cursor) };
                #[cfg(target_arch = "nvptx64")]
                if const { Self::READS_ONLY && S::IS_DENSE } && cursor.narrow && !cursor.covered {
                    let bytes = size_of::<T>() * product(elements.shape);
                    // SAFETY: those are the buffer's bytes, and nothing writes to them.
                    unsafe { sikl_readable(elements.data.cast(), bytes, size_of::<T>(), align_of::<T>()) };
                }
                #[cfg(target_arch = "nvptx64")]
                if const { Self::WRITES_OWN && S::IS_DENSE } && cursor.narrow && !cursor.covered {
                    sikl_own_element(elements.data.cast(), size_of::<T>());
                }
                $view { elements, _borrow: PhantomData }
            }

            #[inline(always)]
            unsafe fn end<const R: usize>(&self, stage: &mut Stage, cursor: &mut Cursor<'_, R>) {
                // SAFETY: passed on from the caller.
                unsafe { self.0.store(stage, cursor, Self::WRITES_OWN) }
            }
        }
    };
}

buffer_arg! {
    /// A buffer that the kernel only reads.
    ReadArg: => View, Pointers::ReadOnly
}

buffer_arg! {
    /// A buffer that each work-item writes at its own id.
    WriteArg: => ViewMut, Pointers::Exclusive, in ByItems
}

buffer_arg! {
    /// As [`WriteArg`], but only read unless `M` writes. Such a one must be inside a [`CalledArg`](super::CalledArg).
    UndecidedArg<M>: => ViewMut, if M::WRITES { Pointers::Exclusive } else { Pointers::ReadOnly }, in ByItems
}

buffer_arg! {
    /// A buffer of cells. Other items may write an item's own cell, so it is never staged.
    SharedArg: Pod => CellView, Pointers::Shared, in ByItems
}

/// A buffer whose cells all work-items share.
pub type CellsArg<T, const D: usize, S = Dense> = SharedArg<T, D, false, S>;

opens_as_itself!([T, const D: usize] View<'_, T, D>);
opens_as_itself!([T, const D: usize] ViewMut<'_, T, D>);
opens_as_itself!([T, const D: usize] CellView<'_, T, D>);
