//! Products by `wgmma`, in which four warps multiply 64 rows straight from local memory.
//!
//! Each product is over when its function returns. Other warps keep the tensor cores busy between two.

use core::arch::asm;

use super::mma::{BF16, F16, Fragment, TF32_FORMAT};
use super::multiply::{Operand, blocks, depth, format};
use super::{Group, Held, Spot, bits};
use crate::tile::Factor;

/// Whether it can read a factor that is stored so. Only 16-bit ones may lie across the summed axis.
pub(super) const fn reads<T>(is_across: bool) -> bool {
    size_of::<T>() == 2 || size_of::<T>() < 8 && !is_across
}

impl<T: Factor, const LINES: usize, const K: usize, const ACROSS: bool>
    Operand<T, LINES, K, ACROSS>
{
    /// How `wgmma` finds one step of the lines from `own` plus the constant `fixed` on.
    #[inline(always)]
    fn descriptor(self, [own, fixed]: [u32; 2], step: usize) -> u64 {
        let panels = self.0;
        let first = panels.start.wrapping_add(panels.offset(Self::stored([own, 0]))) >> 4 & 0x3FFF;
        let further = panels.offset(Self::stored([fixed, (step * depth::<T>()) as u32])) >> 4;
        let to_next_panel = if ACROSS { panels.rows * panels.width / 16 } else { 1 };
        let (to_next_eight_rows, pattern) = (panels.width / 2, 8 - panels.width.ilog2());
        bits([
            first.wrapping_add(further | to_next_panel << 16),
            to_next_eight_rows | pattern << 30,
        ])
    }
}

/// A thread's sums for each block of 64 rows, as the instructions name them.
type Registers = [[u32; 128]; 2];

/// Keeps LLVM from moving the work on a register across the start or the end of a product.
#[inline(always)]
fn pin(register: &mut u32) {
    // SAFETY: this is no instruction.
    unsafe { asm!("// {}", inout(reg32) * register, options(nomem, nostack)) }
}

#[inline(always)]
fn each_register<const R: usize, const C: usize>(mut visit: impl FnMut(usize, usize)) {
    each!(block < blocks(R), {
        each!(pair < C / 4, {
            visit(block, 2 * pair);
            visit(block, 2 * pair + 1);
        });
    });
}

/// Runs `start`, which starts instructions on the registers, and waits for them.
#[inline(always)]
fn in_flight<S: Factor, const R: usize, const C: usize>(
    group: &Group,
    sum: &mut Held<S, R, C>,
    start: impl FnOnce(&mut Registers),
) {
    let mut registers = [[0; 128]; 2];
    each_register::<R, C>(|block, index| {
        registers[block][index] = bits(sum.get(Spot::of_register(block, index)));
        pin(&mut registers[block][index]);
    });
    // SAFETY: the assembly only orders and waits, and the four warps are here. What is owed is an earlier stage.
    unsafe {
        asm!("wgmma.fence.sync.aligned;", options(nostack));
        start(&mut registers);
        asm!("wgmma.commit_group.sync.aligned;", options(nostack));
        group.repay();
        asm!("wgmma.wait_group.sync.aligned 0;", options(nostack));
    }
    group.debt.has_overlap.set(true);
    each_register::<R, C>(|block, index| {
        pin(&mut registers[block][index]);
        sum.set(Spot::of_register(block, index), bits(registers[block][index]));
    });
}

/// One instruction for `C` columns, with the sums in `$d`. The rest follows their list.
macro_rules! wgmma {
    ($d:ident, $kind:literal, $($rest:tt)*) => {
        wgmma!(@widths $d, $kind, [$($rest)*], [],
            16: [1 2 3 4 5 6 7],
            32: [8 9 10 11 12 13 14 15],
            64: [16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31],
            128: [
        32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60
        61 62 63
            ],
            256: [
        64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92
        93 94 95 96 97 98 99 100 101 102 103 104 105 106 107 108 109 110 111 112 113 114 115 116
        117 118 119 120 121 122 123 124 125 126 127
            ],
        )
    };
    (@widths $d:ident, $kind:literal, $rest:tt, $earlier:tt,) => { unreachable!() };
    (@widths $d:ident, $kind:literal, [$text:literal, $($operand:tt)*], [$($earlier:literal)*],
        $width:literal: [$($new:literal)*], $($wider:tt)*
    ) => {
        if const { C == $width } {
            // SAFETY: the factors are within staged tiles, and the caller waits before it reads the sums.
            unsafe {
                asm!(
                    concat!(
                        "wgmma.mma_async.sync.aligned.m64n", $width, $kind, " {{{0}",
                        $(", {", $earlier, "}",)* $(", {", $new, "}",)* "}}, ", $text
                    ),
                    inout(reg32) $d[0], $(inout(reg32) $d[$earlier],)* $(inout(reg32) $d[$new],)*
                    $($operand)*, options(nostack)
                )
            }
        } else {
            wgmma!(@widths $d, $kind, [$text, $($operand)*], [$($earlier)* $($new)*], $($wider)*)
        }
    };
}

#[inline(always)]
pub(super) fn multiply<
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
    in_flight(group, sum, |registers| {
        each!(step < K / depth::<T>(), {
            each!(block < blocks(R), {
                let a = left.descriptor([group.warp / 4 * 64, 128 * block as u32], step);
                let (b, d) = (right.descriptor([0, 0], step), &mut registers[block]);
                macro_rules! halves {
                    ($kind:literal) => {
                        wgmma!(d, $kind, "{a}, {b}, 1, 1, 1, {left}, {right};", a = in(reg64) a, b = in(reg64) b,
                            left = const LEFT_ACROSS as u8, right = const RIGHT_ACROSS as u8)
                    };
                }
                match const { format::<T>(TF32) as u8 } {
                    F16 => halves!("k16.f32.f16.f16"),
                    BF16 => halves!("k16.f32.bf16.bf16"),
                    TF32_FORMAT => {
                        wgmma!(d, "k8.f32.tf32.tf32", "{a}, {b}, 1, 1, 1;", a = in(reg64) a, b = in(reg64) b)
                    }
                    _ => {
                        wgmma!(d, "k32.s32.s8.s8", "{a}, {b}, 1;", a = in(reg64) a, b = in(reg64) b)
                    }
                }
            });
        });
    });
}

/// As [`multiply`], where `left` gives the fragment of a block of rows and a step.
#[inline(always)]
pub(super) fn multiply_fragments<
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
    let mut fragments = [[[0u32; 4]; 32]; 2];
    each!(step < K / depth::<T>(), {
        each!(block < blocks(R), {
            let fragment = left(block, step);
            each!(index < 4, {
                fragments[block][step][index] = fragment[index] as u32;
                pin(&mut fragments[block][step][index]);
            });
        });
    });
    in_flight(group, sum, |registers| {
        each!(step < K / depth::<T>(), {
            each!(block < blocks(R), {
                let (a, b, d) =
                    (fragments[block][step], right.descriptor([0, 0], step), &mut registers[block]);
                macro_rules! from_registers {
                    ($kind:literal, $text:literal $(, $across:ident)?) => {
                        wgmma!(d, $kind, $text, w = in(reg32) a[0], x = in(reg32) a[1], y = in(reg32) a[2],
                            z = in(reg32) a[3], b = in(reg64) b $(, $across = const ACROSS as u8)?)
                    };
                }
                match const { format::<T>(TF32) as u8 } {
                    F16 => from_registers!(
                        "k16.f32.f16.f16",
                        "{{{w}, {x}, {y}, {z}}}, {b}, 1, 1, 1, {across};",
                        across
                    ),
                    BF16 => from_registers!(
                        "k16.f32.bf16.bf16",
                        "{{{w}, {x}, {y}, {z}}}, {b}, 1, 1, 1, {across};",
                        across
                    ),
                    TF32_FORMAT => {
                        from_registers!("k8.f32.tf32.tf32", "{{{w}, {x}, {y}, {z}}}, {b}, 1, 1, 1;")
                    }
                    _ => from_registers!("k32.s32.s8.s8", "{{{w}, {x}, {y}, {z}}}, {b}, 1;"),
                }
            });
        });
    });
}
