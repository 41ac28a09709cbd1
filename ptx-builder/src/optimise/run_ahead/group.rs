//! Writes the loop that runs a group of steps at a time.

use std::collections::HashMap;

use super::chain::Chain;
use super::early::Early;
use super::schedule::Schedule;
use crate::llvm::{Block, Builder, Flow, Module, Value, opcode};

/// One block of the new loop, with what must hold to go on from it.
struct Round {
    block: Block,
    builder: Builder,
    /// No step leaves the loop. Where one does, the conditions after it may be poison, so they are
    /// joined by `select` in the order of the steps: the first that fails then decides.
    stays: Value,
    /// The next round's loads are inside their buffers. It is never poison.
    is_inside: Value,
}

/// One step's copies of the loop's values.
#[derive(Default)]
struct Copies(HashMap<Value, Value>);

impl Copies {
    fn of(&self, value: Value) -> Value {
        self.0.get(&value).copied().unwrap_or(value)
    }
}

/// Puts the new loop between the chain's entry and its header, and gives the chain a new entry.
pub(super) fn put_before(chain: &mut Chain, schedule: &Schedule, flow: &Flow, module: &Module<'_>) {
    let (header, latch, phis) = (chain.header(), chain.latch(), chain.header().phis());
    let at = latch.terminator();
    let [yes, no] = [1, 0].map(|truth| at.ty().of_width(1).integer(truth));
    let (later_steps, strides) = even_parts(chain, schedule, flow);
    let count = schedule.steps.len() as i64;
    let new_round = || {
        let block = header.new_before();
        Round { block, builder: Builder::at_end(block, at), stays: yes, is_inside: yes }
    };
    let mut rounds: Vec<Round> = (0..schedule.rounds).map(|_| new_round()).collect();
    let (rest, slow) = (new_round(), new_round());
    let first = rounds[0].block;

    let variable = |&phi: &Value| {
        let start = (chain.start_and_next(phi).0, chain.entry);
        rounds[0].builder.phi(phi.ty(), [start].into_iter())
    };
    let variables: Vec<Value> = phis.iter().map(variable).collect();
    // Where the steps can be counted, one comparison stands for all their tests of the loop's end.
    let steps_left = later_steps.map(|later| {
        let Round { builder, stays, .. } = &mut rounds[0];
        let left = builder.phi(later.ty(), [(later, chain.entry)].into_iter());
        *stays = builder.is_below(later.ty().integer(count - 2), left);
        left
    });
    let mut spans = HashMap::new();
    // The group's very last branch is taken for real, so that the loop may end with a group.
    let last_edge = chain.onward.last().filter(|edge| edge.from == latch);
    let (mut values, mut copies) = (variables.clone(), Copies::default());
    for (step, ahead) in schedule.steps.iter().enumerate() {
        copies = Copies(phis.iter().copied().zip(values).collect());
        for value in chain.body().into_iter().filter(|&value| !declares_scope(value)) {
            let operands: Vec<_> = value.operands().into_iter().map(|old| copies.of(old)).collect();
            let copy = match (ahead.get(&value), schedule.buffers.get(&value), value.callee()) {
                (Some(&round), Some(&buffer), _) => {
                    // The first step tests for all, if the load moves evenly.
                    let stride = strides.get(&value).copied();
                    if step == 0 || stride.is_none() {
                        let size = module.size_of(value.ty()) as i64;
                        let span = (operands[0], size + stride.unwrap_or(0) * (count - 1));
                        let Round { builder, is_inside, .. } = &mut rounds[round - 1];
                        let (offset, fits) = buffer.locate(value, span, builder);
                        *is_inside = builder.binary(opcode::AND, *is_inside, fits);
                        spans.insert(value, offset);
                    }
                    let further = stride.unwrap_or(0) * step as i64;
                    buffer.read(value, spans[&value], further, &rounds[round].builder)
                }
                // A new call has no attribute that would make poison a fault.
                (Some(&round), _, Some(callee)) => {
                    rounds[round].builder.call(callee, &operands[..operands.len() - 1])
                }
                (Some(&round), ..) => rounds[round].builder.copy(value, &operands),
                (None, ..) => rest.builder.copy(value, &operands),
            };
            if copy.is_instruction() {
                // What these say holds within one step only.
                ["alias.scope", "noalias"].into_iter().for_each(|name| copy.remove_metadata(name));
            }
            copies.0.insert(value, copy);
        }
        let is_cut_short =
            steps_left.is_some() || step + 1 == schedule.steps.len() && last_edge.is_some();
        for edge in &chain.onward[..chain.onward.len() - usize::from(is_cut_short)] {
            let Round { builder, stays, .. } =
                &mut rounds[*ahead.get(&edge.condition).unwrap_or(&0)];
            let flip = if edge.holds { no } else { yes };
            let goes_on = builder.binary(opcode::XOR, copies.of(edge.condition), flip);
            *stays = builder.select(*stays, goes_on, no);
        }
        values = phis.iter().map(|&phi| copies.of(chain.start_and_next(phi).1)).collect();
    }

    for (index, Round { builder, stays, is_inside, .. }) in rounds.iter().enumerate() {
        // `stays` is poison only if an earlier step leaves the loop, which another round will see:
        // the first condition to fail uses only values that the old loop would have computed too.
        let passes = builder.binary(opcode::AND, builder.freeze(*stays), *is_inside);
        builder.branch(passes, rounds.get(index + 1).unwrap_or(&rest).block, slow.block);
    }
    variables.iter().zip(values).for_each(|(phi, next)| phi.add_incoming(next, rest.block));
    if let Some(left) = steps_left {
        let next = rest.builder.binary(opcode::SUBTRACT, left, left.ty().integer(count));
        left.add_incoming(next, rest.block);
    }
    match last_edge {
        Some(edge) => {
            // Values leave a loop only through the phis of its exits, so these are all to mend.
            let exit = latch.successors()[usize::from(edge.holds)];
            let (taken, other) = if edge.holds { (first, exit) } else { (exit, first) };
            rest.builder.branch(copies.of(edge.condition), taken, other);
            for phi in exit.phis() {
                let handed_out = phi.incoming().into_iter().filter(|(_, from)| *from == latch);
                handed_out.for_each(|(value, _)| phi.add_incoming(copies.of(value), rest.block));
            }
        }
        None => rest.builder.jump(first),
    }

    slow.builder.jump(header);
    Builder::before(chain.entry.terminator()).jump(first);
    chain.entry.terminator().erase();
    // LLVM's C interface cannot change the block that a phi's value comes from.
    for (&phi, start) in phis.iter().zip(variables) {
        let incoming = [(start, slow.block), (chain.start_and_next(phi).1, latch)];
        let new = Builder::before(phi).phi(phi.ty(), incoming.into_iter());
        phi.replace_by(new);
        phi.erase();
        let tested = chain.onward.iter_mut().filter(|edge| edge.condition == phi);
        tested.for_each(|edge| edge.condition = new);
    }
    chain.entry = slow.block;
}

/// How many steps follow the first, and by how many bytes each early load moves on in a step, as far
/// as those are known.
fn even_parts(
    chain: &Chain,
    schedule: &Schedule,
    flow: &Flow,
) -> (Option<Value>, HashMap<Value, i64>) {
    let (steps, mut early) = (chain.as_loop(flow), Early::new(chain.entry, &chain.blocks));
    // It is poison only if a check fails in the first step, and then no group runs.
    let later = steps.later_steps(flow, &mut early).map(|later| early.builder.freeze(later));
    let stride = |load: Value| {
        let bytes = steps.byte_stride(load.operands()[0], &mut early)?.constant()?;
        let is_usable = (0..1 << 20).contains(&bytes) && bytes % i64::from(load.alignment()) == 0;
        is_usable.then_some((load, bytes))
    };
    let loads = chain.body().into_iter().filter(|value| schedule.buffers.contains_key(value));
    (later, loads.filter_map(stride).collect())
}

fn declares_scope(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().ends_with("noalias.scope.decl"))
}
