//! Runs all the work-groups of a launch at once, so that they can meet at a barrier.
//!
//! Each group has a fiber, under which its items have theirs. They take turns on one thread.

use corosensei::{Coroutine, Yielder};

use super::groups::{Oversight, Turn};
use super::stacks::Stack;
use super::{check, panics};
use crate::Result;

/// Calls `run_group` for each of `groups`. A failure is left in `oversight`, where it ends them all.
pub(super) fn run_together(
    groups: usize,
    oversight: Oversight<'_>,
    run_group: &dyn Fn(usize, Oversight<'_>) -> Result<()>,
) -> Result<()> {
    let start = |group| {
        let run = move |yielder: &Yielder<(), Turn>, ()| {
            let give_way = |turn| {
                let parked = oversight.is_checked.then(check::park_group).flatten();
                yielder.suspend(turn);
                parked.into_iter().for_each(check::resume_group);
            };
            if !oversight.has_failed()
                && let Err(error) =
                    run_group(group, Oversight { grid: Some(&give_way), ..oversight })
            {
                oversight.failure.get_or_init(|| error);
            }
        };
        // SAFETY: every fiber ends or is dropped before the values that it borrows.
        Ok((unsafe { Coroutine::with_stack_unchecked(Stack::new()?, run) }, Turn::Pause))
    };
    let mut fibers = (0..groups).map(start).collect::<Result<Vec<_>>>()?;
    // The groups' own catches overlap without nesting, and none may end the quiet for another.
    panics::quietly(|| {
        while !fibers.is_empty() {
            let is_met = fibers.iter().all(|(_, turn)| *turn == Turn::Barrier);
            if is_met && oversight.is_checked {
                check::pass_grid_barrier();
            }
            fibers.retain_mut(|(fiber, turn)| {
                let waits = *turn == Turn::Barrier && !is_met;
                waits || fiber.resume(()).as_yield().map(|next| *turn = next).is_some()
            });
        }
    });
    Ok(())
}
