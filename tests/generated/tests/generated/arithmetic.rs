//! What the kernels of arithmetic use, and their comparison with the same function on the host.

use anyhow::{Result, ensure};
use sikl::prelude::*;

use crate::gpu::{Gpu, MANY_ITEMS};

pub(crate) type Inputs = (u64, i32, f32, f64);

#[derive(Clone, Copy)]
pub(crate) struct Pair<T> {
    pub(crate) tag: u8,
    pub(crate) first: T,
    pub(crate) second: T,
}

impl<T> Pair<T> {
    pub(crate) fn chosen(self) -> T {
        if self.tag & 2 == 0 { self.first } else { self.second }
    }
}

pub(crate) enum Shape {
    Empty,
    Whole(i16),
    Real { x: f32, _flag: bool },
}

impl Shape {
    pub(crate) fn of(bits: u64, x: f32) -> Self {
        match bits % 3 {
            0 => Shape::Empty,
            1 => Shape::Whole(bits as i16),
            _ => Shape::Real { x, _flag: bits > 9 },
        }
    }
}

pub(crate) trait Digest {
    fn mixed_into(self, digest: u64) -> u64;
}

macro_rules! digests {
    ($($ty:ty),* => |$value:ident| $bits:expr) => {$(
        impl Digest for $ty {
            fn mixed_into(self, digest: u64) -> u64 {
                let $value = self;
                (digest.rotate_left(17) ^ $bits as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
            }
        }
    )*};
}

digests!(u8, i8, u16, i32, u32, i64, u64 => |value| value);
// Rust does not say which NaN an operation gives.
digests!(f32, f64 => |value| if value.is_nan() { 1 } else { value.to_bits() });

pub(crate) fn compare(
    gpu: &mut Gpu,
    on_host: fn(Inputs) -> u64,
    launch: fn(&Queue, &Buffer<Inputs>, &mut Buffer<u64>) -> sikl::Result<Event>,
) -> Result<()> {
    let edges = [0.0, -1.0, 1e-40, 3e38, f64::NEG_INFINITY, f64::NAN, 0.5, 255.5];
    let input = |k: u64| {
        let bits = k.mixed_into(k) >> (k % 64);
        let real = |shift: u64| {
            edges
                .get(((k >> shift) % 16) as usize)
                .copied()
                .unwrap_or(f64::from(bits as i16) / 97.0)
        };
        (bits, (bits as i32).wrapping_neg() >> (k % 5), real(0) as f32, real(4))
    };
    let inputs: Vec<Inputs> = (0..256).map(input).collect();
    let expected: Vec<u64> = inputs.iter().copied().map(on_host).collect();
    let (few, many) = (inputs.len(), gpu.items_to_fill(2).max(MANY_ITEMS) + 1);
    let cpu = Queue::on(sikl::Device::cpu())?;
    // A buffer that skips an element is not aligned to 16 bytes.
    for (q, len, skipped) in [(None, few, 0), (None, few, 1), (None, many, 0), (Some(cpu), few, 0)]
    {
        let repeated: Buffer<Inputs> = inputs.iter().copied().cycle().take(len).collect();
        let mut memory = Buffer::filled(skipped + len, 0)?;
        let mut out = memory.slice_mut(skipped..)?;
        let mut run = |q: &Queue| launch(q, &repeated, &mut out)?.wait();
        let (place, result) = match q {
            Some(cpu) => ("CPU".into(), run(&cpu)),
            None => gpu.launch(run),
        };
        result?;
        for (got, k) in out.to_vec()?.into_iter().zip((0..few).cycle()) {
            ensure!(got == expected[k], "{place}: {got} for {:?}, not {}", inputs[k], expected[k]);
        }
    }
    Ok(())
}
