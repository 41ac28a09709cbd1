//! A stencil over an interior, and a step of a lattice Boltzmann method with 19 velocities.

use std::array::from_fn;
use std::hint::black_box;

use anyhow::Result;
use rayon::prelude::*;
use sikl::Device;
use sikl::prelude::*;

use super::host::{each_row, measure, values};
use crate::cases::Measured;
use crate::inputs::{UnitF32, UnitF64, generate};
use crate::timing::{SAMPLES, on_host};

const STENCIL_SIDE: usize = 256;
const LATTICE_SIDE: usize = 144;
const DIRECTIONS: usize = 19;

#[rustfmt::skip]
const VELOCITIES: [[i32; 3]; DIRECTIONS] = [
    [0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0],
    [0, 0, 1], [1, 0, 1], [-1, 0, 1], [0, 1, 1], [0, -1, 1],
    [0, 0, -1], [1, 0, -1], [-1, 0, -1], [0, 1, -1], [0, -1, -1],
];

#[kernel]
pub(super) fn stencil7_interior_f64(device: Device) -> Result<Measured> {
    let (q, n) = (Queue::on(device)?, STENCIL_SIDE);
    let (u, mut out) = (generate(&q, [n; 3], UnitF64(1))?, Buffer::filled([n; 3], 0.0)?);
    let us = on_host(&q, SAMPLES, || {
        q.parallel_for([1..n - 1, 1..n - 1, 1..n - 1], |i| {
            let [z, y, x] = i.coords();
            let in_plane =
                u[[z, y, x - 1]] + u[[z, y, x + 1]] + u[[z, y - 1, x]] + u[[z, y + 1, x]];
            out[i] = 0.4 * u[i] + 0.1 * (in_plane + u[[z - 1, y, x]] + u[[z + 1, y, x]]);
        })
    })?;
    Measured::with_output(us, 16 * n * n * n, &out)
}

/// Its rows are slices of one length, so it has no bounds checks and is vectorised.
pub(super) fn stencil7_interior_f64_rayon() -> Result<Measured> {
    let n = black_box(STENCIL_SIDE);
    let u = values(n * n * n, UnitF64(1));
    measure(n * n * n, |out| {
        each_row(out, n, |r, out| {
            if [r / n, r % n].iter().any(|&at| at == 0 || at == n - 1) {
                return;
            }
            let (row, out) = (|r: usize| &u[r * n..][..n], &mut out[..n]);
            let (own, north, south) = (row(r), row(r - 1), row(r + 1));
            let (below, above) = (row(r - n), row(r + n));
            for x in 1..n - 1 {
                let in_plane = own[x - 1] + own[x + 1] + north[x] + south[x];
                out[x] = 0.4 * own[x] + 0.1 * (in_plane + below[x] + above[x]);
            }
        })
    })
}

/// The site from which direction `k` arrives, in a periodic cube.
#[inline]
fn source([z, y, x]: [usize; 3], k: usize, side: usize) -> [usize; 3] {
    let behind = |at: usize, step: i32| match step {
        1 => (if at == 0 { side } else { at }) - 1,
        -1 if at + 1 == side => 0,
        -1 => at + 1,
        _ => at,
    };
    let [cx, cy, cz] = VELOCITIES[k];
    [behind(z, cz), behind(y, cy), behind(x, cx)]
}

#[inline]
fn collide(f: [f32; DIRECTIONS]) -> [f32; DIRECTIONS] {
    let (mut density, mut momentum) = (0.0, [0.0; 3]);
    for k in 0..DIRECTIONS {
        density += f[k];
        momentum = from_fn(|d| momentum[d] + VELOCITIES[k][d] as f32 * f[k]);
    }
    let [u, v, w] = momentum.map(|it| it / density);
    from_fn(|k| {
        let [cx, cy, cz] = VELOCITIES[k];
        let weight = [1.0 / 3.0, 1.0 / 18.0, 1.0 / 36.0][(cx * cx + cy * cy + cz * cz) as usize];
        let along = 3.0 * (cx as f32 * u + cy as f32 * v + cz as f32 * w);
        let shape = 1.0 + along + 0.5 * along * along - 1.5 * (u * u + v * v + w * w);
        f[k] + 1.2 * (weight * density * shape - f[k])
    })
}

#[kernel]
pub(super) fn lattice_cells_f32(device: Device) -> Result<Measured> {
    let (q, n) = (Queue::on(device)?, LATTICE_SIDE);
    let shape = [DIRECTIONS, n, n, n];
    let (old, mut new) = (generate(&q, shape, UnitF32(1))?, Buffer::filled(shape, 0.0)?);
    let cells = new.cells();
    let us = on_host(&q, SAMPLES, || {
        q.parallel_for([n; 3], |i| {
            let f = collide(std::array::from_fn(|k| {
                let [z, y, x] = source(i.coords(), k, n);
                old[[k, z, y, x]]
            }));
            for (k, f) in f.into_iter().enumerate() {
                cells[[k, i[0], i[1], i[2]]].set(f);
            }
        })
    })?;
    Measured::with_output(us, 8 * old.len(), &new)
}

#[kernel]
pub(super) fn lattice_buffers_f32(device: Device) -> Result<Measured> {
    let (q, n) = (Queue::on(device)?, LATTICE_SIDE);
    let all = values(DIRECTIONS * n * n * n, UnitF32(1));
    let buffers = || -> Result<[Buffer<f32, 3>; DIRECTIONS]> {
        let each = all.chunks(n * n * n).map(|values| Buffer::from_vec([n; 3], values.to_vec()));
        let each: Vec<_> = each.collect::<sikl::Result<_>>()?;
        each.try_into().map_err(|_| anyhow::anyhow!("a direction has no buffer"))
    };
    let (old, mut new) = (buffers()?, buffers()?);
    let us = on_host(&q, SAMPLES, || {
        q.parallel_for([n; 3], |i| {
            let f = collide(std::array::from_fn(|k| old[k][source(i.coords(), k, n)]));
            for (k, f) in f.into_iter().enumerate() {
                new[k][i] = f;
            }
        })
    })?;
    let new: Vec<_> = new.iter().map(Buffer::to_vec).collect::<sikl::Result<_>>()?;
    Measured::with_output(us, 8 * all.len(), &new.concat().into())
}

pub(super) fn lattice_f32_rayon() -> Result<Measured> {
    let n = black_box(LATTICE_SIDE);
    let old = values(DIRECTIONS * n * n * n, UnitF32(1));
    measure(old.len(), |new: &mut [f32]| {
        let mut cubes: Vec<_> = new.chunks_mut(n * n * n).map(|it| it.chunks_mut(n * n)).collect();
        let planes: Vec<[_; DIRECTIONS]> =
            (0..n).map(|_| from_fn(|k| cubes[k].next().unwrap_or_default())).collect();
        planes.into_par_iter().enumerate().for_each(|(z, planes)| {
            for y in 0..n {
                for x in 0..n {
                    let f = collide(std::array::from_fn(|k| {
                        let [z, y, x] = source([z, y, x], k, n);
                        old[((k * n + z) * n + y) * n + x]
                    }));
                    for (k, f) in f.into_iter().enumerate() {
                        planes[k][y * n + x] = f;
                    }
                }
            }
        })
    })
}
