use std::fmt;
use std::sync::{Arc, Once};

use super::streams::Streams;
use super::{ErrorHandler, Queue, Shared};
#[cfg(feature = "mpi")]
use crate::schedule::{Stream, StreamOptions};
use crate::{Device, Error, Result, exit};

/// The settings of a [`Queue`].
///
/// ```
/// use sikl::{Device, Queue};
///
/// let q = Queue::builder().device(Device::cpu()).out_of_order().profiling().build()?;
/// # Ok::<(), sikl::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use = "a builder does nothing until `build`"]
pub struct QueueBuilder {
    device: Option<Device>,
    is_out_of_order: bool,
    is_timed: bool,
    on_unreported_error: Option<ErrorHandler>,
}

impl QueueBuilder {
    /// Uses `device` and not the [preferred](Device::preferred) one.
    pub fn device(self, device: Device) -> Self {
        QueueBuilder { device: Some(device), ..self }
    }

    /// Lets commands that do not depend on each other run at the same time, on several streams.
    /// Each command then costs a little more to submit.
    pub fn out_of_order(self) -> Self {
        QueueBuilder { is_out_of_order: true, ..self }
    }

    /// Times each command on the device, for [`Event::timestamps`](crate::Event::timestamps).
    pub fn profiling(self) -> Self {
        QueueBuilder { is_timed: true, ..self }
    }

    /// Calls `handler` with each error that nothing has reported when the queue is dropped. By
    /// default these are printed to standard error.
    pub fn on_unreported_error(self, handler: impl Fn(Error) + Send + Sync + 'static) -> Self {
        QueueBuilder { on_unreported_error: Some(Arc::new(handler)), ..self }
    }

    /// Opens the device and makes the queue.
    pub fn build(self) -> Result<Queue> {
        let device = self.device.map_or_else(Device::preferred, Ok)?;
        let streams = Streams::new(device, self.is_out_of_order, self.is_timed)?;
        Queue::of_streams(device, streams, self.on_unreported_error)
    }
}

impl Queue {
    /// An in-order queue that keeps data where this one does, but runs its commands on the host,
    /// beside this one's. It must be given no kernel. If it `is_blocking`, it has no thread, and
    /// runs them in [`Queue::run_blocking_lane`].
    #[cfg(feature = "mpi")]
    pub(crate) fn host_lane(&self, is_blocking: bool) -> Result<Queue> {
        self.check_not_recording("a communicator")?;
        let Shared { device, streams, on_unreported_error, .. } = &*self.shared;
        let is_timed = streams.all().iter().any(|stream| stream.options.is_timed);
        let options = StreamOptions { is_timed, has_no_worker: is_blocking, ..Default::default() };
        let streams = Streams::InOrder(Stream::new(Device::cpu(), options)?);
        Queue::of_streams(*device, streams, Some(on_unreported_error.clone()))
    }

    /// Runs the commands of a lane that has no thread. Only one thread may do so at a time.
    #[cfg(feature = "mpi")]
    pub(crate) fn run_blocking_lane(&self) {
        if let Some(stream) = self.shared.streams.only().filter(|it| it.options.has_no_worker) {
            stream.drain();
        }
    }

    pub(super) fn of_streams(
        device: Device,
        streams: Streams,
        handler: Option<ErrorHandler>,
    ) -> Result<Queue> {
        static EXIT_HANDLER: Once = Once::new();
        EXIT_HANDLER.call_once(exit::install_handler);

        let on_unreported_error = handler.unwrap_or_else(|| Arc::new(exit::print_unreported));
        let gpu = device.open()?.inspect(|gpu| _ = gpu.load_builtins());
        let shared = Shared { device, gpu, streams, on_unreported_error };
        Ok(Queue { shared: Arc::new(shared), after: Vec::new() })
    }
}

impl fmt::Debug for QueueBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueueBuilder")
            .field("device", &self.device)
            .field("out_of_order", &self.is_out_of_order)
            .field("profiling", &self.is_timed)
            .finish_non_exhaustive()
    }
}
