//! Index spaces and row-major arithmetic.

/// The ids of a launch: `start[d]..start[d] + extent[d]` in each dimension.
///
/// The runtime refuses a launch whose item count does not fit a `usize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space<const D: usize> {
    /// The first id.
    pub start: [usize; D],
    /// How many ids there are along each dimension.
    pub extent: [usize; D],
}

impl<const D: usize> Space<D> {
    /// The number of work-items.
    #[inline(always)]
    pub fn len(&self) -> usize {
        product(self.extent)
    }

    /// Whether there is no work-item.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.extent.contains(&0)
    }

    /// One past the last id of dimension `d`.
    #[inline(always)]
    pub fn end(&self, d: usize) -> usize {
        self.start[d] + self.extent[d]
    }

    /// The id at position `linear`, counted from the start.
    #[inline(always)]
    pub fn coords(&self, linear: usize) -> [usize; D] {
        let relative = unflatten(linear, self.extent);
        per_dimension(|d| self.start[d] + relative[d])
    }

    /// The first id of the row after that of `coords`. The first row follows the last.
    #[cfg(not(target_arch = "nvptx64"))]
    #[inline]
    pub(super) fn next_row(&self, mut coords: [usize; D]) -> [usize; D] {
        coords[D - 1] = self.start[D - 1];
        let mut carries = true;
        each_dimension!(step < D, {
            let d = D - 1 - step;
            if step > 0 && carries {
                carries = coords[d] + 1 == self.end(d);
                coords[d] = if carries { self.start[d] } else { coords[d] + 1 };
            }
        });
        coords
    }

    /// Whether these ids may index a 1-D buffer of `len` elements by their linear position.
    #[inline(always)]
    pub(crate) fn flattens_to(&self, len: usize) -> bool {
        let mut starts = 0;
        each_dimension!(d < D, { starts |= self.start[d] });
        starts == 0 && self.len() == len
    }
}

/// The most dimensions of a buffer or a launch.
pub const MOST_DIMENSIONS: usize = 6;

/// A number of dimensions, as a type.
#[derive(Debug)]
pub struct Dimensions<const D: usize>;

/// Holds of the number of dimensions after `D`.
#[diagnostic::on_unimplemented(
    message = "this needs 2 to 6 dimensions on one side, and one fewer on the other"
)]
pub trait OneMoreThan<const D: usize> {}

impl OneMoreThan<1> for Dimensions<2> {}
impl OneMoreThan<2> for Dimensions<3> {}
impl OneMoreThan<3> for Dimensions<4> {}
impl OneMoreThan<4> for Dimensions<5> {}
impl OneMoreThan<5> for Dimensions<6> {}

/// Runs a block for each dimension. A loop would hide the indices from LLVM until
/// it is unrolled, which every kernel would pay for in build time.
macro_rules! each_dimension {
    ($d:ident < $count:ident, $body:block) => {
        const { assert!($count <= $crate::abi::MOST_DIMENSIONS, "Sikl has at most six dimensions") };
        each_dimension!(@ $d, $count, $body, 0 1 2 3 4 5);
    };
    (@ $d:ident, $count:ident, $body:block, $($index:literal)*) => {$(
        if const { $index < $count } {
            // The remainder changes nothing, but keeps rustc from seeing a bad index in dead code.
            let $d = const { $index % $count };
            $body
        }
    )*};
}
pub(crate) use each_dimension;

/// One number for each dimension.
#[inline(always)]
pub(crate) fn per_dimension<const D: usize>(number: impl Fn(usize) -> usize) -> [usize; D] {
    let mut numbers = [0; D];
    each_dimension!(d < D, { numbers[d] = number(d) });
    numbers
}

/// The product of `extents`. Wrapping makes it zero whenever one of them is, however large the rest.
#[inline(always)]
pub fn product<const D: usize>(extents: [usize; D]) -> usize {
    let mut product = 1usize;
    each_dimension!(d < D, { product = product.wrapping_mul(extents[d]) });
    product
}

/// The linear position of `coords` in an array of `extents`.
#[inline(always)]
pub fn row_major<const D: usize>(coords: [usize; D], extents: [usize; D]) -> usize {
    let mut linear = 0;
    each_dimension!(d < D, { linear = linear * extents[d] + coords[d] });
    linear
}

/// The position of `coords` in an array whose neighbours lie `strides` apart.
#[inline(always)]
pub(crate) fn strided<const D: usize>(coords: [usize; D], strides: [usize; D]) -> usize {
    let mut offset = 0usize;
    each_dimension!(d < D, { offset = offset.wrapping_add(coords[d].wrapping_mul(strides[d])) });
    offset
}

/// The inverse of [`row_major`].
#[inline(always)]
pub fn unflatten<const D: usize>(linear: usize, extents: [usize; D]) -> [usize; D] {
    let mut coords = [0; D];
    coords[0] = linear;
    each_dimension!(step < D, {
        if step > 0 {
            // No extent is zero where there is a position; `max` only spares a panic path.
            let (d, extent) = ((D - step) % D, extents[(D - step) % D].max(1));
            (coords[0], coords[d]) = (coords[0] / extent, coords[0] % extent);
        }
    });
    coords
}
