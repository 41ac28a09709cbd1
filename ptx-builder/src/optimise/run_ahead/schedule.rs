//! Which instructions of a group of steps run ahead, and in how many rounds of loads.

use std::collections::{HashMap, HashSet};

use super::chain::Chain;
use crate::llvm::{Value, opcode};

/// A loop that follows a list would need a round for each step, and gain nothing.
const MOST_ROUNDS: usize = 3;

/// The size in bytes of each buffer that the kernel only reads, by its address.
pub(super) type Readable = HashMap<Value, Value>;

pub(super) struct Schedule {
    /// For each step, the round of each instruction that a way out of the loop depends on. Round 0
    /// needs no load, and each later one starts with loads at addresses from earlier ones.
    pub(super) steps: Vec<HashMap<Value, usize>>,
    pub(super) rounds: usize,
    /// For each load among them, the address and the size of the buffer that it is held to.
    pub(super) buffers: HashMap<Value, (Value, Value)>,
}

impl Schedule {
    /// `None` if some way out depends on an instruction that cannot run ahead.
    pub(super) fn of(chain: &Chain, count: usize, readable: &Readable) -> Option<Self> {
        let (mut ahead, mut buffers) = (HashSet::new(), HashMap::new());
        let mut pending: Vec<Value> = chain.onward.iter().map(|edge| edge.condition).collect();
        while let Some(value) = pending.pop() {
            if !chain.contains(value) || !ahead.insert(value) {
                continue;
            }
            if value.is(opcode::LOAD) && value.is_plain_access() {
                buffers.insert(value, buffer_behind(value.operands()[0], readable)?);
            } else if !is_harmless(value) {
                return None;
            }
            pending.extend(value.operands());
        }

        let (phis, mut body) = (chain.header().phis(), chain.body());
        body.retain(|value| ahead.contains(value));
        let mut steps: Vec<HashMap<Value, usize>> = Vec::new();
        for _ in 0..count {
            let carried =
                |&phi: &Value| Some((phi, *steps.last()?.get(&chain.start_and_next(phi).1)?));
            let mut rounds: HashMap<_, _> = phis.iter().filter_map(carried).collect();
            for &value in &body {
                let operands = value.operands();
                let latest = operands.iter().filter_map(|operand| rounds.get(operand)).max();
                let round = latest.unwrap_or(&0) + usize::from(value.is(opcode::LOAD));
                rounds.insert(value, round);
            }
            steps.push(rounds);
        }
        let rounds = steps.iter().flat_map(HashMap::values).max().unwrap_or(&0) + 1;
        (rounds <= MOST_ROUNDS).then_some(Schedule { steps, rounds, buffers })
    }
}

/// The buffer that `address` seems to be in. A wrong guess only means that no group ever runs: an
/// address is tested against the buffer, and if it is inside, it is of the same unchanging bytes.
fn buffer_behind(address: Value, readable: &Readable) -> Option<(Value, Value)> {
    let (mut seen, mut pending) = (HashSet::new(), vec![address]);
    while let Some(address) = pending.pop() {
        if let Some(&bytes) = readable.get(&address) {
            return Some((address, bytes));
        }
        if seen.insert(address) && (address.is(opcode::ADDRESS) || address.is(opcode::PHI)) {
            pending.extend(address.operands());
        }
    }
    None
}

/// Whether the instruction gives poison at worst, whatever its operands are.
fn is_harmless(instruction: Value) -> bool {
    use opcode::*;
    match instruction.opcode() {
        // These are undefined for a divisor that is zero or poison. The signed ones are for -1 too.
        DIVIDE | REMAINDER => instruction.operands()[1].constant().is_some_and(|by| by != 0),
        CALL => instruction.callee().is_some_and(|callee| callee.has_attribute("speculatable")),
        // Sums, products, shifts, bit operations, addresses and casts.
        ADD..=FMUL | FDIV | SHIFT_LEFT..=XOR | ADDRESS..=BIT_CAST => true,
        COMPARE | FLOAT_COMPARE | PHI | SELECT | EXTRACT | NEGATE | FREEZE => true,
        _ => false,
    }
}
