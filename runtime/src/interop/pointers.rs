//! Buffers over a device's memory that the program has only as a pointer.

use crate::buffer::{DeviceLoan, StreamLoan, layout_of};
use crate::error::require;
use crate::schedule::Access;
use crate::{Buffer, Element, Queue, Result, Scope, SubBuffer};

impl<'memory> Scope<'memory> {
    /// A buffer that kernels read at `start`, in the memory of `queue`'s device, with no copy.
    ///
    /// Only that device can compute on it, and the host reads it by [`to_vec`](Buffer::to_vec).
    /// Every use follows what an in-order `queue` has on its stream now. On a GPU, a pointer into
    /// the memory of the host, another GPU or another context is an error.
    ///
    /// # Safety
    /// `start` leads to `len` values of `T`, which nothing writes or frees until the scope's
    /// commands are over. After a [`stream_scope`](crate::stream_scope), work on the queue's
    /// [own stream](Queue::on_cuda_stream) may, since it follows them.
    pub unsafe fn device_buffer<T: Element>(
        &self,
        queue: &Queue,
        start: *const T,
        len: usize,
    ) -> Result<SubBuffer<'memory, T>> {
        let address = start.expose_provenance() as u64;
        // SAFETY: passed on from the caller, and a `SubBuffer` can never be written.
        unsafe { self.lend_device(queue, (address, len), Access::Read, |_| {}) }.map(SubBuffer::new)
    }

    /// As [`device_buffer`](Scope::device_buffer), for kernels to write in place.
    ///
    /// # Safety
    /// As for `device_buffer`, and nothing else reads the memory either, not even another buffer.
    pub unsafe fn device_buffer_mut<T: Element>(
        &self,
        queue: &Queue,
        start: *mut T,
        len: usize,
    ) -> Result<Buffer<T>> {
        let address = start.expose_provenance() as u64;
        // SAFETY: passed on from the caller.
        unsafe { self.lend_device(queue, (address, len), Access::Write, |_| {}) }
    }

    /// `adjust` may change how the loan ends.
    ///
    /// # Safety
    /// As for [`Scope::device_buffer`], or its writing form, and the result is used only with `access`.
    pub(super) unsafe fn lend_device<T: Element>(
        &self,
        queue: &Queue,
        (mut address, len): (u64, usize),
        access: Access,
        adjust: impl FnOnce(&mut DeviceLoan<'memory>),
    ) -> Result<Buffer<T>> {
        queue.check_not_recording("a loan of a device's memory")?;
        let (device, layout) = (queue.device(), layout_of::<T, 1>([len])?);
        require!(address != 0 || layout.size() == 0, "the pointer is null");
        if layout.size() == 0 {
            // Libraries allocate nothing for no bytes.
            address = layout.align() as u64;
        } else if let Some(gpu) = device.open()? {
            let last = address.wrapping_add(layout.size() as u64 - 1);
            require!(
                gpu.owns(address)? && gpu.owns(last)?,
                "the memory is not in the primary context of {device:?}"
            );
        }
        let align = layout.align();
        require!(
            address.is_multiple_of(align as u64),
            "the memory is not aligned to {align} bytes"
        );

        let mut loan = StreamLoan::begin(queue)?;
        // SAFETY: the caller lends that many `T`s, and the scope keeps the loan.
        let buffer = unsafe { Buffer::of_region(loan.lend(address, layout), [len]) };
        let mut loan =
            DeviceLoan { loan, returned: Default::default(), queue: queue.clone(), access };
        adjust(&mut loan);
        self.keep(loan);
        Ok(buffer)
    }
}
