//! Runs a call's function where its arrays are, with no need of the interpreter.

use std::sync::Arc;

use super::arguments::Arrays;
use super::array::Memory;
use super::errors::collecting_unreported;
use super::frame::Frame;
use super::results::Failure;
use super::signature::Function;
use super::{queues, released};
use crate::buffer::StreamLoan;
use crate::cpu::panics;
use crate::cuda::{self, Capture, Gpu, Marker, Relaxed};
use crate::error::{error, require};
use crate::{Device, Error, Queue, Result, schedule};

/// The function with its arguments, which is called once.
pub(super) type Body<'body> =
    &'body mut (dyn FnMut(&Queue, &mut Frame<'_>) -> Result<(), Failure> + Send);

pub(super) struct Run<'call> {
    pub(super) function: &'static Function,
    pub(super) arrays: &'call Arrays,
    /// The arguments on a GPU that an earlier call returned, and then the call's own results.
    pub(super) own: Vec<Arc<Memory>>,
    /// Whether every other array's library reuses its memory in the order of a stream that is known.
    pub(super) is_pooled: bool,
    /// Whether an array's library may write it, and cannot be made to follow the call.
    pub(super) must_wait: bool,
    /// Where the call's work ends, if anything must know.
    pub(super) end: Option<Arc<Marker>>,
}

impl Run<'_> {
    pub(super) fn anywhere(&mut self, body: Body<'_>) -> Result<(), Failure> {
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
