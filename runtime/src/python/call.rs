//! One call from Python: the part that needs the interpreter.

#![allow(missing_docs, reason = "only generated code uses these")]

use pyo3::prelude::*;

use super::arguments::{Arrays, Values};
use super::array::Array;
use super::errors::{exception, with_context};
use super::frame::Frame;
use super::parameters::Parameter;
use super::released;
use super::results::{Failure, Outcome};
use super::run::{Body, Run};
use super::signature::{Function, Overload};
use crate::{Queue, Result};

/// A call whose arrays suit `overload`.
pub struct Call<'call, 'py> {
    py: Python<'py>,
    function: &'static Function,
    overload: &'static Overload,
    values: Values<'call, 'py>,
    arrays: &'call mut Arrays,
}

impl Function {
    pub fn call<'py>(
        &'static self,
        py: Python<'py>,
        values: Values<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        released::drop_finished_arrays(py);
        let arrays = &mut Arrays::new();
        arrays.import(py, self, values)?;
        let overload = self.choose(&arrays.all)?;
        arrays.check(self, overload)?;
        (overload.run)(Call { py, function: self, overload, values, arrays })
    }
}

impl<'py> Call<'_, 'py> {
    #[inline]
    pub fn take<P: Parameter>(&self, index: usize) -> PyResult<P::Held> {
        P::take(self.values[index])
            .map_err(|cause| with_context(self.py, cause, self.function.about(index)))
    }

    /// Runs `body` without the interpreter's lock, since any command may have to wait.
    #[inline]
    pub fn run<O: Outcome>(
        self,
        body: impl FnOnce(&Queue, &mut Frame<'_>) -> Result<O::Ready, Failure> + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut body, mut ready) = (self.py, Some(body), None);
        self.run_erased(&mut |queue, frame| {
            ready = body.take().map(|body| body(queue, frame)).transpose()?;
            Ok(())
        })?;
        O::into_python(ready.expect("the body has run"), py)
    }

    fn run_erased(self, body: Body<'_>) -> PyResult<()> {
        let Call { py, function, overload, values, arrays } = self;
        let mut run =
            Run { function, arrays, own: Vec::new(), must_wait: false, is_pooled: true, end: None };
        for (index, array) in &run.arrays.all {
            let (Some(value), writes) = (values[*index], overload.wants[*index].writes) else {
                continue;
            };
            if let Some(autograd) = array.library.autograd.as_ref().filter(|_| writes) {
                autograd.note_write(value)?;
            }
            if array.place.is_some() && array.stream.is_none() {
                match value.cast::<Array>() {
                    Ok(own) => run.own.push(own.get().0.clone()),
                    Err(_) if array.library.is_immutable => run.is_pooled = false,
                    Err(_) => (run.is_pooled, run.must_wait) = (false, true),
                }
            }
        }
        let result = py.detach(|| run.anywhere(body));
        if let Some(end) = run.end.filter(|_| !run.is_pooled) {
            let unordered = arrays.all.drain(..).filter(|(_, array)| array.stream.is_none());
            let capsules = unordered.filter_map(|(_, array)| array.capsule);
            capsules.for_each(|capsule| released::keep_array(&end, capsule));
        }
        result.map_err(|failure| match failure {
            Failure::Sikl(error) => exception(error.context(format_args!("{}()", function.name))),
            Failure::Python(exception) => exception,
        })
    }
}
