//! Loads and stores single elements, which may lie beyond a matrix's edge.
//!
//! With a branch around each, a thread's loads would wait for each other, and take long to compile.

use core::arch::asm;

use bytemuck::Pod;

/// Runs `$access` with the number of each word of a `T`, its type in PTX, and its class and types in Rust.
macro_rules! each_word {
    ($access:ident) => {
        for index in 0..size_of::<T>() / align_of::<T>().min(8) {
            match const { align_of::<T>() } {
                1 => $access!(index, "u8", reg16, u8 as u16),
                2 => $access!(index, "u16", reg16, u16 as u16),
                4 => $access!(index, "u32", reg32, u32 as u32),
                _ => $access!(index, "u64", reg64, u64 as u64),
            }
        }
    };
}

/// # Safety
/// The element is in device memory and can be read, if it exists.
#[inline(always)]
pub(in crate::tile) unsafe fn read_or_zero<T: Pod>((element, exists): (*mut T, bool)) -> T {
    let mut value = T::zeroed();
    macro_rules! load {
        ($index:ident, $type:literal, $class:ident, $word:ty as $register:ty) => {
            // SAFETY: the word is part of a `T` on both sides, and any bits are one.
            unsafe {
                let mut word: $register = 0;
                asm!(
                    concat!("{{ .reg .pred exists; setp.ne.u32 exists, {}, 0; @exists ld.global.", $type, " {}, [{}]; }}"),
                    in(reg32) u32::from(exists), inout($class) word,
                    in(reg64) element.cast::<$word>().wrapping_add($index), options(nostack)
                );
                (&raw mut value).cast::<$word>().add($index).write(word as $word)
            }
        };
    }
    each_word!(load);
    value
}

/// # Safety
/// The element is in device memory and can be written, if it exists.
#[inline(always)]
pub(in crate::tile) unsafe fn write_if<T: Pod>((element, exists): (*mut T, bool), value: T) {
    macro_rules! store {
        ($index:ident, $type:literal, $class:ident, $word:ty as $register:ty) => {
            // SAFETY: the word is part of a `T` on both sides, and a `T` has no padding.
            unsafe {
                asm!(
                    concat!("{{ .reg .pred exists; setp.ne.u32 exists, {}, 0; @exists st.global.", $type, " [{}], {}; }}"),
                    in(reg32) u32::from(exists), in(reg64) element.cast::<$word>().wrapping_add($index),
                    in($class) (&raw const value).cast::<$word>().add($index).read() as $register, options(nostack)
                )
            }
        };
    }
    each_word!(store);
}
