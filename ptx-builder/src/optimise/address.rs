//! Addresses as sums of products, so that two can be compared however they were computed.

use std::collections::HashMap;

use super::polynomial::Polynomial;
use super::reach::closure;
use crate::llvm::{Builder, Module, Type, Value, opcode};

/// A longer sum is left as one unknown.
const MOST_TERMS: usize = 32;
/// What [`Precision::LowBits`] is true of.
pub(super) const LOW_BITS: i64 = 15;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precision {
    /// The sum is the address, unless that is poison.
    Exact,
    /// The sum has the address's [`LOW_BITS`]. This sees through casts, masks and loops.
    LowBits,
}

fn constant(value: i64) -> Polynomial {
    Polynomial::constant(64, value)
}

pub(super) struct Addresses {
    precision: Precision,
    sums: HashMap<Value, Polynomial>,
    /// The value that each unknown is, if it is one. A narrow one is extended with its sign.
    pub(super) unknowns: Vec<Option<Value>>,
}

impl Addresses {
    pub(super) fn new(precision: Precision) -> Self {
        Addresses { precision, sums: HashMap::new(), unknowns: Vec::new() }
    }

    /// The address that a load or a store reaches.
    pub(super) fn of_access(&mut self, access: Value) -> Polynomial {
        self.of(access.address())
    }

    /// Works out an exact sum of integers in the 64-bit type `long`.
    pub(super) fn computed(&self, sum: &Polynomial, long: Type, builder: &Builder) -> Value {
        sum.terms().fold(long.zero(), |total, (product, coefficient)| {
            let factors = product.iter().filter_map(|&atom| self.unknowns[atom]);
            let factors = factors.map(|factor| builder.cast(opcode::SIGN_EXTEND, factor, long));
            let times = |a, b| builder.binary(opcode::MULTIPLY, a, b);
            let term = factors.chain([long.integer(coefficient)]).reduce(times);
            term.map_or(total, |term| builder.binary(opcode::ADD, total, term))
        })
    }

    fn unknown(&mut self, value: Option<Value>) -> Polynomial {
        self.unknowns.push(value);
        Polynomial::term(64, &[self.unknowns.len() - 1], 1)
    }

    pub(super) fn of(&mut self, value: Value) -> Polynomial {
        if let Some(known) = value.constant().map(constant).or(self.sums.get(&value).cloned()) {
            return known;
        }
        // What a loop's variable is to the values that it is made from.
        let opaque = self.unknown(Some(value));
        self.sums.insert(value, opaque.clone());
        let expanded = value.is_instruction().then(|| self.expand(value)).flatten();
        let sum = expanded.filter(|sum| sum.is_within(MOST_TERMS)).unwrap_or(opaque);
        self.sums.insert(value, sum.clone());
        sum
    }

    fn expand(&mut self, value: Value) -> Option<Polynomial> {
        let operands = value.operands();
        let is_byte_or_more = |value: Value| value.ty().width().is_none_or(|bits| bits >= 8);
        let is_loose = self.precision == Precision::LowBits && is_byte_or_more(value);
        let is_ring = || is_loose || value.ty().width() == Some(64) || value.has_no_signed_wrap();
        let second = operands.get(1).and_then(|second| second.constant());
        Some(match value.opcode() {
            opcode::ADDRESS => self.scaled_index(value)?.plus(1, &self.of(operands[0])),
            opcode::ADD if is_ring() => self.of(operands[0]).plus(1, &self.of(operands[1])),
            opcode::OR if value.is_disjoint() => {
                self.of(operands[0]).plus(1, &self.of(operands[1]))
            }
            opcode::SUBTRACT if is_ring() => self.of(operands[0]).plus(-1, &self.of(operands[1])),
            opcode::MULTIPLY if is_ring() => self.of(operands[0]).times(&self.of(operands[1])),
            opcode::SHIFT_LEFT if is_ring() => {
                let shift = second.filter(|shift| (0..63).contains(shift))?;
                self.of(operands[0]).times(&constant(1 << shift))
            }
            opcode::SIGN_EXTEND => self.of(operands[0]),
            opcode::ZERO_EXTEND if value.has_flags() => self.of(operands[0]),
            _ if !is_loose => return None,
            opcode::ZERO_EXTEND | opcode::TRUNCATE if is_byte_or_more(operands[0]) => {
                self.of(operands[0])
            }
            opcode::AND if second? & LOW_BITS == LOW_BITS => self.of(operands[0]),
            opcode::AND => {
                self.unknown(None).times(&constant(1 << second?.trailing_zeros().min(8)))
            }
            opcode::SELECT => self.one_of(&operands[1..]),
            opcode::PHI => {
                let (mut starts, mut steps) = (Vec::new(), constant(0));
                for incoming in operands {
                    match self.distance(value, incoming) {
                        Some(step) => steps = steps.plus(1, &step.times(&self.unknown(None))),
                        None => starts.push(incoming),
                    }
                }
                self.one_of(&starts).plus(1, &steps)
            }
            _ => return None,
        })
    }

    fn scaled_index(&mut self, address: Value) -> Option<Polynomial> {
        let &[_, index] = &address.operands()[..] else { return None };
        Some(self.of(index).times(&constant(address.element_size() as i64)))
    }

    /// Each of several values is multiplied by an unknown, which is 1 for the one that was taken.
    fn one_of(&mut self, values: &[Value]) -> Polynomial {
        if let &[only] = values {
            return self.of(only);
        }
        values.iter().fold(constant(0), |sum, &value| {
            sum.plus(1, &self.of(value).times(&self.unknown(None)))
        })
    }

    /// `to - from`, if `to` comes from `from` by additions.
    fn distance(&mut self, from: Value, to: Value) -> Option<Polynomial> {
        if to == from {
            return Some(constant(0));
        }
        if to.is(opcode::ADDRESS) {
            return Some(self.distance(from, to.operands()[0])?.plus(1, &self.scaled_index(to)?));
        }
        let is_sum = to.is(opcode::ADD) || to.is(opcode::OR) && to.is_disjoint();
        let operands = is_sum.then(|| to.operands())?;
        // Constants come second, and a loop's variable mostly first.
        let side = usize::from(operands[1] == from);
        Some(self.distance(from, operands[side])?.plus(1, &self.of(operands[1 - side])))
    }
}

/// Whether neighbouring threads of a row read elements that are far apart, as in a transpose.
pub(crate) fn reads_across_rows(module: &Module<'_>, kernel: Value) -> bool {
    /// The least that is read from memory at once.
    const SECTOR_BYTES: u64 = 32;
    let column = module.calls_of("llvm.nvvm.read.ptx.sreg.tid.x");
    let not_loads =
        |value: Value| value.users().into_iter().filter(|it| !it.is(opcode::LOAD)).collect();
    let (by_column, mut addresses) = (closure(column, not_loads), Addresses::new(Precision::Exact));
    kernel.instructions().into_iter().filter(|load| load.is(opcode::LOAD)).any(|load| {
        addresses.of_access(load).terms().any(|(product, coefficient)| {
            let varies =
                |&it: &usize| addresses.unknowns[it].is_some_and(|it| by_column.contains(&it));
            product.iter().any(varies)
                && (product.len() > 1 || coefficient.unsigned_abs() > SECTOR_BYTES)
        })
    })
}
