//! Atomic operations on cells.
//!
//! Every operation is a relaxed access between the fences that its ordering asks for. So both
//! targets, and the checking device, need to know only those two things.

use core::ops::{Add, Neg};
use core::sync::atomic::Ordering;

use bytemuck::{Pod, cast};

use crate::Cell;
use crate::target::{self, Arithmetic, Bits, Touch};

/// The work-items that an atomic operation or a [`fence`] works for. Two items are served only if
/// each uses a scope that holds the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum MemoryScope {
    /// Those of the caller's work-group.
    WorkGroup,
    /// All on the caller's device.
    Device,
    /// Also other devices and the host, for unified memory that allows it.
    System,
}

/// The numbers whose [`Cell`]s have atomic operations: the 32- and 64-bit integers and floats,
/// `usize` and `isize`, and with the `half` feature that crate's `f16` and `bf16`. No other type can
/// implement it.
#[diagnostic::on_unimplemented(
    message = "a cell of `{Self}` has no atomic operations",
    note = "cells of the 32- and 64-bit integers and floats, `usize` and `isize` have them",
    note = "so do cells of `half::f16` and `half::bf16`, with the `half` feature of `sikl`"
)]
pub trait AtomicNumber: Number {}

/// The [`AtomicNumber`]s whose cells also have bitwise operations.
pub trait AtomicInteger: AtomicNumber {}

/// The sealed half of [`AtomicNumber`].
pub trait Number: Pod + Arithmetic {
    /// The unsigned integer of the same size.
    #[doc(hidden)]
    type Bits: Bits + Pod + Eq;

    /// What to add in order to subtract `self`.
    #[doc(hidden)]
    fn negated(self) -> Self;

    #[doc(hidden)]
    const __IS_FLOAT: bool;

    /// The sum that an atomic addition would give.
    #[doc(hidden)]
    fn __sum(left: Self, right: Self) -> Self;

    /// The bits, as the low ones of a word.
    #[doc(hidden)]
    fn __to_word(value: Self) -> u64;

    #[doc(hidden)]
    fn __from_word(word: u64) -> Self;
}

macro_rules! numbers {
    ($is_float:literal, $negate:expr, $add:expr; $($number:ty: $bits:ty $(, $integer:ident)?;)*) => {$(
        impl Number for $number {
            type Bits = $bits;
            const __IS_FLOAT: bool = $is_float;

            #[inline(always)]
            fn negated(self) -> Self {
                $negate(self)
            }

            #[inline(always)]
            fn __sum(left: Self, right: Self) -> Self {
                $add(left, right)
            }

            #[inline(always)]
            fn __to_word(value: Self) -> u64 {
                cast::<Self, $bits>(value).into()
            }

            #[inline(always)]
            fn __from_word(word: u64) -> Self {
                cast(word as $bits)
            }
        }

        impl AtomicNumber for $number {}
        $(impl $integer for $number {})?
    )*};
}

numbers! {
    false, Self::wrapping_neg, Self::wrapping_add;
    u32: u32, AtomicInteger; i32: u32, AtomicInteger;
    u64: u64, AtomicInteger; i64: u64, AtomicInteger;
    usize: u64, AtomicInteger; isize: u64, AtomicInteger;
}
numbers!(true, Neg::neg, Add::add; f32: u32; f64: u64;);
#[cfg(feature = "half")]
numbers!(true, Neg::neg, Add::add; half::f16: u16; half::bf16: u16;);

/// Orders the caller's accesses to cells for the work-items of `scope`, as
/// [`core::sync::atomic::fence`] does for threads. With `Relaxed` it does nothing.
#[inline(always)]
pub fn fence(order: Ordering, scope: MemoryScope) {
    if !matches!(order, Ordering::Relaxed) {
        target::fence(order, scope);
    }
}

/// A [`Cell`] with an ordering and a scope for its operations: SYCL's `atomic_ref`.
/// [`Cell::atomic`] makes it.
///
/// An operation takes the part of the ordering that applies to it. With `AcqRel`, a load acquires,
/// a store releases, and the others do both.
#[derive(Clone, Copy)]
pub struct Atomic<'cell, T> {
    cell: &'cell Cell<T>,
    order: Ordering,
    scope: MemoryScope,
}

impl<T: AtomicNumber> Cell<T> {
    /// Atomic operations on this cell with another ordering than `Relaxed`, or another scope than
    /// the device.
    #[inline(always)]
    pub fn atomic(&self, order: Ordering, scope: MemoryScope) -> Atomic<'_, T> {
        Atomic { cell: self, order, scope }
    }
}

impl<T: AtomicNumber> Atomic<'_, T> {
    #[inline(always)]
    fn before(self, writes: bool) -> *mut T {
        match self.order {
            Ordering::SeqCst => target::fence(Ordering::SeqCst, self.scope),
            Ordering::Release | Ordering::AcqRel if writes => {
                target::fence(Ordering::Release, self.scope);
            }
            _ => {}
        }
        self.cell.as_ptr()
    }

    #[inline(always)]
    #[track_caller]
    fn after(self, touch: Touch) {
        target::touch(self.cell.as_ptr(), touch, Some(self.scope));
        let acquires =
            matches!(self.order, Ordering::Acquire | Ordering::AcqRel | Ordering::SeqCst);
        if acquires && !matches!(touch, Touch::Write) {
            target::fence(Ordering::Acquire, self.scope);
        }
    }

    #[inline(always)]
    #[track_caller]
    fn update<W: Pod>(self, operation: impl FnOnce(*mut W, W, MemoryScope) -> W, value: T) -> T {
        let old = operation(self.before(true).cast(), cast(value), self.scope);
        self.after(Touch::Update);
        cast(old)
    }

    /// Reads the value.
    #[inline(always)]
    #[track_caller]
    pub fn load(self) -> T {
        // SAFETY: the pointer is that of a live cell.
        let bits = unsafe { T::Bits::atomic_load(self.before(false).cast(), self.scope) };
        self.after(Touch::Read);
        cast(bits)
    }

    /// Writes the value.
    #[inline(always)]
    #[track_caller]
    pub fn store(self, value: T) {
        // SAFETY: the pointer is that of a live cell.
        unsafe { T::Bits::atomic_store(self.before(true).cast(), cast(value), self.scope) };
        self.after(Touch::Write);
    }

    /// As [`Cell::fetch_sub`].
    #[inline(always)]
    #[track_caller]
    pub fn fetch_sub(self, value: T) -> T {
        self.fetch_add(value.negated())
    }

    /// As [`Cell::compare_exchange`].
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(self, expected: T, new: T) -> Result<T, T> {
        let (cell, expected) = (self.before(true).cast(), cast::<T, T::Bits>(expected));
        // SAFETY: the pointer is that of a live cell.
        let old = unsafe { T::Bits::compare_swap(cell, expected, cast(new), self.scope) };
        self.after(if old == expected { Touch::Update } else { Touch::Read });
        if old == expected { Ok(cast(old)) } else { Err(cast(old)) }
    }
}

impl<T: AtomicNumber> Cell<T> {
    /// Subtracts atomically, with relaxed ordering, and returns the old value. Integers wrap.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_sub(&self, value: T) -> T {
        self.fetch_add(value.negated())
    }

    /// Writes `new` if the cell has the bits of `expected`, atomically and with relaxed ordering.
    /// Returns the old value, as `Ok` if it was replaced.
    #[inline(always)]
    #[track_caller]
    pub fn compare_exchange(&self, expected: T, new: T) -> Result<T, T> {
        self.atomic(Ordering::Relaxed, MemoryScope::Device).compare_exchange(expected, new)
    }
}

/// Gives cells and [`Atomic`]s the operations that take a value and return the old one.
macro_rules! updates {
    ($($(#[$doc:meta])* $bound:ident: $method:ident on $word:ty;)*) => {$(
        impl<T: $bound> Cell<T> {
            $(#[$doc])*
            ///
            /// It is atomic, with relaxed ordering, and returns the old value.
            #[inline(always)]
            #[track_caller]
            pub fn $method(&self, value: T) -> T {
                self.atomic(Ordering::Relaxed, MemoryScope::Device).$method(value)
            }
        }

        impl<T: $bound> Atomic<'_, T> {
            #[doc = concat!("As [`Cell::", stringify!($method), "`].")]
            #[inline(always)]
            #[track_caller]
            pub fn $method(self, value: T) -> T {
                // SAFETY: `update` passes the pointer of a live cell.
                self.update(|cell, value, scope| unsafe { <$word>::$method(cell, value, scope) }, value)
            }
        }
    )*};
}

updates! {
    /// Adds. Integers wrap.
    AtomicNumber: fetch_add on T;
    /// Keeps the smaller value. As in [`f32::min`], a number wins over NaN.
    AtomicNumber: fetch_min on T;
    /// Keeps the larger value. As in [`f32::max`], a number wins over NaN.
    AtomicNumber: fetch_max on T;
    /// Replaces the value.
    AtomicNumber: swap on T::Bits;
    /// Clears the bits that `value` lacks.
    AtomicInteger: fetch_and on T::Bits;
    /// Sets the bits that `value` has.
    AtomicInteger: fetch_or on T::Bits;
    /// Flips the bits that `value` has.
    AtomicInteger: fetch_xor on T::Bits;
}

impl<T> core::fmt::Debug for Atomic<'_, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Atomic").field("order", &self.order).field("scope", &self.scope).finish()
    }
}
