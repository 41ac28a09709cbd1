//! Writes integers and addresses as polynomials, so that terms can cancel.
//!
//! Sums and products wrap as the machine's do, so an identity between polynomials holds for every
//! value of their atoms. An atom is any value that is not taken apart.

use std::collections::{BTreeMap, HashMap};

use sikl_proof::Operation::{Add, Subtract};

use super::meaning::{checked, width};
use crate::llvm::{Value, opcode};

/// A larger polynomial, or one with a longer product, is left as an atom.
const MOST_TERMS: usize = 12;
const MOST_FACTORS: usize = 5;

/// Atoms are numbered as they are met, so that every build gives the same order.
pub(super) type Atom = usize;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Polynomial {
    pub(super) bits: u8,
    /// Sorted products of atoms, each with a coefficient that is not zero.
    terms: BTreeMap<Vec<Atom>, i64>,
}

impl Polynomial {
    pub(super) fn constant(bits: u8, value: i64) -> Self {
        Self::term(bits, &[], value)
    }

    pub(super) fn term(bits: u8, product: &[Atom], coefficient: i64) -> Self {
        let mut single = Polynomial { bits, terms: BTreeMap::new() };
        single.add_term(product.into(), coefficient);
        single
    }

    fn add_term(&mut self, product: Vec<Atom>, coefficient: i64) {
        let unused = 64 - self.bits;
        match self.coefficient(&product).wrapping_add(coefficient) << unused >> unused {
            0 => self.terms.remove(&product),
            sum => self.terms.insert(product, sum),
        };
    }

    pub(super) fn terms(&self) -> impl Iterator<Item = (&[Atom], i64)> {
        self.terms.iter().map(|(product, &coefficient)| (&product[..], coefficient))
    }

    pub(super) fn coefficient(&self, product: &[Atom]) -> i64 {
        self.terms.get(product).copied().unwrap_or(0)
    }

    pub(super) fn as_constant(&self) -> Option<i64> {
        self.terms.keys().all(Vec::is_empty).then(|| self.coefficient(&[]))
    }

    /// Whether it has at most so many terms, and none is long.
    pub(super) fn is_within(&self, terms: usize) -> bool {
        self.terms.len() <= terms && self.terms.keys().all(|product| product.len() <= MOST_FACTORS)
    }

    /// The rest of the sum, and its constant.
    pub(super) fn split(mut self) -> (Self, i64) {
        let constant = self.terms.remove(&Vec::new()).unwrap_or(0);
        (self, constant)
    }

    /// `self + scale * other`
    pub(super) fn plus(&self, scale: i64, other: &Self) -> Self {
        let mut sum = self.clone();
        for (product, coefficient) in other.terms() {
            sum.add_term(product.into(), coefficient.wrapping_mul(scale));
        }
        sum
    }

    pub(super) fn times(&self, other: &Self) -> Self {
        let mut sum = Self::constant(self.bits, 0);
        for (first, a) in self.terms() {
            for (second, b) in other.terms() {
                let mut product = [first, second].concat();
                product.sort_unstable();
                sum.add_term(product, a.wrapping_mul(b));
            }
        }
        sum
    }

    /// `None` unless `divisor` divides every coefficient.
    pub(super) fn divided(&self, divisor: i64) -> Option<Self> {
        let mut quotient = Self::constant(self.bits, 0);
        for (product, coefficient) in self.terms() {
            quotient.add_term(product.into(), exact_quotient(coefficient, divisor)?);
        }
        Some(quotient)
    }
}

pub(super) fn exact_quotient(dividend: i64, divisor: i64) -> Option<i64> {
    (dividend.checked_rem(divisor)? == 0).then(|| dividend / divisor)
}

/// The polynomials of one function's values.
#[derive(Default)]
pub(super) struct Polynomials {
    atoms: Vec<Value>,
    known: HashMap<Value, Polynomial>,
}

impl Polynomials {
    pub(super) fn value(&self, atom: Atom) -> Value {
        self.atoms[atom]
    }

    /// For an integer of at most 64 bits or an address, in code that can be reached.
    pub(super) fn of(&mut self, value: Value) -> Polynomial {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let is_small = |sum: &Polynomial| sum.is_within(MOST_TERMS);
        let polynomial = self.taken_apart(value).filter(is_small).unwrap_or_else(|| {
            self.atoms.push(value);
            Polynomial::term(width(value), &[self.atoms.len() - 1], 1)
        });
        self.known.insert(value, polynomial.clone());
        polynomial
    }

    fn taken_apart(&mut self, value: Value) -> Option<Polynomial> {
        let bits = width(value);
        if !value.is_instruction() {
            return Some(Polynomial::constant(bits, value.constant()?));
        }
        Some(match (value.opcode(), &value.operands()[..]) {
            (opcode::ADD, &[a, b]) => self.of(a).plus(1, &self.of(b)),
            (opcode::OR, &[a, b]) if value.is_disjoint() => self.of(a).plus(1, &self.of(b)),
            (opcode::SUBTRACT, &[a, b]) => self.of(a).plus(-1, &self.of(b)),
            (opcode::XOR, &[a, all]) if all.constant() == Some(-1) => {
                self.of(all).plus(-1, &self.of(a))
            }
            (opcode::EXTRACT, _) => match checked(value)? {
                (Add, a, b) => self.of(a).plus(1, &self.of(b)),
                (Subtract, a, b) => self.of(a).plus(-1, &self.of(b)),
                (_, a, b) => self.of(a).times(&self.of(b)),
            },
            (opcode::MULTIPLY, &[a, b]) => self.of(a).times(&self.of(b)),
            (opcode::SHIFT_LEFT, &[a, shift]) => {
                let shift = shift.constant().filter(|shift| (0..bits.into()).contains(shift))?;
                Polynomial::constant(bits, 0).plus(1 << shift, &self.of(a))
            }
            (opcode::ADDRESS, &[base, index])
                if value.ty().is_generic_pointer() && index.ty().width() == Some(64) =>
            {
                self.of(base).plus(value.element_size() as i64, &self.of(index))
            }
            (opcode::ADDRESS_TO_INTEGER, &[address])
                if bits == 64 && address.ty().is_generic_pointer() =>
            {
                self.of(address)
            }
            _ => return None,
        })
    }
}
