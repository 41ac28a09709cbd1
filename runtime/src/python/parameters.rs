//! The types that a function may take.

#![allow(missing_docs, reason = "only generated code uses these")]

use half::{bf16, f16};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::dtype::Dtype;
use super::frame::Frame;
use super::signature::{ArrayType, Wants};
use crate::{Buffer, Result, Strided, StridedMut};

#[diagnostic::on_unimplemented(
    message = "Python cannot pass a `{Self}`",
    note = "a function takes `&Queue`, `&Buffer`, `&mut Buffer`, `&Strided` and `&mut StridedMut`",
    note = "their elements are `bool`, integers of a fixed size, floats, `[f32; 2]` or `[f64; 2]`",
    note = "it also takes numbers, `bool` and `String`, arrays and `Vec`s of those, and an `Option` of any"
)]
pub trait Parameter {
    const WANTS: Wants;
    /// What the call keeps while the function runs.
    type Held: Send;
    type Passed<'held>;

    /// Takes what needs the interpreter.
    fn take(value: Option<&Bound<'_, PyAny>>) -> PyResult<Self::Held>;

    fn pass<'held>(
        held: &'held mut Self::Held,
        frame: &mut Frame<'_>,
        index: usize,
    ) -> Result<Self::Passed<'held>>;

    /// Follows the function, if that succeeded.
    #[inline]
    fn release(_held: Self::Held, _frame: &mut Frame<'_>, _index: usize) -> Result<()> {
        Ok(())
    }
}

macro_rules! buffers {
    ($($lent:ty, $held:ty, $writes:tt, $convert:expr;)*) => {$(
        impl<'held, T: Dtype, const D: usize> Parameter for $lent {
            const WANTS: Wants = Wants {
                array: Some(ArrayType { dtype: T::DTYPE, rank: D }),
                writes: $writes,
                annotation: || "_Array".into(),
            };
            type Held = Option<$held>;
            type Passed<'a> = borrowed!($writes, 'a, $held);

            #[inline]
            fn take(_: Option<&Bound<'_, PyAny>>) -> PyResult<Self::Held> {
                Ok(None)
            }

            #[inline]
            fn pass<'a>(held: &'a mut Self::Held, frame: &mut Frame<'_>, index: usize) -> Result<Self::Passed<'a>> {
                Ok(held.insert($convert(frame.lend::<T, D>(index, $writes)?)))
            }

            #[inline]
            fn release(held: Self::Held, frame: &mut Frame<'_>, index: usize) -> Result<()> {
                held.filter(|_| $writes).map_or(Ok(()), |buffer| frame.take_back(index, buffer.plain()))
            }
        }
    )*};
}

macro_rules! borrowed {
    (false, $lifetime:lifetime, $type:ty) => { &$lifetime $type };
    (true, $lifetime:lifetime, $type:ty) => { &$lifetime mut $type };
}

// A view may say that it lives for ever, since its storage refuses every use after the call.
buffers! {
    &'held Buffer<T, D>, Buffer<T, D>, false, std::convert::identity;
    &'held mut Buffer<T, D>, Buffer<T, D>, true, std::convert::identity;
    &'held Strided<'_, T, D>, Strided<'static, T, D>, false, Strided::of_view;
    &'held mut StridedMut<'_, T, D>, StridedMut<'static, T, D>, true, writable;
}

fn writable<T, const D: usize>(buffer: Buffer<T, D>) -> StridedMut<'static, T, D> {
    // SAFETY: a frame lends an array for writing only if its elements are distinct, and no other's.
    unsafe { Strided::of_view(buffer).into_mut() }
}

impl<P: Parameter> Parameter for Option<P> {
    const WANTS: Wants = Wants { annotation: || (P::WANTS.annotation)() + " | None", ..P::WANTS };
    type Held = Option<P::Held>;
    type Passed<'held> = Option<P::Passed<'held>>;

    fn take(value: Option<&Bound<'_, PyAny>>) -> PyResult<Self::Held> {
        value.map(|value| P::take(Some(value))).transpose()
    }

    fn pass<'held>(
        held: &'held mut Self::Held,
        frame: &mut Frame<'_>,
        index: usize,
    ) -> Result<Self::Passed<'held>> {
        held.as_mut().map(|held| P::pass(held, frame, index)).transpose()
    }

    fn release(held: Self::Held, frame: &mut Frame<'_>, index: usize) -> Result<()> {
        held.map_or(Ok(()), |held| P::release(held, frame, index))
    }
}

/// A value that is converted, in either direction.
#[allow(unreachable_pub, reason = "the bounds of public impls name it")]
pub trait Plain: Clone + Send + 'static {
    /// `sequence` is the class to name for several values.
    fn annotation(sequence: &str) -> String;
    fn from_python(value: &Bound<'_, PyAny>) -> PyResult<Self>;
    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>>;
}

macro_rules! plain {
    ($annotation:literal: $($type:ty $(as $wide:ty, $narrow:path)?),*) => {$(
        impl Plain for $type {
            fn annotation(_: &str) -> String {
                $annotation.into()
            }

            #[inline]
            fn from_python(value: &Bound<'_, PyAny>) -> PyResult<Self> {
                let value = value.extract()?;
                $(let value = $narrow(value);)?
                Ok(value)
            }

            fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
                let value = self;
                $(let value = <$wide>::from(value);)?
                pyo3::IntoPyObjectExt::into_bound_py_any(value, py)
            }
        }
    )*};
}

plain!("int": i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
plain!("float": f32, f64, f16 as f64, f16::from_f64, bf16 as f64, bf16::from_f64);
plain!("bool": bool);
plain!("str": String);

impl<P: Plain> Plain for Vec<P> {
    fn annotation(sequence: &str) -> String {
        format!("{sequence}[{}]", P::annotation(sequence))
    }

    fn from_python(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        value.extract::<Vec<Bound<'_, PyAny>>>()?.iter().map(P::from_python).collect()
    }

    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let values = self.into_iter().map(|value| value.into_python(py));
        values.collect::<PyResult<Vec<_>>>()?.into_pyobject(py)
    }
}

impl<P: Plain, const N: usize> Plain for [P; N] {
    fn annotation(sequence: &str) -> String {
        Vec::<P>::annotation(sequence)
    }

    fn from_python(value: &Bound<'_, PyAny>) -> PyResult<Self> {
        Vec::from_python(value)?.try_into().map_err(|values: Vec<P>| {
            PyValueError::new_err(format!("it has {} values, but it must have {N}", values.len()))
        })
    }

    fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        Vec::from(self).into_python(py)
    }
}

#[diagnostic::do_not_recommend]
impl<P: Plain> Parameter for P {
    const WANTS: Wants = Wants {
        array: None,
        writes: false,
        annotation: || P::annotation("collections.abc.Sequence"),
    };
    type Held = P;
    type Passed<'held> = P;

    #[inline]
    fn take(value: Option<&Bound<'_, PyAny>>) -> PyResult<P> {
        P::from_python(value.ok_or_else(|| PyValueError::new_err("it is missing"))?)
    }

    #[inline]
    fn pass(held: &mut P, _: &mut Frame<'_>, _: usize) -> Result<P> {
        Ok(held.clone())
    }
}
