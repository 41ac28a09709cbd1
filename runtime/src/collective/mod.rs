//! What the collectives of MPI and NCCL share.

mod turns;

use std::ffi::c_int;

use bytemuck::Pod;
use parking_lot::Mutex;
pub(crate) use turns::{Library, Turn};

use crate::cuda::Gpu;
use crate::error::require;
use crate::{Buffer, Element, Result, op};

/// The numbers that ranks can combine: `f32`, `f64`, and the integers of 8, 32 and 64 bits.
pub trait CollectiveNumber: Element + Pod + sealed::Tagged<Number> {}

/// The ways in which ranks can combine numbers: [`op::Sum`], [`op::Product`], [`op::Min`] and
/// [`op::Max`]. What the last two make of NaN is up to the library.
pub trait CollectiveOperator: sealed::Tagged<Operator> {}

pub(crate) use sealed::{Number, Operator};

mod sealed {
    pub trait Tagged<Tag> {
        #[doc(hidden)]
        const TAG: Tag;
    }

    #[derive(Clone, Copy)]
    pub enum Number {
        I8,
        U8,
        I32,
        U32,
        I64,
        U64,
        F32,
        F64,
    }

    #[derive(Clone, Copy)]
    pub enum Operator {
        Sum,
        Product,
        Min,
        Max,
    }
}

macro_rules! tag {
    ($public:ident, $tag:ident: $($type:ty => $variant:ident),*) => {$(
        impl $public for $type {}

        impl sealed::Tagged<$tag> for $type {
            const TAG: $tag = $tag::$variant;
        }
    )*};
}

tag!(CollectiveNumber, Number:
    i8 => I8, u8 => U8, i32 => I32, u32 => U32, i64 => I64, u64 => U64, f32 => F32, f64 => F64);
tag!(CollectiveOperator, Operator:
    op::Sum => Sum, op::Product => Product, op::Min => Min, op::Max => Max);

/// A value for each GPU, which like the GPU is never dropped.
pub(crate) struct ForEachGpu<T: 'static>(Mutex<Vec<(&'static Gpu, &'static T)>>);

impl<T> ForEachGpu<T> {
    pub(crate) const fn new() -> Self {
        ForEachGpu(Mutex::new(Vec::new()))
    }

    /// The GPU's value, which is `first` if it had none.
    pub(crate) fn get(&self, gpu: &'static Gpu, first: T) -> &'static T {
        let mut all = self.0.lock();
        let known = all.iter().find(|(owner, _)| *owner == gpu).map(|&(_, value)| value);
        known.unwrap_or_else(|| all.push_mut((gpu, Box::leak(Box::new(first)))).1)
    }
}

/// The size of a buffer's elements when they lie side by side, as a command gets them.
pub(crate) fn bytes_of<T: Element, const D: usize, K>(buffer: &Buffer<T, D, K>) -> usize {
    buffer.plain().len() * size_of::<T>()
}

/// `rank` as the libraries take it, if it is one of `size`.
pub(crate) fn checked_rank(rank: usize, size: usize) -> Result<c_int> {
    require!(size <= c_int::MAX as usize, "{size} ranks are more than the most, {}", c_int::MAX);
    require!(rank < size, "there is no rank {rank} among {size}");
    Ok(rank as c_int)
}

pub(crate) fn check_equal(input: usize, output: usize) -> Result<()> {
    require!(input == output, "the input has {input} elements, but the output has {output}");
    Ok(())
}

/// Checks that `whole` elements are one `part` for each of `size` ranks.
pub(crate) fn check_parts(part: usize, size: usize, whole: usize) -> Result<()> {
    require!(
        part.checked_mul(size) == Some(whole),
        "{whole} elements are not a part of {part} for each of {size} ranks"
    );
    Ok(())
}
