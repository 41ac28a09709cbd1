//! Dense loops, as Polybench defines them.

use std::array::from_fn;

use anyhow::Result;
use sikl::Device;
use sikl::prelude::*;

use crate::cases::Measured;
use crate::inputs::{SignedF32, UnitF32, UnitF64, generate};
use crate::timing::{on_device, timed_queue};

#[kernel]
pub(crate) fn gemm_f64(device: Device) -> Result<Measured> {
    let (q, [m, n, depth], [alpha, beta]) = (timed_queue(device)?, [1000, 1100, 1200], [1.5, 1.2]);
    let (a, b) = (generate(&q, m * depth, UnitF64(1))?, generate(&q, depth * n, UnitF64(2))?);
    let (c, mut out) = (generate(&q, m * n, UnitF64(3))?, Buffer::filled(m * n, f64::NAN)?);
    let us = on_device(|| {
        q.parallel_for([m, n], |id| {
            let [i, j] = id.coords();
            let mut dot = 0.0;
            for k in 0..depth {
                dot += a[i * depth + k] * b[k * n + j];
            }
            out[id] = alpha * dot + beta * c[id];
        })
    })?;
    Measured::with_output(us, 8 * (m * depth + depth * n + 2 * m * n), &out)
}

#[kernel]
pub(crate) fn gesummv_f32(device: Device) -> Result<Measured> {
    let (q, rows, n, [alpha, beta]) = (timed_queue(device)?, 65536, 1024, [1.5, 1.2]);
    let (a, b) = (generate(&q, [rows, n], UnitF32(1))?, generate(&q, [rows, n], UnitF32(2))?);
    let (x, mut y) = (generate(&q, n, UnitF32(3))?, Buffer::filled(rows, f32::NAN)?);
    let us = on_device(|| {
        q.parallel_for(rows, |i| {
            let (mut first, mut second) = (0.0, 0.0);
            for ((a, b), x) in a.row(i[0]).iter().zip(b.row(i[0])).zip(x) {
                first += a * x;
                second += b * x;
            }
            y[i] = alpha * first + beta * second;
        })
    })?;
    Measured::with_output(us, 8 * rows * n, &y)
}

#[kernel]
pub(crate) fn trmm_f32(device: Device) -> Result<Measured> {
    let (q, m, n, alpha) = (timed_queue(device)?, 1500, 1800, 1.5);
    let (a, b) = (generate(&q, [m, m], UnitF32(1))?, generate(&q, [m, n], UnitF32(2))?);
    let mut out = Buffer::filled([m, n], f32::NAN)?;
    let us = on_device(|| {
        q.parallel_for([m, n], |id| {
            let [i, j] = id.coords();
            let mut sum = b[id];
            for k in i + 1..m {
                sum += a[[k, i]] * b[[k, j]];
            }
            out[id] = alpha * sum;
        })
    })?;
    Measured::with_output(us, 4 * (m * m + 2 * m * n), &out)
}

#[kernel]
pub(crate) fn floyd_warshall_f32(device: Device) -> Result<Measured> {
    let (q, n, k) = (timed_queue(device)?, 8000, 1234);
    let (paths, mut out) = (generate(&q, [n, n], UnitF32(1))?, Buffer::filled([n, n], f32::NAN)?);
    let us = on_device(|| {
        q.parallel_for([n, n], |id| {
            let [i, j] = id.coords();
            out[id] = paths[id].min(paths[[i, k]] + paths[[k, j]]);
        })
    })?;
    Measured::with_output(us, 8 * n * n, &out)
}

/// The squared distances between all pairs of rows.
#[kernel]
pub(crate) fn row_distances_f32(device: Device) -> Result<Measured> {
    let (q, n, features) = (timed_queue(device)?, 2048, 64);
    let a = generate(&q, [n, features], UnitF32(1))?;
    let mut out = Buffer::filled([n, n], f32::NAN)?;
    let us = on_device(|| {
        q.parallel_for([n, n], |id| {
            let [i, j] = id.coords();
            out[id] = a.row(i).iter().zip(a.row(j)).map(|(x, y)| (x - y) * (x - y)).sum();
        })
    })?;
    Measured::with_output(us, 4 * n * (n + features), &out)
}

/// The Thomas algorithm down each column, as in a step of an alternating-direction method.
#[kernel]
pub(crate) fn column_solves_f64(device: Device) -> Result<Measured> {
    let (q, n, lines, [side, centre]) = (timed_queue(device)?, 128, 1 << 17, [-1.0, 2.5]);
    let right = generate(&q, [n, lines], UnitF64(1))?;
    let (mut factors, mut out) =
        (Buffer::filled([n, lines], 0.0)?, Buffer::filled([n, lines], 0.0)?);
    let (c, x) = (factors.cells(), out.cells());
    let us = on_device(|| {
        q.parallel_for(lines, |i| {
            let (j, mut factor, mut value) = (i[0], 0.0, 0.0);
            for k in 0..n {
                let pivot = 1.0 / (centre - side * factor);
                (factor, value) = (side * pivot, (right[[k, j]] - side * value) * pivot);
                c[[k, j]].set(factor);
                x[[k, j]].set(value);
            }
            for k in (0..n - 1).rev() {
                value = x[[k, j]].get() - c[[k, j]].get() * value;
                x[[k, j]].set(value);
            }
        })
    })?;
    Measured::with_output(us, 48 * n * lines, &out)
}

/// A recursive filter along each row, forwards and then backwards, as in Deriche's.
#[kernel]
pub(crate) fn row_filters_f32(device: Device) -> Result<Measured> {
    let (q, lines, n, decay) = (timed_queue(device)?, 1 << 16, 256, 0.75);
    let image = generate(&q, [lines, n], UnitF32(1))?;
    let mut out = Buffer::filled([lines, n], f32::NAN)?;
    let mut rows = out.rows();
    let us = on_device(|| {
        q.parallel_for(lines, |i| {
            let (input, row) = (image.row(i[0]), &mut rows[i]);
            let mut carried = 0.0;
            for k in 0..n {
                carried = input[k] + decay * carried;
                row[k] = carried;
            }
            for k in (0..n - 1).rev() {
                carried = row[k] + decay * carried;
                row[k] = carried;
            }
        })
    })?;
    Measured::with_output(us, 8 * lines * n, &out)
}

#[kernel(max_group_size = 256)]
pub(crate) fn stepped_product_f32(device: Device) -> Result<Measured> {
    let (q, [m, n, depth]) = (timed_queue(device)?, [4096, 4096, 1024]);
    let (a, b) = (generate(&q, [m, depth], SignedF32(1))?, generate(&q, [depth, n], SignedF32(2))?);
    let mut out = Buffer::filled([m, n], f32::NAN)?;
    let (a_tile, b_tile) = (Local::<[[f32; 132]; 16]>::new(), Local::<[[f32; 128]; 16]>::new());
    let c = out.cells();
    let us = on_device(|| {
        q.parallel_for(NdRange::new([m / 8, n / 8], [16, 16]), |it| {
            let ([ty, tx], [top, left]) = (it.local_id(), it.group_id().map(|g| g * 128));
            let t = ty * 16 + tx;
            let mut sum = [[0.0f32; 8]; 8];
            for k0 in (0..depth).step_by(16) {
                for p in 0..8 {
                    let e = p * 256 + t;
                    a_tile[e % 16][e / 16].set(a[[top + e / 16, k0 + e % 16]]);
                    b_tile[e / 128][e % 128].set(b[[k0 + e / 128, left + e % 128]]);
                }
                it.barrier();
                for k in 0..16 {
                    let column: [f32; 8] = from_fn(|r| a_tile[k][ty * 8 + r].get());
                    let row: [f32; 8] = from_fn(|s| b_tile[k][tx * 8 + s].get());
                    for r in 0..8 {
                        for s in 0..8 {
                            sum[r][s] += column[r] * row[s];
                        }
                    }
                }
                it.barrier();
            }
            for r in 0..8 {
                for s in 0..8 {
                    c[[top + ty * 8 + r, left + tx * 8 + s]].set(sum[r][s]);
                }
            }
        })
    })?;
    Measured::with_output(us, 4 * (m * depth + depth * n + m * n), &out)
}
