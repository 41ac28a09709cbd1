//! Brings the loops of Rust's iterators to the form of `a..b`, whose trips LLVM can count.
//!
//! Only such a loop is unrolled, and so has several loads in flight.

use anyhow::Result;
use sikl_proof::Relation::{Above, NotBelow};

use super::meaning::{Logic, RELATIONS};
use super::polynomial::{Polynomial, Polynomials};
use super::round::Round;
use crate::llvm::{Builder, Edge, Flow, Module, Target, Value, opcode};
use crate::nvptx::wrapper;

/// How deep an expression is copied.
const DEPTH: usize = 8;

pub(crate) fn make_countable(module: &Module<'_>) -> Result<()> {
    let kernel = wrapper::kernel(module)?;
    let (flow, mut has_changed) = (Flow::of(kernel), false);
    for round in kernel.blocks().into_iter().filter_map(|header| Round::at(header, &flow)) {
        if let Some(back) = flow.edge(round.latch, round.header) {
            has_changed |= assume_going_round(&round, back);
        }
        has_changed |= round
            .tests()
            .into_iter()
            .any(|test| !flow.is_check(test.from) && count(&round, test).is_some());
    }
    if has_changed {
        let passes = "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
                      loop(indvars,loop-unroll-full),sroa,instcombine<no-verify-fixpoint>,adce)";
        module.run(passes, &Target::neutral())?;
    }
    Ok(())
}

/// `a..=b` adds `i < b` to its counter, and `enumerate` moves its pointer unless that is at the end.
/// The loop goes round only if such a flag has one truth. So on the way round, and in the rest of
/// the test for it, the flag is a constant.
fn assume_going_round(round: &Round<'_>, back: Edge) -> bool {
    let (branch, mut has_changed) = (round.latch.terminator(), false);
    let builder = Builder::before(branch);
    let whole = std::iter::once((back.condition, back.holds));
    for (flag, holds) in whole.chain(Logic::parts(back.condition, back.holds)) {
        let truth = flag.ty().integer(holds.into());
        let assumed =
            |value| copied(value, &builder, DEPTH, &|part| (part == flag).then_some(truth));
        let mut is_used = false;
        for variable in round.header.phis() {
            for (place, (next, from)) in variable.incoming().into_iter().enumerate() {
                if from == round.latch {
                    variable.set_operand(place, assumed(next));
                    is_used |= variable.operands()[place] != next;
                }
            }
        }
        if is_used && flag != back.condition {
            // With the other truth the copies may be poison, which a `select` does not pass on.
            let (rest, leave) =
                (assumed(branch.condition()), flag.ty().integer((!back.holds).into()));
            let (yes, no) = if holds { (rest, leave) } else { (leave, rest) };
            // A flag that an earlier part guards may be poison where the loop ends.
            let flag =
                if is_unguarded(flag, back.condition, DEPTH) { flag } else { builder.freeze(flag) };
            branch.set_condition(builder.select(flag, yes, no));
        }
        has_changed |= is_used;
    }
    has_changed
}

/// Whether `value` is poison wherever `flag` is.
fn is_unguarded(flag: Value, value: Value, depth: usize) -> bool {
    let passed_on = || {
        let count = if value.is(opcode::SELECT) { 1 } else { usize::MAX };
        value.operands().into_iter().take(count)
    };
    flag == value
        || depth > 0 && is_plain(value) && passed_on().any(|it| is_unguarded(flag, it, depth - 1))
}

/// `chunks_exact` and a slice's `step_by` go round while what is left holds another step. Taking
/// that step from it cannot wrap, so they go round `left / step` times, by the first trip's `left`.
fn count(round: &Round<'_>, test: Edge) -> Option<()> {
    let Logic::Compare(relation, a, b) = Logic::of(test.condition, test.holds) else { return None };
    let (relation, left, least) =
        if round.is_fixed(b) { (relation, a, b) } else { (RELATIONS[relation].2, b, a) };
    let is_strict = match RELATIONS[relation].0 {
        _ if left.ty().width() != Some(64) || !round.is_fixed(least) => return None,
        Above => true,
        NotBelow => false,
        _ => return None,
    };
    // A slice's iterator has bytes left, and shifts them to get elements.
    let (bytes, shift) = match left.is(opcode::SHIFT_RIGHT).then(|| left.operands()) {
        Some(operands) => (operands[0], operands[1].constant().filter(|by| (0..32).contains(by))?),
        None => (left, 0),
    };
    let mut all = Polynomials::default();
    let step = all.of(least).plus(is_strict.into(), &Polynomial::constant(64, 1));
    let change = round.progression(&all.of(bytes), &mut all)?.change;
    let is_counted_down = change.plus(1 << shift, &step).as_constant() == Some(0);
    if !is_counted_down || step.as_constant().is_some_and(|step| step == 1) {
        return None;
    }
    if !is_known_at_first(left, round, DEPTH) {
        return None;
    }

    let (before, ty) = (Builder::before(round.from.terminator()), left.ty());
    let at_first = |part| match round.is_variable(part) {
        true => Some(round.start_and_next(part)?.0),
        false => round.is_fixed(part).then_some(part),
    };
    let first = copied_whole(left, &before, &at_first);
    // A divisor must not be poison, even if the loop is never entered.
    let step = before.binary(opcode::ADD, before.freeze(least), ty.integer(is_strict.into()));
    let has_step = before.is_below(ty.zero(), step);
    let rounds = before.binary(opcode::DIVIDE, first, before.select(has_step, step, ty.integer(1)));
    // Nothing is above the largest number. Nothing is below zero, and no loop outlasts 2^64 trips.
    let rounds = before.select(has_step, rounds, ty.integer(if is_strict { 0 } else { -1 }));

    let start = std::iter::once((ty.zero(), round.from));
    let (trip, branch) =
        (Builder::before(round.header.instructions()[0]).phi(ty, start), test.from.terminator());
    let builder = Builder::before(branch);
    let next = builder.binary(opcode::ADD, trip, ty.integer(1));
    for (_, from) in round.header.phis()[1].incoming() {
        if from != round.from {
            trip.add_incoming(next, from);
        }
    }
    let goes_on = builder.is_below(trip, rounds);
    let negation = goes_on.ty().integer((!test.holds).into());
    branch.set_condition(builder.binary(opcode::XOR, goes_on, negation));
    Some(())
}

/// Whether an instruction has no effect, cannot fault, and gives the same result each time.
fn is_plain(value: Value) -> bool {
    use opcode::*;
    let arithmetic = [ADD, SUBTRACT, MULTIPLY, SHIFT_LEFT, SHIFT_RIGHT, AND, OR, XOR];
    let others = [ZERO_EXTEND, SIGN_EXTEND, COMPARE, SELECT, ADDRESS, ADDRESS_TO_INTEGER];
    arithmetic.iter().chain(&others).any(|&plain| value.is(plain))
}

fn is_known_at_first(value: Value, round: &Round<'_>, depth: usize) -> bool {
    let are_operands_known =
        || value.operands().into_iter().all(|operand| is_known_at_first(operand, round, depth - 1));
    round.is_fixed(value)
        || round.is_variable(value)
        || (depth > 0 && is_plain(value) && are_operands_known())
}

/// A copy of every instruction of `value`, down to the parts that have a `replacement`.
fn copied_whole(
    value: Value,
    builder: &Builder,
    replacement: &dyn Fn(Value) -> Option<Value>,
) -> Value {
    replacement(value).unwrap_or_else(|| {
        let copy = |operand| copied_whole(operand, builder, replacement);
        builder.copy(value, &value.operands().into_iter().map(copy).collect::<Vec<_>>())
    })
}

/// `value`, with a copy of each plain instruction that uses a part which has a `replacement`.
fn copied(
    value: Value,
    builder: &Builder,
    depth: usize,
    replacement: &dyn Fn(Value) -> Option<Value>,
) -> Value {
    match replacement(value) {
        Some(other) => other,
        None if depth == 0 || !is_plain(value) => value,
        None => {
            let copy = |operand| copied(operand, builder, depth - 1, replacement);
            let operands: Vec<Value> = value.operands().into_iter().map(copy).collect();
            if operands == value.operands() { value } else { builder.copy(value, &operands) }
        }
    }
}
