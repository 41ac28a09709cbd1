//! One thread, which runs until it exits or must wait for others.

use anyhow::{Context, Result, bail, ensure};

use crate::memory::{CODE, Memory, STACK, Space, UNWRITTEN};
use crate::program::{Access, Action, Function, Meeting, Module, Operand, Register, SPECIAL};
use crate::scalar::Type;

/// A thread that takes more branches than this is taken to be in an endless loop.
const MOST_BRANCHES: usize = 1 << 26;
const MOST_CALLS: usize = 1 << 10;
/// What a call takes of a GPU's stack beyond its variables.
const CALL_BYTES: usize = 16;
/// No local variable asks for more.
const FRAME_ALIGN: usize = 256;

/// A call that has not returned.
#[derive(Clone, Copy)]
struct Frame<'a> {
    function: &'a Function,
    next: usize,
    /// Where its part of each starts.
    registers: usize,
    stack: usize,
    /// Where in the stack its result goes.
    result: usize,
}

#[derive(Clone, Copy)]
pub(super) enum State {
    Ready,
    /// With the meeting's result register and its operands.
    Waiting(Meeting, Register, [u64; 4]),
    Exited,
}

pub(super) struct Thread<'a> {
    pub(super) state: State,
    special: [u32; SPECIAL.len()],
    frame: Frame<'a>,
    callers: Vec<Frame<'a>>,
    registers: Vec<u64>,
    stack: Vec<u8>,
    branches: usize,
}

impl<'a> Thread<'a> {
    /// `stack` is the kernel's frame, with the parameters in it.
    pub(super) fn new(function: &'a Function, stack: &[u8], special: [u32; SPECIAL.len()]) -> Self {
        Thread {
            state: State::Ready,
            special,
            frame: Frame { function, next: 0, registers: 0, stack: 0, result: 0 },
            callers: Vec::new(),
            registers: vec![u64::from_le_bytes([UNWRITTEN; 8]); function.registers],
            stack: stack.into(),
            branches: 0,
        }
    }

    /// Whether both threads are at the same instruction.
    pub(super) fn is_beside(&self, other: &Thread<'_>) -> bool {
        std::ptr::eq(self.frame.function, other.frame.function)
            && self.frame.next == other.frame.next
    }

    /// Ends the wait at a meeting.
    pub(super) fn resume(&mut self, result: u64) {
        if let State::Waiting(_, to, _) = self.state {
            self.write(to, result);
            self.state = State::Ready;
        }
    }

    /// It is still ready afterwards if it has taken this many `branches`.
    pub(super) fn run(
        &mut self,
        module: &'a Module,
        memory: &mut Memory,
        branches: usize,
    ) -> Result<()> {
        let last = self.branches.saturating_add(branches);
        while let State::Ready = self.state
            && self.branches < last
        {
            let Frame { function, next, .. } = self.frame;
            let name = &function.name;
            let instruction =
                function.code.get(next).with_context(|| format!("`{name}` has no more code"))?;
            self.frame.next += 1;
            let is_wanted =
                |(guard, holds)| (self.read(Operand::Register(guard)) & 1 == 1) == holds;
            if instruction.guard.is_none_or(is_wanted) {
                self.act(&instruction.action, module, memory).with_context(|| {
                    let (thread, block) = (&self.special[..3], &self.special[3..6]);
                    let line = instruction.line;
                    format!("PTX line {line} in `{name}`, thread {thread:?} of block {block:?}")
                })?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn read(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Register(register) => self.registers[self.frame.registers + register],
            Operand::Constant(value) => value,
            Operand::Frame(offset) => STACK + (self.frame.stack + offset) as u64,
            Operand::Special(index) => self.special[index].into(),
        }
    }

    #[inline(always)]
    fn read_all(&self, &[a, b, c, d]: &[Operand; 4]) -> [u64; 4] {
        [self.read(a), self.read(b), self.read(c), self.read(d)]
    }

    fn write(&mut self, register: Register, value: u64) {
        self.registers[self.frame.registers + register] = value;
    }

    #[inline(always)]
    fn act(&mut self, action: &Action, module: &'a Module, memory: &mut Memory) -> Result<()> {
        match action {
            Action::Compute(operation, to, from) => self.write(*to, operation(self.read_all(from))),
            Action::Load(access, to) => {
                let (mut values, bytes) = ([0; 4], self.reach(access, to.len(), memory)?);
                for (value, bytes) in values.iter_mut().zip(bytes.chunks(access.ty.bytes())) {
                    *value = loaded(access.ty, bytes);
                }
                to.iter().zip(values).for_each(|(&to, value)| self.write(to, value));
            }
            Action::Store(access, from) => {
                let values = [0, 1, 2, 3].map(|at| from.get(at).map_or(0, |&from| self.read(from)));
                let places = self.reach(access, from.len(), memory)?.chunks_mut(access.ty.bytes());
                places.zip(values).for_each(|(place, value)| store(place, value));
            }
            Action::Atomic(access, operation, to, from) => {
                ensure!(Space::of(self.address(access)) != Space::Local, "a local atomic");
                let ([a, b, ..], place) = (self.read_all(from), self.reach(access, 1, memory)?);
                let old = loaded(access.ty, place);
                store(place, operation([old, a, b, 0]));
                self.write(*to, old);
            }
            Action::Branch { label, index } => {
                self.branches += 1;
                ensure!(self.branches < MOST_BRANCHES, "a loop does not end");
                let place = self.frame.function.labels[*label].get(self.read(*index) as usize);
                self.frame.next = *place.context("a jump beyond its table")?;
            }
            Action::Call { function, arguments, result } => {
                let callee = module.functions.get(self.read(*function).wrapping_sub(CODE) as usize);
                self.call(callee.context("a call to no function")?, arguments, *result)?;
            }
            Action::Meet(meeting, to, from) => {
                self.state = State::Waiting(*meeting, *to, self.read_all(from));
            }
            Action::StackPointer(to) => {
                let taken =
                    self.callers.iter().map(|caller| caller.function.frame_bytes + CALL_BYTES);
                self.write(*to, u64::from(u32::MAX) - taken.sum::<usize>() as u64);
            }
            Action::Return => self.leave(),
            Action::Exit => self.state = State::Exited,
            Action::Trap => bail!("a trap"),
        }
        Ok(())
    }

    fn address(&self, access: &Access) -> u64 {
        self.read(access.base).wrapping_add(access.offset)
    }

    /// The bytes of `count` values.
    fn reach<'m>(
        &'m mut self,
        access: &Access,
        count: usize,
        memory: &'m mut Memory,
    ) -> Result<&'m mut [u8]> {
        let (address, len) = (self.address(access), count * access.ty.bytes());
        ensure!(address.is_multiple_of(len as u64), "misaligned: {len} bytes at {address:#x}");
        let space = Space::of(address);
        ensure!(access.space.is_none_or(|named| named == space), "{address:#x} is {space:?}");
        match space {
            Space::Local => (self.stack.get_mut((address - STACK) as usize..))
                .and_then(|rest| rest.get_mut(..len))
                .context("out of bounds: beyond the stack"),
            _ => memory.bytes(address, len),
        }
    }

    fn call(&mut self, function: &'a Function, arguments: &[usize], result: usize) -> Result<()> {
        ensure!(self.callers.len() < MOST_CALLS, "the calls are nested too deep");
        ensure!(arguments.len() == function.parameters.len(), "a call has the wrong arguments");
        let (caller, registers) = (self.frame, self.registers.len());
        let stack = self.stack.len().next_multiple_of(FRAME_ALIGN);
        self.stack.resize(stack + function.frame_bytes, UNWRITTEN);
        self.registers.resize(registers + function.registers, u64::from_le_bytes([UNWRITTEN; 8]));
        for (argument, parameter) in arguments.iter().zip(&function.parameters) {
            let from = caller.stack + argument;
            self.stack.copy_within(from..from + parameter.len(), stack + parameter.start);
        }
        self.callers.push(caller);
        self.frame = Frame { function, next: 0, registers, stack, result: caller.stack + result };
        Ok(())
    }

    fn leave(&mut self) {
        let Frame { function, registers, stack, result, .. } = self.frame;
        let Some(caller) = self.callers.pop() else { return self.state = State::Exited };
        self.stack.copy_within(stack + function.result.start..stack + function.result.end, result);
        self.stack.truncate(caller.stack + caller.function.frame_bytes);
        self.registers.truncate(registers);
        self.frame = caller;
    }
}

fn loaded(ty: Type, bytes: &[u8]) -> u64 {
    ty.extended(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn store(place: &mut [u8], value: u64) {
    place.iter_mut().zip(value.to_le_bytes()).for_each(|(place, byte)| *place = byte);
}
