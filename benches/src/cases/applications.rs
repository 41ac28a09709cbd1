//! Whole solvers, with their temporaries, copies and waits, by the wall clock. These are frozen too.

use anyhow::Result;
use sikl::Device;
use sikl::prelude::*;

use super::Measured;
use crate::inputs::{Input, UnitF64};
use crate::timing::{SAMPLES, on_host};

type Grid = Buffer<f64, 2>;

/// The values of a right-hand side, made on the host.
fn right_side(n: usize) -> Result<Grid> {
    Ok(Buffer::from_vec([n, n], (0..n * n).map(|k| UnitF64(1).at(k)).collect())?)
}

/// Two sweeps of weighted Jacobi for `4u - neighbours = f`.
#[kernel]
fn smooth(q: &Queue, u: &mut Grid, f: &Grid) -> sikl::Result<()> {
    let [n, _] = u.shape();
    let mut next = Buffer::filled([n, n], 0.0)?;
    for _ in 0..2 {
        q.parallel_for([1..n - 1, 1..n - 1], |i| {
            let [y, x] = i.coords();
            let sides = u[[y, x - 1]] + u[[y, x + 1]] + u[[y - 1, x]] + u[[y + 1, x]];
            next[i] = 0.2 * u[i] + 0.2 * (sides + f[i]);
        })?;
        std::mem::swap(u, &mut next);
    }
    Ok(())
}

#[kernel]
fn v_cycle(q: &Queue, u: &mut Grid, f: &Grid) -> sikl::Result<()> {
    let [n, _] = u.shape();
    smooth(q, u, f)?;
    if n <= 5 {
        return Ok(());
    }
    let (m, mut r) = (n / 2 + 1, Buffer::filled([n, n], 0.0)?);
    q.copy(f, &mut r)?;
    q.parallel_for([1..n - 1, 1..n - 1], |i| {
        let [y, x] = i.coords();
        r[i] -= 4.0 * u[i] - (u[[y, x - 1]] + u[[y, x + 1]] + u[[y - 1, x]] + u[[y + 1, x]]);
    })?;
    let (mut coarse, mut error) = (Buffer::filled([m, m], 0.0)?, Buffer::filled([m, m], 0.0)?);
    q.parallel_for([1..m - 1, 1..m - 1], |i| {
        let [y, x] = i.coords().map(|at| 2 * at);
        let along = |y| 0.5 * r[[y, x - 1]] + r[[y, x]] + 0.5 * r[[y, x + 1]];
        coarse[i] = 0.5 * along(y - 1) + along(y) + 0.5 * along(y + 1);
    })?;
    v_cycle(q, &mut error, &coarse)?;
    q.parallel_for([1..n - 1, 1..n - 1], |i| {
        let [y, x] = i.coords();
        let along = |y| error[[y, x / 2]] + error[[y, x.div_ceil(2)]];
        u[i] += 0.25 * (along(y / 2) + along(y.div_ceil(2)));
    })?;
    smooth(q, u, f)
}

/// Two V-cycles for Poisson's equation, from zero.
pub(super) fn multigrid_f64(device: Device) -> Result<Measured> {
    let (q, n) = (Queue::on(device)?, 4097);
    let (f, mut u) = (right_side(n)?, Buffer::filled([n, n], 0.0)?);
    let us = on_host(&q, SAMPLES, || {
        q.fill(&mut u, 0.0)?;
        (0..2).try_for_each(|_| v_cycle(&q, &mut u, &f))
    })?;
    Measured::with_output(us, 0, &u)
}

#[kernel]
fn dot(q: &Queue, a: &Grid, b: &Grid) -> sikl::Result<f64> {
    let mut total = Reduction::<f64>::sum()?;
    let sum = total.reducer();
    q.parallel_for(a.shape(), |i| sum.combine(a[i] * b[i]))?;
    total.get()
}

/// Twenty steps of conjugate gradients for a shifted Laplacian. The host reads each product.
#[kernel]
pub(super) fn conjugate_gradients_f64(device: Device) -> Result<Measured> {
    let (q, n) = (Queue::on(device)?, 2048);
    let (b, mut x) = (right_side(n)?, Buffer::filled([n, n], 0.0)?);
    let us = on_host(&q, SAMPLES, || {
        let (mut r, mut p) = (Buffer::filled([n, n], 0.0)?, Buffer::filled([n, n], 0.0)?);
        q.fill(&mut x, 0.0)?;
        q.copy(&b, &mut r)?;
        q.copy(&r, &mut p)?;
        let mut norm = dot(&q, &r, &r)?;
        for _ in 0..20 {
            let mut product = Buffer::filled([n, n], 0.0)?;
            q.parallel_for([n, n], |i| {
                let [row, column] = i.coords();
                let mut value = 4.1 * p[i];
                if row > 0 {
                    value -= p[[row - 1, column]];
                }
                if row + 1 < n {
                    value -= p[[row + 1, column]];
                }
                if column > 0 {
                    value -= p[[row, column - 1]];
                }
                if column + 1 < n {
                    value -= p[[row, column + 1]];
                }
                product[i] = value;
            })?;
            let alpha = norm / dot(&q, &p, &product)?;
            q.parallel_for([n, n], |i| {
                x[i] += alpha * p[i];
                r[i] -= alpha * product[i];
            })?;
            let last = std::mem::replace(&mut norm, dot(&q, &r, &r)?);
            let beta = norm / last;
            q.parallel_for([n, n], |i| p[i] = r[i] + beta * p[i])?;
        }
        Ok(())
    })?;
    Measured::with_output(us, 0, &x)
}
