//! Reads the numbers that a proof names out of a launch's parameter.

use std::marker::PhantomData;
use std::mem::offset_of;

use sikl_device::__private::{Header, Params};

/// Some of the bytes of a kernel's first parameter, padding and all.
#[derive(Clone, Copy)]
pub(crate) struct Captures<'a> {
    start: *const u8,
    /// Where they lie in the parameter.
    offset: usize,
    len: usize,
    _borrow: PhantomData<&'a ()>,
}

impl<'a> Captures<'a> {
    #[inline]
    pub(crate) fn of<A>(args: &'a A) -> Self {
        Captures::at(offset_of!(Params<A>, args), args)
    }

    pub(super) fn of_header(header: &'a Header) -> Self {
        Captures::at(0, header)
    }

    #[inline]
    fn at<T>(offset: usize, value: &'a T) -> Self {
        let start = std::ptr::from_ref(value).cast();
        Captures { start, offset, len: size_of::<T>(), _borrow: PhantomData }
    }

    /// The signed number of `bits` at `offset` in the parameter.
    #[inline]
    pub(super) fn number(self, bits: u8, offset: u16) -> i64 {
        let (mut value, len) = (0i64, usize::from(bits / 8).min(8));
        let offset = usize::from(offset).checked_sub(self.offset).filter(|at| at + len <= self.len);
        let offset = offset.expect("a proof reads only its kernel's parameter");
        // SAFETY: the bytes are inside the value. The kernel may load padding along with a field;
        // to the compiler, the assembly may have written any value there, so it is initialised.
        unsafe {
            let (from, to) = (self.start.add(offset), (&raw mut value).cast());
            // A length that is known spares nearly every number a call.
            if len == 8 {
                from.copy_to_nonoverlapping(to, 8)
            } else {
                from.copy_to_nonoverlapping(to, len)
            }
            std::arch::asm!("/* {} */", in(reg) &raw mut value, options(nostack, preserves_flags));
        }
        i64::from_le(value) << (64 - bits) >> (64 - bits)
    }
}
