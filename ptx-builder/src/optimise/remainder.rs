//! Starts the loads of an unrolled loop's last few steps together.
//!
//! LLVM leaves those steps to a plain loop, in which each waits for memory. In a short row that is most
//! of the time. Here one turn of that loop runs three steps, and a step beyond the end repeats the last.
//! That is sound for any loop that has no effect: the step gets the same inputs, so it reads the same
//! addresses. Its results then stand for the earlier one's.

use std::collections::{HashMap, HashSet};

use super::reach::{origins, reached_from, with_users};
use super::role::{Role, role};
use crate::llvm::{Block, Builder, UNROLLED_STEPS, Value, opcode};

/// The most that are left over.
const STEPS: usize = UNROLLED_STEPS - 1;
/// Up to two steps are wasted, so they must cost less than a wait for memory.
const MOST_INSTRUCTIONS: usize = 40;
/// What LLVM calls the counter of such a loop.
const COUNTER: &str = "epil.iter";

/// `buffers` are the kernel's parameters that point to global memory.
pub(crate) fn load_at_once(kernel: Value, buffers: &[Value]) {
    let remainders = kernel.blocks().into_iter().filter(|&block| is_remainder(block));
    for block in remainders.filter(|&block| waits_for_memory(block, buffers)) {
        repeat_body(block);
    }
}

/// Inside another loop, steps would be wasted on every turn, and the data is mostly cached.
fn is_remainder(block: Block) -> bool {
    let (successors, instructions) = (block.successors(), block.instructions());
    block.phis().iter().any(|phi| phi.name().starts_with(COUNTER))
        && block.terminator().is(opcode::BRANCH)
        && successors.len() == 2
        && successors.iter().filter(|&&to| to == block).count() == 1
        && instructions.len() <= MOST_INSTRUCTIONS
        && instructions.iter().all(|&it| role(it) == Role::Pure)
        && !reached_from(successors.into_iter().filter(|&to| to != block)).contains(&block)
}

/// Whether it loads from a buffer, and no step's address depends on an earlier step's load.
fn waits_for_memory(block: Block, buffers: &[Value]) -> bool {
    let loads: Vec<Value> =
        block.instructions().into_iter().filter(|it| it.is(opcode::LOAD)).collect();
    let loaded = with_users(loads.iter().copied());
    let carried = with_users(block.phis().into_iter().filter(|phi| loaded.contains(phi)));
    loads.iter().any(|load| origins(load.address()).iter().any(|it| buffers.contains(it)))
        && loads.iter().all(|load| !carried.contains(load))
}

fn repeat_body(block: Block) {
    let (branch, phis) = (block.terminator(), block.phis());
    let (builder, stays_if) = (Builder::before(branch), block.successors()[0] == block);
    let own: Vec<Value> = block.instructions().into_iter().filter(|&it| it != branch).collect();
    let outside = |value: &Value| value.users().into_iter().filter(|user| !own.contains(user));
    let mut seen = HashSet::new();
    let users: Vec<Value> = own.iter().flat_map(outside).filter(|&it| seen.insert(it)).collect();
    let round = |phi: &Value| phi.incoming().iter().position(|&(_, from)| from == block);

    let mut last: HashMap<Value, Value> = HashMap::new();
    let of =
        |step: &HashMap<Value, Value>, value: Value| step.get(&value).copied().unwrap_or(value);
    for _ in 1..STEPS {
        let (condition, mut step) = (of(&last, branch.condition()), HashMap::new());
        for &value in &own {
            let operands = value.operands();
            let copy = match phis.contains(&value).then(|| round(&value)).flatten() {
                Some(at) => {
                    let (next, same) = (of(&last, operands[at]), of(&last, value));
                    let (yes, no) = if stays_if { (next, same) } else { (same, next) };
                    builder.select(condition, yes, no)
                }
                None => {
                    let operands: Vec<_> = operands.into_iter().map(|it| of(&step, it)).collect();
                    builder.copy(value, &operands)
                }
            };
            step.insert(value, copy);
        }
        last = step;
    }

    let rounds = phis.iter().filter_map(|phi| Some((*phi, round(phi)?)));
    let uses =
        users.into_iter().flat_map(|user| (0..user.operands().len()).map(move |at| (user, at)));
    for (user, at) in rounds.chain(uses) {
        user.set_operand(at, of(&last, user.operands()[at]));
    }
}
