//! Commands that other libraries carry out.

use std::ffi::c_void;
use std::panic::Location;
use std::ptr::NonNull;

use super::buffer_list::{BufferList, Slices};
use crate::error::error;
use crate::memory::Address;
use crate::schedule::{Foreign, Placement, Use, Uses, Work};
use crate::trace::Category;
use crate::{Event, Queue, Result, cuda};

impl Queue {
    /// Lends the queue's CUDA stream and the device's pointers to `buffers` to a library such as
    /// cuBLAS. The command is ordered by its borrows, as a kernel is.
    ///
    /// `enqueue` is called on another thread in the command's turn, with the GPU's primary context
    /// current. It gets a `CUstream` (which is also a `cudaStream_t`), a `*const T` for each
    /// `&Buffer` and a `*mut T` for each `&mut Buffer`. The pointers are valid only for work that
    /// it puts on that stream, which it need not wait for.
    ///
    /// On the CPU device there is no stream. The pointers are then the host's, and are valid until
    /// `enqueue` returns.
    ///
    /// An error or a panic in `enqueue` fails the command. A graph cannot record it.
    ///
    /// ```
    /// use sikl::{Buffer, Device, Queue};
    ///
    /// let (q, mut values) = (Queue::on(Device::cpu())?, Buffer::from(vec![1, 2, 3]));
    /// q.native_command(&mut *values.slice_mut(1..)?, |stream, values| {
    ///     assert!(stream.is_none());
    ///     // SAFETY: on the CPU, this is a host pointer to two elements.
    ///     unsafe { values.write_bytes(0, 2) };
    ///     Ok(())
    /// })?;
    /// assert_eq!(values.to_vec()?, [1, 0, 0]);
    /// # Ok::<(), sikl::Error>(())
    /// ```
    #[track_caller]
    pub fn native_command<'borrow, B: BufferList<'borrow>>(
        &self,
        buffers: B,
        enqueue: impl FnOnce(
            Option<NonNull<c_void>>,
            <B::Slices as Slices>::Pointers,
        ) -> Result<(), Box<dyn std::error::Error>>
        + Send
        + 'static,
    ) -> Result<Event> {
        let mut uses = Uses::default();
        buffers.lend(&mut uses);
        uses.all.iter_mut().for_each(|used| used.placement = Placement::Device);
        let call = |addresses: &[Address], stream: Option<&cuda::Stream>| {
            let pointers = B::Slices::pointers(&mut addresses.iter().map(|at| at.as_ptr()));
            enqueue(stream.and_then(|stream| NonNull::new(stream.as_raw())), pointers)
                .map_err(|cause| error!(Backend, "{cause}"))
        };
        // SAFETY: nothing is overwritten, and following the pointers takes the program's own
        // `unsafe`, under the terms above.
        unsafe { self.submit_foreign("native command", Category::Kernel, &uses.all, call) }
    }

    /// Submits `call`, which gets the address of each use, and the stream if that is a GPU's.
    ///
    /// # Safety
    /// As for [`Queue::submit`]. What `call` starts is over when it returns, or is on the stream.
    #[track_caller]
    pub(crate) unsafe fn submit_foreign(
        &self,
        name: &'static str,
        category: Category,
        uses: &[Use<'_>],
        call: impl FnOnce(&[Address], Option<&cuda::Stream>) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        self.check_not_recording("another library's work")?;
        let (place, mut unsent) = (Location::caller(), Some(call));
        let mut prepare = |addresses: &[Address]| {
            let addresses = addresses.to_vec();
            let call = unsent.take().map(|call| {
                Box::new(move |stream: Option<&cuda::Stream>| call(&addresses, stream)) as _
            });
            Ok(Work::Foreign(Box::new(Foreign { name, category, place, call })))
        };
        // SAFETY: passed on from the caller.
        unsafe { self.submit(uses, &mut prepare) }
    }
}
