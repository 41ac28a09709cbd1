//! A call's arrays, checked against each other and against the function.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use smallvec::SmallVec;

use super::array::Array;
use super::errors::with_context;
use super::imported::{Imported, Place};
use super::libraries::Library;
use super::signature::{Function, Overload};
use crate::cuda::{LEGACY_STREAM, PER_THREAD_STREAM};

/// One for each parameter. An optional one that is left out or `None` has none.
pub(super) type Values<'call, 'py> = &'call [Option<&'call Bound<'py, PyAny>>];

pub(super) struct Arrays {
    /// In order, each with its parameter's place.
    pub(super) all: SmallVec<[(usize, Imported); 4]>,
    /// The current stream of the first array that has one, or else the default stream.
    pub(super) stream: usize,
    /// Whose that is.
    pub(super) library: Option<&'static Library>,
}

impl Arrays {
    /// Fills `self`, which is large to move.
    #[inline]
    pub(super) fn import(
        &mut self,
        py: Python<'_>,
        function: &Function,
        values: Values<'_, '_>,
    ) -> PyResult<()> {
        let blame = |index| move |cause| with_context(py, cause, function.about(index));
        let mut others = SmallVec::<[_; 4]>::new();
        for (index, (wants, value)) in function.overloads[0].wants.iter().zip(values).enumerate() {
            let Some(value) = value.filter(|_| wants.array.is_some()) else { continue };
            let library = Library::of(value).map_err(blame(index))?;
            let position = self.all.len();
            self.all.push((index, Imported::blank(library)));
            let (earlier, own) = self.all.split_at_mut(position);
            let previous = earlier.last().map(|(_, array)| array);
            if !own[0].1.import_with_stream(value, previous).map_err(blame(index))? {
                others.push((position, value));
            }
        }
        let mut current = self.all.iter().find_map(|(_, it)| Some((it.stream?, it.library)));
        if current.is_none() {
            current = others.iter().find_map(|(_, value)| inherited_stream(value)).transpose()?;
        }
        if let Some((handle, library)) = current {
            (self.stream, self.library) = (handle.max(LEGACY_STREAM), Some(library));
        }
        for (position, value) in others {
            let (index, array) = &mut self.all[position];
            array.import_for_stream(value, self.stream).map_err(blame(*index))?;
        }
        Ok(())
    }

    pub(super) fn new() -> Arrays {
        Arrays { all: SmallVec::new(), stream: LEGACY_STREAM, library: None }
    }

    /// The streams of the arrays' libraries that the call's own does not keep order with by itself.
    pub(super) fn other_streams(&self) -> impl Iterator<Item = usize> {
        let is_default = |handle| handle <= PER_THREAD_STREAM;
        let streams = self.all.iter().filter_map(|(_, array)| array.stream);
        streams.filter(move |&it| it != self.stream && !(is_default(it) && is_default(self.stream)))
    }

    /// Refuses what Rust's borrows would, and arrays that no one device can reach.
    #[inline]
    pub(super) fn check(&self, function: &Function, overload: &Overload) -> PyResult<()> {
        for (position, (index, array)) in self.all.iter().enumerate() {
            let refuse =
                |why: &str| Err(PyValueError::new_err(format!("{} {why}", function.about(*index))));
            let (first, Imported { place, .. }) = self.all[0];
            if array.place != place {
                let (here, there, first) =
                    (name(array.place), name(place), function.parameters[first]);
                return refuse(&format!("is on {here}, but '{first}' is on {there}"));
            }
            if !array.is_aligned() {
                return refuse("is not aligned for its dtype: pass a copy");
            }
            let writes = overload.wants[*index].writes;
            if writes && array.is_read_only {
                return refuse("is written, but the array is read-only");
            }
            if writes && !array.has_distinct_elements() {
                return refuse(
                    "is written, but its elements overlap each other, as in a broadcast",
                );
            }
            let others = self.all.iter().enumerate().filter(|(it, _)| writes && *it != position);
            for (_, (other_index, other)) in others {
                if other.place == place && array.may_overlap(other) {
                    let other = function.parameters[*other_index];
                    return refuse(&format!("is written, but it overlaps '{other}'"));
                }
            }
        }
        Ok(())
    }
}

/// For an array that a call returned, the current stream of that call's library.
fn inherited_stream(value: &Bound<'_, PyAny>) -> Option<PyResult<(usize, &'static Library)>> {
    let memory = &value.cast::<Array>().ok()?.get().0;
    let (library, gpu) = (memory.library?, memory.device.gpu_index()?);
    Some(library.current_stream.as_ref()?.on(value.py(), gpu as i32).map(|it| (it, library)))
}

fn name(place: Place) -> String {
    place.map_or("cpu".into(), |gpu| format!("cuda:{gpu}"))
}
