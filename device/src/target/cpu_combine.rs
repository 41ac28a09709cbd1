//! Reductions and scans on the CPU, in one meeting of the items.
//!
//! Each item leaves its value at its seat, and the first to go on works out every result. It joins
//! the same runs of values as the steps in `group.rs`, so floats round as they do on a GPU.

extern crate alloc;

use alloc::vec::Vec;
use core::any::Any;
use core::cell::Cell;
use core::ptr::NonNull;

use super::{Needs, Peers};
use crate::group::LANES;

/// Which values an item's result is made of.
#[derive(Clone, Copy)]
pub(crate) enum Combination<T> {
    All,
    UpToOwn,
    /// The first item gets this value.
    BelowOwn(T),
}

/// An item's value, which its result replaces, and its operator.
pub(super) struct Share<T> {
    pub(super) value: Cell<T>,
    combine: NonNull<dyn Fn(T, T) -> T>,
}

impl<T: Copy + 'static> Share<T> {
    #[inline(always)]
    pub(super) fn new(value: T, combine: &dyn Fn(T, T) -> T) -> Self {
        // SAFETY: only a raw pointer's lifetime changes. `Peers::offer` asks that it stay valid.
        let combine = unsafe {
            core::mem::transmute::<NonNull<dyn Fn(T, T) -> T + '_>, NonNull<dyn Fn(T, T) -> T>>(
                NonNull::from(combine),
            )
        };
        Share { value: Cell::new(value), combine }
    }
}

impl Peers<'_> {
    /// Leaves `share` for whichever item of `group` goes on first.
    ///
    /// # Safety
    /// The item now waits, and then calls [`settle`](Self::settle). `share` and its operator stay
    /// until then, or the seats are not used again. The operator makes no group call.
    #[inline(always)]
    pub(super) unsafe fn offer<T: 'static>(self, group: Needs, share: &Share<T>) {
        self.seat.needs.set(group);
        self.seat.share.set(Some(NonNull::from(share as &dyn Any)));
    }

    /// Gives every item of `group` its result, unless another has done that.
    #[inline(always)]
    pub(super) fn settle<T: Copy + 'static>(
        self,
        (group, rank): (Needs, usize),
        combination: Combination<T>,
        combine: &impl Fn(T, T) -> T,
    ) {
        if self.seat.share.get().is_some() {
            self.settle_all((group, rank), combination, combine);
        }
    }

    #[inline(never)]
    fn settle_all<T: Copy + 'static, Combine: Fn(T, T) -> T>(
        self,
        (group, own): (Needs, usize),
        combination: Combination<T>,
        combine: &Combine,
    ) {
        let (ranks, shares) = self.take_shares::<T>(group, own);
        let mut values: Vec<T> = shares.iter().map(|share| share.value.get()).collect();
        let combine = |by: usize, low, high| {
            self.host.seats.set_running(ranks[by]);
            match size_of::<Combine>() {
                // An operator that captures nothing is the same for every item.
                0 => combine(low, high),
                // SAFETY: its item has not gone on yet.
                _ => unsafe { shares[by].combine.as_ref()(low, high) },
            }
        };
        match combination {
            Combination::All => reduce(&mut values, combine),
            Combination::UpToOwn => scan(&mut values, None, combine),
            Combination::BelowOwn(identity) => scan(&mut values, Some(identity), combine),
        }
        shares.iter().zip(values).for_each(|(share, value)| share.value.set(value));
        self.host.seats.set_running(own);
    }

    /// The shares of type `T` from rank `own` on. Items that have returned are left out.
    fn take_shares<T: 'static>(&self, group: Needs, own: usize) -> (Vec<usize>, Vec<&Share<T>>) {
        let seats = self.host.seats.by_rank();
        let lanes_end = seats.len().min((own / LANES + 1) * LANES);
        let end = if group == Needs::SUB_GROUP { lanes_end } else { seats.len() };
        let (mut ranks, mut shares) =
            (Vec::with_capacity(end - own), Vec::with_capacity(end - own));
        for (rank, seat) in (own..).zip(&seats[own..end]) {
            if (rank == own || seat.needs() == group)
                && let Some(share) = seat.share.get()
                // SAFETY: its item waits, and cannot go on before the caller waits or returns.
                && let Some(share) = unsafe { share.as_ref() }.downcast_ref()
            {
                seat.share.set(None);
                ranks.push(rank);
                shares.push(share);
            }
        }
        (ranks, shares)
    }
}

/// Replaces each value by the total. `combine` is told whose step it is.
#[inline]
fn reduce<T: Copy>(values: &mut [T], combine: impl Fn(usize, T, T) -> T) {
    let mut distance = 1;
    while distance < values.len() {
        for low in (0..values.len() - distance).step_by(2 * distance) {
            // The first sub-group joins the totals of all.
            let by = if distance < LANES { low } else { low / LANES };
            values[low] = combine(by, values[low], values[low + distance]);
        }
        distance *= 2;
    }
    values.fill(values[0]);
}

/// A scan, which is exclusive if it has an `identity`.
#[inline]
fn scan<T: Copy>(values: &mut [T], identity: Option<T>, combine: impl Fn(usize, T, T) -> T) {
    let has_several = values.len() > LANES;
    // Growing it would take a lock of the allocator's, for which threads then queue.
    let mut totals = Vec::with_capacity(if has_several { LANES } else { 0 });
    for (id, lanes) in values.chunks_mut(LANES).enumerate() {
        scan_lanes(lanes, id * LANES, &combine);
        totals.extend(lanes.last().copied().filter(|_| has_several));
    }
    scan_lanes(&mut totals, 0, &combine);
    for (id, lanes) in values.chunks_mut(LANES).enumerate() {
        let before = id.checked_sub(1).map(|previous| totals[previous]);
        if let Some(identity) = identity {
            lanes.copy_within(..lanes.len() - 1, 1);
            lanes[0] = before.unwrap_or(identity);
        }
        let Some(before) = before else { continue };
        let first = usize::from(identity.is_some());
        for (lane, value) in (first..).zip(&mut lanes[first..]) {
            *value = combine(id * LANES + lane, before, *value);
        }
    }
}

/// An inclusive scan over one sub-group, in steps of doubling distance.
#[inline]
fn scan_lanes<T: Copy>(values: &mut [T], first: usize, combine: &impl Fn(usize, T, T) -> T) {
    let mut distance = 1;
    while distance < values.len() {
        for lane in (distance..values.len()).rev() {
            values[lane] = combine(first + lane, values[lane - distance], values[lane]);
        }
        distance *= 2;
    }
}
