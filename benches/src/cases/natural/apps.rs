//! Loops of hydrodynamics and transport codes, as RAJAPerf's Apps group defines them.

use anyhow::Result;
use sikl::Device;
use sikl::prelude::*;

use crate::cases::Measured;
use crate::inputs::{SignedF32, UnitF32, UnitF64, generate};
use crate::timing::{on_device, timed_queue};

#[kernel]
pub(crate) fn pressure_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 1 << 25);
    let (compression, energy) = (generate(&q, n, UnitF64(1))?, generate(&q, n, UnitF64(2))?);
    let (volume, mut out) = (generate(&q, n, UnitF64(3))?, Buffer::filled(n, f64::NAN)?);
    let (factor, cut, largest_volume, least) = (0.6, 0.05, 0.9, 0.01);
    let us = on_device(|| {
        q.parallel_for(n, |i| {
            let mut p: f64 = factor * (compression[i] + 1.0) * energy[i];
            if p.abs() < cut || volume[i] >= largest_volume {
                p = 0.0;
            }
            out[i] = p.max(least);
        })
    })?;
    Measured::with_output(us, 32 * n, &out)
}

#[kernel]
pub(crate) fn fir_f32(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 1 << 26);
    let taps: [f32; 16] = std::array::from_fn(|j| if j % 5 == 0 { 3.0 } else { -1.0 });
    let (input, mut out) = (generate(&q, n + 16, UnitF32(1))?, Buffer::filled(n, f32::NAN)?);
    let us = on_device(|| {
        q.parallel_for(n, |i| out[i] = (0..16).map(|j| taps[j] * input[i[0] + j]).sum())
    })?;
    Measured::with_output(us, 8 * n, &out)
}

#[kernel]
pub(crate) fn ltimes_f64(device: Device) -> Result<Measured> {
    let (q, zones, groups, moments, directions) = (timed_queue(device)?, 8192, 32, 25, 64);
    let ell = generate(&q, [moments, directions], UnitF64(1))?;
    let psi = generate(&q, [zones, groups, directions], UnitF64(2))?;
    let mut phi = Buffer::filled([zones, groups, moments], f64::NAN)?;
    let us = on_device(|| {
        q.parallel_for([zones, groups, moments], |i| {
            let [z, g, m] = i.coords();
            let mut sum = 0.0;
            for d in 0..directions {
                sum += ell[[m, d]] * psi[[z, g, d]];
            }
            phi[i] = sum;
        })
    })?;
    Measured::with_output(us, 8 * zones * groups * (moments + directions), &phi)
}

/// The first node of each zone of a square mesh with `n` zones to a side.
#[kernel]
fn zone_list(q: &Queue, n: usize) -> Result<Buffer<u32>> {
    let mut zones = Buffer::filled(n * n, 0)?;
    q.parallel_for(n * n, |i| zones[i] = (i[0] / n * (n + 1) + i[0] % n) as u32)?;
    Ok(zones)
}

#[kernel]
pub(crate) fn divergence_2d_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 4000);
    let (zones, row, nodes) = (zone_list(&q, n)?, n + 1, (n + 1) * (n + 1));
    let (x, y) = (generate(&q, nodes, UnitF64(1))?, generate(&q, nodes, UnitF64(2))?);
    let (u, v) = (generate(&q, nodes, UnitF64(3))?, generate(&q, nodes, UnitF64(4))?);
    let mut out = Buffer::filled(n * n, f64::NAN)?;
    let us = on_device(|| {
        q.parallel_for(n * n, |i| {
            let k = zones[i] as usize;
            let slopes = |f: &[f64]| {
                let [a, b, c, d] = [f[k], f[k + 1], f[k + row], f[k + row + 1]];
                (0.5 * (b + d - a - c), 0.5 * (c + d - a - b))
            };
            let ((xi, xj), (yi, yj)) = (slopes(x.as_slice()), slopes(y.as_slice()));
            let ((ui, uj), (vi, vj)) = (slopes(u.as_slice()), slopes(v.as_slice()));
            out[i] = (ui * yj - uj * yi + vj * xi - vi * xj) / (xi * yj - xj * yi + 4.0);
        })
    })?;
    Measured::with_output(us, 44 * n * n, &out)
}

#[kernel]
pub(crate) fn zone_volumes_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 255);
    let (x, y) = (generate(&q, [n + 1; 3], UnitF64(1))?, generate(&q, [n + 1; 3], UnitF64(2))?);
    let (z, mut out) = (generate(&q, [n + 1; 3], UnitF64(3))?, Buffer::filled([n; 3], f64::NAN)?);
    let us = on_device(|| {
        q.parallel_for([n; 3], |i| {
            let [k, j, l] = i.coords();
            let corner = |c: usize| {
                let at = [k + c / 4, j + c / 2 % 2, l + c % 2];
                [x[at], y[at], z[at]]
            };
            let edge = |to: usize, from: usize| -> [f64; 3] {
                let (to, from) = (corner(to), corner(from));
                std::array::from_fn(|d| to[d] - from[d])
            };
            let triple = |a: [f64; 3], b: [f64; 3], c: [f64; 3]| {
                a[0] * (b[1] * c[2] - b[2] * c[1])
                    + a[1] * (b[2] * c[0] - b[0] * c[2])
                    + a[2] * (b[0] * c[1] - b[1] * c[0])
            };
            let diagonal = edge(7, 0);
            out[i] = (triple(diagonal, edge(1, 0), edge(3, 5))
                + triple(diagonal, edge(4, 0), edge(5, 6))
                + triple(diagonal, edge(2, 0), edge(6, 3)))
                / 6.0;
        })
    })?;
    Measured::with_output(us, 32 * n * n * n, &out)
}

#[kernel]
pub(crate) fn nodal_accumulation_f64(device: Device) -> Result<Measured> {
    let (q, n) = (timed_queue(device)?, 4000);
    let (zones, row) = (zone_list(&q, n)?, n + 1);
    let (volume, mut mass) = (generate(&q, n * n, UnitF64(1))?, Buffer::filled(row * row, 0.0)?);
    let us = on_device(|| {
        q.fill(&mut mass, 0.0)?;
        let mass = mass.cells();
        q.parallel_for(n * n, |i| {
            let k = zones[i] as usize;
            for node in [k, k + 1, k + row, k + row + 1] {
                mass[node].fetch_add(0.25 * volume[i]);
            }
        })
    })?;
    Measured::with_output(us, 36 * n * n, &mass)
}

/// One step of a lattice Boltzmann method with nine velocities, on a periodic grid.
#[kernel]
pub(crate) fn lattice_boltzmann_f32(device: Device) -> Result<Measured> {
    const VELOCITIES: [[i32; 2]; 9] =
        [[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]];
    const WEIGHTS: [f32; 9] = [16.0, 4.0, 4.0, 4.0, 4.0, 1.0, 1.0, 1.0, 1.0];

    let (q, n, omega) = (timed_queue(device)?, 2560, 1.2);
    let (old, mut new) = (generate(&q, [9, n, n], UnitF32(1))?, Buffer::filled([9, n, n], 0.0)?);
    let cells = new.cells();
    let us = on_device(|| {
        q.parallel_for([n, n], |i| {
            let [y, x] = i.coords();
            let behind = |at: usize, step: i32| (at as i32 + n as i32 - step) as usize % n;
            let f: [f32; 9] = std::array::from_fn(|k| {
                old[[k, behind(y, VELOCITIES[k][1]), behind(x, VELOCITIES[k][0])]]
            });
            let density: f32 = f.iter().sum();
            let speed = |d: usize| {
                f.iter().zip(VELOCITIES).map(|(f, c)| f * c[d] as f32).sum::<f32>() / density
            };
            let (u, v) = (speed(0), speed(1));
            for (k, [cx, cy]) in VELOCITIES.into_iter().enumerate() {
                let along = 3.0 * (cx as f32 * u + cy as f32 * v);
                let shape = 1.0 + along + 0.5 * along * along - 1.5 * (u * u + v * v);
                cells[[k, y, x]].set(f[k] + omega * (WEIGHTS[k] / 36.0 * density * shape - f[k]));
            }
        })
    })?;
    Measured::with_output(us, 72 * n * n, &new)
}

/// Each output has the inputs up to its own place in a block of `len`.
#[kernel]
pub(crate) fn causal_convolution_f32(device: Device) -> Result<Measured> {
    let (q, rows, len) = (timed_queue(device)?, 8192, 512);
    let (signal, filter) =
        (generate(&q, [rows, len], UnitF32(1))?, generate(&q, len, SignedF32(2))?);
    let mut out = Buffer::filled([rows, len], f32::NAN)?;
    let us = on_device(|| {
        q.parallel_for([rows, len], |i| {
            let [r, t] = i.coords();
            out[i] = (0..=t).map(|j| filter[j] * signal[[r, t - j]]).sum();
        })
    })?;
    Measured::with_output(us, 8 * rows * len, &out)
}
