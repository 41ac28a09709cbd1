//! Takes the index checks out of a kernel, and writes down what a launch must prove to run it so.
//!
//! A check costs more than its comparison: no load can start before it, and its loop does not
//! unroll. Most indices depend only on ids, loop counters and captures, so the host can bound them
//! for a whole launch at once. The crate `sikl-proof` does that with the steps made here.
//!
//! The argument is by the first check that would fail: up to it, both variants run alike, so its
//! operands lie in the intervals that the steps give, and those rule its failure out.
//!
//! Each step holds every value that its integer has in any work-item, unless that value is poison.
//! Poison needs no cover, since a branch on it was undefined before. So no flag such as `nuw` is
//! relied on, and every operation is taken to wrap.

mod bounded;
mod counted;
mod narrow;
mod parts;
mod ranges;
mod relations;
mod steps;
mod switches;

use super::meaning;
use crate::llvm::{Flow, Module, Value};
use crate::model::Proof;
use narrow::Indices;
use ranges::Ranges;
pub(crate) use switches::{add_switches, list_checks};

/// More steps than this would take the host longer than most kernels run.
const MOST_STEPS: usize = 4000;

/// Removes the checks of `kernel` that do not depend on data, and narrows its indices. `None` if it
/// has no such check.
pub(crate) fn remove_checks(module: &Module<'_>, kernel: Value) -> Option<Proof> {
    let flow = Flow::of(kernel);
    let mut ranges = Ranges::new(kernel, &flow);
    let checks: Vec<_> =
        flow.checks().into_iter().map(|check| (check, ranges.failure(check))).collect();
    let mut indices = Indices::find(kernel, &mut ranges);
    let mut steps = ranges.finish();

    let mut is_bounded = steps.bounded();
    let is_affordable = steps.affordable(checks.iter().map(|it| it.1).filter(|&it| is_bounded[it]));
    is_bounded.iter_mut().zip(is_affordable).for_each(|(it, is_affordable)| *it &= is_affordable);
    let (removable, mut failures): (Vec<_>, Vec<_>) =
        checks.into_iter().filter(|&(_, failure)| is_bounded[failure]).unzip();
    failures.extend(indices.keep_bounded(&is_bounded, &mut steps));
    let proof = steps.needed_by(&failures);
    if removable.is_empty() || proof.steps.len() > MOST_STEPS {
        return None;
    }
    for check in removable {
        let branch = check.from.terminator();
        branch.set_condition(check.condition.ty().integer((!check.holds).into()));
    }
    indices.rewrite(module);
    Some(proof)
}
