//! Works out, before some blocks, what their checks will find.
//!
//! A value may be poison here if a check in front of it is going to fail, so each test is frozen.
//! The test of the first check to fail uses only values that the blocks would compute too. So the
//! verdict is false if one of the checks fails, and true if no check in the blocks does.

use std::collections::{HashMap, HashSet};

use super::check::Check;
use super::effects::is_harmless;
use super::readable::{Buffer, Readable};
use crate::llvm::{Block, Builder, Module, Value, opcode};

pub(super) struct Early {
    pub(super) builder: Builder,
    first: Block,
    blocks: HashSet<Block>,
    /// For values of the blocks, their early copies, or `None` where there can be none.
    copies: HashMap<Value, Option<Value>>,
    pub(super) verdict: Value,
    /// The checks that the verdict stands for.
    pub(super) tested: Vec<Check>,
}

/// A load that can be made as soon as the verdict holds.
pub(super) struct EarlyLoad {
    pub(super) load: Value,
    buffer: Buffer,
    offset: Value,
    further: i64,
}

impl EarlyLoad {
    pub(super) fn make_before(self, place: Value) {
        let EarlyLoad { load, buffer, offset, further } = self;
        load.replace_by(buffer.read(load, offset, further, &Builder::before(place)));
        load.erase();
    }
}

/// The load's address, as another one and a constant number of bytes that keeps its alignment.
pub(super) fn base_and_offset(load: Value) -> (Value, i64) {
    let (mut base, mut bytes) = (load.operands()[0], 0);
    while let Some((inner, more)) = base.byte_offset()
        && more % i64::from(load.alignment()) == 0
        && i32::try_from(more).is_ok()
    {
        (base, bytes) = (inner, bytes + more);
    }
    (base, bytes)
}

impl Early {
    /// Adds to the end of `entry`. Whatever is not used in the end is left for LLVM to remove.
    pub(super) fn new(entry: Block, blocks: &[Block]) -> Self {
        let at = entry.terminator();
        // A loop's variables are as in its first step.
        let start = |phi: Value| {
            let start = phi.incoming().into_iter().find(|(_, from)| *from == entry);
            (phi, start.map(|(value, _)| value))
        };
        Early {
            builder: Builder::before(at),
            first: blocks[0],
            blocks: blocks.iter().copied().collect(),
            copies: blocks[0].phis().into_iter().map(start).collect(),
            verdict: at.ty().of_width(1).integer(1),
            tested: Vec::new(),
        }
    }

    pub(super) fn is_outside(&self, value: Value) -> bool {
        !value.is_instruction() || !self.blocks.contains(&value.block())
    }

    /// What `value` is going to be, if that takes only arithmetic and the launch's parameters.
    pub(super) fn value(&mut self, value: Value) -> Option<Value> {
        if self.is_outside(value) {
            return Some(value);
        }
        if let Some(&known) = self.copies.get(&value) {
            return known;
        }
        let copy = self.copy(value);
        self.copies.insert(value, copy);
        copy
    }

    fn copy(&mut self, value: Value) -> Option<Value> {
        let operands = value.operands();
        let is_parameter =
            value.is(opcode::LOAD) && operands[0].offset_in_params(value.function()).is_some();
        if value.is(opcode::PHI) || value.is(opcode::FREEZE) || !is_parameter && !is_harmless(value)
        {
            return None;
        }
        let operands: Vec<_> =
            operands.into_iter().map(|it| self.value(it)).collect::<Option<_>>()?;
        // A new call or load has no attribute that would make poison a fault.
        Some(match value.callee() {
            Some(callee) => self.builder.call(callee, &operands[..operands.len() - 1]),
            None if is_parameter => {
                self.builder.load(value.ty(), operands[0]).aligned_to(value.alignment())
            }
            None => self.builder.copy(value, &operands),
        })
    }

    /// Adds to the verdict that `loads` are inside their buffer, if their addresses are known. They
    /// have one base and one alignment, and are reached unless a check fails. A load that is not
    /// inside its buffer is never reached, so some check before it does fail.
    pub(super) fn locate(
        &mut self,
        loads: &[Value],
        readable: &Readable<'_>,
        module: &Module<'_>,
    ) -> Vec<EarlyLoad> {
        let (base, start) = (base_and_offset(loads[0]).0, |load| base_and_offset(load).1);
        let buffer = readable.holding(base).and_then(|it| readable.known(it.start, self.first));
        let Some((buffer, base)) = buffer.zip(self.value(base)) else { return Vec::new() };
        let (low, high) = loads.iter().fold((i64::MAX, i64::MIN), |(low, high), &load| {
            (low.min(start(load)), high.max(start(load) + module.size_of(load.ty()) as i64))
        });
        let address = self.builder.offset(base, base.ty().of_width(64).integer(low));
        let (offset, fits) = buffer.locate(loads[0], (address, high - low), &self.builder);
        self.require(fits, &[]);
        let early = |&load: &Value| EarlyLoad { load, buffer, offset, further: start(load) - low };
        loads.iter().map(early).collect()
    }

    /// Adds `passes` to the verdict, unless all of `checks` are switched off.
    pub(super) fn require(&mut self, passes: Value, checks: &[Check]) {
        let (builder, yes) = (&self.builder, passes.ty().integer(1));
        let switches: Option<Vec<_>> = checks.iter().map(|check| check.switch).collect();
        let any = |a, b| builder.binary(opcode::OR, a, b);
        let on = switches.and_then(|all| all.into_iter().reduce(any)).unwrap_or(yes);
        let passes = any(builder.freeze(passes), builder.binary(opcode::XOR, on, yes));
        self.verdict = builder.binary(opcode::AND, self.verdict, passes);
        self.tested.extend(checks);
    }
}
