//! Builds the arrays of captures that each work-item gets.

/// As [`core::array::from_fn`]. An optimised build for the CPU has no loop and no call for a short
/// array, since either would keep its elements in memory, to be written again for each item.
#[inline(always)]
pub(super) fn array_of<T, const N: usize>(element: impl FnMut(usize) -> T) -> [T; N] {
    if cfg!(any(target_arch = "nvptx64", debug_assertions)) || N > 32 {
        return core::array::from_fn(element);
    }
    let (mut element, mut array) = (element, core::mem::MaybeUninit::<[T; N]>::uninit());
    macro_rules! write {
        ($($index:literal)*) => {$(
            if const { $index < N } {
                // SAFETY: the index is within the array.
                unsafe { array.as_mut_ptr().cast::<T>().add($index).write(element($index)) };
            }
        )*};
    }
    write!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    // SAFETY: all of its at most 32 elements were written.
    unsafe { array.assume_init() }
}
