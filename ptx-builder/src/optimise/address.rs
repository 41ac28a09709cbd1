//! Addresses as sums of products, so that two can be compared however they were computed.

use std::collections::{BTreeMap, HashMap};

use crate::llvm::{Module, Value, opcode};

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

/// The coefficient of each product of unknowns, which are numbered. The empty product is the constant.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum(pub(super) BTreeMap<Vec<usize>, i64>);

impl Sum {
    fn constant(value: i64) -> Sum {
        Sum::default().plus(&Sum([(Vec::new(), value)].into()))
    }

    fn plus(mut self, other: &Sum) -> Sum {
        for (product, coefficient) in &other.0 {
            let own = self.0.entry(product.clone()).or_default();
            *own = own.wrapping_add(*coefficient);
        }
        self.0.retain(|_, coefficient| *coefficient != 0);
        self
    }

    fn times(&self, other: &Sum) -> Sum {
        let pairs = self.0.iter().flat_map(|left| other.0.iter().map(move |right| (left, right)));
        pairs.fold(Sum::default(), |sum, ((left, a), (right, b))| {
            let mut product = [&left[..], right].concat();
            product.sort_unstable();
            sum.plus(&Sum([(product, a.wrapping_mul(*b))].into()))
        })
    }

    /// The rest of the sum, and its constant.
    pub(super) fn split(mut self) -> (Sum, i64) {
        let constant = self.0.remove(&Vec::new()).unwrap_or(0);
        (self, constant)
    }
}

pub(super) struct Addresses<'a> {
    module: &'a Module<'a>,
    precision: Precision,
    sums: HashMap<Value, Sum>,
    /// The value that each unknown is, if it is one. A narrow one is extended with its sign.
    pub(super) unknowns: Vec<Option<Value>>,
}

impl<'a> Addresses<'a> {
    pub(super) fn new(module: &'a Module<'a>, precision: Precision) -> Self {
        Addresses { module, precision, sums: HashMap::new(), unknowns: Vec::new() }
    }

    /// The address that a load or a store reaches.
    pub(super) fn of_access(&mut self, access: Value) -> Sum {
        self.of(access.operands()[usize::from(access.is(opcode::STORE))])
    }

    fn unknown(&mut self, value: Option<Value>) -> Sum {
        self.unknowns.push(value);
        Sum([(vec![self.unknowns.len() - 1], 1)].into())
    }

    fn of(&mut self, value: Value) -> Sum {
        if let Some(known) = value.constant().map(Sum::constant).or(self.sums.get(&value).cloned())
        {
            return known;
        }
        // What a loop's variable is to the values that it is made from.
        let opaque = self.unknown(Some(value));
        self.sums.insert(value, opaque.clone());
        let expanded = value.is_instruction().then(|| self.expand(value)).flatten();
        let sum = expanded.filter(|sum| sum.0.len() <= MOST_TERMS).unwrap_or(opaque);
        self.sums.insert(value, sum.clone());
        sum
    }

    fn expand(&mut self, value: Value) -> Option<Sum> {
        let operands = value.operands();
        let is_byte_or_more = |value: Value| value.ty().width().is_none_or(|bits| bits >= 8);
        let is_loose = self.precision == Precision::LowBits && is_byte_or_more(value);
        let is_ring = || is_loose || value.ty().width() == Some(64) || value.has_no_signed_wrap();
        let second = operands.get(1).and_then(|second| second.constant());
        Some(match value.opcode() {
            opcode::ADDRESS => self.scaled_index(value)?.plus(&self.of(operands[0])),
            opcode::ADD if is_ring() => self.of(operands[0]).plus(&self.of(operands[1])),
            opcode::OR if value.is_disjoint() => self.of(operands[0]).plus(&self.of(operands[1])),
            opcode::SUBTRACT if is_ring() => {
                self.of(operands[1]).times(&Sum::constant(-1)).plus(&self.of(operands[0]))
            }
            opcode::MULTIPLY if is_ring() => self.of(operands[0]).times(&self.of(operands[1])),
            opcode::SHIFT_LEFT if is_ring() => {
                let shift = second.filter(|shift| (0..63).contains(shift))?;
                self.of(operands[0]).times(&Sum::constant(1 << shift))
            }
            opcode::SIGN_EXTEND => self.of(operands[0]),
            opcode::ZERO_EXTEND if value.has_flags() => self.of(operands[0]),
            _ if !is_loose => return None,
            opcode::ZERO_EXTEND | opcode::TRUNCATE if is_byte_or_more(operands[0]) => {
                self.of(operands[0])
            }
            opcode::AND if second? & LOW_BITS == LOW_BITS => self.of(operands[0]),
            opcode::AND => {
                self.unknown(None).times(&Sum::constant(1 << second?.trailing_zeros().min(8)))
            }
            opcode::SELECT => self.one_of(&operands[1..]),
            opcode::PHI => {
                let (mut starts, mut steps) = (Vec::new(), Sum::default());
                for incoming in operands {
                    match self.distance(value, incoming) {
                        Some(step) => steps = steps.plus(&step.times(&self.unknown(None))),
                        None => starts.push(incoming),
                    }
                }
                self.one_of(&starts).plus(&steps)
            }
            _ => return None,
        })
    }

    fn scaled_index(&mut self, address: Value) -> Option<Sum> {
        let &[_, index] = &address.operands()[..] else { return None };
        Some(
            self.of(index)
                .times(&Sum::constant(self.module.size_of(address.indexed_type()) as i64)),
        )
    }

    /// Each of several values is multiplied by an unknown, which is 1 for the one that was taken.
    fn one_of(&mut self, values: &[Value]) -> Sum {
        if let &[only] = values {
            return self.of(only);
        }
        values.iter().fold(Sum::default(), |sum, &value| {
            sum.plus(&self.of(value).times(&self.unknown(None)))
        })
    }

    /// `to - from`, if `to` comes from `from` by additions.
    fn distance(&mut self, from: Value, to: Value) -> Option<Sum> {
        if to == from {
            return Some(Sum::default());
        }
        if to.is(opcode::ADDRESS) {
            return Some(self.distance(from, to.operands()[0])?.plus(&self.scaled_index(to)?));
        }
        let is_sum = to.is(opcode::ADD) || to.is(opcode::OR) && to.is_disjoint();
        let operands = is_sum.then(|| to.operands())?;
        // Constants come second, and a loop's variable mostly first.
        let side = usize::from(operands[1] == from);
        Some(self.distance(from, operands[side])?.plus(&self.of(operands[1 - side])))
    }
}
