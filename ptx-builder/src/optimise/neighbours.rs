//! Reaches an element from its neighbour in another row or plane, by adding a multiple of the stride.
//!
//! That takes two instructions, where multiplying out its own index takes three or four. The
//! neighbour has been accessed by then, so neither address is poison, and each equals its polynomial.

use std::collections::HashSet;

use super::address::{Addresses, Precision};
use super::polynomial::{Atom, Polynomial};
use super::reach::blocks_in_loops;
use super::uniform::Uniformity;
use crate::llvm::{Block, Builder, Flow, Value};

/// How many earlier addresses are tried for each access.
const MOST_CANDIDATES: usize = 64;

pub(super) struct Neighbours {
    addresses: Addresses,
    links: Vec<Link>,
}

struct Link {
    access: Value,
    earlier: Value,
    /// The distance between them is one multiple of a product of sizes, or none, and some bytes.
    strides: Polynomial,
    bytes: i64,
}

impl Link {
    /// With few factors and a small multiple, a row of neighbours shares one stride. `None` for any other distance.
    fn cost(&self, mut is_size: impl FnMut(Atom) -> bool) -> Option<(usize, u64)> {
        match self.strides.terms().collect::<Vec<_>>()[..] {
            [] => Some((0, 0)),
            [(product, times)] if product.iter().all(|&atom| is_size(atom)) => {
                Some((product.len(), times.unsigned_abs()))
            }
            _ => None,
        }
    }
}

impl Neighbours {
    /// LLVM and `strides` step through the addresses of a loop, so those are left out.
    pub(super) fn find(flow: &Flow) -> Self {
        let (mut addresses, mut uniformity) =
            (Addresses::new(Precision::Exact), Uniformity::default());
        let (mut rows, mut links) = (Vec::<(Value, Polynomial)>::new(), Vec::new());
        let (in_loops, mut linked) = (blocks_in_loops(flow), HashSet::new());
        let blocks = flow.live_blocks().filter(|block| !in_loops.contains(block));
        let accesses = blocks.flat_map(Block::instructions).filter(|it| it.is_plain_access());
        for access in accesses.filter(|it| it.address().offset_in_params(it.function()).is_none()) {
            let (address, block) = (addresses.of_access(access), access.block());
            let mut is_size =
                |atom: Atom| addresses.unknowns[atom].is_some_and(|it| uniformity.is_uniform(it));
            let from = |(earlier, from): &(Value, Polynomial)| {
                let (strides, bytes) = address.plus(-1, from).split();
                let link = Link { access, earlier: *earlier, strides, bytes };
                Some((link.cost(&mut is_size)?, link))
            };
            let recent = &rows[rows.len().saturating_sub(MOST_CANDIDATES)..];
            let mut candidates: Vec<_> = recent.iter().filter_map(from).collect();
            candidates.sort_by_key(|(cost, _)| *cost);
            let precedes = |from: Block| from == block || flow.strictly_dominates(from, block);
            let best = candidates
                .into_iter()
                .map(|(_, link)| link)
                .find(|it| precedes(it.earlier.block()));

            let is_new_row = best.as_ref().is_none_or(|link| link.strides.as_constant().is_none());
            rows.extend(is_new_row.then_some((access, address)));
            // LLVM finds a constant distance itself, unless the earlier address is made anew.
            if let Some(link) = best.filter(|link| is_new_row || linked.contains(&link.earlier)) {
                linked.insert(access);
                links.push(link);
            }
        }
        Neighbours { addresses, links }
    }

    /// The earlier accesses may have been given other addresses of the same value since.
    pub(super) fn link(self) {
        for Link { access, earlier, strides, bytes } in self.links {
            let (builder, long) = (Builder::before(access), access.ty().of_width(64));
            let row = builder
                .offset(earlier.address(), self.addresses.computed(&strides, long, &builder));
            access.set_address(builder.offset(row, long.integer(bytes)));
        }
    }
}
