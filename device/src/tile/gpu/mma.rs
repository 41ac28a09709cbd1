//! Products by `mma.sync`, in which each warp loads its own factors from local memory.

use core::arch::asm;

use super::multiply::{Operand, blocks, depth, format};
use super::{Group, Held, Spot, bits, engine, has_copy_engine, local};
use crate::tile::Factor;
use crate::tile::factor::Format;

/// A lane's share of 16 lines of a factor, for one instruction. The registers are for the first eight
/// lines and the second, and then the same further along. Only `f64`s use their upper halves.
pub(super) type Fragment = [u64; 4];

impl<T: Factor, const LINES: usize, const K: usize, const ACROSS: bool>
    Operand<T, LINES, K, ACROSS>
{
    #[inline(always)]
    pub(super) fn left_fragment(self, group: &Group, block: usize, step: usize) -> Fragment {
        self.fragment::<false>(group, [16 * group.warp, 128 * block as u32], step as u32)
    }

    /// Starts at the sum of the warp's `own` line and a constant.
    #[inline(always)]
    fn fragment<const IS_RIGHT: bool>(
        self,
        group: &Group,
        [own, fixed]: [u32; 2],
        step: u32,
    ) -> Fragment {
        let (lane, depth) = (group.lane, depth::<T>() as u32);
        let (line, turn, start) = (own | lane / 4, lane % 4, step * depth);
        if const { size_of::<T>() == 8 } {
            // Both factors may take `k` in any one order. In this one, neither way of storing them
            // has two lanes in one bank.
            let k = 2 * ((2 * turn + turn / 2) ^ step % 2);
            let pair = |half: u32| {
                let address = |k| self.address([line, k], [fixed + 8 * half, start / 16 * 16]);
                if ACROSS {
                    [local::load(address(k)), local::load(address(k | 1))]
                } else {
                    local::load(address(k))
                }
            };
            let (first, second): ([u64; 2], _) = (pair(0), pair(1));
            return [first[0], second[0], first[1], second[1]];
        }
        if const { ACROSS && size_of::<T>() != 2 } {
            let register = |index: u32| {
                let (len, mut word) = (depth / 8, 0u32);
                each!(part < 4 / size_of::<T>(), {
                    let k = index / 2 * depth / 2 | turn * len | part as u32;
                    let address = self.address([line, k], [fixed + index % 2 * 8, start]);
                    word |= if len == 1 {
                        local::load(address)
                    } else {
                        u32::from(local::load::<u8>(address)) << (8 * part)
                    };
                });
                u64::from(word)
            };
            return [register(0), register(1), register(2), register(3)];
        }
        // Each eight lanes name the rows of one square. An instruction wants its registers side by side.
        let (square, row) = (lane / 8, lane % 8);
        let (half, further) =
            if IS_RIGHT { (square / 2, square % 2) } else { (square % 2, square / 2) };
        let (line, k) = (own | 8 * half, further * depth / 2);
        let address =
            self.address(if ACROSS { [line, k | row] } else { [line | row, k] }, [fixed, start]);
        let (a, b, c, d): (u32, u32, u32, u32);
        macro_rules! load {
            ($how:literal) => {
                // SAFETY: the rows are within the staged tile, and the whole warp is here.
                unsafe {
                    asm!(
                        concat!("ldmatrix.sync.aligned.m8n8.x4", $how, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                        out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg32) address, options(nostack)
                    )
                }
            };
        }
        if ACROSS {
            load!(".trans")
        } else {
            load!("")
        }
        let (b, c) = if IS_RIGHT { (c, b) } else { (b, c) };
        [a.into(), b.into(), c.into(), d.into()]
    }
}

/// `left` gives the fragment of a block of rows and a step.
#[inline(always)]
pub(super) fn multiply<
    T: Factor,
    const R: usize,
    const K: usize,
    const C: usize,
    const TF32: bool,
    const ACROSS: bool,
>(
    group: &Group,
    left: impl Fn(usize, usize) -> Fragment,
    right: Operand<T, C, K, ACROSS>,
    sum: &mut Held<T::Sum, R, C>,
) {
    each!(step < K / depth::<T>(), {
        let mut lefts = [[0; 4]; 2];
        each!(block < blocks(R), { lefts[block] = left(block, step) });
        each!(columns < C / 16, {
            let right = right.fragment::<true>(group, [0, 16 * columns as u32], step as u32);
            each!(square < 2 * blocks(R), {
                let (block, half) = (square / 2, square % 2);
                let spot = |index| Spot::of_register(block, 8 * columns + 4 * half + index);
                let mut sums =
                    [sum.get(spot(0)), sum.get(spot(1)), sum.get(spot(2)), sum.get(spot(3))];
                add::<T, TF32>(&mut sums, lefts[block], [right[half], right[half + 2]]);
                each!(index < 4, { sum.set(spot(index), sums[index]) });
            });
        });
    });
    // The copy engine may fill the stage again as soon as this returns.
    engine::fence();
}

/// Adds the product of 16 rows and 8 columns.
#[inline(always)]
fn add<T: Factor, const TF32: bool>(sums: &mut [T::Sum; 4], a: Fragment, b: [u64; 2]) {
    macro_rules! mma {
        ($shape_and_types:literal, $class:ident as $word:ty) => {{
            let mut d: [$word; 4] = bits(*sums);
            // SAFETY: it reaches only registers, and the whole warp is here.
            unsafe {
                asm!(
                    concat!(
                        "mma.sync.aligned.", $shape_and_types,
                        " {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"
                    ),
                    inout($class) d[0], inout($class) d[1], inout($class) d[2], inout($class) d[3],
                    in($class) a[0] as $word, in($class) a[1] as $word, in($class) a[2] as $word, in($class) a[3] as $word,
                    in($class) b[0] as $word, in($class) b[1] as $word, options(nomem, nostack)
                );
            }
            *sums = bits(d);
        }};
    }
    match const { format::<T>(TF32) as u8 } {
        F16 => mma!("m16n8k16.row.col.f32.f16.f16.f32", reg32 as u32),
        BF16 => mma!("m16n8k16.row.col.f32.bf16.bf16.f32", reg32 as u32),
        TF32_FORMAT => mma!("m16n8k8.row.col.f32.tf32.tf32.f32", reg32 as u32),
        I8 => mma!("m16n8k32.row.col.s32.s8.s8.s32", reg32 as u32),
        _ if has_copy_engine() => mma!("m16n8k8.row.col.f64.f64.f64.f64", reg64 as u64),
        _ => {
            let mut d: [[u64; 2]; 2] = bits(*sums);
            each!(index < 4, {
                let [first, second] = &mut d[index % 2];
                // SAFETY: as above.
                unsafe {
                    asm!(
                        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {{{0}, {1}}}, {{{2}}}, {{{3}}}, {{{0}, {1}}};",
                        inout(reg64) *first, inout(reg64) *second, in(reg64) a[index], in(reg64) b[index / 2],
                        options(nomem, nostack)
                    );
                }
            });
            *sums = bits(d);
        }
    }
}

// rustc compiles only the arm that a constant number selects.
pub(super) const F16: u8 = Format::F16 as u8;
pub(super) const BF16: u8 = Format::Bf16 as u8;
pub(super) const TF32_FORMAT: u8 = Format::Tf32 as u8;
const I8: u8 = Format::I8 as u8;
