//! One call from Python: it checks the arguments, and runs the function where they are.

#![allow(missing_docs, reason = "only generated code uses these")]

use std::sync::Arc;

use pyo3::prelude::*;

use super::arguments::{Arrays, Values};
use super::array::{Array, Memory};
use super::errors::{collecting_unreported, exception, with_context};
use super::frame::Frame;
use super::parameters::Parameter;
use super::results::{Failure, Outcome};
use super::signature::{Function, Overload};
use super::{queues, released};
use crate::buffer::StreamLoan;
use crate::cpu::panics;
use crate::cuda::{self, Capture, Gpu, Marker, Relaxed};
use crate::error::{error, require};
use crate::{Device, Error, Queue, Result, schedule};

/// The function with its arguments, which is called once.
type Body<'body> = &'body mut (dyn FnMut(&Queue, &mut Frame<'_>) -> Result<(), Failure> + Send);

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
        _returns: std::marker::PhantomData<O>,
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

/// The part of a call that needs no interpreter.
struct Run<'call> {
    function: &'static Function,
    arrays: &'call Arrays,
    /// The arguments on a GPU that an earlier call returned, and then the call's own results.
    own: Vec<Arc<Memory>>,
    /// Whether every other array's library reuses its memory in the order of a stream that is known.
    is_pooled: bool,
    /// Whether an array's library may write it, and cannot be made to follow the call.
    must_wait: bool,
    /// Where the call's work ends, if anything must know.
    end: Option<Arc<Marker>>,
}

impl Run<'_> {
    fn anywhere(&mut self, body: Body<'_>) -> Result<(), Failure> {
        let device = match self.arrays.all.first().map(|(_, array)| array.place) {
            Some(Some(index)) => Device::gpu(index as usize)?,
            Some(None) => Device::cpu(),
            None => Device::preferred()?,
        };
        let Some(gpu) = device.open()? else { return self.on_host(body) };
        let _context = gpu.bind_for_now()?;
        // SAFETY: it is a library's current stream, or the default one.
        let stream = unsafe { queues::borrow_stream(gpu, self.arrays.stream) };
        if stream.is_captured() { self.in_graph(&stream, body) } else { self.on_gpu(gpu, body) }
    }

    /// # Safety
    /// The arrays are on the queue's device, and lent in the order of its stream for as long as `loan`.
    #[inline]
    unsafe fn call(
        &mut self,
        queue: &Queue,
        loan: &mut StreamLoan,
        body: Body<'_>,
    ) -> Result<(), Failure> {
        // SAFETY: passed on from the caller, and a `Call` has checked the arrays.
        let mut frame = unsafe { Frame::new(self.function, queue, self.arrays, loan) };
        let mut result = Ok(());
        let run = || result = body(queue, &mut frame).and_then(|()| Ok(frame.write_back()?));
        let mut caught = Ok(());
        let unreported = collecting_unreported(|| caught = panics::catch(run));
        if let Err(panics::Caught { place, message }) = caught {
            let place = place.map(|(file, line)| format!(" at {file}:{line}")).unwrap_or_default();
            result = Err(error!(Panic, "the function panicked{place}: {message}").into());
        }
        self.own.append(&mut frame.results);
        Failure::after(result, unreported)
    }

    fn on_host(&mut self, body: Body<'_>) -> Result<(), Failure> {
        let queue = queues::on_host()?;
        let mut loan = StreamLoan::begin(&queue)?;
        // SAFETY: the caller of the function waits for it.
        let result = unsafe { self.call(&queue, &mut loan, body) };
        let own =
            queue.stream().map_or(Ok(()), |it| it.flush_all().and_then(|()| it.poll_errors()));
        Failure::after(result, Error::after(own, loan.wait()))
    }

    fn on_gpu(&mut self, gpu: &'static Gpu, body: Body<'_>) -> Result<(), Failure> {
        let handle = self.arrays.stream;
        // SAFETY: each is a library's current stream, or the default one.
        let borrow = |handle| unsafe { queues::borrow_stream(gpu, handle) };
        let stream = borrow(handle).for_any_thread();
        // If the caller's stream is not known, it may be in a capture.
        let (id, _relaxed) = (stream.id()?, self.arrays.library.is_none().then(Relaxed::new));
        // SAFETY: only a call on the stream with this id visits the queue.
        let queue = unsafe { queues::on_stream(gpu, handle, id) }?;
        let earlier = queue.stream().map_or(Ok(()), |commands| commands.poll_errors());
        let earlier = Error::after(earlier, queues::stray_errors());
        earlier.map_err(|error| error.context("not run, because an earlier call has failed"))?;
        let others: Vec<_> = self.arrays.other_streams().map(borrow).collect();
        if others.iter().any(cuda::Stream::is_captured) {
            let why = "a CUDA graph captures the stream of one array's library, but not that of the first array's";
            return Err(Error::invalid_input(why).into());
        }
        others.iter().try_for_each(|other| stream.wait_for(&other.mark()?))?;

        let mut loan = StreamLoan::begin(&queue)?;
        if released::hand_buffers_to(&queue, id)? {
            queues::wait_for(gpu.device)?;
        }
        // SAFETY: the stream now follows each array's library, and below each follows it in turn.
        let result = unsafe { self.call(&queue, &mut loan, body) };
        // After the loan, the stream may be gone.
        let flushed = queue.stream().map_or(Ok(()), |commands| commands.flush_all());
        drop(loan);
        flushed?;
        if !(self.own.is_empty() && self.is_pooled && others.is_empty()) {
            let ordered = self.mark_end(&stream, id, &others);
            ordered.inspect_err(|_| _ = stream.synchronize())?;
        }
        result
    }

    /// Has what the stream's own order does not cover follow the call.
    fn mark_end(&mut self, stream: &cuda::Stream, id: u64, others: &[cuda::Stream]) -> Result<()> {
        let end = self.end.insert(Arc::new(stream.mark()?));
        self.own.iter().for_each(|memory| memory.note_call(end, id));
        others.iter().try_for_each(|other| other.wait_for(end))?;
        if self.must_wait { end.synchronize() } else { Ok(()) }
    }

    #[cold]
    fn in_graph(&mut self, stream: &cuda::Stream, body: Body<'_>) -> Result<(), Failure> {
        self.check_capturable()?;
        // SAFETY: the caller ends the capture, after this call.
        let capture = unsafe { Capture::join(stream) }?;
        let private = queues::private(stream.gpu.device)?;
        let (recorder, arguments) = (private.recorder(), self.own.len());
        let mut loan = StreamLoan::begin(&recorder.queue)?;
        // SAFETY: nothing runs now.
        let result =
            schedule::while_recording(|| unsafe { self.call(&recorder.queue, &mut loan, body) });
        self.own.iter().for_each(|memory| memory.note_unknown_user());
        result?;
        let results: Vec<_> = self.own[arguments..].iter().map(|it| it.region()).collect();
        // SAFETY: as for any kernel in the graph, its owner keeps the arrays and orders the replays.
        Ok(unsafe { private.add_to_capture(&capture, &recorder, &loan.regions, &results) }?)
    }

    fn check_capturable(&self) -> Result<()> {
        require!(
            self.is_pooled,
            "a CUDA graph cannot capture a call with an array whose library has no current stream"
        );
        Ok(())
    }
}
