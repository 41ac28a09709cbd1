//! The loops of a copy between two strided layouts, as few and as orderly as they can be.

use smallvec::SmallVec;

use super::Strides;

/// The extents of a tile, along the target's and the source's fastest axes, where those differ.
const TILE: [usize; 2] = [32, 8];

/// One loop. The strides are in bytes, and wrap around in one that goes backwards.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Leg {
    pub(crate) len: usize,
    pub(crate) from: usize,
    pub(crate) to: usize,
}

/// The length of a stride, whichever way it goes.
pub(crate) fn distance(stride: usize) -> usize {
    stride.cast_signed().unsigned_abs()
}

impl Leg {
    /// How far so many steps lead, in the source and in the target.
    #[inline]
    pub(crate) fn after(self, steps: usize) -> (usize, usize) {
        (self.from.wrapping_mul(steps), self.to.wrapping_mul(steps))
    }
}

#[derive(Clone)]
pub(crate) struct Walk {
    /// The bytes that are together on both sides.
    pub(crate) run: usize,
    /// Innermost first. There are at most two more than a view has axes.
    pub(crate) legs: SmallVec<[Leg; 8]>,
}

impl Walk {
    /// Between sides of one shape, of which a dense one has no strides. `None` if both are dense.
    pub(crate) fn between(from: Option<&Strides>, to: Option<&Strides>) -> Option<Walk> {
        let shaped = from.or(to)?;
        let strides = |side: Option<&Strides>| -> SmallVec<[usize; 6]> {
            let Some(side) = side else {
                let next = |bytes: &mut usize, len| Some(std::mem::replace(bytes, *bytes * len));
                let lens = shaped.long_axes().rev().map(|axis| axis.len);
                return lens.scan(shaped.element.size(), next).collect();
            };
            side.long_axes().rev().map(|axis| axis.stride).collect()
        };
        let sides = shaped.long_axes().rev().zip(strides(from)).zip(strides(to));
        let legs = sides.map(|((axis, from), to)| Leg { len: axis.len, from, to });
        Some(Walk::new(shaped.element.size(), legs).tiled())
    }

    /// Over a target alone.
    pub(crate) fn over(to: &Strides) -> Walk {
        let legs =
            to.long_axes().map(|axis| Leg { len: axis.len, from: axis.stride, to: axis.stride });
        Walk::new(to.element.size(), legs)
    }

    /// Puts the legs in the target's order, and joins those that continue each other.
    fn new(run: usize, legs: impl Iterator<Item = Leg>) -> Walk {
        let mut sorted: SmallVec<[Leg; 8]> = legs.collect();
        sorted.sort_by_key(|leg| distance(leg.to));
        let mut walk = Walk { run, legs: SmallVec::new() };
        for leg in sorted {
            match walk.legs.last_mut() {
                None if (leg.from, leg.to) == (walk.run, walk.run) => walk.run *= leg.len,
                Some(last) if (leg.from, leg.to) == last.after(last.len) => last.len *= leg.len,
                _ => walk.legs.push(leg),
            }
        }
        walk
    }

    /// A transposition goes in tiles, so that both sides use the cache lines that they touch.
    fn tiled(mut self) -> Walk {
        let moving = (0..self.legs.len()).filter(|&index| self.legs[index].from > 0);
        let Some(fastest @ 1..) = moving.min_by_key(|&index| distance(self.legs[index].from))
        else {
            return self;
        };
        let inner = [(0, TILE[0]), (fastest, TILE[1])].map(|(index, most)| {
            let leg = self.legs[index];
            let len = (1..=most).rfind(|&len| leg.len.is_multiple_of(len)).unwrap_or(1);
            let (from, to) = leg.after(len);
            self.legs[index] = Leg { len: leg.len / len, from, to };
            Leg { len, ..leg }
        });
        self.legs.insert_many(0, inner);
        self.legs.retain(|leg| leg.len > 1);
        self
    }

    pub(crate) fn bytes(&self) -> usize {
        self.legs.iter().fold(self.run, |bytes, leg| bytes * leg.len)
    }

    /// The walks to and from a dense copy.
    pub(crate) fn halves(&self) -> [Walk; 2] {
        let (mut pack, mut unpack, mut bytes) = (self.clone(), self.clone(), self.run);
        for (packing, unpacking) in pack.legs.iter_mut().zip(&mut unpack.legs) {
            (packing.to, unpacking.from) = (bytes, bytes);
            bytes *= packing.len;
        }
        [pack, unpack].map(|half| Walk::new(half.run, half.legs.into_iter()))
    }

    /// Calls `visit` with the offsets of each run, in the source and in the target.
    #[inline]
    pub(crate) fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        let (&inner, outer) =
            self.legs.split_first().unwrap_or((&Leg { len: 1, from: 0, to: 0 }, &[]));
        for mut row in 0..outer.iter().map(|leg| leg.len).product() {
            let add = |a: (usize, usize), b: (usize, usize)| {
                (a.0.wrapping_add(b.0), a.1.wrapping_add(b.1))
            };
            let mut start = (0, 0);
            for leg in outer {
                start = add(start, leg.after(row % leg.len));
                row /= leg.len;
            }
            (0..inner.len)
                .map(|k| add(start, inner.after(k)))
                .for_each(|(from, to)| visit(from, to));
        }
    }
}
