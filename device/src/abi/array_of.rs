//! Builds a short array with no loop and no call, so that it can stay in registers.

use core::mem::{MaybeUninit, needs_drop};

pub(super) const LONGEST: usize = 32;

/// As [`core::array::from_fn`], which calls its closure from another unit of code generation. On
/// the CPU it is thus inlined only if it is tiny.
#[inline(always)]
pub fn array_of<T, const N: usize, F: FnMut(usize) -> T>(element: F) -> [T; N] {
    if const { cfg!(any(target_arch = "nvptx64", debug_assertions)) || needs_drop::<T>() } {
        core::array::from_fn(element)
    } else {
        unrolled(element)
    }
}

/// If `element` panics, the earlier ones are not dropped.
#[inline(always)]
fn unrolled<T, const N: usize>(mut element: impl FnMut(usize) -> T) -> [T; N] {
    let mut array = MaybeUninit::<[T; N]>::uninit();
    let first = array.as_mut_ptr().cast::<T>();
    if const { N > LONGEST } {
        for index in 0..N {
            // SAFETY: the index is within the array.
            unsafe { first.add(index).write(element(index)) };
        }
    }
    macro_rules! write {
        ($($index:literal)*) => {$(
            if const { N <= LONGEST && $index < N } {
                // SAFETY: the index is within the array.
                unsafe { first.add($index).write(element($index)) };
            }
        )*};
    }
    write!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    // SAFETY: either the loop or the steps have written each element.
    unsafe { array.assume_init() }
}

#[test]
fn each_element_is_made_once_and_in_order() {
    fn check<const N: usize>() {
        let mut calls = 0..;
        assert_eq!(unrolled::<_, N>(|k| (k, calls.next())), core::array::from_fn(|k| (k, Some(k))));
        assert_eq!(calls.start, N);
    }
    check::<0>();
    check::<1>();
    check::<LONGEST>();
    check::<{ LONGEST + 1 }>();
}
