//! The types that arrays store, and those that kernels compute in.

use half::{bf16, f16};
use num_traits::Float;
use sikl::{Element, Pod};

pub(crate) trait Real: Element + Pod {
    /// At least an `f32`.
    type Wide: Float + Element + Pod;

    fn widen(self) -> Self::Wide;
    fn narrow(value: Self::Wide) -> Self;
    fn wide(value: f64) -> Self::Wide;
}

macro_rules! real {
    ($($type:ty: $wide:ty, $narrow:path;)*) => {$(
        impl Real for $type {
            type Wide = $wide;

            fn widen(self) -> $wide {
                self.into()
            }

            fn narrow(value: $wide) -> Self {
                $narrow(value)
            }

            fn wide(value: f64) -> $wide {
                value as $wide
            }
        }
    )*};
}

real! {
    f16: f32, f16::from_f32;
    bf16: f32, bf16::from_f32;
    f32: f32, f32::from;
    f64: f64, f64::from;
}
