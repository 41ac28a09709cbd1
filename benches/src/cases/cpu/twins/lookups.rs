//! The twins of [`natural::lookups`](crate::cases::natural::lookups).

use std::hint::black_box;

use anyhow::Result;

use crate::cases::Measured;
use crate::cases::cpu::host::{each, each_2d, measure, values};
use crate::inputs::{RandomU8, UnitF32, UnitF64, hash};

pub(crate) fn cross_sections_f64() -> Result<Measured> {
    let (n, points, nuclides, materials) = black_box((1 << 21, 10_000, 68, 12));
    let grid: Vec<_> = (0..points).map(|k| k as f64 / (points - 1) as f64).collect();
    let counts: Vec<_> = (0..materials).map(|m| 4 + 2 * m as u32).collect();
    let members: Vec<_> =
        (0..materials * 32).map(|k| (hash(k, 4) % nuclides as u64) as u32).collect();
    let (energies, kinds) = (values(n, UnitF64(1)), values(n, RandomU8(2)));
    let table = values(nuclides * points * 3, UnitF64(3));
    measure(n, |out| {
        each(out, |i| {
            let (energy, material) = (energies[i], kinds[i] as usize % materials);
            let (mut low, mut high) = (0, points - 1);
            while high - low > 1 {
                let middle = low + (high - low) / 2;
                if grid[middle] > energy { high = middle } else { low = middle }
            }
            let share = (energy - grid[low]) / (grid[high] - grid[low]);
            let mut sums = [0.0; 3];
            for k in 0..counts[material] as usize {
                let first = members[material * 32 + k] as usize * points;
                for (c, sum) in sums.iter_mut().enumerate() {
                    let (below, above) =
                        (table[(first + low) * 3 + c], table[(first + high) * 3 + c]);
                    *sum += below + share * (above - below);
                }
            }
            sums[0] + sums[1] * sums[2]
        })
    })
}

pub(crate) fn neighbour_forces_f32() -> Result<Measured> {
    let (n, most, cutoff) = black_box((1 << 21, 48, 0.8));
    let [x, y, z] = [1, 2, 3].map(|seed| values(n, UnitF32(seed)));
    let (mut counts, mut lists) = (vec![0; n], vec![0; most * n]);
    each(&mut counts, |i| 32 + (hash(i, 4) % 17) as u32);
    each_2d(&mut lists, n, |k, i| ((i + 1 + (hash(k * n + i, 5) % 256) as usize) % n) as u32);
    measure(n, |out| {
        each(out, |i| {
            let mut force = [0.0f32; 3];
            for k in 0..counts[i] as usize {
                let j = lists[k * n + i] as usize;
                let apart = [x[i] - x[j], y[i] - y[j], z[i] - z[j]];
                let squared: f32 = apart.iter().map(|d| d * d).sum();
                if squared < cutoff {
                    let inverse = 1.0 / (squared + 1.0);
                    let sixth = inverse * inverse * inverse;
                    let size = 48.0 * sixth * (sixth - 0.5) * inverse;
                    (0..3).for_each(|d| force[d] += size * apart[d]);
                }
            }
            force[0] + force[1] + force[2]
        })
    })
}

pub(crate) fn table_lookup_f32() -> Result<Measured> {
    let (n, steps) = black_box((1 << 26, 1000));
    let (x, table) = (values(n, UnitF32(1)), values(steps + 2, UnitF32(2)));
    measure(n, |out| {
        each(out, |i| {
            let place = x[i] * steps as f32;
            let k = place as usize;
            table[k] + (place - k as f32) * (table[k + 1] - table[k])
        })
    })
}

pub(crate) fn rotate_image_f32() -> Result<Measured> {
    let (n, [cos, sin]) = black_box((8192, [0.96875f32, 0.25]));
    let image = values(n * n, UnitF32(1));
    measure(n * n, |out| {
        each_2d(out, n, |y, x| {
            let centre = (n / 2) as f32;
            let [y, x] = [y, x].map(|at| at as f32 - centre);
            let (v, u) = (centre + sin * x + cos * y, centre + cos * x - sin * y);
            let last = (n - 1) as f32;
            if u >= 0.0 && v >= 0.0 && u < last && v < last {
                let (row, column) = (v as usize, u as usize);
                let (down, right) = (v - row as f32, u - column as f32);
                let along = |row: usize| {
                    (1.0 - right) * image[row * n + column] + right * image[row * n + column + 1]
                };
                (1.0 - down) * along(row) + down * along(row + 1)
            } else {
                0.0
            }
        })
    })
}
