//! Which bytes a strided view has, and whether two regions share any.

use std::alloc::Layout;

use smallvec::SmallVec;

use super::{Region, overlap};

/// The most partial sums that one comparison tries. Views of one array need a few for each axis.
const MOST_STEPS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis {
    pub(crate) len: usize,
    /// In bytes.
    pub(crate) stride: usize,
}

/// The elements of a view that has some, of a size that is not zero. Packed, they fit a `Layout`.
#[derive(PartialEq)]
pub(crate) struct Strides {
    /// Counted from the start of the storage.
    pub(crate) first_byte: usize,
    pub(crate) element: Layout,
    pub(crate) axes: SmallVec<[Axis; 6]>,
}

impl Strides {
    /// The layout of the elements with no gaps.
    pub(crate) fn packed(&self) -> Layout {
        let bytes = self.axes.iter().map(|axis| axis.len).product::<usize>() * self.element.size();
        Layout::from_size_align(bytes, self.element.align()).expect("the view was checked for it")
    }

    /// The axes that have more than one element.
    pub(crate) fn long_axes(&self) -> impl DoubleEndedIterator<Item = Axis> {
        self.axes.iter().copied().filter(|axis| axis.len > 1)
    }

    pub(crate) fn has_shape_of(&self, other: &Strides) -> bool {
        self.long_axes().map(|axis| axis.len).eq(other.long_axes().map(|axis| axis.len))
    }
}

/// Runs of bytes, one at each point of a lattice.
#[derive(Clone, Copy)]
pub(crate) struct Footprint<'a> {
    first: usize,
    run: usize,
    axes: &'a [Axis],
}

impl<'a> From<&'a Strides> for Footprint<'a> {
    fn from(strides: &'a Strides) -> Self {
        Footprint { first: strides.first_byte, run: strides.element.size(), axes: &strides.axes }
    }
}

/// `stride` times any number from `least` to `most`.
#[derive(Clone, Copy)]
struct Term {
    stride: i128,
    least: i128,
    most: i128,
}

impl Footprint<'_> {
    /// Never false of two that share a byte. It is exact unless their strides make that take long.
    pub(crate) fn may_overlap(self, other: Footprint<'_>) -> bool {
        let mut terms = SmallVec::<[Term; 12]>::new();
        for (axes, sign) in [(self.axes, 1), (other.axes, -1)] {
            for axis in axes.iter().filter(|axis| axis.len > 1 && axis.stride > 0) {
                let (stride, reach) = (axis.stride as i128, sign * (axis.len as i128 - 1));
                let index = terms.iter().position(|it| it.stride == stride).unwrap_or_else(|| {
                    terms.push(Term { stride, least: 0, most: 0 });
                    terms.len() - 1
                });
                terms[index].least += reach.min(0);
                terms[index].most += reach.max(0);
            }
        }
        terms.sort_unstable_by_key(|term| -term.stride);
        // Two runs meet if the distance between their starts is less than the earlier one's length.
        let apart = other.first as i128 - self.first as i128;
        let (low, high) = (apart - (self.run as i128 - 1), apart + (other.run as i128 - 1));
        may_add_up_to(&terms, low, high, &mut { MOST_STEPS })
    }
}

/// Whether some sum of the terms is in `low..=high`, or the steps ran out.
fn may_add_up_to(terms: &[Term], low: i128, high: i128, steps: &mut usize) -> bool {
    let Some((first, rest)) = terms.split_first() else { return low <= 0 && 0 <= high };
    let unit = terms.iter().fold(0, |unit, term| common_divisor(unit, term.stride));
    if high.div_euclid(unit) * unit < low {
        return false;
    }
    let least: i128 = rest.iter().map(|term| term.stride * term.least).sum();
    let most: i128 = rest.iter().map(|term| term.stride * term.most).sum();
    let from = first.least.max(-(most - low).div_euclid(first.stride));
    let to = first.most.min((high - least).div_euclid(first.stride));
    (from..=to).map(|times| times * first.stride).any(|taken| {
        *steps = steps.saturating_sub(1);
        *steps == 0 || may_add_up_to(rest, low - taken, high - taken, steps)
    })
}

fn common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

impl Region {
    /// For a region that is not empty.
    pub(super) fn footprint(&self) -> Footprint<'_> {
        let dense = Footprint { first: self.bytes.start, run: self.bytes.len(), axes: &[] };
        self.strides.as_deref().map_or(dense, Footprint::from)
    }

    /// As [`Footprint::may_overlap`], for regions of one storage.
    pub(crate) fn may_overlap(&self, other: &Region) -> bool {
        overlap(&self.bytes, &other.bytes) && self.footprint().may_overlap(other.footprint())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn bytes(footprint: Footprint<'_>) -> BTreeSet<usize> {
        let run = (footprint.first..footprint.first + footprint.run).collect();
        footprint.axes.iter().fold(run, |bytes: BTreeSet<usize>, axis| {
            bytes
                .iter()
                .flat_map(|byte| (0..axis.len).map(move |k| byte + k * axis.stride))
                .collect()
        })
    }

    #[test]
    fn small_footprints_overlap_just_when_their_bytes_do() {
        let (mut random, mut overlapping) = (fastrand::Rng::with_seed(14), 0);
        for _ in 0..20_000 {
            let mut axes = || -> Vec<Axis> {
                let count = random.usize(0..4);
                let axis = |_| Axis { len: random.usize(1..5), stride: random.usize(0..40) };
                (0..count).map(axis).collect()
            };
            let all = [axes(), axes()];
            let [a, b] = all.each_ref().map(|axes| Footprint {
                first: random.usize(0..60),
                run: random.usize(1..5),
                axes,
            });
            let expected = !bytes(a).is_disjoint(&bytes(b));
            assert_eq!(
                a.may_overlap(b),
                expected,
                "{:?} {all:?}",
                (a.first, a.run, b.first, b.run)
            );
            overlapping += usize::from(expected);
        }
        assert!((4000..16_000).contains(&overlapping), "{overlapping}");
    }

    #[test]
    fn the_interior_of_a_large_grid_misses_its_faces() {
        let n = 2000;
        let axes = |lens: [usize; 3]| {
            [(0, n * n), (1, n), (2, 1)]
                .map(|(d, stride)| Axis { len: lens[d], stride: 8 * stride })
        };
        let (inside, face) = (axes([n - 2; 3]), axes([n, n, 1]));
        let interior = Footprint { first: 8 * (n * n + n + 1), run: 8, axes: &inside };
        let meets = |x| interior.may_overlap(Footprint { first: 8 * x, run: 8, axes: &face });
        assert_eq!([0, 1, n - 2, n - 1].map(meets), [false, true, true, false]);
    }
}
