//! Runs a work-group whose items may wait anywhere, each on a stack of its own.
//!
//! A fiber runs items one after another until one waits in a group call, and then a new fiber takes
//! the rest. So a kernel without such calls needs a single fiber.

use std::ops::Range;

use corosensei::{Coroutine, Yielder};
use sikl_device::__private::{Needs, OnStack, Seats};

use super::check;
use super::groups::{self, Oversight};
use super::stacks::{Stack, Stacks};
use crate::Result;

type Fiber = Coroutine<(), (), (), Stack>;

/// Runs a group to its end, or until the launch has failed. `run_items` starts items on a stack.
pub(super) fn run(
    seats: &Seats,
    stacks: &mut Stacks,
    oversight: Oversight<'_>,
    run_items: &dyn Fn(OnStack<'_>),
) -> Result<()> {
    let (by_rank, announce) =
        (seats.by_rank(), oversight.is_checked.then_some(check::switch_to as _));
    // By rank. Dropping a fiber unwinds it, which is how a panic releases the items that wait.
    let (mut fibers, mut first) = (Vec::<Option<Fiber>>::new(), 0);
    while first < by_rank.len() {
        let start = move |yielder: &Yielder<(), ()>, ()| {
            run_items(OnStack { first, yielder, announce });
        };
        let stack = stacks.take(if first == 0 { 1 } else { by_rank.len() - first })?;
        // SAFETY: every fiber ends or is dropped before the values that it borrows.
        let mut fiber = unsafe { Fiber::with_stack_unchecked(stack, start) };
        if fiber.resume(()).as_yield().is_none() {
            stacks.put_back(fiber.into_stack());
            break;
        }
        first += by_rank[first..].iter().take_while(|seat| seat.needs() == Needs::NOTHING).count();
        fibers.resize_with(by_rank.len(), || None);
        fibers[first] = Some(fiber);
        first += 1;
    }
    if fibers.is_empty() {
        return Ok(());
    }

    groups::run(seats, oversight, &mut |lanes: Range<usize>, awaited| {
        let mut all = Needs::NOTHING;
        for rank in lanes {
            let (seat, place) = (&by_rank[rank], &mut fibers[rank]);
            if let (Some(awaited), Some(fiber)) = (awaited, &mut *place)
                && seat.needs().has(awaited)
            {
                if let Some(announce) = announce {
                    announce(rank);
                }
                seats.set_running(rank);
                seat.release();
                if fiber.resume(()).as_yield().is_none()
                    && let Some(fiber) = place.take()
                {
                    stacks.put_back(fiber.into_stack());
                }
            }
            all = all | seat.needs();
        }
        all
    });
    Ok(())
}
