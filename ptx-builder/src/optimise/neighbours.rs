//! Reaches an element from its neighbour in another row or plane, by adding a multiple of the stride.
//!
//! That takes two instructions, where multiplying out its own index takes three or four. The
//! neighbour has been accessed by then, so neither address is poison, and each equals its polynomial.

use super::address::{Addresses, Precision};
use super::polynomial::{Atom, Polynomial};
use super::reach::is_in_loop;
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
        let (mut rows, mut links) = (Vec::<(Value, Polynomial)>::new(), Vec::<Link>::new());
        let blocks = flow.live_blocks().filter(|&block| !is_in_loop(block));
        let accesses = blocks.flat_map(Block::instructions).filter(|it| it.is_plain_access());
        for access in accesses.filter(|it| it.address().offset_in_params(it.function()).is_none()) {
            let (address, block) = (addresses.of_access(access), access.block());
            let mut is_size =
                |atom: Atom| addresses.unknowns[atom].is_some_and(|it| uniformity.is_uniform(it));
            let best = rows[rows.len().saturating_sub(MOST_CANDIDATES)..]
                .iter()
                .filter_map(|(earlier, from)| {
                    let (strides, bytes) = address.plus(-1, from).split();
                    let link = Link { access, earlier: *earlier, strides, bytes };
                    let (cost, from) = (link.cost(&mut is_size)?, earlier.block());
                    (from == block || flow.strictly_dominates(from, block)).then_some((cost, link))
                })
                .min_by_key(|(cost, _)| *cost);
            match best {
                // LLVM finds a constant distance itself, unless the earlier address is made anew.
                Some(((0, _), link)) => {
                    let is_new = links.iter().any(|other| other.access == link.earlier);
                    links.extend(is_new.then_some(link));
                }
                _ => {
                    rows.push((access, address));
                    links.extend(best.map(|(_, link)| link));
                }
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
