//! Kernels whose indices and loop bounds are data.

use anyhow::Result;
use sikl::Device;
use sikl::prelude::*;

use crate::cases::Measured;
use crate::inputs::{RandomU8, UnitF32, UnitF64, generate, hash};
use crate::timing::{on_device, timed_queue};

/// A binary search for an energy, and then a sum over a material's nuclides, as in XSBench.
#[kernel]
pub(crate) fn cross_sections_f64(device: Device) -> Result<Measured> {
    let (q, n, points, nuclides, materials) = (timed_queue(device)?, 1 << 21, 10_000, 68, 12);
    let grid: Buffer<f64> =
        (0..points).map(|k| k as f64 / (points - 1) as f64).collect::<Vec<_>>().into();
    let counts: Buffer<u32> = (0..materials).map(|m| 4 + 2 * m as u32).collect::<Vec<_>>().into();
    let members = (0..materials * 32).map(|k| (hash(k, 4) % nuclides as u64) as u32).collect();
    let members = Buffer::from_vec([materials, 32], members)?;
    let (energies, kinds) = (generate(&q, n, UnitF64(1))?, generate(&q, n, RandomU8(2))?);
    let table = generate(&q, [nuclides, points, 3], UnitF64(3))?;
    let mut out = Buffer::filled(n, f64::NAN)?;
    let us = on_device(|| {
        q.parallel_for(n, |i| {
            let (energy, material) = (energies[i], kinds[i] as usize % materials);
            let (mut low, mut high) = (0, points - 1);
            while high - low > 1 {
                let middle = low + (high - low) / 2;
                if grid[middle] > energy { high = middle } else { low = middle }
            }
            let share = (energy - grid[low]) / (grid[high] - grid[low]);
            let mut sums = [0.0; 3];
            for k in 0..counts[material] as usize {
                let nuclide = members[[material, k]] as usize;
                for (c, sum) in sums.iter_mut().enumerate() {
                    let (below, above) = (table[[nuclide, low, c]], table[[nuclide, high, c]]);
                    *sum += below + share * (above - below);
                }
            }
            out[i] = sums[0] + sums[1] * sums[2];
        })
    })?;
    Measured::with_output(us, 17 * n, &out)
}

#[kernel]
pub(crate) fn neighbour_forces_f32(device: Device) -> Result<Measured> {
    let (q, n, most, cutoff) = (timed_queue(device)?, 1 << 21, 48, 0.8);
    let (x, y) = (generate(&q, n, UnitF32(1))?, generate(&q, n, UnitF32(2))?);
    let z = generate(&q, n, UnitF32(3))?;
    let (mut counts, mut lists) = (Buffer::filled(n, 0u32)?, Buffer::filled([most, n], 0u32)?);
    q.parallel_for(n, |i| counts[i] = 32 + (hash(i[0], 4) % 17) as u32)?;
    q.parallel_for([most, n], |i| {
        lists[i] = ((i[1] + 1 + (hash(i.linear(), 5) % 256) as usize) % n) as u32;
    })?;
    let mut out = Buffer::filled(n, f32::NAN)?;
    let us = on_device(|| {
        q.parallel_for(n, |i| {
            let mut force = [0.0f32; 3];
            for k in 0..counts[i] as usize {
                let j = lists[[k, i[0]]] as usize;
                let apart = [x[i] - x[j], y[i] - y[j], z[i] - z[j]];
                let squared: f32 = apart.iter().map(|d| d * d).sum();
                if squared < cutoff {
                    let inverse = 1.0 / (squared + 1.0);
                    let sixth = inverse * inverse * inverse;
                    let size = 48.0 * sixth * (sixth - 0.5) * inverse;
                    (0..3).for_each(|d| force[d] += size * apart[d]);
                }
            }
            out[i] = force[0] + force[1] + force[2];
        })
    })?;
    Measured::with_output(us, (20 + 4 * 40) * n, &out)
}

/// Linear interpolation in a table with equal steps.
#[kernel]
pub(crate) fn table_lookup_f32(device: Device) -> Result<Measured> {
    let (q, n, steps) = (timed_queue(device)?, 1 << 26, 1000);
    let (x, table) = (generate(&q, n, UnitF32(1))?, generate(&q, steps + 2, UnitF32(2))?);
    let mut out = Buffer::filled(n, f32::NAN)?;
    let us = on_device(|| {
        q.parallel_for(n, |i| {
            let place = x[i] * steps as f32;
            let k = place as usize;
            out[i] = table[k] + (place - k as f32) * (table[k + 1] - table[k]);
        })
    })?;
    Measured::with_output(us, 8 * n, &out)
}

/// Turns an image about its centre, with bilinear interpolation.
#[kernel]
pub(crate) fn rotate_image_f32(device: Device) -> Result<Measured> {
    let (q, n, [cos, sin]) = (timed_queue(device)?, 8192, [0.96875f32, 0.25]);
    let (image, mut out) = (generate(&q, [n, n], UnitF32(1))?, Buffer::filled([n, n], f32::NAN)?);
    let us = on_device(|| {
        q.parallel_for([n, n], |i| {
            let centre = (n / 2) as f32;
            let [y, x] = i.coords().map(|at| at as f32 - centre);
            let (v, u) = (centre + sin * x + cos * y, centre + cos * x - sin * y);
            let last = (n - 1) as f32;
            out[i] = if u >= 0.0 && v >= 0.0 && u < last && v < last {
                let (row, column) = (v as usize, u as usize);
                let (down, right) = (v - row as f32, u - column as f32);
                let along =
                    |row| (1.0 - right) * image[[row, column]] + right * image[[row, column + 1]];
                (1.0 - down) * along(row) + down * along(row + 1)
            } else {
                0.0
            };
        })
    })?;
    Measured::with_output(us, 8 * n * n, &out)
}
