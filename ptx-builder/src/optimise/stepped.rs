//! Makes `(start..END).step_by(STEP)` go round while its variable is below `END`, as a `while` would.
//!
//! The iterator counts `(END - start).div_ceil(STEP)` trips. With constants, LLVM narrows and folds that
//! division until no proof can connect it with `END`. The two tests agree, since `END + STEP` cannot wrap.

use sikl_proof::Relation::{self, Above, Below};

use super::meaning::{Logic, RELATIONS};
use super::round::Round;
use crate::llvm::{Block, Builder, Edge, Flow, Value, opcode};

struct Span {
    start: Value,
    end: Value,
    step: i64,
}

/// For code that has only been inlined, whose loops still test at their start.
pub(super) fn test_the_variable(kernel: Value) {
    let flow = Flow::of(kernel);
    for round in kernel.blocks().into_iter().filter_map(|header| Round::at(header, &flow)) {
        for test in round.tests().into_iter().filter(|it| it.from == round.header && it.holds) {
            if let Some((variable, end)) = limit(&round, test, &flow) {
                let branch = test.from.terminator();
                branch.set_condition(Builder::before(branch).is_below(variable, end));
            }
        }
    }
}

/// The variable, and the constant that it is below just if `test` passes.
fn limit(round: &Round<'_>, test: Edge, flow: &Flow) -> Option<(Value, Value)> {
    let trips = trips(round, test)?;
    let Span { start, end, step } = span(inside(trips, opcode::TRUNCATE), flow)?;
    // Constants are read as signed, so neither has its top bit set.
    let fits = end.constant()? >= 0 && step > 0 && trips.ty().width() >= end.ty().width();
    let is_stepped = |&it: &Value| movement(round, it) == Some((start, step));
    Some((round.header.phis().into_iter().find(is_stepped).filter(|_| fits)?, end))
}

/// The number that the loop counts down from, or up to.
fn trips(round: &Round<'_>, test: Edge) -> Option<Value> {
    if let Some((counter, zero)) = compared(test, Above) {
        let (first, change) = movement(round, counter)?;
        return (change == -1 && zero.constant() == Some(0)).then_some(first);
    }
    let (counter, count) = compared(test, Below)?;
    let (first, change) = movement(round, counter)?;
    (change == 1 && first.constant() == Some(0) && round.is_fixed(count)).then_some(count)
}

/// If `trips` is `if start < end { (end - start).div_ceil(step) } else { 0 }`.
fn span(trips: Value, flow: &Flow) -> Option<Span> {
    let arms = trips.is(opcode::PHI).then(|| trips.incoming()).filter(|arms| arms.len() == 3)?;
    let arm = |is_it: &dyn Fn(Value) -> bool| arms.iter().copied().find(|&(value, _)| is_it(value));
    let (_, choosing) = arm(&|it| it.constant() == Some(0))?;
    let (quotient, dividing) = arm(&|it| it.is(opcode::DIVIDE))?;
    let (_, rounding) = arm(&|it| with_constant(it, opcode::ADD) == Some((quotient, 1)))?;

    let entered = |block: Block, from: Block, relation| {
        compared(
            flow.edge(flow.only_predecessor(block).filter(|&it| it == from)?, block)?,
            relation,
        )
    };
    let (start, end) = entered(dividing, choosing, Below)?;
    let (rest, zero) = entered(rounding, dividing, Above)?;
    let (distance, step) = with_constant(quotient, opcode::DIVIDE)?;
    let difference = inside(distance, opcode::ZERO_EXTEND);
    let is_exact = with_constant(rest, opcode::REMAINDER) == Some((distance, step))
        && zero.constant() == Some(0)
        && difference.is(opcode::SUBTRACT)
        && difference.operands() == [end, start];
    is_exact.then_some(Span { start, end, step })
}

/// A variable's first value, and the constant that each trip adds.
fn movement(round: &Round<'_>, variable: Value) -> Option<(Value, i64)> {
    let (first, next) =
        round.start_and_next(Some(variable).filter(|&it| round.is_variable(it))?)?;
    let taken =
        || with_constant(next, opcode::SUBTRACT).map(|(from, by)| (from, by.wrapping_neg()));
    let (from, change) = with_constant(next, opcode::ADD).or_else(taken)?;
    (from == variable).then_some((first, change))
}

fn compared(edge: Edge, wanted: Relation) -> Option<(Value, Value)> {
    let Logic::Compare(relation, a, b) = Logic::of(edge.condition, edge.holds) else { return None };
    (RELATIONS[relation].0 == wanted).then_some((a, b))
}

fn with_constant(value: Value, operation: u32) -> Option<(Value, i64)> {
    let operands = value.is(operation).then(|| value.operands())?;
    Some((operands[0], operands[1].constant()?))
}

/// The operand of a `cast`, or any other value itself.
fn inside(value: Value, cast: u32) -> Value {
    if value.is(cast) { value.operands()[0] } else { value }
}
