use std::sync::Arc;

use cust::memory::{DeviceBuffer, DeviceCopy};

use crate::error::require;
use crate::schedule::Access;
use crate::{Buffer, DeviceKind, Element, Queue, Result, Scope, SubBuffer, cuda};

impl Queue {
    /// An in-order queue on a `cust` program's stream, and on that stream's GPU. It needs the
    /// feature `cust`.
    ///
    /// Its commands follow what the stream already has. They may reach the stream later than they
    /// are submitted, so put further work there in a [native command](Queue::native_command), or
    /// after a wait.
    pub fn on_cust_stream(stream: Arc<cust::stream::Stream>) -> Result<Queue> {
        let handle = stream.as_inner().cast();
        // SAFETY: the stream lives as long as its owner.
        unsafe { Queue::adopting(cuda::Stream::device_of(handle)?, handle, stream) }
    }
}

impl<'memory> Scope<'memory> {
    /// A buffer that kernels read in a `cust` program's `memory`, with no copy. It needs the
    /// feature `cust`.
    ///
    /// The memory must be on `queue`'s GPU, and only that GPU can compute on it. Every use follows
    /// what an in-order `queue` has on its stream now.
    pub fn cust_buffer<T: Element + DeviceCopy>(
        &self,
        queue: &Queue,
        memory: &'memory DeviceBuffer<T>,
    ) -> Result<SubBuffer<'memory, T>> {
        // SAFETY: the memory is borrowed for the scope, and a `SubBuffer` can never be written.
        unsafe { self.lend_cust(queue, memory, Access::Read) }.map(SubBuffer::new)
    }

    /// As [`cust_buffer`](Scope::cust_buffer), for kernels to write in place.
    pub fn cust_buffer_mut<T: Element + DeviceCopy>(
        &self,
        queue: &Queue,
        memory: &'memory mut DeviceBuffer<T>,
    ) -> Result<Buffer<T>> {
        // SAFETY: the memory is borrowed mutably for the scope.
        unsafe { self.lend_cust(queue, memory, Access::Write) }
    }

    /// # Safety
    /// The memory is borrowed for `'memory`, and the result is used only with `access`.
    unsafe fn lend_cust<T: Element + DeviceCopy>(
        &self,
        queue: &Queue,
        memory: &DeviceBuffer<T>,
        access: Access,
    ) -> Result<Buffer<T>> {
        let device = queue.device();
        require!(device.kind() == DeviceKind::Gpu, "`cust`'s memory needs a GPU, not {device:?}");
        let elements = (memory.as_device_ptr().as_raw(), memory.len());
        // SAFETY: passed on from the caller. `cust` keeps to no stream's order, so the loan waits.
        unsafe { self.lend_device(queue, elements, access, |it| it.loan.must_wait()) }
    }
}
