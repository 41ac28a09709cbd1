//! Loads a tile of one row of 16-bit elements, such as a bias.
//!
//! Every thread holds a quarter of it, so shuffling wide pieces into place would take longer than
//! the loads. It stays in words until it is used, so a load before a stream waits for nothing.

use core::arch::asm;

use bytemuck::Pod;

use super::held::columns_held;
use super::{Group, Held, Spot, bits, read_or_zero};
use crate::tile::matrix::Window;

pub(in crate::tile) const fn loads_in_pairs<T>(rows: usize, columns: usize) -> bool {
    rows == 1 && columns > 1 && size_of::<T>() == 2
}

impl<T: Pod> Window<T> {
    /// # Safety
    /// The window's elements can be read, and [`loads_in_pairs`] holds.
    #[inline(always)]
    pub(in crate::tile) unsafe fn load_pairs<const R: usize, const C: usize>(
        &self,
        group: &Group,
    ) -> Held<T, R, C> {
        let mut words = [0u32; 32];
        if (self.first.addr() % 4 == 0) & (self.strides[1] == 1) & (self.extents[1] == C as u32) {
            let first = self.first.cast::<u32>().wrapping_add(group.lane as usize % 4);
            each!(pair < columns_held(C) / 2, {
                // SAFETY: the row is whole, dense and aligned.
                unsafe {
                    asm!(
                        "ld.global.b32 {}, [{}];",
                        out(reg32) words[pair], in(reg64) first.wrapping_add(4 * pair), options(nostack)
                    );
                }
            });
        } else {
            core::hint::cold_path();
            let element = self.elements::<R, C>(group);
            each!(pair < columns_held(C) / 2, {
                // SAFETY: only the window's elements are read, and the assembly only joins two.
                unsafe {
                    let read =
                        |column| bits::<T, u16>(read_or_zero(element(Spot { row: 0, column })));
                    let (low, high) = (read(2 * pair), read(2 * pair + 1));
                    asm!(
                        "mov.b32 {}, {{{}, {}}};",
                        out(reg32) words[pair], in(reg16) low, in(reg16) high, options(pure, nomem, nostack)
                    );
                }
            });
        }
        Held::build(|Spot { column, .. }| bits((words[column / 2] >> (column % 2 * 16)) as u16))
    }
}
