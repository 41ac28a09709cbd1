//! What is known of the integer registers at one point of some PTX, in each thread of a group.

use std::collections::HashMap;
use std::rc::Rc;

use super::evaluate::evaluate;
use super::statement::{literal, width};

const THREAD_INDICES: [&str; 3] = ["%tid.x", "%tid.y", "%tid.z"];

struct Values {
    bits: u32,
    /// The statement whose latest result, which is not known, is added to each. A slice's iterator
    /// takes one such address from another.
    base: Option<usize>,
    /// One for each thread, or one for them all.
    each: Vec<u64>,
}

impl Values {
    fn of(&self, thread: usize) -> u64 {
        self.each[thread % self.each.len()]
    }
}

#[derive(Clone)]
pub(super) struct Known<'ptx> {
    /// For each thread, whether it may get here. Only those have values.
    arrives: Vec<bool>,
    registers: HashMap<&'ptx str, Rc<Values>>,
}

impl<'ptx> Known<'ptx> {
    /// What holds everywhere in groups of this shape. With none, one thread stands for them all.
    pub(super) fn anywhere(block: Option<[u32; 3]>) -> Self {
        let threads = |axes| block.map_or(1, |block| block[..axes].iter().product::<u32>());
        let index = |(axis, name)| {
            let each = (0..threads(3)).map(|it| (it % threads(axis + 1) / threads(axis)).into());
            (name, Rc::new(Values { bits: 32, base: None, each: each.collect() }))
        };
        let indices = THREAD_INDICES.into_iter().enumerate().filter(|_| block.is_some());
        Known { arrives: vec![true; threads(3) as usize], registers: indices.map(index).collect() }
    }

    fn threads(&self) -> impl Iterator<Item = usize> {
        (0..self.arrives.len()).filter(|&thread| self.arrives[thread])
    }

    fn values(&self, operand: &str) -> Option<Rc<Values>> {
        let number =
            || Some(Rc::new(Values { bits: 64, base: None, each: vec![literal(operand)?] }));
        self.registers.get(operand).cloned().or_else(number)
    }

    /// The operand's width and value, if all threads that get here agree on it.
    pub(super) fn constant(&self, operand: &str) -> Option<(u32, u64)> {
        let values = self.values(operand).filter(|it| it.base.is_none() && it.each.len() == 1)?;
        Some((values.bits, values.each[0]))
    }

    pub(super) fn forget(&mut self, register: &str) {
        self.registers.remove(register);
    }

    /// Takes in statement number `place`, which writes only `result` if it can be evaluated.
    pub(super) fn assign(
        &mut self,
        place: usize,
        (instruction, result, sources): (&str, &'ptx str, &str),
    ) -> bool {
        let is_address = ["add.s64", "cvta.to.global.u64"].contains(&instruction);
        let unknown =
            || is_address.then(|| Rc::new(Values { bits: 64, base: Some(place), each: vec![0] }));
        let values = self.result(instruction, sources).or_else(unknown);
        let values = values.filter(|values| width(result) == Some(values.bits));
        values.map(|values| self.registers.insert(result, values)).is_some()
    }

    fn result(&self, instruction: &str, sources: &str) -> Option<Rc<Values>> {
        let operands = sources.split(", ").map(|it| self.values(it)).collect::<Option<Vec<_>>>()?;
        let base = match (instruction, &operands.iter().map(|it| it.base).collect::<Vec<_>>()[..]) {
            (_, bases) if bases.iter().all(Option::is_none) => None,
            // A global address is the same number as its generic one.
            ("mov.b64" | "cvta.global.u64" | "cvta.to.global.u64", [_]) => {
                return Some(operands[0].clone());
            }
            ("add.s64", &([base, None] | [None, base])) | ("sub.s64", &[base, None]) => base,
            ("sub.s64", [first, second]) if first == second => None,
            _ => return None,
        };
        let (mut bits, mut own) = (0, Vec::new());
        let is_uniform = operands.iter().all(|it| it.each.len() == 1);
        let each = self.for_each_thread(is_uniform, |thread| {
            own.clear();
            own.extend(operands.iter().map(|it| it.of(thread)));
            evaluate(instruction, &own).inspect(|result| bits = result.0).map(|result| result.1)
        })?;
        Some(Rc::new(Values { bits, base, each }))
    }

    /// One value if the threads that get here agree.
    fn for_each_thread(
        &self,
        is_uniform: bool,
        mut value: impl FnMut(usize) -> Option<u64>,
    ) -> Option<Vec<u64>> {
        let first = value(self.threads().next()?)?;
        let mut each = vec![first; if is_uniform { 1 } else { self.arrives.len() }];
        for thread in self.threads().take_while(|_| !is_uniform) {
            each[thread] = value(thread)?;
        }
        if each.iter().all(|&it| it == first) {
            each.truncate(1);
        }
        Some(each)
    }

    /// The same for the threads in which `predicate` may have this truth, if there are any.
    pub(super) fn given(mut self, predicate: &str, truth: bool) -> Option<Self> {
        if let Some(values) = self.values(predicate) {
            for (thread, arrives) in self.arrives.iter_mut().enumerate() {
                *arrives &= (values.of(thread) != 0) == truth;
            }
        }
        self.arrives.contains(&true).then_some(self)
    }

    /// Keeps what also holds on another way here. Returns whether anything changed.
    pub(super) fn meet(&mut self, other: &Self) -> bool {
        let arrives = self.arrives.iter().zip(&other.arrives).map(|(a, b)| a | b).collect();
        let mut both = Known { arrives, registers: HashMap::new() };
        for (&register, ours) in &self.registers {
            let Some(theirs) = other.registers.get(register).filter(|it| it.base == ours.base)
            else {
                continue;
            };
            let value = |thread| match (self.arrives[thread], other.arrives[thread]) {
                (true, true) => Some(ours.of(thread)).filter(|&it| it == theirs.of(thread)),
                (true, false) => Some(ours.of(thread)),
                _ => Some(theirs.of(thread)),
            };
            let met =
                || Some(Rc::new(Values { each: both.for_each_thread(false, value)?, ..**ours }));
            let values = if Rc::ptr_eq(ours, theirs) || ours.each == theirs.each {
                Some(ours.clone())
            } else {
                met()
            };
            both.registers.extend(values.map(|values| (register, values)));
        }
        let has_changed =
            both.arrives != self.arrives || both.registers.len() != self.registers.len();
        *self = both;
        has_changed
    }
}
