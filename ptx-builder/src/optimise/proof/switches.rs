//! Gives each check that a form keeps a switch, which a launch turns off if it proves that one check.
//!
//! The argument is that of the whole proof: up to the first check that would fail, the kernel runs
//! alike with any switches, and a check whose switch is off is not that one.

use sikl_proof::{Check, Proof};

use super::MOST_STEPS;
use super::meaning::Logic;
use super::ranges::Ranges;
use crate::llvm::{Block, Builder, Edge, Flow, Value, opcode};
use crate::optimise::reach::reached_from;

/// The checks of a kernel that gets no switches.
pub(crate) fn list_checks(kernel: Value, depend_on_data: bool) -> Vec<Check> {
    let unswitched = |edge| describe(edge, depend_on_data, None);
    sorted(Flow::of(kernel).checks().into_iter().filter(can_fail).map(unswitched).collect())
}

/// The kernel's checks, and the failure that each switch stands for.
pub(crate) fn add_switches(kernel: Value) -> (Vec<Check>, Proof) {
    let flow = Flow::of(kernel);
    let mut ranges = Ranges::new(kernel, &flow);
    let edges = flow.checks().into_iter().filter(can_fail);
    let checks: Vec<_> = edges.map(|edge| (edge, ranges.failure(edge))).collect();
    let steps = ranges.finish();
    let (is_bounded, is_affordable) =
        (steps.bounded(), steps.affordable(checks.iter().map(|&(_, failure)| failure)));
    let (checks, costly): (Vec<_>, Vec<_>) =
        checks.into_iter().partition(|&(_, failure)| is_affordable[failure]);
    // A proof lists its failures in this order too.
    let mut failures: Vec<_> = checks.iter().map(|&(_, failure)| failure).collect();
    failures.sort_unstable();
    failures.dedup();
    let proof = steps.needed_by(&failures);
    if proof.steps.len() > MOST_STEPS {
        return (list_checks(kernel, false), Proof::default());
    }

    let start = Builder::before(kernel.instructions()[0]);
    let truth = kernel.ty().of_width(1);
    let switch = |n| start.assembly(truth, &sikl_proof::switch_line("$0", n), "=b");
    let switches: Vec<Value> = (0..failures.len()).map(switch).collect();
    let unswitched = |(edge, failure): (Edge, usize)| describe(edge, !is_bounded[failure], None);
    let mut listed: Vec<_> = costly.into_iter().map(unswitched).collect();
    for (edge, failure) in checks {
        let (number, branch) =
            (failures.partition_point(|&it| it < failure), edge.from.terminator());
        let builder = Builder::before(branch);
        branch.set_condition(if edge.holds {
            builder.binary(opcode::AND, edge.condition, switches[number])
        } else {
            let is_off = builder.binary(opcode::XOR, switches[number], truth.integer(1));
            builder.binary(opcode::OR, edge.condition, is_off)
        });
        listed.push(describe(edge, !is_bounded[failure], Some(number)));
    }
    (sorted(listed), proof)
}

fn can_fail(edge: &Edge) -> bool {
    edge.condition.constant().is_none_or(|truth| (truth != 0) == edge.holds)
        && !follows_a_peer(edge)
}

/// Whether the thread only leaves because a count shows that another has failed, as in a reduction.
fn follows_a_peer(edge: &Edge) -> bool {
    let calls = |value: Value, prefix: &str| {
        value.is_instruction() && value.callee().is_some_and(|it| it.name().starts_with(prefix))
    };
    let Logic::Compare(_, count, _) = Logic::of(edge.condition, edge.holds) else { return false };
    let is_silent = |it: Value| !it.is(opcode::CALL) || calls(it, "llvm.");
    let onward = || reached_from([edge.from.successors()[usize::from(!edge.holds)]]);
    ["llvm.nvvm.vote.ballot", "llvm.nvvm.barrier.cta.red"].iter().any(|name| calls(count, name))
        && onward().into_iter().flat_map(Block::instructions).all(is_silent)
}

fn describe(edge: Edge, depends_on_data: bool, switch: Option<usize>) -> Check {
    // LLVM drops the line of an instruction that it has made of two.
    let failure = edge.from.successors()[usize::from(!edge.holds)].terminator();
    let sources = [edge.from.terminator(), edge.condition, failure];
    let mut places =
        sources.into_iter().filter(|it| it.is_instruction()).flat_map(Value::locations);
    let place = places.find(|at| at.is_users() && at.position().line > 0);
    let (file, line) = place.map(|at| (at.file(), at.position().line)).unwrap_or_default();
    Check { file, line, depends_on_data, switch }
}

fn sorted(mut checks: Vec<Check>) -> Vec<Check> {
    checks.sort();
    checks.dedup();
    checks
}
