//! What the attribute says of a function, and the choice among its instantiations.

#![allow(missing_docs, reason = "only generated code uses these")]

use dlpark::ffi::DLDataType;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCFunction;

use super::call::Call;
use super::dtype;
use super::imported::Imported;

pub struct Function {
    pub name: &'static str,
    pub doc: &'static str,
    /// Those that Python passes, so not the queue.
    pub parameters: &'static [&'static str],
    /// One for each choice of its generic arguments, and at least one.
    pub overloads: &'static [Overload],
    pub wrap: for<'py> fn(&Bound<'py, PyModule>) -> PyResult<Bound<'py, PyCFunction>>,
}

pub struct Registered(pub &'static Function);

inventory::collect!(Registered);

pub struct Overload {
    /// One for each parameter.
    pub wants: &'static [Wants],
    /// The annotation of its result.
    pub returns: fn() -> String,
    pub run: for<'py> fn(Call<'_, 'py>) -> PyResult<Bound<'py, PyAny>>,
}

/// What a parameter takes.
#[derive(Clone, Copy)]
#[allow(unreachable_pub, reason = "a public trait's constant has it")]
pub struct Wants {
    pub(super) array: Option<ArrayType>,
    pub(super) writes: bool,
    pub(super) annotation: fn() -> String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ArrayType {
    pub(super) dtype: DLDataType,
    pub(super) rank: usize,
}

impl Function {
    /// What an error about one argument starts with.
    #[cold]
    pub(super) fn about(&self, index: usize) -> String {
        format!("{}(): argument '{}'", self.name, self.parameters[index])
    }

    /// The first overload that takes `arrays`, each of which comes with its parameter's place.
    #[inline]
    pub(super) fn choose(&self, arrays: &[(usize, Imported)]) -> PyResult<&Overload> {
        let fitting = self.overloads.iter().find(|overload| overload.fit(arrays) == arrays.len());
        fitting.ok_or_else(|| self.mismatch(arrays))
    }

    /// Blames the first array that no overload takes together with those before it.
    #[cold]
    fn mismatch(&self, arrays: &[(usize, Imported)]) -> PyErr {
        let best = self.overloads.iter().map(|overload| overload.fit(arrays)).max().unwrap_or(0);
        let (index, Imported { kind: given, .. }) = arrays[best];
        let wanted_after = |count: usize| {
            let fitting = self.overloads.iter().filter(move |it| it.fit(arrays) >= count);
            fitting.filter_map(|overload| overload.wants[index].array)
        };
        let has_dtype = wanted_after(best).any(|it| it.dtype == given.dtype);
        let describe = |it: ArrayType| match has_dtype {
            true => it.rank.to_string(),
            false => dtype::name(it.dtype),
        };
        let choices = |count| {
            let mut choices = Vec::new();
            let relevant = wanted_after(count).filter(|it| !has_dtype || it.dtype == given.dtype);
            for choice in relevant.map(describe) {
                if !choices.contains(&choice) {
                    choices.push(choice);
                }
            }
            choices
        };
        let allowed = choices(best);
        let deciding = (0..best).rfind(|&count| choices(count) != allowed);
        let reason = deciding.map(|it| format!(", to go with '{}'", self.parameters[arrays[it].0]));
        let (about, given) = (self.about(index), describe(given));
        let needed =
            format!("but it must have {}{}", allowed.join(" or "), reason.unwrap_or_default());
        match has_dtype {
            true => PyValueError::new_err(format!("{about} has {given} dimensions, {needed}")),
            false => PyTypeError::new_err(format!("{about} has dtype {given}, {needed}")),
        }
    }
}

impl Overload {
    /// How many of `arrays` it takes, from the first on.
    #[inline]
    fn fit(&self, arrays: &[(usize, Imported)]) -> usize {
        arrays.iter().take_while(|(index, it)| self.wants[*index].array == Some(it.kind)).count()
    }
}
