//! Poisson's equation on a rectangle, by Jacobi's iteration on the 5-point stencil.

use num_traits::Float;
use sikl::op::Max;
use sikl::prelude::*;
use sikl::{Error, Result, Strided, StridedMut};

use crate::check_shape;
use crate::real::Real;

/// The host looks at the residual once in so many steps, since it must wait for it.
const STEPS_BETWEEN_CHECKS: usize = 100;

fn interior([rows, columns]: [usize; 2]) -> [std::ops::Range<usize>; 2] {
    [rows, columns].map(|len| 1..len.saturating_sub(1).max(1))
}

/// Writes one Jacobi step for `-laplacian(u) = f` to the interior of `out`. The grid's spacing is `h`.
///
/// The arrays may have any strides, and none is copied.
#[sikl::python::function(T = [f32, f64])]
fn jacobi_step<T: Real + Float>(
    q: &Queue,
    u: &Strided<T, 2>,
    f: &Strided<T, 2>,
    h: T,
    out: &mut StridedMut<T, 2>,
) -> Result<Event> {
    check_shape("f", f.shape(), u.shape())?;
    check_shape("out", out.shape(), u.shape())?;
    let (quarter, area) = (T::narrow(T::wide(0.25)), h * h);
    q.parallel_for(interior(u.shape()), |i| {
        let [y, x] = i.coords();
        out[i] =
            quarter * (u[[y - 1, x]] + u[[y + 1, x]] + u[[y, x - 1]] + u[[y, x + 1]] + area * f[i]);
    })
}

/// Returns `f + laplacian(u)`, which is zero for the solution. Its edge is zero.
#[sikl::python::function(T = [f32, f64])]
fn residual<T: Real + Float>(
    q: &Queue,
    u: &Strided<T, 2>,
    f: &Strided<T, 2>,
    h: T,
) -> Result<Buffer<T, 2>> {
    check_shape("f", f.shape(), u.shape())?;
    let (four, per_area) = (T::narrow(T::wide(4.0)), (h * h).recip());
    let mut r = Buffer::filled(u.shape(), T::zero())?;
    q.parallel_for(interior(u.shape()), |i| {
        let [y, x] = i.coords();
        r[i] = f[i]
            + per_area
                * (u[[y - 1, x]] + u[[y + 1, x]] + u[[y, x - 1]] + u[[y, x + 1]] - four * u[i]);
    })?;
    Ok(r)
}

/// Solves `-laplacian(u) = f` in place. The edge of `u` holds the boundary's values.
///
/// It stops once no residual is above `tolerance`, or after `max_steps`, by default a million.
/// It returns the number of steps and the largest residual.
#[sikl::python::function(T = [f32, f64])]
fn solve<T: Real + Float>(
    q: &Queue,
    u: &mut Buffer<T, 2>,
    f: &Strided<T, 2>,
    h: T,
    tolerance: T,
    max_steps: Option<usize>,
) -> Result<(usize, T)> {
    let (max_steps, mut steps) = (max_steps.unwrap_or(1_000_000), 0);
    let mut next = Buffer::filled(u.shape(), T::zero())?;
    q.copy(u, &mut next)?;
    loop {
        let largest = largest_magnitude(q, &residual(q, &u.window([.., ..])?, f, h)?)?;
        if !largest.is_finite() {
            return Err(Error::invalid_input("the residual is not finite"));
        }
        if largest <= tolerance || steps == max_steps {
            return Ok((steps, largest));
        }
        for _ in 0..STEPS_BETWEEN_CHECKS.min(max_steps - steps) {
            jacobi_step(q, &u.window([.., ..])?, f, h, &mut next.window_mut([.., ..])?)?;
            std::mem::swap(u, &mut next);
            steps += 1;
        }
    }
}

/// A NaN counts as infinite.
#[kernel]
fn largest_magnitude<T: Real + Float>(q: &Queue, values: &Buffer<T, 2>) -> Result<T> {
    let mut largest = Reduction::new(T::zero(), Max)?;
    let all = largest.reducer();
    q.parallel_for(values.shape(), |i| {
        all.combine(if values[i].is_nan() { T::infinity() } else { values[i].abs() })
    })?;
    largest.get()
}
