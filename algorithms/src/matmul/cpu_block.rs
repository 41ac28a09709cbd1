//! The innermost loops of the CPU's product, which keep a patch of the sums in vector registers.

use std::any::TypeId;

use bytemuck::cast;
use sikl::__private::with_widest_vectors;
use sikl::Factor;

/// A patch has this many rows of two vectors, which with its factors fill AVX2's 16 registers.
pub(super) const ROWS: usize = 6;
/// The right factor's share of a patch then stays in the first cache.
pub(super) const TERMS: usize = 128;
const LINE_BYTES: usize = 64;

/// With debug assertions no loop is compiled for the instruction, and each step would be a call.
const FUSES: bool = !cfg!(debug_assertions);

/// Whether this processor has the instruction that [`add_term`] needs.
pub(super) fn is_fast_here() -> bool {
    cfg_select! {
        target_arch = "x86_64" => !FUSES || is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        _ => true,
    }
}

fn patch_bytes() -> usize {
    cfg_select! {
        target_arch = "x86_64" => if is_x86_feature_detected!("avx512vl") { 128 } else { 64 },
        _ => 64,
    }
}

/// Sums, and room for [`TERMS`] of their factors. All are padded to whole patches.
pub(super) struct Block<S> {
    sums: Vec<S>,
    left: Vec<[S; TERMS]>,
    right: Vec<S>,
    /// Where `right` starts a cache line.
    start: usize,
    columns: usize,
    /// The distance between rows of `sums` and of `right`. It is an odd number of lines, so that
    /// they do not compete for a few places in the cache.
    pitch: usize,
}

impl<S: Factor<Sum = S>> Block<S> {
    pub(super) fn new(rows: usize, columns: usize) -> Self {
        let (line, zero) = (LINE_BYTES / size_of::<S>(), S::zeroed());
        let (rows, pitch) =
            (rows.next_multiple_of(ROWS), columns.next_multiple_of(2 * line) + line);
        let right = vec![zero; TERMS * pitch + line];
        let start = right.as_ptr().align_offset(LINE_BYTES).min(line);
        let (sums, left) = (vec![zero; rows * pitch], vec![[zero; TERMS]; rows]);
        Block { sums, left, right, start, columns, pitch }
    }

    /// The left factor's rows, and the distance between them.
    pub(super) fn left(&mut self) -> (&mut [S], usize) {
        (self.left.as_flattened_mut(), TERMS)
    }

    /// As [`left`](Self::left).
    pub(super) fn right(&mut self) -> (&mut [S], usize) {
        (&mut self.right[self.start..], self.pitch)
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[S] {
        &self.sums[row * self.pitch..][..self.columns]
    }

    /// Adds the product of the first `terms` to the sums, each of which takes them in order.
    pub(super) fn add_product(&mut self, terms: usize) {
        match patch_bytes() / size_of::<S>() {
            8 => self.add_in_patches::<8>(terms),
            16 => self.add_in_patches::<16>(terms),
            _ => self.add_in_patches::<32>(terms),
        }
    }

    fn add_in_patches<const WIDTH: usize>(&mut self, terms: usize) {
        let (pitch, lefts) = (self.pitch, self.left.as_chunks::<ROWS>().0);
        for first in (0..self.columns).step_by(WIDTH) {
            let right = &self.right[self.start + first..];
            for (left, sums) in lefts.iter().zip(self.sums.chunks_exact_mut(ROWS * pitch)) {
                with_widest_vectors(|| {
                    add_patch::<S, WIDTH>(left, right, &mut sums[first..], pitch, terms);
                });
            }
        }
    }
}

#[inline]
fn add_patch<S: Factor<Sum = S>, const WIDTH: usize>(
    left: &[[S; TERMS]; ROWS],
    right: &[S],
    sums: &mut [S],
    pitch: usize,
    terms: usize,
) {
    let row_of = |matrix: &[S], row: usize| -> [S; WIDTH] {
        *matrix[row * pitch..].first_chunk().expect("the rows are padded")
    };
    // A variable for each row, since LLVM keeps so large an array in memory.
    macro_rules! with_rows {
        ($($row:ident $index:literal)*) => {
            $(let mut $row = row_of(sums, $index);)*
            for k in 0..terms.min(TERMS) {
                let others = row_of(right, k);
                $(add_term(&mut $row, left[$index][k], &others);)*
            }
            $(sums[$index * pitch..][..WIDTH].copy_from_slice(&$row);)*
        };
    }
    with_rows!(a 0 b 1 c 2 d 3 e 4 f 5);
}

#[inline(always)]
fn add_term<S: Factor<Sum = S>, const WIDTH: usize>(
    sums: &mut [S; WIDTH],
    factor: S,
    others: &[S; WIDTH],
) {
    // With no iterator, a debug build is several times faster.
    let mut k = 0;
    while k < WIDTH {
        let (sum, other) = (sums[k], others[k]);
        sums[k] = if FUSES && TypeId::of::<S>() == TypeId::of::<f32>() {
            cast(f32::mul_add(cast(factor), cast(other), cast(sum)))
        } else if FUSES && TypeId::of::<S>() == TypeId::of::<f64>() {
            cast(f64::mul_add(cast(factor), cast(other), cast(sum)))
        } else {
            sum.plus(factor.times(other))
        };
        k += 1;
    }
}
