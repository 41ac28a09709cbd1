//! Local memory, and how a staged tile lies in it.
//!
//! Addresses are those of the shared window. Every one that the callers pass is within memory that
//! [`Group::with_memory`](super::Group::with_memory) has lent, and holds only plain data.

use core::arch::asm;
use core::marker::PhantomData;

use bytemuck::Pod;

use super::bits;
use crate::target::{RawWord, Words};
use crate::tile::panel_bytes;

/// Where a staged tile starts.
#[derive(Clone, Copy)]
pub(in crate::tile) struct Stored<'stage, T> {
    pub(super) start: u32,
    _memory: PhantomData<&'stage [T]>,
}

impl<T> Stored<'_, T> {
    #[inline(always)]
    pub(super) fn at(start: u32) -> Self {
        Stored { start, _memory: PhantomData }
    }
}

/// A staged tile is cut into panels of at most 128 bytes a row, which follow each other. Each row's
/// pieces of 16 bytes are permuted by its number, so that a column of them lies in different banks.
/// This is the order that the copy engine writes and that `wgmma` reads.
#[derive(Clone, Copy)]
pub(super) struct Panels {
    pub(super) start: u32,
    pub(super) rows: u32,
    /// The bytes of one row of a panel.
    pub(super) width: u32,
}

impl Panels {
    #[inline(always)]
    pub(super) fn of<T>(start: u32, rows: usize, columns: usize) -> Self {
        Panels { start, rows: rows as u32, width: panel_bytes(columns * size_of::<T>()) as u32 }
    }

    /// The offset of a byte of a row, were nothing permuted.
    #[inline(always)]
    pub(super) fn offset(self, [row, byte]: [u32; 2]) -> u32 {
        let line = (byte / self.width).wrapping_mul(self.rows).wrapping_add(row);
        line.wrapping_mul(self.width) | byte % self.width
    }

    /// The address of the byte at `own` plus `fixed`, which is a constant. That has a multiple of 8 rows,
    /// and within a panel its bytes are combined by `^`.
    #[inline(always)]
    pub(super) fn at(self, own: [u32; 2], [rows, bytes]: [u32; 2]) -> u32 {
        let plain = self.offset(own);
        let permuted = plain ^ (plain >> 3 & (self.width - 16)) ^ bytes % self.width;
        let mut base = self.start.wrapping_add(permuted);
        // Left to itself, LLVM would keep each sum with a constant in a register of its own.
        // SAFETY: this changes nothing.
        unsafe { asm!("mov.b32 {0}, {0};", inout(reg32) base, options(pure, nomem, nostack)) };
        base.wrapping_add(self.offset([rows, bytes / self.width * self.width]))
    }
}

/// `T` has 1, 2, 4, 8 or 16 bytes, and `address` is aligned to them.
#[inline(always)]
pub(super) fn load<T: Pod>(address: u32) -> T {
    let (word, low, high): (u32, u64, u64);
    // SAFETY: see above.
    unsafe {
        match const { size_of::<T>() } {
            1 => {
                asm!("ld.shared.u8 {}, [{}];", out(reg32) word, in(reg32) address, options(nostack));
                bits(word as u8)
            }
            2 => {
                asm!("ld.shared.u16 {}, [{}];", out(reg32) word, in(reg32) address, options(nostack));
                bits(word as u16)
            }
            4 => {
                asm!("ld.shared.b32 {}, [{}];", out(reg32) word, in(reg32) address, options(nostack));
                bits(word)
            }
            8 => {
                asm!("ld.shared.b64 {}, [{}];", out(reg64) low, in(reg32) address, options(nostack));
                bits(low)
            }
            _ => {
                asm!(
                    "ld.shared.v2.b64 {{{}, {}}}, [{}];",
                    out(reg64) low, out(reg64) high, in(reg32) address, options(nostack)
                );
                bits([low, high])
            }
        }
    }
}

/// As [`load`].
#[inline(always)]
pub(super) fn store<T: Pod>(address: u32, value: T) {
    macro_rules! store {
        ($type:literal, $class:ident, $value:expr) => {
            // SAFETY: see above.
            unsafe {
                asm!(concat!("st.shared.", $type, " [{}], {};"), in(reg32) address, in($class) $value, options(nostack))
            }
        };
    }
    match const { size_of::<T>() } {
        1 => store!("u8", reg16, u16::from(bits::<T, u8>(value))),
        2 => store!("u16", reg16, bits::<T, u16>(value)),
        4 => store!("b32", reg32, bits::<T, u32>(value)),
        8 => store!("b64", reg64, bits::<T, u64>(value)),
        _ => {
            let [low, high]: [u64; 2] = bits(value);
            // SAFETY: see above.
            unsafe {
                asm!("st.shared.v2.b64 [{}], {{{}, {}}};", in(reg32) address, in(reg64) low, in(reg64) high, options(nostack))
            }
        }
    }
}

/// Loads a value of any size, in whole words.
#[inline(always)]
pub(super) fn load_words<T: Pod>(address: u32) -> T {
    let mut words = Words::of(T::zeroed());
    for index in 0..size_of::<T>().div_ceil(4) {
        *words.at(index) = RawWord::new(load(address.wrapping_add(4 * index as u32)));
    }
    // SAFETY: any words are a `T`.
    unsafe { words.value.assume_init() }
}

/// Undoes [`load_words`].
#[inline(always)]
pub(super) fn store_words<T: Pod>(address: u32, value: T) {
    let mut words = Words::of(value);
    for index in 0..size_of::<T>().div_ceil(4) {
        // SAFETY: a `T` has no padding, and zeros follow it.
        store(address.wrapping_add(4 * index as u32), unsafe { words.at(index).assume_init() });
    }
}
