//! A kernel's loops, and how their values change from step to step.

use std::collections::HashSet;

use super::check::{Order, Test};
use super::early::Early;
use crate::llvm::{Block, Builder, Flow, Value, opcode};
use crate::optimise::interval::is_within;
use crate::optimise::round::Round;

/// An index is a short expression. This also keeps shared operands from taking long.
const MOST_DEPTH: u32 = 10;

pub(super) struct Loop {
    /// The block before the loop, which leads nowhere else.
    pub(super) entry: Block,
    /// The header is the first.
    pub(super) blocks: Vec<Block>,
    pub(super) latch: Block,
    /// The blocks that can leave the loop without a failure.
    pub(super) leaving: Vec<Block>,
}

impl Loop {
    /// Each comes before those inside it.
    pub(super) fn all(flow: &Flow) -> Vec<Self> {
        flow.returning().into_iter().filter_map(|header| Loop::at(header, flow)).collect()
    }

    pub(super) fn at(header: Block, flow: &Flow) -> Option<Self> {
        let Round { from: entry, latch, .. } = Round::at(header, flow)?;
        if entry.successors().len() > 1 {
            return None;
        }
        let (mut blocks, mut seen) = (vec![header], HashSet::from([header]));
        let mut pending = vec![latch];
        while let Some(block) = pending.pop() {
            if seen.insert(block) {
                blocks.push(block);
                pending.extend(flow.predecessors(block));
            }
        }
        let leaves = |block: &Block| {
            block.successors().into_iter().any(|to| !seen.contains(&to) && !flow.is_doomed(to))
        };
        let leaving = blocks.iter().copied().filter(leaves).collect();
        Some(Loop { entry, blocks, latch, leaving })
    }

    /// Puts an empty block between the entry and the header. The header's phis are made anew.
    pub(super) fn set_entry_apart(&self) -> Block {
        let (header, branch) = (self.blocks[0], self.entry.terminator());
        let between = header.new_before();
        Builder::at_end(between, branch).jump(header);
        branch.set_successor(0, between);
        // LLVM's C interface cannot change the block that a phi's value comes from.
        for phi in header.phis() {
            let moved = |(value, from)| (value, if from == self.entry { between } else { from });
            phi.replace_by(
                Builder::before(phi).phi(phi.ty(), phi.incoming().into_iter().map(moved)),
            );
            phi.erase();
        }
        between
    }

    /// Whether no step can end, or end the loop, before it has been through `block`.
    pub(super) fn always_runs(&self, block: Block, flow: &Flow) -> bool {
        self.leaving.iter().chain([&self.latch]).all(|&end| dominates(block, end, flow))
    }

    /// Whether every step gives it the same value.
    pub(super) fn is_fixed(&self, value: Value, early: &mut Early) -> bool {
        fn within(depth: u32, value: Value, early: &Early) -> bool {
            early.is_outside(value)
                || depth > 0
                    && !value.is(opcode::PHI)
                    && value.operands().into_iter().all(|it| within(depth - 1, it, early))
        }
        within(MOST_DEPTH, value, early) && early.value(value).is_some()
    }

    /// What each step adds to the integer, with wrapping, if that is always the same.
    pub(super) fn stride(&self, value: Value, early: &mut Early) -> Option<Value> {
        self.stride_within(MOST_DEPTH, value, early)
    }

    /// The same for an address, in bytes.
    pub(super) fn byte_stride(&self, address: Value, early: &mut Early) -> Option<Value> {
        let long = address.ty().of_width(64);
        if self.is_fixed(address, early) {
            return Some(long.zero());
        }
        let parts =
            |address: Value| match address.is(opcode::ADDRESS).then(|| address.operands())?[..] {
                [base, index] if index.ty() == long => {
                    Some((base, index, long.integer(address.element_size() as i64)))
                }
                _ => None,
            };
        let (mut total, mut link) = (long.zero(), self.next(address).unwrap_or(address));
        let is_variable = link != address;
        // A variable moves by the offsets that lead from it to its next value. Any other address
        // moves as its offsets and its base do.
        loop {
            let (base, index, size) = parts(link)?;
            let moved = match is_variable {
                true => self.is_fixed(index, early).then(|| early.value(index))??,
                false => self.stride(index, early)?,
            };
            let bytes = early.builder.binary(opcode::MULTIPLY, moved, size);
            total = early.builder.binary(opcode::ADD, total, bytes);
            if !is_variable {
                let base = self.byte_stride(base, early)?;
                return Some(early.builder.binary(opcode::ADD, total, base));
            } else if base == address {
                return Some(total);
            }
            link = base;
        }
    }

    /// What a variable of the loop is on coming round.
    fn next(&self, value: Value) -> Option<Value> {
        let is_variable = value.is(opcode::PHI) && value.block() == self.blocks[0];
        let incoming = is_variable.then(|| value.incoming())?;
        Some(incoming.into_iter().find(|(_, from)| *from == self.latch)?.0)
    }

    fn stride_within(&self, depth: u32, value: Value, early: &mut Early) -> Option<Value> {
        if self.is_fixed(value, early) {
            return Some(value.ty().zero());
        }
        let (operands, depth) = (value.operands(), depth.checked_sub(1)?);
        let operation = match value.opcode() {
            opcode::OR if value.is_disjoint() => opcode::ADD,
            other => other,
        };
        let (a, b) = match operation {
            opcode::PHI => {
                let next = self.next(value)?;
                let is_sum = next.is(opcode::ADD) || next.is(opcode::SUBTRACT);
                let sides = is_sum.then(|| next.operands())?;
                let step = match sides.iter().position(|&side| side == value)? {
                    0 => sides[1],
                    _ => Some(sides[0]).filter(|_| next.is(opcode::ADD))?,
                };
                let step = self.is_fixed(step, early).then(|| early.value(step))??;
                return Some(early.builder.binary(next.opcode(), value.ty().zero(), step));
            }
            opcode::TRUNCATE => {
                let wide = self.stride_within(depth, operands[0], early)?;
                return Some(early.builder.cast(operation, wide, value.ty()));
            }
            // This is how LLVM writes `-1 - x`.
            opcode::XOR if operands[1].constant() == Some(-1) => {
                let stride = self.stride_within(depth, operands[0], early)?;
                return Some(early.builder.binary(opcode::SUBTRACT, value.ty().zero(), stride));
            }
            opcode::ADD | opcode::SUBTRACT => (
                self.stride_within(depth, operands[0], early)?,
                self.stride_within(depth, operands[1], early)?,
            ),
            opcode::MULTIPLY | opcode::SHIFT_LEFT if self.is_fixed(operands[1], early) => {
                (self.stride_within(depth, operands[0], early)?, early.value(operands[1])?)
            }
            opcode::MULTIPLY if self.is_fixed(operands[0], early) => {
                (self.stride_within(depth, operands[1], early)?, early.value(operands[0])?)
            }
            _ => return None,
        };
        Some(early.builder.binary(operation, a, b))
    }

    /// Exactly how many steps follow the first one, if no check fails.
    pub(super) fn later_steps(&self, flow: &Flow, early: &mut Early) -> Option<Value> {
        let edge =
            flow.edge(self.latch, self.blocks[0]).filter(|_| self.leaving == [self.latch])?;
        let stays = Test::new(edge.condition, edge.holds);
        let order = stays.order();
        let sides = order.map(|order| [order.low, order.high]).or(stays.difference())?;
        let [low, high] = sides.map(|side| self.stride(side, early)?.constant());
        let (closing, limit) = match (low?, high?) {
            (step, 0) => (step, sides[1]),
            (0, step) => (step.checked_neg()?, sides[0]),
            _ => return None,
        };
        let (low, high) = (early.value(sides[0])?, early.value(sides[1])?);
        let (builder, ty) = (&early.builder, Some(low.ty()).filter(|ty| ty.width() >= Some(8))?);
        let gap = builder.binary(opcode::SUBTRACT, high, low);
        let Some(Order { may_equal, .. }) = order else {
            let steps = builder.binary(opcode::MULTIPLY, gap, ty.integer(closing));
            return matches!(closing, 1 | -1).then_some(steps);
        };
        // Any other counter might wrap around instead of passing its limit.
        let rises_to_small = limit == sides[1]
            && (1..1 << 16).contains(&closing)
            && ty.integer_bits() == Some(64)
            && is_within(limit, 0, 1 << 62);
        if !(closing == 1 && !may_equal || rises_to_small) {
            return None;
        }
        let covered = builder.binary(opcode::SUBTRACT, gap, ty.integer((!may_equal).into()));
        let whole = builder.binary(opcode::DIVIDE, covered, ty.integer(closing));
        let steps = builder.binary(opcode::ADD, whole, ty.integer(1));
        let first = early.value(stays.condition)?;
        Some(early.builder.select(stays.passes(first, &early.builder), steps, ty.zero()))
    }
}

fn dominates(earlier: Block, block: Block, flow: &Flow) -> bool {
    earlier == block || flow.strictly_dominates(earlier, block)
}
