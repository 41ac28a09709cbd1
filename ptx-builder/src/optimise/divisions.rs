//! Starts loads before the divisions and square roots in front of them.
//!
//! The assembler turns each of those into a branch to a slow path, and moves no load across that. So
//! the load would wait for the division's own operands to arrive, and then for memory again.
//!
//! A load stays in its block and behind any call that may not return, so it is made just when it always
//! was. It passes a store only if the kernel never writes to its buffer.

use std::collections::HashMap;

use super::reach::origins;
use super::role::{Role, loads_data, role};
use super::slow_paths::has_slow_path;
use crate::llvm::{Block, Builder, Module, Value, opcode};

/// The most that is moved across one division. All of it is in registers there.
const MOST_BYTES: u64 = 48;

/// Counts the divisions that come before an instruction in its block.
struct Place {
    now: usize,
    /// If it is moved as far as its operands can be.
    earliest: usize,
}

#[derive(Default)]
struct Stretch {
    /// Each with the bytes that have been moved across it.
    divisions: Vec<(Value, u64)>,
    places: HashMap<Value, Place>,
}

/// `buffers` are the kernel's parameters that point to global memory, and it only reads the `constant` ones.
pub(crate) fn load_first(
    module: &Module<'_>,
    kernel: Value,
    buffers: &[Value],
    constant: &[Value],
) {
    for block in kernel.blocks() {
        reorder(block, module, buffers, constant);
    }
}

fn reorder(block: Block, module: &Module<'_>, buffers: &[Value], constant: &[Value]) {
    let (mut stretch, mut after_calls, mut after_stores) = (Stretch::default(), 0, 0);
    for value in block.instructions().into_iter().filter(|value| !value.is(opcode::PHI)) {
        let now = stretch.divisions.len();
        let operands = value.operands().into_iter().filter_map(|it| stretch.places.get(&it));
        let ready = operands.map(|place| place.earliest).fold(after_calls, usize::max);
        let fixed = |now| Place { now, earliest: now };
        let place = match role(value) {
            Role::Unknown => {
                after_calls = now;
                fixed(now)
            }
            Role::Effect => {
                after_stores = now;
                fixed(now)
            }
            _ if has_slow_path(value) => {
                stretch.divisions.push((value, 0));
                fixed(now + 1)
            }
            // The launch's parameters are as good as constants.
            _ if loads_data(value) => fixed(now),
            _ => Place { now, earliest: ready },
        };
        stretch.places.insert(value, place);

        if value.is(opcode::LOAD) && value.is_plain_access() && ready < now {
            let origins = origins(value.address());
            let is_in = |buffers: &[Value]| origins.iter().all(|it| buffers.contains(it));
            if is_in(buffers) {
                let earliest = if is_in(constant) { ready } else { ready.max(after_stores) };
                let target = stretch.make_room(earliest, module.size_of(value.ty()).max(4));
                stretch.lift(value, target);
            }
        }
    }
}

impl Stretch {
    /// The first place from `earliest` on to which `bytes` more can be moved.
    fn make_room(&mut self, earliest: usize, bytes: u64) -> usize {
        let mut place = self.divisions.len();
        while place > earliest && self.divisions[place - 1].1 + bytes <= MOST_BYTES {
            place -= 1;
            self.divisions[place].1 += bytes;
        }
        place
    }

    /// Moves `value`, and what it is made from, in front of the division at `target`.
    fn lift(&mut self, value: Value, target: usize) {
        let Some(&Place { earliest, .. }) = self.places.get(&value).filter(|it| it.now > target)
        else {
            return;
        };
        (0..value.operands().len()).for_each(|at| self.lift(value.operands()[at], target));
        let moved = Builder::before(self.divisions[target].0).copy(value, &[]);
        moved.forget_alias_scopes();
        self.places.remove(&value);
        self.places.insert(moved, Place { now: target, earliest: earliest.min(target) });
        value.replace_by(moved);
        value.erase();
    }
}
