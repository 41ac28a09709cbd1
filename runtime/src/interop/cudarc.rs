//! `cudarc`'s streams and memory.
//!
//! `cudarc` orders a slice's uses on different streams by two events of the slice. Asking for its
//! pointer makes a stream wait for them, and dropping the guard that comes with it records them.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use ::cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut};

use crate::error::{error, require};
use crate::memory::{Hold, Region};
use crate::schedule::{Access, Placement, Use};
use crate::{Buffer, Device, Element, Pod, Queue, Result, Scope, SubBuffer};

/// `cudarc`'s own slices and views, whose pointers can be trusted.
#[allow(unreachable_pub, reason = "a public method's bound names it")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `CudaSlice`, a `CudaView` or a `CudaViewMut`"
)]
pub trait CudarcMemory<T>: DevicePtr<T> + Send + Sync {}

impl<T: Element> CudarcMemory<T> for CudaSlice<T> {}
impl<T: Element> CudarcMemory<T> for CudaView<'_, T> {}
impl<T: Element> CudarcMemory<T> for CudaViewMut<'_, T> {}

impl Queue {
    /// An in-order queue on a `cudarc` program's stream, as [`Queue::on_cuda_stream`] makes. It needs
    /// the feature `cudarc`.
    pub fn on_cudarc_stream(stream: Arc<CudaStream>) -> Result<Queue> {
        let device = Device::gpu(stream.context().ordinal())?;
        // SAFETY: the stream lives as long as its owner.
        unsafe { Queue::adopting(device, stream.cu_stream().cast(), stream) }
    }

    /// Lends the GPU's copy of `buffer` to `cudarc`, on this thread and with no wait. It needs the
    /// feature `cudarc`, and a queue [on one of its streams](Queue::on_cudarc_stream).
    ///
    /// The work that `enqueue` gives the view is ordered with Sikl's commands, as a kernel is.
    pub fn lend_to_cudarc<T: Element, const D: usize, R>(
        &self,
        buffer: &Buffer<T, D>,
        enqueue: impl FnOnce(&CudaView<'_, T>) -> R,
    ) -> Result<R> {
        // SAFETY: the buffer has that many `T`s, and a view cannot write them.
        let lent = unsafe { Lent::new(self, &buffer.region, buffer.len(), Access::Read) }?;
        let result = enqueue(&lent.slice.as_view());
        lent.end().map(|()| result)
    }

    /// As [`lend_to_cudarc`](Queue::lend_to_cudarc), for writing.
    pub fn lend_to_cudarc_mut<T: Element + Pod, const D: usize, R>(
        &self,
        buffer: &mut Buffer<T, D>,
        enqueue: impl FnOnce(&mut CudaViewMut<'_, T>) -> R,
    ) -> Result<R> {
        // SAFETY: the buffer has that many `T`s, and any bits make one.
        let mut lent = unsafe { Lent::new(self, &buffer.region, buffer.len(), Access::Write) }?;
        let result = enqueue(&mut lent.slice.as_view_mut());
        lent.end().map(|()| result)
    }

    /// Each `CudaContext` decides by itself whether its slices need their events.
    fn cudarc_stream_for<T>(&self, memory: &impl CudarcMemory<T>) -> Result<Arc<CudaStream>> {
        let stream = self.cudarc_stream()?;
        require!(
            Arc::ptr_eq(stream.context(), memory.stream().context()),
            "the memory and the queue's stream come from different `CudaContext`s"
        );
        Ok(stream)
    }

    fn cudarc_stream(&self) -> Result<Arc<CudaStream>> {
        self.stream().and_then(|stream| stream.adopted()?.owner()).ok_or_else(|| {
            error!(InvalidInput, "`cudarc`'s memory needs a queue from `Queue::on_cudarc_stream`")
        })
    }
}

/// A region as a slice of `cudarc`'s. Meanwhile, commands that conflict with it are refused.
struct Lent<'a, T> {
    queue: &'a Queue,
    used: Use<'a>,
    /// Dropping it would free the memory.
    slice: ManuallyDrop<CudaSlice<T>>,
    has_ended: bool,
}

impl<'a, T> Lent<'a, T> {
    /// # Safety
    /// The region has `len` values of `T`, and the slice is used only with `access`.
    unsafe fn new(
        queue: &'a Queue,
        region: &'a Region,
        len: usize,
        access: Access,
    ) -> Result<Self> {
        let stream = queue.cudarc_stream()?;
        require!(
            region.strides.is_none(),
            "a strided view with gaps is no slice: copy it to a buffer first"
        );
        // The view could outlive that loan.
        require!(!region.storage.is_lent, "memory that is lent to Sikl cannot be lent on");
        let used = Use { region, access, placement: Placement::Device };
        let address = queue.touch(used, "loan to cudarc")?;
        queue.stream().map_or(Ok(()), |stream| stream.flush_all())?;
        // SAFETY: the copy is current once the stream gets here, and `end` takes it back.
        let mut slice = ManuallyDrop::new(unsafe { stream.upgrade_device_ptr(address, len) });
        drop(slice.device_ptr_mut(&stream));
        region
            .storage
            .state
            .lock()
            .hold(Hold { bytes: region.bytes.clone(), writes: access.writes() });
        Ok(Lent { queue, used, slice, has_ended: false })
    }

    fn end(mut self) -> Result<()> {
        self.take_back()
    }

    fn take_back(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_ended, true) {
            return Ok(());
        }
        let Use { region, access, .. } = self.used;
        // SAFETY: the slice is not used again. Leaking it makes its stream follow its other users.
        let slice = unsafe { ManuallyDrop::take(&mut self.slice) };
        let stream = slice.stream().clone();
        slice.leak();
        region
            .storage
            .state
            .lock()
            .release(&Hold { bytes: region.bytes.clone(), writes: access.writes() });
        let after = self.queue.touch(self.used, "return from cudarc");
        // With no command to keep it, the memory may be freed next.
        after.map(drop).inspect_err(|_| _ = stream.synchronize())
    }
}

impl<T> Drop for Lent<'_, T> {
    fn drop(&mut self) {
        // Only a panic gets here first.
        let _ = self.take_back();
    }
}

impl<'memory> Scope<'memory> {
    /// A buffer that kernels read in a `CudaSlice` or a view of one, with no copy. It needs the
    /// feature `cudarc`, and a `queue` [on one of its streams](Queue::on_cudarc_stream).
    ///
    /// Its commands are ordered with the memory's other uses, as `cudarc`'s own launches are. Only
    /// the queue's GPU can compute on it. Both must come from one `CudaContext`.
    pub fn cudarc_buffer<T: Element>(
        &self,
        queue: &Queue,
        memory: &'memory impl CudarcMemory<T>,
    ) -> Result<SubBuffer<'memory, T>> {
        let stream = queue.cudarc_stream_for(memory)?;
        let (address, guard) = memory.device_ptr(&stream);
        std::mem::forget(guard);
        let returned = Box::new(move || drop(memory.device_ptr(&stream)));
        // SAFETY: the memory is borrowed for the scope, later uses follow its event, and a
        // `SubBuffer` can never be written.
        unsafe {
            self.lend_device(queue, (address, memory.len()), Access::Read, |loan| {
                loan.returned.0 = Some(returned)
            })
        }
        .map(SubBuffer::new)
    }

    /// As [`cudarc_buffer`](Scope::cudarc_buffer), for kernels to write in place.
    pub fn cudarc_buffer_mut<T: Element>(
        &self,
        queue: &Queue,
        memory: &'memory mut (impl CudarcMemory<T> + DevicePtrMut<T>),
    ) -> Result<Buffer<T>> {
        let (stream, len) = (queue.cudarc_stream_for(memory)?, memory.len());
        let (address, guard) = memory.device_ptr_mut(&stream);
        std::mem::forget(guard);
        let returned = Box::new(move || drop(memory.device_ptr_mut(&stream)));
        // SAFETY: the memory is borrowed mutably for the scope, and later uses follow its event.
        unsafe {
            self.lend_device(queue, (address, len), Access::Write, |loan| {
                loan.returned.0 = Some(returned)
            })
        }
    }
}
