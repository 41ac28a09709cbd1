//! Joins the values of neighbouring lanes that are for one cell, as sorted particles give them.
//!
//! Only the lanes that happen to arrive together take part, so none waits for one that has exited
//! or is in another branch. They all take the same way through the votes and the shuffles.

use core::marker::PhantomData;

use super::{Loan, deposit, join};
use crate::operator::{Native, Operator};
use crate::{AtomicNumber, Cell};

unsafe extern "C" {
    safe fn sikl_rank_in_warp() -> u32;
    safe fn sikl_block_number() -> u32;
    safe fn sikl_present_lanes() -> u32;
    // Every one of `lanes` makes the same call. A word from any other lane is unspecified.
    fn sikl_ballot_among(lanes: u32, condition: u32) -> u32;
    fn sikl_shuffle_among(lanes: u32, word: u32, lane: u32) -> u32;
}

#[derive(Clone, Copy)]
pub(super) struct Helper<'item>(PhantomData<&'item ()>);

impl Helper<'_> {
    /// Moves `data` to this block's copy.
    ///
    /// # Safety
    /// `data` leads to as many copies as the loan says.
    #[inline(always)]
    pub(super) unsafe fn new<T, Op: Operator<T>>(loan: Loan, data: &mut *mut T) -> Self {
        if const { matches!(Op::NATIVE, Native::Sum) } {
            let offset = (sikl_block_number() & loan.last_copy).wrapping_mul(loan.stride);
            // SAFETY: passed on from the caller.
            *data = unsafe { data.byte_add(offset as usize) };
        }
        Helper(PhantomData)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn combine<T: AtomicNumber>(
        self,
        cell: &Cell<T>,
        mut value: T,
        op: &impl Operator<T>,
    ) {
        let (lanes, own) = (sikl_present_lanes(), sikl_rank_in_warp() % 32);
        // SAFETY: all of `lanes` are here, and only what they have voted on decides which calls
        // follow. One whose operator panics has exited, which the hardware allows.
        let (ballot, shuffle) = unsafe {
            (
                |condition: bool| sikl_ballot_among(lanes, condition.into()),
                |word: u64, lane: u32| u64::from(sikl_shuffle_among(lanes, word as u32, lane % 32)),
            )
        };
        let (address, before) = (cell.as_ptr().addr() as u64, own.wrapping_sub(1));
        let (low, high) = (address & u64::from(u32::MAX), address >> 32);

        // A bit for each lane whose cell is that of the lane before it.
        let mut followers = ballot(shuffle(low, before) == low) & (lanes << 1);
        if followers != 0 {
            followers &= ballot(shuffle(high, before) == high);
            // Each lane has joined `reach` values from its own on, or all up to the end of its run.
            // A bit of `runs` starts that many followers.
            let (mut runs, mut reach) = (followers, 1u32);
            while runs != 0 {
                let (word, from) = (T::__to_word(value), own.wrapping_add(reach));
                let mut other = shuffle(word, from);
                if size_of::<T>() > size_of::<u32>() {
                    other |= shuffle(word >> 32, from) << 32;
                }
                if (runs >> own) & 2 != 0 {
                    value = join(op, value, T::__from_word(other));
                }
                (runs, reach) = (runs & runs.wrapping_shr(reach), reach << 1);
            }
        }
        if (followers >> own) & 1 == 0 {
            deposit(cell, value, op);
        }
    }
}
