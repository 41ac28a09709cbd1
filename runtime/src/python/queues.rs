//! The queues that calls run on: one for each of the callers' streams, and for each thread on the host.

use std::cell::OnceCell;
use std::ptr::with_exposed_provenance_mut;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::released;
use crate::cuda::{self, Gpu};
use crate::rare::Rare;
use crate::schedule::{self, StreamOptions};
use crate::{Device, Error, Queue, Result};

/// Each has a megabyte of pinned memory for panics. PyTorch has 32 streams for each priority.
const MOST_QUEUES: usize = 80;

/// Each with the id of its stream, or none if that is Sikl's own. The most recently used comes last.
static ON_GPUS: Mutex<Vec<(Option<u64>, Queue)>> = Mutex::new(Vec::new());
/// Those of queues that are gone.
static LATE_ERRORS: Rare<Error> = Rare::new();

thread_local! {
    static ON_HOST: OnceCell<Queue> = const { OnceCell::new() };
}

/// The checking device, if `SIKL_DEVICE` asks for it, or else the CPU.
pub(super) fn on_host() -> Result<Queue> {
    ON_HOST.with(|known| {
        if let Some(queue) = known.get() {
            return Ok(queue.clone());
        }
        let is_checked = Device::asked_for().is_some_and(|name| name == "check");
        let device = if is_checked { Device::checker() } else { Device::cpu() };
        // The caller waits for the commands anyway, and a worker would only add two wake-ups.
        let options = StreamOptions { runs_at_once: true, ..Default::default() };
        Queue::over(device, None, options, None).map(|queue| known.get_or_init(|| queue).clone())
    })
}

/// # Safety
/// `handle` is a stream of `gpu`, or zero, for as long as the result is used.
#[inline]
pub(super) unsafe fn borrow_stream(gpu: &'static Gpu, handle: usize) -> cuda::Stream {
    static NO_OWNER: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
    // SAFETY: passed on from the caller.
    unsafe { cuda::Stream::adopt(gpu, with_exposed_provenance_mut(handle), NO_OWNER.clone()) }
}

/// # Safety
/// `handle` is the stream of `gpu` with that `id`, now and in each visit to the queue.
#[inline]
pub(super) unsafe fn on_stream(gpu: &'static Gpu, handle: usize, id: u64) -> Result<Queue> {
    find_or_add(gpu.device, Some(id), || {
        // SAFETY: the queue touches the stream only now and in visits.
        let stream = unsafe { borrow_stream(gpu, handle) };
        let options = StreamOptions { lives_in_visits: true, ..Default::default() };
        Queue::over(
            gpu.device,
            Some(stream),
            options,
            Some(Arc::new(|error| LATE_ERRORS.edit(|all| all.push(error)))),
        )
    })
}

/// One on a stream that no caller has, and so none captures.
pub(super) fn private(device: Device) -> Result<Queue> {
    find_or_add(device, None, || Queue::on(device))
}

#[inline]
fn find_or_add(
    device: Device,
    id: Option<u64>,
    make: impl FnOnce() -> Result<Queue>,
) -> Result<Queue> {
    let mut queues = ON_GPUS.lock();
    if let Some(index) =
        queues.iter().rposition(|(it, queue)| *it == id && queue.device() == device)
    {
        queues[index..].rotate_left(1);
        return Ok(queues[queues.len() - 1].1.clone());
    }
    let queue = queues.push_mut((id, make()?)).1.clone();
    // Dropping one waits for its GPU, so many go at once, and none during a capture.
    let excess = if queues.len() > MOST_QUEUES && id.is_some() { MOST_QUEUES / 2 } else { 0 };
    let oldest: Vec<_> = queues.drain(..excess).collect();
    drop(queues);
    drop(oldest);
    Ok(queue)
}

/// The errors of graphs and of queues that are gone, as one.
#[inline]
pub(super) fn stray_errors() -> Result<()> {
    let late = LATE_ERRORS.edit_if_any(std::mem::take);
    late.into_iter().map(Err).fold(schedule::graph_errors(), Error::after)
}

/// Waits for all work on `device`, and frees what only that could still use.
pub(super) fn wait_for(device: Device) -> Result<()> {
    let buffers = released::take_buffers(device);
    let result = device.open().and_then(|gpu| gpu.map_or(Ok(()), Gpu::synchronize));
    if result.is_err() {
        std::mem::forget(buffers);
    }
    result
}

/// Waits for every GPU that a call has used, and returns all errors as one.
pub(super) fn synchronize() -> Result<()> {
    let queues: Vec<_> = ON_GPUS.lock().iter().map(|(_, queue)| queue.clone()).collect();
    let mut waited = Vec::new();
    let errors = queues.iter().map(|queue| {
        let device = queue.device();
        let _context = device.open()?.map(Gpu::bind_for_now).transpose()?;
        if !waited.contains(&device) {
            waited.push(device);
            wait_for(device)?;
        }
        let Some(stream) = queue.stream() else { return Ok(()) };
        let outcomes = [
            stream.wait(stream.progress().1),
            stream.poll_errors(),
            stream.errors_told_to_others(),
        ];
        outcomes.into_iter().fold(Ok(()), Error::after)
    });
    Error::after(errors.fold(Ok(()), Error::after), stray_errors())
}
