//! Matrix products. Each `Matmul` of other types adds seconds to every build, so cases share them.

use std::f64::consts::FRAC_2_PI;

use anyhow::Result;
use half::bf16;
use sikl::prelude::*;
use sikl::{Device, Factor, Tile};
use sikl_algorithms::{Matmul, matmul};

use crate::cases::Measured;
use crate::digest::{Digest, Output};
use crate::inputs::{Input, SignedBf16, SignedF16, SignedF32, SignedF64, generate};
use crate::timing::{on_device, timed_queue};
use crate::verify::{Expected, Float, all_close};

/// A batch of products of an `m` by `k` matrix and a `k` by `n` one.
#[derive(Clone, Copy)]
struct Shape {
    batch: usize,
    m: usize,
    n: usize,
    k: usize,
    /// Whether the right factor is stored as `n` by `k`.
    is_b_transposed: bool,
}

impl Shape {
    const fn new(m: usize, n: usize, k: usize) -> Self {
        Shape { batch: 1, m, n, k, is_b_transposed: false }
    }

    const fn cube(side: usize) -> Self {
        Shape::new(side, side, side)
    }
}

const LARGE: Shape = Shape::cube(4096);
const HUGE: Shape = Shape::cube(8192);

/// A product's buffers. `D` is 3 for a batch.
struct Product<I: Input, const D: usize = 2> {
    shape: Shape,
    inputs: [I; 2],
    q: Queue,
    a: Buffer<I::Value, D>,
    b: Buffer<I::Value, D>,
    c: Buffer<I::Value, D>,
}

impl<I, T, const D: usize> Product<I, D>
where
    I: Input<Value = T>,
    T: Factor<Sum: Float> + Float + Output,
{
    fn new(device: Device, shape: Shape, input: fn(u32) -> I) -> Result<Self> {
        let (Shape { batch, m, n, k, is_b_transposed }, q) = (shape, timed_queue(device)?);
        let of = |rows, columns| -> [usize; D] {
            std::array::from_fn(|d| [batch, rows, columns][d + 3 - D])
        };
        let inputs = [input(1), input(2)];
        let a = generate(&q, of(m, k), inputs[0])?;
        let b = generate(&q, if is_b_transposed { of(n, k) } else { of(k, n) }, inputs[1])?;
        Ok(Product { shape, inputs, q, a, b, c: Buffer::filled(of(m, n), T::NAN)? })
    }

    /// Element `i` before it is rounded to `T`, if each factor is taken as `widen` gives it.
    fn sum(&self, i: usize, widen: impl Fn(T) -> f64) -> Expected {
        let (Shape { m, n, k, is_b_transposed, .. }, [a, b]) = (self.shape, self.inputs);
        let (row, column) = (i / n, i % n);
        let in_b =
            |j| row / m * k * n + if is_b_transposed { column * k + j } else { j * n + column };
        let terms = (0..k).map(|j| widen(a.at(row * k + j)) * widen(b.at(in_b(j))));
        // Tensor cores truncate, so an addition may lose a whole last place. The errors of `k`
        // additions grow as its root.
        Expected::sum(terms, 2.0 * T::Sum::ROUNDING * (k as f64).sqrt())
    }

    /// Checks samples of `c` against `reference` rounded to `T`, and takes the digest.
    fn checked(&self, us: f64, reference: impl Fn(usize) -> Expected + Sync) -> Result<Measured> {
        let c: &[T] = &self.c.read()?;
        let stride = if c.len() > 1 << 21 { 8171 } else { 251 };
        all_close(c, stride, |i| reference(i).rounded_to::<T>())?;
        let bytes = size_of::<T>() * (self.a.len() + self.b.len() + c.len());
        let measured = Measured::new(us, bytes, 2 * c.len() * self.shape.k)?;
        Ok(Measured { digest: Digest::of(c), ..measured })
    }

    fn checked_as_plain(&self, us: f64) -> Result<Measured> {
        self.checked(us, |i| self.sum(i, T::into))
    }
}

fn plain<I: Input, const D: usize>(
    device: Device,
    shape: Shape,
    input: fn(u32) -> I,
) -> Result<Measured>
where
    I::Value: Factor<Sum: Float> + Float + Output,
{
    let mut p = Product::<I, D>::new(device, shape, input)?;
    let us = on_device(|| match shape.is_b_transposed {
        true => Matmul::new(&p.a, &p.b).transpose_b().run(&p.q, &mut p.c),
        false => matmul(&p.q, &p.a, &p.b, &mut p.c),
    })?;
    p.checked_as_plain(us)
}

macro_rules! plain_cases {
    ($($name:ident: $input:ident, $dimensions:literal, $shape:expr;)*) => {$(
        pub(crate) fn $name(device: Device) -> Result<Measured> {
            plain::<_, $dimensions>(device, $shape, $input)
        }
    )*};
}

plain_cases! {
    product_bf16_4096: SignedBf16, 2, LARGE;
    product_bf16_8192: SignedBf16, 2, HUGE;
    product_f16_4096: SignedF16, 2, LARGE;
    product_f16_8192: SignedF16, 2, HUGE;
    product_f64_4096: SignedF64, 2, LARGE;
    shape_256: SignedBf16, 2, Shape::cube(256);
    shape_512: SignedBf16, 2, Shape::cube(512);
    shape_1024: SignedBf16, 2, Shape::cube(1024);
    shape_2048: SignedBf16, 2, Shape::cube(2048);
    shape_16x4096x4096: SignedBf16, 2, Shape::new(16, 4096, 4096);
    shape_8192x128x8192_bt: SignedBf16, 2, Shape { is_b_transposed: true, ..Shape::new(8192, 128, 8192) };
    shape_256x256x32768: SignedBf16, 2, Shape::new(256, 256, 32768);
    shape_8192x8192x256: SignedBf16, 2, Shape::new(8192, 8192, 256);
    shape_256_of_128: SignedBf16, 3, Shape { batch: 256, ..Shape::cube(128) };
    shape_32_of_1024: SignedBf16, 3, Shape { batch: 32, ..Shape::cube(1024) };
    shape_1000: SignedBf16, 2, Shape::cube(1000);
    shape_4095x4097x4099: SignedBf16, 2, Shape::new(4095, 4097, 4099);
}

pub(crate) fn product_tf32_4096(device: Device) -> Result<Measured> {
    let mut p: Product<_> = Product::new(device, LARGE, SignedF32)?;
    let us = on_device(|| Matmul::new(&p.a, &p.b).tf32().run(&p.q, &mut p.c))?;
    let truncated = |factor: f32| f32::from_bits(factor.to_bits() & (!0 << 13)).into();
    let measured = p.checked(us, |i| p.sum(i, truncated))?;
    // cuBLAS may round the factors that Sikl truncates.
    Ok(Measured { digest: measured.digest.with_tolerance(4e-3), ..measured })
}

fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044715 * x * x * x)).tanh())
}

pub(crate) fn bias_gelu_bf16(device: Device) -> Result<Measured> {
    bias_gelu(device, false)
}

pub(crate) fn bias_gelu_fast_bf16(device: Device) -> Result<Measured> {
    bias_gelu(device, true)
}

#[kernel]
fn bias_gelu(device: Device, is_fast: bool) -> Result<Measured> {
    const STEEPEST_SLOPE: f64 = 1.13;
    let tanh_error = if is_fast { 2f64.powi(-11) } else { 0.0 };
    let mut p: Product<_> = Product::new(device, LARGE, SignedBf16)?;
    let bias = generate(&p.q, LARGE.n, SignedBf16(3))?;
    let (product, function) = (
        Matmul::new(&p.a, &p.b).bias(&bias),
        #[kernel]
        |x: f32| gelu(x),
    );
    let us = on_device(|| match is_fast {
        true => product.map_fast(function).run(&p.q, &mut p.c),
        false => product.map(function).run(&p.q, &mut p.c),
    })?;
    p.checked(us, |i| {
        let sum = p.sum(i, f64::from);
        let x = sum.value + f64::from(SignedBf16(3).at(i % LARGE.n));
        let value = 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh());
        Expected { value, tolerance: STEEPEST_SLOPE * sum.tolerance + tanh_error * x.abs() }
    })
}

/// The product as a user writes it, in tiles of `R` rows and `C` columns.
#[kernel]
fn user_kernel<const R: usize, const C: usize>(
    q: &Queue,
    a: &Buffer<bf16, 2>,
    b: &Buffer<bf16, 2>,
    c: &mut Buffer<bf16, 2>,
) -> sikl::Result<Event> {
    let (a, b, mut c) = (a.tiles::<R, 64>(), b.tiles::<64, C>(), c.tiles_mut::<R, C>());
    q.parallel_for(c.range(), |t| {
        let [m, n] = t.coords();
        let mut sum = Tile::<f32, R, C>::zero(t);
        t.stream(a.row(m), b.column(n), |x, y| sum.add_product(x, y));
        c[t].store(sum.map(bf16::from_f32));
    })
}

fn measure_user_kernel<const R: usize, const C: usize>(device: Device) -> Result<Measured> {
    let mut p = Product::new(device, LARGE, SignedBf16)?;
    let us = on_device(|| user_kernel::<R, C>(&p.q, &p.a, &p.b, &mut p.c))?;
    p.checked_as_plain(us)
}

pub(crate) fn user_kernel_bf16(device: Device) -> Result<Measured> {
    measure_user_kernel::<128, 256>(device)
}

/// It runs in a process of its own, which [`Case::newest_arch`](crate::Case::newest_arch) limits.
pub(crate) fn user_kernel_sm80_bf16(device: Device) -> Result<Measured> {
    measure_user_kernel::<256, 128>(device)
}
