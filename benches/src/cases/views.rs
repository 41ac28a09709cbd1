//! Each kind of view, beside CUDA C++ that indexes the same elements by hand.

use anyhow::Result;
use sikl::prelude::*;
use sikl::{Capture, Device, Offsets, Permutation};

use super::Measured;
use crate::inputs::{RandomU8, UnitF32, UnitF64, generate, hash};
use crate::timing::{on_device, timed_queue};

/// A stencil from one window to another.
#[kernel]
pub(super) fn window_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 384);
    let (whole, mut out) = (generate(&q, [n; 3], UnitF64(1))?, Buffer::filled([n; 3], 0.0)?);
    let u = whole.window([1..n - 1, 1..n - 1, 1..n - 1])?;
    let mut new = out.window_mut([2..n - 2, 2..n - 2, 2..n - 2])?;
    let us = on_device(|| {
        q.parallel_for(new.shape(), |i| {
            let [z, y, x] = i.coords().map(|at| at + 1);
            let around = u[[z, y, x - 1]] + u[[z, y, x + 1]] + u[[z, y - 1, x]] + u[[z, y + 1, x]];
            new[i] = around + u[[z - 1, y, x]] + u[[z + 1, y, x]] - 5.0 * u[[z, y, x]];
        })
    })?;
    Measured::with_output(us, 16 * (n - 4).pow(3), &out)
}

/// A window with no gaps, which must be as fast as `scale_u8`.
#[kernel]
pub(super) fn window_rows_u8(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 16_384);
    let (whole, mut out) = (generate(&q, [n, n], RandomU8(1))?, Buffer::filled([n, n], 0u8)?);
    let (old, mut new) = (whole.window([1..n, 0..n])?, out.window_mut([0..n - 1, 0..n])?);
    let us = on_device(|| q.parallel_for(new.shape(), |i| new[i] = old[i].wrapping_mul(3)))?;
    Measured::with_output(us, 2 * n * (n - 1), &out)
}

/// Every second element of every second row.
#[kernel]
pub(super) fn red_black_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 16_384);
    let (fine, mut coarse) = (generate(&q, [n, n], UnitF32(1))?, Buffer::filled([n / 2; 2], 0.0)?);
    let rows = fine.step_by(0, 2)?;
    let points = rows.step_by(1, 2)?;
    let us = on_device(|| q.parallel_for(coarse.shape(), |i| coarse[i] = 4.0 * points[i]))?;
    Measured::with_output(us, 3 * n * n, &coarse)
}

#[kernel]
pub(super) fn permuted_axes_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 8192);
    let (a, mut out) = (generate(&q, [n, n], UnitF32(1))?, Buffer::filled([n, n], 0.0)?);
    let transposed = a.permuted_axes([1, 0])?;
    let us = on_device(|| q.parallel_for([n, n], |i| out[i] = 2.0 * transposed[i]))?;
    Measured::with_output(us, 8 * n * n, &out)
}

#[kernel]
pub(super) fn broadcast_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 8192);
    let (a, mut out) = (generate(&q, [n, n], UnitF32(1))?, Buffer::filled([n, n], 0.0)?);
    let (row, column) = (generate(&q, n, UnitF32(2))?, generate(&q, [n, 1], UnitF32(3))?);
    let (bias, scale) = (row.broadcast([n, n])?, column.broadcast([n, n])?);
    let us = on_device(|| q.parallel_for([n, n], |i| out[i] = a[i] * scale[i] + bias[i]))?;
    Measured::with_output(us, 8 * n * n, &out)
}

/// Mixes the spins of a field of small matrices.
#[kernel]
pub(super) fn six_dimensions_f32(device: Device) -> Result<Measured> {
    let (q, shape) = (timed_queue(device)?, [48, 48, 48, 48, 4, 3]);
    let (a, mut out) = (generate(&q, shape, UnitF32(1))?, Buffer::filled(shape, 0.0)?);
    let us = on_device(|| {
        q.parallel_for(shape, |i| {
            let [t, z, y, x, spin, colour] = i.coords();
            out[i] = a[i] + 2.0 * a[[t, z, y, x, 3 - spin, colour]];
        })
    })?;
    Measured::with_output(us, 8 * a.len(), &out)
}

/// Packs a face that is two elements thick along the last axis.
pub(super) fn face_copy_f64(device: Device) -> Result<Measured> {
    let (q, n, width) = (timed_queue(device)?, 2048, 32);
    let (grid, mut halo) =
        (generate(&q, [n, n, width], UnitF64(1))?, Buffer::filled(2 * n * n, 0.0)?);
    let us = on_device(|| q.copy(&grid.window([0..n, 0..n, 1..3])?, &mut halo))?;
    Measured::with_output(us, 32 * n * n, &halo)
}

pub(super) fn transposed_copy_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 8192);
    let (a, mut out) = (generate(&q, [n, n], UnitF32(1))?, Buffer::filled([n, n], 0.0)?);
    let us = on_device(|| q.copy(&a.permuted_axes([1, 0])?, &mut out))?;
    Measured::with_output(us, 8 * n * n, &out)
}

/// Normalises 19 components of a structure of arrays.
#[kernel]
pub(super) fn lines_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 4_000_000);
    let (old, mut new) = (generate(&q, [19, n], UnitF32(1))?, Buffer::filled([19, n], 0.0)?);
    let mut site = new.lines(0)?;
    let us = on_device(|| {
        q.parallel_for(n, |i| {
            let f: [f32; 19] = std::array::from_fn(|k| old[(k, i)]);
            let scale = 1.0 / f.iter().sum::<f32>();
            (0..19).for_each(|k| site[i][k] = f[k] * scale);
        })
    })?;
    Measured::with_output(us, 8 * 19 * n, &new)
}

/// A recurrence along the middle axis.
#[kernel]
pub(super) fn line_solves_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 384);
    let (right, mut out) = (generate(&q, [n; 3], UnitF64(1))?, Buffer::filled([n; 3], 0.0)?);
    let mut line = out.lines(1)?;
    let us = on_device(|| {
        q.parallel_for(line.shape(), |i| {
            let mut carried = 0.0;
            for y in 0..n {
                carried = 0.5 * carried + right[[i[0], y, i[1]]];
                line[i][y] = carried;
            }
        })
    })?;
    Measured::with_output(us, 16 * n.pow(3), &out)
}

/// A matrix product in register tiles of 4 x 4.
#[kernel]
pub(super) fn blocks_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 2048);
    let (a, b) = (generate(&q, [n, n], UnitF32(1))?, generate(&q, [n, n], UnitF32(2))?);
    let mut c = Buffer::filled([n, n], 0.0)?;
    let mut tile = c.blocks([4, 4])?;
    let us = on_device(|| {
        q.parallel_for(tile.shape(), |i| {
            let mut sums = [[0.0; 4]; 4];
            for k in 0..n {
                for (r, row) in sums.iter_mut().enumerate() {
                    for (c, sum) in row.iter_mut().enumerate() {
                        *sum += a[[4 * i[0] + r, k]] * b[[k, 4 * i[1] + c]];
                    }
                }
            }
            (0..4).for_each(|r| (0..4).for_each(|c| tile[i][[r, c]] = sums[r][c]));
        })
    })?;
    Measured::with_output(us, 12 * n * n, &c)
}

/// A work-group divides each row by its sum.
#[kernel]
pub(super) fn group_rows_f32(device: Device) -> Result<Measured> {
    let (q, rows, width) = (timed_queue(device)?, 16_384, 4000);
    let (x, mut y) =
        (generate(&q, [rows, width], UnitF32(1))?, Buffer::filled([rows, width], 0.0)?);
    let mut row = y.group_blocks([1, width], [1, 256])?;
    let us = on_device(|| {
        q.parallel_for(row.nd_range(), |it| {
            let mut sum = 0.0;
            row[it.id()].for_each_mut(|at, _| sum += x[at]);
            let scale = 1.0 / it.group().reduce(sum, |a, b| a + b);
            row[it.id()].for_each_mut(|at, y| *y = x[at] * scale);
        })
    })?;
    Measured::with_output(us, 8 * rows * width, &y)
}

/// Writes CSR rows of 1 to 13 entries.
#[kernel]
pub(super) fn segments_f64(device: Device) -> Result<Measured> {
    let (q, rows) = (timed_queue(device)?, 1 << 22);
    let starts: Buffer<u32> = (0..=rows).map(|r| 7 * r as u32 + (hash(r, 1) % 7) as u32).collect();
    let (offsets, scale) = (Offsets::new(&q, &starts)?, generate(&q, rows, UnitF64(2))?);
    let mut values = Buffer::filled(7 * rows + 7, 0.0)?;
    let mut row = values.segments(&offsets)?;
    let us = on_device(|| {
        q.parallel_for(rows, |i| {
            row[i].iter_mut().zip(1..).for_each(|(v, k)| *v = scale[i] * f64::from(k))
        })
    })?;
    Measured::with_output(us, 68 * rows, &values)
}

/// Moves each element within its run of 1,024.
#[kernel]
pub(super) fn permuted_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 1u32 << 26);
    let order =
        Permutation::new(&q, &(0..n).map(|k| k / 1024 * 1024 + k % 1024 * 5 % 1024).collect())?;
    let (source, mut out) =
        (generate(&q, order.len(), UnitF32(1))?, Buffer::filled(order.len(), 0.0)?);
    let mut sorted = out.permuted(&order)?;
    let us = on_device(|| q.parallel_for(source.len(), |i| sorted[i] = source[i]))?;
    Measured::with_output(us, 12 * source.len(), &out)
}

#[derive(Capture)]
struct Gas {
    density: Buffer<f64>,
    energy: Buffer<f64>,
    gamma: f64,
}

impl GasView<'_> {
    fn pressure(&self, cell: usize) -> f64 {
        (self.gamma - 1.0) * self.density[cell] * self.energy[cell]
    }
}

#[kernel]
pub(super) fn struct_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 1 << 25);
    let (density, energy) = (generate(&q, n, UnitF64(1))?, generate(&q, n, UnitF64(2))?);
    let (gas, mut flux) = (Gas { density, energy, gamma: 1.4 }, Buffer::filled(n, 0.0)?);
    let us =
        on_device(|| q.parallel_for(1..n, |i| flux[i] = gas.pressure(i[0]) + gas.pressure(i - 1)))?;
    Measured::with_output(us, 24 * n, &flux)
}

/// A stencil on each of 128 patches.
#[kernel]
pub(super) fn patches_f64(device: Device) -> Result<Measured> {
    let (q, count, n) = (timed_queue(device)?, 128, 512);
    let old = (0..count).map(|k| generate(&q, [n, n], UnitF64(k))).collect::<Result<Vec<_>>>()?;
    let mut new =
        (0..count).map(|_| Buffer::filled([n, n], 0.0)).collect::<sikl::Result<Vec<_>>>()?;
    let us = on_device(|| {
        q.parallel_for([0..old.len(), 1..n - 1, 1..n - 1], |i| {
            let ([_, y, x], u) = (i.coords(), &old[i[0]]);
            new[i] = u[[y, x - 1]] + u[[y, x + 1]] + u[[y - 1, x]] + u[[y + 1, x]];
        })
    })?;
    Measured::with_output(us, 16 * old.len() * n * n, &new[77])
}
