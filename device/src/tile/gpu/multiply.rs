//! Chooses the instructions for a product, and has the plain arithmetic that is the last resort.

use bytemuck::Pod;

use super::held::rows_held;
use super::local::{self, Panels};
use super::{Group, Held, Spot, bits, engine, has_tensor_cores, mma, sikl_has_wgmma, wgmma};
use crate::tile::factor::{Format, widened};
use crate::tile::{Factor, Staged};

/// A staged factor, seen as `LINES` lines along the axis that a product sums over, which has `K`
/// elements. If `ACROSS`, the stored rows cross those lines.
#[derive(Clone, Copy)]
pub(super) struct Operand<T, const LINES: usize, const K: usize, const ACROSS: bool>(
    pub(super) Panels,
    core::marker::PhantomData<T>,
);

impl<T: Pod, const LINES: usize, const K: usize, const ACROSS: bool> Operand<T, LINES, K, ACROSS> {
    #[inline(always)]
    fn at(start: u32) -> Self {
        let (rows, columns) = if ACROSS { (K, LINES) } else { (LINES, K) };
        Operand(Panels::of::<T>(start, rows, columns), core::marker::PhantomData)
    }

    /// The stored row and byte of a line's element.
    #[inline(always)]
    pub(super) fn stored([line, k]: [u32; 2]) -> [u32; 2] {
        let size = size_of::<T>() as u32;
        if ACROSS { [k, line.wrapping_mul(size)] } else { [line, k.wrapping_mul(size)] }
    }

    /// The address of the element at `own` plus the constant `fixed`, as for [`Panels::at`].
    #[inline(always)]
    pub(super) fn address(self, own: [u32; 2], fixed: [u32; 2]) -> u32 {
        self.0.at(Self::stored(own), Self::stored(fixed))
    }
}

pub(super) const fn format<T: Factor>(is_tf32: bool) -> Format {
    if is_tf32 { Format::Tf32 } else { T::FORMAT }
}

/// How many elements along the summed axis one instruction of the tensor cores takes.
pub(super) const fn depth<T>() -> usize {
    if size_of::<T>() == 8 { 8 } else { 32 / size_of::<T>() }
}

/// The blocks of 16 rows that a warp has.
pub(super) const fn blocks(rows: usize) -> usize {
    rows_held(rows) / 2
}

#[inline(always)]
pub(in crate::tile) fn multiply<
    T: Factor,
    const R: usize,
    const K: usize,
    const C: usize,
    const TF32: bool,
>(
    group: &Group,
    left: Staged<'_, T, R, K>,
    right: Staged<'_, T, K, C>,
    sum: &mut Held<T::Sum, R, C>,
) {
    let starts = [left.stored.start, right.stored.start];
    match (left.is_flipped, !right.is_flipped) {
        (false, false) => multiply_as::<T, R, K, C, TF32, false, false>(group, starts, sum),
        (false, true) => multiply_as::<T, R, K, C, TF32, false, true>(group, starts, sum),
        (true, false) => multiply_as::<T, R, K, C, TF32, true, false>(group, starts, sum),
        (true, true) => multiply_as::<T, R, K, C, TF32, true, true>(group, starts, sum),
    }
}

#[inline(always)]
fn multiply_as<
    T: Factor,
    const R: usize,
    const K: usize,
    const C: usize,
    const TF32: bool,
    const LEFT_ACROSS: bool,
    const RIGHT_ACROSS: bool,
>(
    group: &Group,
    [left, right]: [u32; 2],
    sum: &mut Held<T::Sum, R, C>,
) {
    let left = Operand::<T, R, K, LEFT_ACROSS>::at(left);
    let right = Operand::<T, C, K, RIGHT_ACROSS>::at(right);
    if const { matches!(format::<T>(TF32), Format::Plain) } || !has_tensor_cores() {
        return multiply_plainly::<_, _, _, _, TF32, _, _>(group, left, right, sum);
    }
    let fragment = |block: usize, step| left.left_fragment(group, block, step);
    if const { wgmma::reads::<T>(RIGHT_ACROSS) } && sikl_has_wgmma() {
        return match const { wgmma::reads::<T>(LEFT_ACROSS) } {
            true => wgmma::multiply::<_, _, _, _, TF32, _, _>(group, left, right, sum),
            false => wgmma::multiply_fragments::<_, _, _, _, TF32, _>(group, fragment, right, sum),
        };
    }
    mma::multiply::<_, _, _, _, TF32, _>(group, fragment, right, sum);
}

/// Sums of 16-bit factors are held just as the tensor cores take a left factor.
#[inline(always)]
pub(in crate::tile) fn multiplies_from_registers<T>() -> bool {
    size_of::<T>() == 2 && has_tensor_cores()
}

#[inline(always)]
pub(in crate::tile) fn multiply_held<T: Factor, const R: usize, const K: usize, const C: usize>(
    group: &Group,
    left: &Held<T, R, K>,
    right: Staged<'_, T, K, C>,
    sum: &mut Held<T::Sum, R, C>,
) {
    if const { size_of::<T>() == 2 } {
        match !right.is_flipped {
            true => {
                multiply_held_as(group, left, Operand::<T, C, K, true>::at(right.stored.start), sum)
            }
            false => multiply_held_as(
                group,
                left,
                Operand::<T, C, K, false>::at(right.stored.start),
                sum,
            ),
        }
    }
}

#[inline(always)]
fn multiply_held_as<
    T: Factor,
    const R: usize,
    const K: usize,
    const C: usize,
    const ACROSS: bool,
>(
    group: &Group,
    left: &Held<T, R, K>,
    right: Operand<T, C, K, ACROSS>,
    sum: &mut Held<T::Sum, R, C>,
) {
    let fragment = |block: usize, step: usize| {
        let element =
            |register| bits::<T, u16>(left.get(Spot::of_register(block, 8 * step + register)));
        let pair = |word: usize| bits::<_, u32>([element(2 * word), element(2 * word + 1)]).into();
        [pair(0), pair(1), pair(2), pair(3)]
    };
    match sikl_has_wgmma() {
        true => wgmma::multiply_fragments::<_, _, _, _, false, _>(group, fragment, right, sum),
        false => mma::multiply::<_, _, _, _, false, _>(group, fragment, right, sum),
    }
}

#[inline(always)]
fn multiply_plainly<
    T: Factor,
    const R: usize,
    const K: usize,
    const C: usize,
    const TF32: bool,
    const LEFT_ACROSS: bool,
    const RIGHT_ACROSS: bool,
>(
    group: &Group,
    left: Operand<T, R, K, LEFT_ACROSS>,
    right: Operand<T, C, K, RIGHT_ACROSS>,
    sum: &mut Held<T::Sum, R, C>,
) {
    let [first_row, first_column] = group.place::<R, C>(Spot { row: 0, column: 0 });
    for k in 0..K as u32 {
        crate::unroll::<1>();
        let xs = Held::<_, R, 1>::build(|spot| {
            let [further, _] = spot.distance();
            widened::<T, TF32>(local::load(left.address([first_row, k], [further, 0])))
        });
        each!(pair < C / 8, {
            let address = |second| right.address([first_column | second, k], [8 * pair as u32, 0]);
            let ys: [T; 2] = match RIGHT_ACROSS {
                true => local::load(address(0)),
                false => [local::load(address(0)), local::load(address(1))],
            };
            Spot::each::<R, 8>(|Spot { row, column }| {
                let (y, spot) =
                    (widened::<T, TF32>(ys[column]), Spot { row, column: 2 * pair + column });
                sum.set(spot, sum.get(spot).plus(xs.get(spot).times(y)));
            });
        });
    }
    // The copy engine may fill the stage again as soon as this returns.
    engine::fence();
}
