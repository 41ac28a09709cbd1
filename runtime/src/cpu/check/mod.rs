//! The checking device.
//!
//! It runs a launch on one thread, group after group, so its findings are the same each time. That
//! order counts for nothing: two accesses race unless barriers or fences order them ([`order`]).
//! Each word of a cell has a short history to compare new accesses with ([`shadow`]).

mod calls;
mod finding;
mod order;
mod shadow;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;
use std::sync::atomic::Ordering;

use sikl_device::__private::{CellAccess, GroupCall, Observer, Seat, Touch};

use crate::schedule::Use;
use crate::{MemoryScope, Result};
use finding::{Finding, Place};
pub(super) use order::Item;
use order::{GroupOrder, Order};
use shadow::{Record, Shadow};

static OBSERVER: Observer = Observer { access, fence };

thread_local! {
    /// Set while this thread runs a checked launch.
    static CHECKER: RefCell<Option<Checker>> = const { RefCell::new(None) };
}

/// What the checker learns of a launch when it is submitted.
#[derive(Clone, Copy)]
pub(crate) struct Checks {
    /// A bit for each of the first buffers, set if it was discarded and has not been used since.
    discarded: u64,
}

impl Checks {
    pub(crate) fn of(uses: &[Use<'_>]) -> Checks {
        let is_discarded = |Use { region, .. }: &Use<'_>| {
            !region.bytes.is_empty()
                && region.storage.state.lock().segments.is_discarded(&region.bytes)
        };
        let bits =
            uses.iter().zip(0..u64::BITS).map(|(used, k)| u64::from(is_discarded(used)) << k);
        Checks { discarded: bits.sum() }
    }
}

#[derive(Default)]
struct Checker {
    /// By the address of each buffer, whether it starts out unwritten.
    is_discarded: BTreeMap<usize, bool>,
    order: Order,
    global: Shadow,
    local: Shadow,
    local_addresses: Range<usize>,
    finding: Option<Finding>,
    /// A read of unwritten memory. It is reported once the group is over, because the write may
    /// only be late, and then the race is the better report.
    unwritten: Option<Finding>,
}

/// Runs a launch on this thread under the checker. What it finds comes before the launch's own
/// error, of which it may be the cause. `buffers` are the launch's, and `id` names its work-items.
pub(super) fn watch(
    checks: Checks,
    buffers: &[u64],
    id: &dyn Fn(Item) -> Vec<usize>,
    launch: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let bit = |k| checks.discarded.unbounded_shr(k) & 1 == 1;
    let is_discarded =
        buffers.iter().zip(0..).map(|(&start, k)| (start as usize, bit(k))).collect();
    let outer = CHECKER.replace(Some(Checker { is_discarded, ..Checker::default() }));
    let mut result = Ok(());
    OBSERVER.watch(&mut || result = launch());
    let finding = CHECKER.replace(outer).and_then(|checker| checker.finding.or(checker.unwritten));
    finding.map_or(result, |finding| Err(finding.into_error(buffers, id)))
}

/// Calls `step` if this thread has a checker that has found nothing yet, and keeps what it finds.
fn check(step: impl FnOnce(&mut Checker) -> Result<(), Finding>) {
    CHECKER.with_borrow_mut(|checker| {
        if let Some(checker) = checker.as_mut().filter(|checker| checker.finding.is_none()) {
            checker.finding = step(checker).err();
        }
    });
}

pub(super) fn has_found() -> bool {
    CHECKER.with_borrow(|checker| checker.as_ref().is_some_and(|checker| checker.finding.is_some()))
}

/// Starts a group of `items` whose local memory is at `local`. Returns whether to go on.
pub(super) fn start_group(group: usize, items: usize, local: Range<usize>) -> bool {
    check(|checker| {
        checker.order.start_group(group, items);
        checker.local.clear();
        checker.local_addresses = local;
        checker.unwritten.take().map_or(Ok(()), Err)
    });
    !has_found()
}

/// What the checker knows of a group that is letting others run.
pub(super) struct ParkedGroup(GroupOrder, Shadow, Range<usize>);

/// Sets the running group aside, unless there is nothing left to check.
pub(super) fn park_group() -> Option<ParkedGroup> {
    let mut parked = None;
    check(|Checker { order, local, local_addresses, .. }| {
        parked = Some(ParkedGroup(take(&mut order.group), take(local), take(local_addresses)));
        Ok(())
    });
    parked
}

pub(super) fn resume_group(parked: ParkedGroup) {
    check(|checker| {
        ParkedGroup(checker.order.group, checker.local, checker.local_addresses) = parked;
        Ok(())
    });
}

/// Every group is at the grid's barrier or over.
pub(super) fn pass_grid_barrier() {
    check(|checker| {
        checker.order.grid_barrier();
        Ok(())
    });
}

/// The item at `rank` runs next.
pub(super) fn switch_to(rank: usize) {
    check(|checker| {
        checker.order.switch_to(rank);
        Ok(())
    });
}

/// The items from rank `first` on have met.
pub(super) fn meet(first: usize, seats: &[Seat]) {
    check(|Checker { order, .. }| {
        match calls::agreed(seats, |offset| order.item_at(first + offset))? {
            Some(GroupCall::Barrier | GroupCall::GridBarrier) => order.barrier(),
            Some(GroupCall::SubBarrier) => order.sub_group_barrier(first),
            _ => {}
        }
        Ok(())
    });
}

fn fence(ordering: Ordering, scope: MemoryScope) {
    check(|checker| {
        checker.order.fence(ordering, scope);
        Ok(())
    });
}

fn access(access: CellAccess) {
    check(|checker| {
        let CellAccess { address, bytes, word, touch, scope, at } = access;
        let Checker { order, local_addresses, .. } = checker;
        let (shadow, place) = match local_addresses.contains(&address) {
            true => (&mut checker.local, Place::Local(address - local_addresses.start)),
            false => (&mut checker.global, Place::Global(address)),
        };
        let starts_unwritten = || match place {
            Place::Local(_) => true,
            Place::Global(_) => {
                checker.is_discarded.range(..=address).next_back().is_some_and(|(_, &is)| is)
            }
        };
        let record = Record::new(order.now(), touch, scope, at);
        for offset in (0..bytes).step_by(word) {
            let (history, place) = (shadow.history(address + offset, word), place.plus(offset));
            if let Some(earlier) = history.race_with(&record, order) {
                return Err(Finding::Race { place, earlier, later: record });
            }
            if touch != Touch::Write && !history.is_written() && starts_unwritten() {
                checker.unwritten.get_or_insert(Finding::Unwritten { place, read: record });
            }
            history.add(record);
            order.pass_through(address + offset, touch, scope);
        }
        Ok(())
    });
}
