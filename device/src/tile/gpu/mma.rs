//! Products by `mma.sync`, in which each warp loads its own factors from local memory.

use core::arch::asm;

use super::group::PEERS;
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
        if const { ACROSS && size_of::<T>() == 4 } {
            let register = |index: u32| {
                let address =
                    self.address([line, index / 2 * 4 | turn], [fixed + index % 2 * 8, start]);
                u64::from(local::load::<u32>(address))
            };
            return [register(0), register(1), register(2), register(3)];
        }
        if const { ACROSS && size_of::<T>() == 1 } {
            return self.bytes_across(lane, own, [fixed, start]);
        }
        // Each eight lanes name the rows of one square. An instruction wants its registers side by side.
        let (square, row) = (lane / 8, lane % 8);
        let (half, further) =
            if IS_RIGHT { (square / 2, square % 2) } else { (square % 2, square / 2) };
        let (line, k) = (own | 8 * half, further * depth / 2);
        let address =
            self.address(if ACROSS { [line, k | row] } else { [line | row, k] }, [fixed, start]);
        let [a, b, c, d] = load_squares::<ACROSS>(address);
        let (b, c) = if IS_RIGHT { (c, b) } else { (b, c) };
        [a.into(), b.into(), c.into(), d.into()]
    }

    /// `ldmatrix` transposes only pairs of bytes, so a lane gets two neighbouring lines, and then trades them.
    #[inline(always)]
    fn bytes_across(self, lane: u32, own: u32, fixed: [u32; 2]) -> Fragment {
        // Two squares have a lane's four `k`s. Half of the lanes have them the other way round, which
        // keeps a square's rows in different banks.
        let (square, row) = (lane / 8, lane % 8);
        let k = square / 2 * 16 | row / 2 * 4 | (square ^ row / 4) % 2 * 2 | row % 2;
        let squares = load_squares::<true>(self.address([own, k], fixed));

        let (line, turn) = (lane / 4, lane % 4);
        let even_bytes = if turn < 2 { 0x6420 } else { 0x2064 };
        let lines = |further: usize| {
            let trade = |round: u32| {
                let sent: u32;
                let bytes: u32 = if line / 4 == round { even_bytes } else { even_bytes | 0x1111 };
                // SAFETY: this only picks bytes.
                unsafe {
                    asm!(
                        "prmt.b32 {}, {}, {}, {};",
                        out(reg32) sent, in(reg32) squares[2 * further], in(reg32) squares[2 * further + 1], in(reg32) bytes,
                        options(pure, nomem, nostack)
                    );
                }
                u64::from(PEERS.shuffle_word(sent, (line % 2 ^ round) * 16 | line / 2 * 4 | turn))
            };
            let (first, second) = (trade(0), trade(1));
            if line % 2 == 0 { [first, second] } else { [second, first] }
        };
        let (near, far) = (lines(0), lines(1));
        [near[0], near[1], far[0], far[1]]
    }
}

/// Loads four squares of 8 by 8 pairs of bytes. Each lane names one row, within a staged tile.
#[inline(always)]
fn load_squares<const TRANSPOSED: bool>(address: u32) -> [u32; 4] {
    let (a, b, c, d);
    macro_rules! load {
        ($how:literal) => {
            // SAFETY: the rows can be read, and the whole warp is here.
            unsafe {
                asm!(
                    concat!("ldmatrix.sync.aligned.m8n8.x4", $how, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg32) address, options(nostack)
                )
            }
        };
    }
    if TRANSPOSED {
        load!(".trans")
    } else {
        load!("")
    }
    [a, b, c, d]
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
