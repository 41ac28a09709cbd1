//! Writes the code that runs a batch in step, and makes a loop of the original for when it cannot.

use std::collections::{HashMap, HashSet};

use super::survey::Survey;
use crate::llvm::{Block, Builder, Flow, Value, opcode};
use crate::optimise::role::{Role, loads_data, role};

struct Copies {
    /// One copy for each item, or one for them all.
    values: HashMap<Value, Vec<Value>>,
    blocks: HashMap<Block, Block>,
    /// The block that the copy of an edge leaves, if not the copy of its own.
    departures: HashMap<(Block, Block), Block>,
    /// Where the thread starts again.
    restart: Block,
}

impl Copies {
    fn of(&self, value: Value, item: usize) -> Value {
        self.values.get(&value).map_or(value, |copies| copies[item % copies.len()])
    }

    /// A block that only reports a failure has no copy, since the original will come to it.
    fn of_block(&self, block: Block) -> Block {
        self.blocks.get(&block).copied().unwrap_or(self.restart)
    }

    fn operands(&self, instruction: Value, item: usize) -> Vec<Value> {
        instruction.operands().into_iter().map(|operand| self.of(operand, item)).collect()
    }

    /// Ends the copy of `block` with a branch that is taken only if all items take it.
    fn branch_together(&mut self, block: Block, builder: &Builder, size: usize) {
        let (branch, successors) = (block.terminator(), block.successors());
        let joined = |operation| {
            let conditions = (1..size).map(|item| self.of(branch.condition(), item));
            let first = self.of(branch.condition(), 0);
            conditions.fold(first, |all, next| builder.binary(operation, all, next))
        };
        let (all, any) = (joined(opcode::AND), joined(opcode::OR));
        let [yes, no] = [0, 1].map(|side| self.of_block(successors[side]));
        let second = block.new_before();
        builder.branch(all, yes, second);
        Builder::at_end(second, branch).branch(any, self.restart, no);
        self.departures.insert((block, successors[1]), second);
    }
}

/// The block's instructions, each once for every item that runs it for itself. An item's stores stay
/// together as far as the next load, since another's between them would keep them from becoming one.
fn schedule(block: Block, survey: &Survey, size: usize) -> Vec<(Value, usize)> {
    let (mut order, mut rest) = (Vec::new(), block.instructions());
    rest.retain(|&value| role(value) != Role::Hint);
    let is_store = |value: &Value| value.is(opcode::STORE);
    let ends_stretch = |&value: &Value| loads_data(value) || value == block.terminator();
    while let Some(first) = rest.first() {
        let stretch = rest.iter().take_while(|value| is_store(first) && !ends_stretch(value));
        let len = rest[..stretch.count()].iter().rposition(is_store).unwrap_or(0) + 1;
        let together: Vec<Value> = rest.drain(..len).collect();
        for item in 0..size {
            let runs = together.iter().filter(|value| item == 0 || survey.own.contains(value));
            order.extend(runs.map(|&value| (value, item)));
        }
    }
    order
}

/// `indices` are the calls that tell the items apart. Returns the new code's blocks.
pub(super) fn put_before(
    kernel: Value,
    flow: &Flow,
    survey: &Survey,
    indices: &[Value],
    size: usize,
) -> HashSet<Block> {
    let (live, entry): (Vec<Block>, _) = (flow.live_blocks().collect(), kernel.blocks()[0]);
    let (start, at) = (entry.new_before(), entry.terminator());
    let builder = Builder::at_end(start, at);
    for variable in entry.instructions().into_iter().filter(|it| it.is(opcode::VARIABLE)) {
        variable.replace_by(builder.copy(variable, &variable.operands()));
        variable.erase();
    }
    let blocks = live.iter().map(|&block| (block, entry.new_before())).collect();
    let (values, departures) = Default::default();
    let mut copies = Copies { values, blocks, departures, restart: entry.new_before() };
    builder.jump(copies.of_block(entry));

    for &block in &live {
        let builder = Builder::at_end(copies.of_block(block), block.terminator());
        for (value, item) in schedule(block, survey, size) {
            let is_end = value == block.terminator();
            if is_end && survey.own.contains(&value) {
                copies.branch_together(block, &builder, size);
                break;
            }
            let copy = match value.opcode() {
                opcode::PHI => builder.phi(value.ty(), std::iter::empty()),
                _ if indices.contains(&value) => value.ty().integer(item as i64),
                _ => {
                    let copy = builder.copy(value, &copies.operands(value, item));
                    copy.forget_alias_scopes();
                    copy
                }
            };
            if is_end {
                let successors = block.successors().into_iter().enumerate();
                successors.for_each(|(side, next)| copy.set_successor(side, copies.of_block(next)));
            }
            copies.values.entry(value).or_default().push(copy);
        }
    }
    for phi in live.iter().flat_map(|block| block.phis()) {
        for (value, from) in phi.incoming().into_iter().filter(|(_, from)| live.contains(from)) {
            let departure = copies.departures.get(&(from, phi.block())).copied();
            for (item, copy) in copies.values[&phi].iter().enumerate() {
                copy.add_incoming(
                    copies.of(value, item),
                    departure.unwrap_or(copies.of_block(from)),
                );
            }
        }
    }
    repeat_original(&live, copies.restart, indices, size);
    copies.blocks.into_values().collect()
}

/// Has `restart` lead to a loop that runs the `live` blocks once for each item.
fn repeat_original(live: &[Block], restart: Block, indices: &[Value], size: usize) {
    let (entry, at) = (live[0], live[0].terminator());
    let [header, latch, exit] = [(); 3].map(|()| entry.new_before());
    let number = |value: usize| at.ty().of_width(32).integer(value as i64);
    Builder::at_end(restart, at).jump(header);
    let builder = Builder::at_end(header, at);
    let index = builder.phi(number(0).ty(), [(number(0), restart)].into_iter());
    builder.jump(entry);

    let builder = Builder::at_end(latch, at);
    // LLVM would unroll a loop that it could count.
    let next = builder.hidden(builder.binary(opcode::ADD, index, number(1)));
    index.add_incoming(next, latch);
    builder.branch(builder.is_below(next, number(size)), header, exit);
    Builder::at_end(exit, at).return_result_of(at);

    for end in live.iter().filter(|block| block.successors().is_empty()).map(|it| it.terminator()) {
        Builder::before(end).jump(latch);
        end.erase();
    }
    for call in indices {
        call.replace_by(index);
        call.erase();
    }
}
