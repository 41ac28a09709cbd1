//! What the loops in rayon share.

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use sikl::{Device, Queue};

use crate::cases::Measured;
use crate::digest::{Digest, Output};
use crate::inputs::Input;
use crate::timing::{SAMPLES, on_host};

pub(super) fn values<I: Input>(len: usize, input: I) -> Vec<I::Value> {
    (0..len).into_par_iter().map(|i| input.at(i)).collect()
}

pub(super) fn time(mut run: impl FnMut()) -> Result<f64> {
    on_host(&Queue::on(Device::cpu())?, SAMPLES, || {
        run();
        Ok(())
    })
}

/// Times `run`, which writes an output of `len` zeros.
pub(super) fn measure<T: Output + Default>(
    len: usize,
    mut run: impl FnMut(&mut [T]),
) -> Result<Measured> {
    let mut out = vec![T::default(); len];
    let us = time(|| run(&mut out))?;
    Ok(Measured { digest: Digest::of(&out), ..Measured::new(us, 0, 0)? })
}

/// Sets each element from its index.
#[inline]
pub(super) fn each<T: Send>(out: &mut [T], value: impl Fn(usize) -> T + Send + Sync) {
    out.par_iter_mut().enumerate().for_each(move |(i, out)| *out = value(i));
}

/// Visits each row of `width` elements, with its number.
#[inline]
pub(super) fn each_row<T: Send>(
    out: &mut [T],
    width: usize,
    visit: impl Fn(usize, &mut [T]) + Send + Sync,
) {
    out.par_chunks_mut(width).enumerate().for_each(move |(y, row)| visit(y, row));
}

/// Sets each element of a matrix from its row and its column.
#[inline]
pub(super) fn each_2d<T: Send>(
    out: &mut [T],
    width: usize,
    value: impl Fn(usize, usize) -> T + Send + Sync,
) {
    each_row(out, width, move |y, row| {
        row.iter_mut().enumerate().for_each(|(x, out)| *out = value(y, x));
    });
}

/// Sets the elements of a cube whose coordinates are all `inside`, from their linear index.
#[inline]
pub(super) fn each_inside<T: Send>(
    out: &mut [T],
    side: usize,
    inside: Range<usize>,
    value: impl Fn(usize) -> T + Send + Sync,
) {
    each_row(out, side, move |r, row| {
        if inside.contains(&(r / side)) && inside.contains(&(r % side)) {
            for x in inside.clone() {
                row[x] = value(r * side + x);
            }
        }
    });
}
