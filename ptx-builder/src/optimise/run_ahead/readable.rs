//! The buffers that a kernel only reads, whose elements may be loaded early.

use std::collections::{HashMap, HashSet};

use crate::llvm::{Block, Builder, Flow, Module, Value, opcode};
use crate::nvptx::intrinsics::READABLE;

#[derive(Clone, Copy)]
pub(super) struct Buffer {
    pub(super) start: Value,
    bytes: Value,
    pub(super) element_size: i64,
    alignment: u32,
    /// `bytes` is known after this block.
    noted_in: Block,
}

pub(super) struct Readable<'a> {
    by_start: HashMap<Value, Vec<Buffer>>,
    flow: &'a Flow,
}

pub(super) fn erase_notes(module: &Module<'_>) {
    module.calls_of(READABLE).into_iter().for_each(Value::erase);
}

impl<'a> Readable<'a> {
    pub(super) fn of(module: &Module<'_>, flow: &'a Flow) -> Self {
        let buffer = |note: Value| {
            let [start, bytes, size, alignment, _] = note.operands()[..] else { return None };
            let (element_size, alignment) = (size.constant()?, alignment.constant()? as u32);
            Some(Buffer { start, bytes, element_size, alignment, noted_in: note.block() })
        };
        let mut by_start = HashMap::<_, Vec<_>>::new();
        for buffer in module.calls_of(READABLE).into_iter().filter_map(buffer) {
            if flow.is_reachable(buffer.noted_in) {
                by_start.entry(buffer.start).or_default().push(buffer);
            }
        }
        Readable { by_start, flow }
    }

    /// The buffer that any valid access at `address` is in.
    pub(super) fn holding(&self, address: Value) -> Option<Buffer> {
        let base = |address: &Value| address.is(opcode::ADDRESS).then(|| address.operands()[0]);
        let start = std::iter::successors(Some(address), base).last()?;
        Some(self.by_start.get(&start)?[0])
    }

    /// The buffer at `start`, if its size is known on entering `block`.
    pub(super) fn known(&self, start: Value, block: Block) -> Option<Buffer> {
        let mut notes = self.by_start.get(&start)?.iter().copied();
        notes.find(|buffer| self.flow.strictly_dominates(buffer.noted_in, block))
    }

    /// The buffer that `address` seems to be in. A wrong guess only means that no group ever runs: an
    /// address is tested against the buffer, and if it is inside, it is of the same unchanging bytes.
    pub(super) fn guess(&self, address: Value, block: Block) -> Option<Buffer> {
        let (mut seen, mut pending) = (HashSet::new(), vec![address]);
        while let Some(address) = pending.pop() {
            if let Some(buffer) = self.known(address, block) {
                return Some(buffer);
            }
            if seen.insert(address) && (address.is(opcode::ADDRESS) || address.is(opcode::PHI)) {
                pending.extend(address.operands());
            }
        }
        None
    }
}

impl Buffer {
    /// What both `load` and the start of the buffer are aligned to.
    pub(super) fn alignment_of(self, load: Value) -> u32 {
        load.alignment().min(self.alignment)
    }

    /// The offset at which to read in place of `load` from `address`, and whether `span` bytes from
    /// there are inside the buffer. Neither is ever poison.
    pub(super) fn locate(
        self,
        load: Value,
        (address, span): (Value, i64),
        builder: &Builder,
    ) -> (Value, Value) {
        let (word, alignment) = (self.bytes.ty(), i64::from(self.alignment_of(load)));
        let [to, from] =
            [address, self.start].map(|at| builder.cast(opcode::ADDRESS_TO_INTEGER, at, word));
        // Neither of these changes the offset of a load that the kernel would make: that is not
        // poison, and both it and the buffer are aligned. Any other load becomes one that is harmless.
        let offset = builder.freeze(builder.binary(opcode::SUBTRACT, to, from));
        let offset = builder.binary(opcode::AND, offset, word.integer(-alignment));

        // An offset below `bytes - (span - 1)` leaves room, and none is if that is negative.
        let overhang = word.integer(span - 1);
        let rest = builder.binary(opcode::SUBTRACT, self.bytes, overhang);
        let room = builder.select(builder.is_below(overhang, self.bytes), rest, word.zero());
        (offset, builder.is_below(offset, room))
    }

    /// Reads `further` bytes into a span that starts at `offset`. Nothing writes to the buffer, so the
    /// value is the same however early it is read.
    pub(super) fn read(self, load: Value, offset: Value, further: i64, builder: &Builder) -> Value {
        let span = builder.offset(self.start, offset);
        let address = builder.offset(span, offset.ty().integer(further));
        builder.load(load.ty(), address).aligned_to(self.alignment_of(load))
    }
}
