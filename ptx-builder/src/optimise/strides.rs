//! Has a loop step its addresses by a stride that only a launch knows, as in a walk down a column.
//!
//! Otherwise each copy in the unrolled loop works out its own address from the counter, and a
//! specialised form cannot turn the distances between them into constants.
//!
//! Only an access that every trip makes is changed, so no trip's address comes from one that is poison.

use std::collections::HashMap;

use super::address::{Addresses, Precision};
use super::polynomial::Polynomial;
use super::round::{Progression, Round};
use crate::llvm::{Builder, Flow, Value};

/// Each takes two registers.
const MOST_POINTERS: usize = 4;

pub(crate) fn step_addresses(kernel: Value) {
    let flow = Flow::of(kernel);
    for round in flow.returning().into_iter().filter_map(|header| Round::at(header, &flow)) {
        let mut addresses = Addresses::new(Precision::Exact);
        let (mut walks, mut places) = (Vec::new(), HashMap::new());
        let always = std::iter::successors(Some(round.latch), |&block| {
            flow.dominator(block).filter(|_| block != round.header)
        });
        for access in always.flat_map(|it| it.instructions()).filter(|it| it.is_plain_access()) {
            let (rest, offset) = addresses.of_access(access).split();
            let place = *places.entry(rest).or_insert_with_key(|rest| {
                walks.push((Walk::of(rest, &round, &mut addresses)?, Vec::new()));
                Some(walks.len() - 1)
            });
            place.inspect(|&place| walks[place].1.push((access, offset)));
        }
        if walks.len() <= MOST_POINTERS {
            walks.iter().for_each(|(walk, accesses)| walk.write(accesses, &round, &addresses));
        }
    }
}

/// An address that is `buffer + bytes.first + trip * bytes.change`.
struct Walk {
    buffer: Value,
    bytes: Progression,
}

impl Walk {
    /// `None` unless the address moves evenly, and not by a constant.
    fn of(address: &Polynomial, round: &Round<'_>, addresses: &mut Addresses) -> Option<Self> {
        let zero = Polynomial::constant(64, 0);
        let (mut buffer, mut first, mut change) = (None, zero.clone(), zero);
        for (product, coefficient) in address.terms() {
            let value = |atom: usize| addresses.unknowns[atom];
            let (fixed, moving): (Vec<_>, Vec<_>) =
                product.iter().partition(|&&atom| value(atom).is_some_and(|it| round.is_fixed(it)));
            let factor = Polynomial::term(64, &fixed, coefficient);
            match (&fixed[..], &moving[..]) {
                (&[atom], []) if value(atom)?.ty().is_generic_pointer() => {
                    (buffer.replace(value(atom)?).is_none() && coefficient == 1).then_some(())?
                }
                (_, []) => first = first.plus(1, &factor),
                (_, &[atom]) => {
                    let variable = value(atom).filter(|&it| round.is_variable(it))?;
                    let (start, next) = round.start_and_next(variable)?;
                    let step = addresses.of(next).plus(-1, &addresses.of(variable));
                    first = first.plus(1, &factor.times(&addresses.of(start)));
                    change = change.plus(1, &factor.times(&step));
                }
                _ => return None,
            }
        }
        let is_number = |&atom: &usize| {
            let is_word = |it: Value| matches!(it.ty().integer_bits(), Some(32 | 64));
            addresses.unknowns[atom].is_some_and(|it| round.is_fixed(it) && is_word(it))
        };
        let are_numbers = first.terms().chain(change.terms()).all(|it| it.0.iter().all(is_number));
        let buffer = buffer.filter(|_| are_numbers && change.as_constant().is_none())?;
        Some(Walk { buffer, bytes: Progression { first, change } })
    }

    /// Each access comes with its distance from the address.
    fn write(&self, accesses: &[(Value, i64)], round: &Round<'_>, addresses: &Addresses) {
        let (before, long) =
            (Builder::before(round.from.terminator()), self.buffer.ty().of_width(64));
        // LLVM would take these apart again, if they were not frozen.
        let [first, change] = [&self.bytes.first, &self.bytes.change]
            .map(|sum| before.freeze(addresses.computed(sum, long, &before)));
        let start = std::iter::once((before.offset(self.buffer, first), round.from));
        let pointer = Builder::before(round.header.instructions()[0]).phi(self.buffer.ty(), start);
        let next = Builder::before(round.latch.terminator()).offset(pointer, change);
        pointer.add_incoming(next, round.latch);
        for &(access, distance) in accesses {
            let address = Builder::before(access).offset(pointer, long.integer(distance));
            access.set_address(address);
        }
    }
}
