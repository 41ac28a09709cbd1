//! The twins of [`natural::apps`](crate::cases::natural::apps).

use std::array::from_fn;
use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use half::bf16;
use rayon::prelude::*;

use crate::cases::Measured;
use crate::cases::cpu::host::{each, each_2d, each_row, measure, time, values};
use crate::inputs::{SignedBf16, SignedF32, UnitF32, UnitF64};

pub(crate) fn pressure_f64() -> Result<Measured> {
    let (n, factor, cut, largest_volume, least) = black_box((1 << 25, 0.6, 0.05, 0.9, 0.01));
    let [compression, energy, volume] = [1, 2, 3].map(|seed| values(n, UnitF64(seed)));
    measure(n, |out: &mut [f64]| {
        let all = (out, &compression, &energy, &volume).into_par_iter();
        all.for_each(|(out, compression, energy, &volume)| {
            let mut p: f64 = factor * (compression + 1.0) * energy;
            if p.abs() < cut || volume >= largest_volume {
                p = 0.0;
            }
            *out = p.max(least);
        })
    })
}

pub(crate) fn fir_f32() -> Result<Measured> {
    let taps: [f32; 16] = black_box(from_fn(|j| if j % 5 == 0 { 3.0 } else { -1.0 }));
    let n = black_box(1 << 26);
    let input = values(n + 16, UnitF32(1));
    measure::<f32>(n, |out| each(out, |i| (0..16).map(|j| taps[j] * input[i + j]).sum()))
}

pub(crate) fn ltimes_f64() -> Result<Measured> {
    let (zones, groups, moments, directions) = black_box((8192, 32, 25, 64));
    let ell = values(moments * directions, UnitF64(1));
    let psi = values(zones * groups * directions, UnitF64(2));
    measure(zones * groups * moments, |phi| {
        each_2d(phi, moments, |row, m| {
            let mut sum = 0.0;
            for d in 0..directions {
                sum += ell[m * directions + d] * psi[row * directions + d];
            }
            sum
        })
    })
}

fn zone_list(n: usize) -> Vec<u32> {
    (0..n * n).map(|i| (i / n * (n + 1) + i % n) as u32).collect()
}

pub(crate) fn divergence_2d_f64() -> Result<Measured> {
    let n = black_box(4000);
    let (zones, row) = (zone_list(n), n + 1);
    let [x, y, u, v] = [1, 2, 3, 4].map(|seed| values(row * row, UnitF64(seed)));
    measure(n * n, |out| {
        each(out, |i| {
            let k = zones[i] as usize;
            let slopes = |f: &[f64]| {
                let [a, b, c, d] = [f[k], f[k + 1], f[k + row], f[k + row + 1]];
                (0.5 * (b + d - a - c), 0.5 * (c + d - a - b))
            };
            let ((xi, xj), (yi, yj)) = (slopes(&x), slopes(&y));
            let ((ui, uj), (vi, vj)) = (slopes(&u), slopes(&v));
            (ui * yj - uj * yi + vj * xi - vi * xj) / (xi * yj - xj * yi + 4.0)
        })
    })
}

pub(crate) fn zone_volumes_f64() -> Result<Measured> {
    let n = black_box(255usize);
    let [x, y, z] = [1, 2, 3].map(|seed| values((n + 1).pow(3), UnitF64(seed)));
    measure(n * n * n, |out| {
        each_row(out, n, |r, row| {
            let (k, j) = (r / n, r % n);
            for (l, out) in row.iter_mut().enumerate() {
                let corner = |c: usize| {
                    let at = ((k + c / 4) * (n + 1) + j + c / 2 % 2) * (n + 1) + l + c % 2;
                    [x[at], y[at], z[at]]
                };
                let edge = |to: usize, from: usize| -> [f64; 3] {
                    let (to, from) = (corner(to), corner(from));
                    from_fn(|d| to[d] - from[d])
                };
                let triple = |a: [f64; 3], b: [f64; 3], c: [f64; 3]| {
                    a[0] * (b[1] * c[2] - b[2] * c[1])
                        + a[1] * (b[2] * c[0] - b[0] * c[2])
                        + a[2] * (b[0] * c[1] - b[1] * c[0])
                };
                let diagonal = edge(7, 0);
                *out = (triple(diagonal, edge(1, 0), edge(3, 5))
                    + triple(diagonal, edge(4, 0), edge(5, 6))
                    + triple(diagonal, edge(2, 0), edge(6, 3)))
                    / 6.0;
            }
        })
    })
}

pub(crate) fn nodal_accumulation_f64() -> Result<Measured> {
    let n = black_box(4000);
    let (zones, row, volume) = (zone_list(n), n + 1, values(n * n, UnitF64(1)));
    let mut mass: Vec<_> = (0..row * row).map(|_| AtomicU64::new(0)).collect();
    let us = time(|| {
        mass.par_iter_mut().for_each(|mass| *mass.get_mut() = 0);
        zones.par_iter().zip(&volume).for_each(|(&k, volume)| {
            let k = k as usize;
            for node in [k, k + 1, k + row, k + row + 1] {
                let add = |old| (f64::from_bits(old) + 0.25 * volume).to_bits();
                mass[node].update(Relaxed, Relaxed, add);
            }
        });
    })?;
    let mass: Vec<_> = mass.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect();
    Measured::with_output(us, 0, &mass.into())
}

pub(crate) fn lattice_boltzmann_f32() -> Result<Measured> {
    const VELOCITIES: [[i32; 2]; 9] =
        [[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]];
    const WEIGHTS: [f32; 9] = [16.0, 4.0, 4.0, 4.0, 4.0, 1.0, 1.0, 1.0, 1.0];

    let (n, omega) = black_box((2560, 1.2));
    let old = values(9 * n * n, UnitF32(1));
    measure(9 * n * n, |new: &mut [f32]| {
        let mut planes: Vec<_> = new.chunks_mut(n * n).map(|it| it.chunks_mut(n)).collect();
        let rows: Vec<[_; 9]> =
            (0..n).map(|_| from_fn(|k| planes[k].next().unwrap_or_default())).collect();
        rows.into_par_iter().enumerate().for_each(|(y, rows)| {
            for x in 0..n {
                let behind = |at: usize, step: i32| (at as i32 + n as i32 - step) as usize % n;
                let f: [f32; 9] = from_fn(|k| {
                    old[(k * n + behind(y, VELOCITIES[k][1])) * n + behind(x, VELOCITIES[k][0])]
                });
                let density: f32 = f.iter().sum();
                let speed = |d: usize| {
                    f.iter().zip(VELOCITIES).map(|(f, c)| f * c[d] as f32).sum::<f32>() / density
                };
                let (u, v) = (speed(0), speed(1));
                for (k, [cx, cy]) in VELOCITIES.into_iter().enumerate() {
                    let along = 3.0 * (cx as f32 * u + cy as f32 * v);
                    let shape = 1.0 + along + 0.5 * along * along - 1.5 * (u * u + v * v);
                    rows[k][x] = f[k] + omega * (WEIGHTS[k] / 36.0 * density * shape - f[k]);
                }
            }
        })
    })
}

pub(crate) fn causal_convolution_f32() -> Result<Measured> {
    let (rows, len) = black_box((8192, 512));
    let (signal, filter) = (values(rows * len, UnitF32(1)), values(len, SignedF32(2)));
    measure::<f32>(rows * len, |out| {
        each_2d(out, len, |r, t| (0..=t).map(|j| filter[j] * signal[r * len + t - j]).sum())
    })
}

pub(crate) fn scale_and_add_bf16() -> Result<Measured> {
    let (rows, n) = black_box((32768, 4096));
    let x = values(rows * n, SignedBf16(1));
    let (gain, bias) = (values(n, SignedBf16(2)), values(n, SignedBf16(3)));
    measure::<bf16>(rows * n, |out| each_2d(out, n, |r, c| x[r * n + c] * gain[c] + bias[c]))
}
