//! One loop in several spellings, and one stencil on another slice. Each should take the same time.

use anyhow::Result;
use sikl::Device;
use sikl::prelude::*;

use crate::cases::Measured;
use crate::inputs::{UnitF32, generate};
use crate::timing::{on_device, timed_queue};

macro_rules! column_sums {
    ($($name:ident: |$a:ident, $h:ident, $w:ident, $x:ident| $sum:expr;)*) => {$(
        #[kernel]
        pub(crate) fn $name(device: Device) -> Result<Measured> {
            let (q, $h, $w) = (timed_queue(device)?, 2000, 65536);
            let ($a, mut out) = (generate(&q, [$h, $w], UnitF32(1))?, Buffer::filled($w, f32::NAN)?);
            let us = on_device(|| {
                q.parallel_for($w, |i| {
                    let $x = i[0];
                    out[i] = $sum;
                })
            })?;
            Measured::with_output(us, 4 * $h * $w, &out)
        }
    )*};
}

column_sums! {
    column_sums_f32: |a, h, w, x| {
        let mut sum = 0.0;
        for y in 0..h {
            sum += a[[y, x]];
        }
        sum
    };
    column_sums_inclusive: |a, h, w, x| {
        let mut sum = 0.0;
        for y in 0..=h - 1 {
            sum += a[[y, x]];
        }
        sum
    };
    column_sums_while: |a, h, w, x| {
        let (mut sum, mut y) = (0.0, 0);
        while y < h {
            sum += a[[y, x]];
            y += 1;
        }
        sum
    };
    column_sums_reversed: |a, h, w, x| (0..h).rev().map(|y| a[[y, x]]).sum();
    column_sums_signed: |a, h, w, x| (0..h as i32).map(|y| a[[y, x as i32]]).sum();
    column_sums_stepped: |a, h, w, x| (x..h * w).step_by(w).map(|k| a.as_slice()[k]).sum();
    column_sums_iterated: |a, h, w, x| a.iter().skip(x).step_by(w).sum();
    column_sums_chunked: |a, h, w, x| a.as_slice().chunks_exact(w).map(|row| row[x]).sum();
}

pub(crate) fn heat_3d_unaligned(device: Device) -> Result<Measured> {
    super::stencils::heat_3d(device, 1)
}
