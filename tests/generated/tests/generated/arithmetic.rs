//! Each generated kernel gives the host's bits on every device. `generator.rs` writes them.

use sikl::prelude::*;

type Inputs = (u64, i32, f32, f64);

#[derive(Clone, Copy)]
struct Pair<T> {
    tag: u8,
    first: T,
    second: T,
}

impl<T> Pair<T> {
    fn chosen(self) -> T {
        if self.tag & 2 == 0 { self.first } else { self.second }
    }
}

enum Shape {
    Empty,
    Whole(i16),
    Real { x: f32, _flag: bool },
}

impl Shape {
    fn of(bits: u64, x: f32) -> Self {
        match bits % 3 {
            0 => Shape::Empty,
            1 => Shape::Whole(bits as i16),
            _ => Shape::Real { x, _flag: bits > 9 },
        }
    }
}

trait Digest {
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

fn compare(
    on_host: fn(Inputs) -> u64,
    launch: fn(&Queue, &Buffer<Inputs>, &mut Buffer<u64>) -> sikl::Result<Event>,
) {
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
    sikl_tests::each_device(|q| {
        let mut out = Buffer::filled(inputs.len(), 0)?;
        launch(q, &inputs.clone().into(), &mut out)?;
        for (&input, got) in inputs.iter().zip(out.to_vec()?) {
            assert_eq!(got, on_host(input), "for {input:?}");
        }
        Ok(())
    });
}

#[allow(warnings, clippy::all)]
mod kernels {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}
