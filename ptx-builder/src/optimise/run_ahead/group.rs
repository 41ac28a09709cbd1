//! Writes the loop that runs a group of steps at a time.

use std::collections::HashMap;

use super::chain::Chain;
use super::early::Early;
use super::schedule::Schedule;
use crate::llvm::{Block, Builder, Edge, Flow, Module, Value, opcode};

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

    /// `taken` if the step takes all of `edges`. A condition counts only if those before it are met.
    fn if_taken(&self, edges: &[Edge], taken: Value, otherwise: Value, builder: &Builder) -> Value {
        edges.iter().rev().fold(taken, |inner, edge| {
            let (yes, no) = if edge.holds { (inner, otherwise) } else { (otherwise, inner) };
            builder.select(self.of(edge.condition), yes, no)
        })
    }
}

/// The new loop, while it is being written.
struct Group<'a> {
    chain: &'a Chain,
    schedule: &'a Schedule,
    module: &'a Module<'a>,
    rounds: Vec<Round>,
    /// The bytes by which each load moves on in a step, if they are known and every step makes it.
    strides: HashMap<Value, i64>,
    /// The offset that was last tested for each load.
    spans: HashMap<Value, Value>,
}

/// Puts the new loop between the chain's entry and its header, and gives the chain a new entry.
pub(super) fn put_before(chain: &mut Chain, schedule: &Schedule, flow: &Flow, module: &Module<'_>) {
    let (header, latch, phis) = (chain.header(), chain.latch(), chain.header().phis());
    let at = latch.terminator();
    let yes = at.ty().of_width(1).integer(1);
    let (later_steps, strides) = even_parts(chain, schedule, flow);
    let count = schedule.steps.len() as i64;
    let new_round = |_| {
        let block = header.new_before();
        Round { block, builder: Builder::at_end(block, at), stays: yes, is_inside: yes }
    };
    let mut rounds: Vec<Round> = (0..schedule.rounds).map(new_round).collect();
    let (first, slow, rest) = (rounds[0].block, header.new_before(), header.new_before());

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
    let mut group = Group { chain, schedule, module, rounds, strides, spans: HashMap::new() };
    // The group's very last branch is taken for real, so that the loop may end with a group.
    let last_edge = chain.onward.last().filter(|edge| edge.from == latch);
    let (mut values, mut copies, mut end) = (variables.clone(), Copies::default(), rest);
    for step in 0..schedule.steps.len() {
        copies = Copies(phis.iter().copied().zip(values).collect());
        end = group.copy_step(step, &mut copies, end);
        let is_cut_short =
            steps_left.is_some() || step + 1 == schedule.steps.len() && last_edge.is_some();
        for edge in &chain.onward[..chain.onward.len() - usize::from(is_cut_short)] {
            group.require(edge, step, &copies);
        }
        values = phis.iter().map(|&phi| copies.of(chain.start_and_next(phi).1)).collect();
    }

    for (index, Round { builder, stays, is_inside, .. }) in group.rounds.iter().enumerate() {
        // `stays` is poison only if an earlier step leaves the loop, which another round will see:
        // the first condition to fail uses only values that the old loop would have computed too.
        let passes = builder.binary(opcode::AND, builder.freeze(*stays), *is_inside);
        builder.branch(passes, group.rounds.get(index + 1).map_or(rest, |next| next.block), slow);
    }
    let builder = Builder::at_end(end, at);
    variables.iter().zip(values).for_each(|(phi, next)| phi.add_incoming(next, end));
    if let Some(left) = steps_left {
        left.add_incoming(builder.binary(opcode::SUBTRACT, left, left.ty().integer(count)), end);
    }
    match last_edge {
        Some(edge) => {
            // Values leave a loop only through the phis of its exits, so these are all to mend.
            let exit = latch.successors()[usize::from(edge.holds)];
            let (taken, other) = if edge.holds { (first, exit) } else { (exit, first) };
            builder.branch(copies.of(edge.condition), taken, other);
            for phi in exit.phis() {
                let handed_out = phi.incoming().into_iter().filter(|(_, from)| *from == latch);
                handed_out.for_each(|(value, _)| phi.add_incoming(copies.of(value), end));
            }
        }
        None => builder.jump(first),
    }

    Builder::at_end(slow, at).jump(header);
    Builder::before(chain.entry.terminator()).jump(first);
    chain.entry.terminator().erase();
    phis.into_iter().zip(variables).for_each(|(phi, start)| chain.restart(phi, start, slow));
    chain.entry = slow;
}

impl Group<'_> {
    /// Copies a step to the end of `start`, without its ways out. Returns the block in which it ends.
    fn copy_step(&mut self, step: usize, copies: &mut Copies, start: Block) -> Block {
        let (chain, header) = (self.chain, self.chain.header());
        let new = |&old: &Block| (old, if old == header { start } else { header.new_before() });
        let blocks: HashMap<Block, Block> = chain.blocks.iter().map(new).collect();
        for &block in &chain.blocks {
            let (branch, builder) =
                (block.terminator(), Builder::at_end(blocks[&block], block.terminator()));
            for value in block.instructions() {
                let copy = if !value.is(opcode::PHI) && value != branch && !declares_scope(value) {
                    self.copy(value, step, copies, &builder)
                } else if value.is(opcode::PHI) && block != header {
                    let incoming = value.incoming().into_iter();
                    builder
                        .phi(value.ty(), incoming.map(|(it, from)| (copies.of(it), blocks[&from])))
                } else {
                    continue;
                };
                copies.0.insert(value, copy);
            }
            let onward = block.successors().into_iter().filter(|&to| to != header);
            match onward.filter_map(|to| blocks.get(&to)).collect::<Vec<_>>()[..] {
                [&yes, &no] => builder.branch(copies.of(branch.condition()), yes, no),
                [&next] => builder.jump(next),
                _ => {}
            }
        }
        blocks[&chain.latch()]
    }

    /// Copies an instruction to its round, or with `rest` if it does not run ahead.
    fn copy(&mut self, value: Value, step: usize, copies: &Copies, rest: &Builder) -> Value {
        let operands: Vec<_> = value.operands().into_iter().map(|old| copies.of(old)).collect();
        let (ahead, count) = (&self.schedule.steps[step], self.schedule.steps.len() as i64);
        let copy = match (ahead.get(&value), self.schedule.buffers.get(&value), value.callee()) {
            (Some(&round), Some(&buffer), _) => {
                // The first step tests for all, if the load moves evenly.
                let stride = self.strides.get(&value).copied();
                if step == 0 || stride.is_none() {
                    let Round { builder, is_inside, .. } = &mut self.rounds[round - 1];
                    // A load that is skipped reads the buffer's start, and nothing uses that.
                    let guards = self.chain.guards(value.block());
                    let address = copies.if_taken(guards, operands[0], buffer.start, builder);
                    let size = self.module.size_of(value.ty()) as i64;
                    let span = (address, size + stride.unwrap_or(0) * (count - 1));
                    let (offset, fits) = buffer.locate(value, span, builder);
                    *is_inside = builder.binary(opcode::AND, *is_inside, fits);
                    self.spans.insert(value, offset);
                }
                let further = stride.unwrap_or(0) * step as i64;
                buffer.read(value, self.spans[&value], further, &self.rounds[round].builder)
            }
            // A new call has no attribute that would make poison a fault.
            (Some(&round), _, Some(callee)) => {
                self.rounds[round].builder.call(callee, &operands[..operands.len() - 1])
            }
            (Some(&round), ..) => self.rounds[round].builder.copy(value, &operands),
            (None, ..) => rest.copy(value, &operands),
        };
        if copy.is_instruction() {
            copy.forget_alias_scopes();
        }
        copy
    }

    /// Lets the group run only if this step stays in the loop at `edge`, or does not get there.
    fn require(&mut self, edge: &Edge, step: usize, copies: &Copies) {
        let (guards, ahead) = (self.chain.guards(edge.from), &self.schedule.steps[step]);
        let round = guards.iter().chain([edge]).filter_map(|it| ahead.get(&it.condition)).max();
        let Round { builder, stays, .. } = &mut self.rounds[*round.unwrap_or(&0)];
        let [yes, no] = [1, 0].map(|truth| stays.ty().integer(truth));
        let flip = if edge.holds { no } else { yes };
        let mut goes_on = builder.binary(opcode::XOR, copies.of(edge.condition), flip);
        if self.chain.may_skip(edge.from) {
            // If the step skips it, this may be poison, and either answer is sound.
            goes_on = builder.freeze(copies.if_taken(guards, goes_on, yes, builder));
        }
        *stays = builder.select(*stays, goes_on, no);
    }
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
        // The address of a load that the first step skips may be poison.
        (is_usable && !chain.may_skip(load.block())).then_some((load, bytes))
    };
    let loads = chain.body().into_iter().filter(|value| schedule.buffers.contains_key(value));
    (later, loads.filter_map(stride).collect())
}

fn declares_scope(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().ends_with("noalias.scope.decl"))
}
