//! Commands that fill and move memory. For a part of a buffer, pass a sub-buffer or a strided view.

use std::alloc::Layout;

use bytemuck::Pod;

use crate::buffer::{Kind, Loan, Writable};
use crate::cuda::{AllocationKind, Landing};
use crate::error::require;
use crate::memory::{Address, Pattern, Region, Residence, Storage};
use crate::schedule::{Access, Placement, StridedTransfer, Submission, Use, Work};
use crate::{Buffer, Element, Event, Queue, Result, cpu, usm};

/// A slice of up to this size is cheaper to copy than to wait for.
const MOST_COPIED_BYTES: usize = 64 << 10;

impl Queue {
    /// Sets every element to `value`.
    pub fn fill<T: Element, const D: usize>(
        &self,
        buffer: &mut Buffer<T, D, impl Writable>,
        value: T,
    ) -> Result<Event> {
        // SAFETY: the pattern is a `T`.
        unsafe { self.fill_region(&buffer.region, Pattern::of(value)) }
    }

    /// Sets every byte to `byte`.
    pub fn memset<T: Element + Pod, const D: usize>(
        &self,
        buffer: &mut Buffer<T, D, impl Writable>,
        byte: u8,
    ) -> Result<Event> {
        // SAFETY: any bytes are a `T`.
        unsafe { self.fill_region(&buffer.region, Pattern::of(byte)) }
    }

    /// Copies between buffers or unified memory of equal length, wherever they are, in row-major
    /// order. This is also SYCL's `memcpy`.
    pub fn copy<T: Element, const D: usize, const E: usize>(
        &self,
        source: &Buffer<T, D, impl Kind>,
        target: &mut Buffer<T, E, impl Writable>,
    ) -> Result<Event> {
        check_lengths(source.plain().len(), target.plain().len())?;
        if source.region.strides.is_some() || target.region.strides.is_some() {
            check_shapes(&source.plain().shape(), &target.plain().shape())?;
        }
        let from = match target.region.storage.unified {
            // A graph keeps its addresses, so it cannot take the source from wherever it is now.
            _ if self.is_recording() => Placement::Target,
            _ if source.region.strides.is_some() => Placement::Source,
            Some(info) if info.kind == usm::Kind::Host || info.device != self.device() => {
                Placement::Source
            }
            _ => Placement::Supply,
        };
        // SAFETY: both hold the same number of `T`s.
        unsafe { self.copy_region((&source.region, from), (&target.region, Placement::Target)) }
    }

    /// Copies a slice to the device's copy of `target`. Above 64 KiB, it waits until that is done.
    pub fn copy_from_slice<T: Element, const D: usize>(
        &self,
        source: &[T],
        target: &mut Buffer<T, D, impl Writable>,
    ) -> Result<Event> {
        check_lengths(source.len(), target.plain().len())?;
        self.check_not_recording("a copy from a slice")?;
        if size_of_val(source) <= MOST_COPIED_BYTES {
            return self.copy(&Buffer::from(source.to_vec()), target);
        }
        self.check_can_wait()?;
        let loan = Loan::shared(source);
        // SAFETY: both hold the same number of `T`s, and the loan is only read.
        unsafe { self.copy_region((&loan.0, Placement::Host), (&target.region, Placement::Target)) }
    }

    /// Copies `source` to a slice, and waits until that is done.
    pub fn copy_to_slice<T: Element, const D: usize>(
        &self,
        source: &Buffer<T, D, impl Kind>,
        target: &mut [T],
    ) -> Result<Event> {
        check_lengths(source.plain().len(), target.len())?;
        self.check_not_recording("a copy to a slice")?;
        self.check_can_wait()?;
        let copy_to = |loan: Loan<'_>| {
            // SAFETY: both hold the same number of `T`s.
            let event = unsafe {
                self.copy_region((&source.region, Placement::Source), (&loan.0, Placement::Host))
            }?;
            event.wait().map(|()| event)
        };
        let layout = Layout::for_value(target);
        let Some(gpu) = self.shared.gpu.filter(|_| layout.size() <= Landing::BYTES) else {
            return copy_to(Loan::exclusive(target));
        };
        // A GPU's stream can copy to pinned memory by itself, with no turn of the worker thread.
        let landing = Landing::new(gpu)?;
        let residence = Residence::Cuda(gpu, AllocationKind::Pinned);
        let pinned = Address { value: landing.address(), residence };
        // SAFETY: the landing holds the layout and outlives the loan. It then has the source's `T`s.
        unsafe {
            let event = copy_to(Loan::at(pinned, layout))?;
            cpu::copy(pinned.value, Address::of(target.as_mut_ptr()).value, layout.size());
            Ok(event)
        }
    }

    /// Moves a buffer's data, or the pages of shared memory, to the device before a kernel needs it.
    pub fn prefetch<T: Element, const D: usize>(
        &self,
        buffer: &Buffer<T, D, impl Kind>,
    ) -> Result<Event> {
        let region = &buffer.region.part(0..buffer.region.bytes.len());
        let read = Use { region, access: Access::Read, placement: Placement::Device };
        // SAFETY: moving pages changes no value.
        unsafe {
            self.submit(&[read], &mut |addresses| {
                Ok(match addresses[0].residence {
                    Residence::Cuda(_, AllocationKind::Managed) if !self.is_recording() => {
                        Work::Prefetch { address: addresses[0].value, bytes: region.bytes.len() }
                    }
                    _ => Work::Nothing("prefetch"),
                })
            })
        }
    }

    /// Submits a command that only has `used`, and returns where that is. `name` is for traces.
    #[cfg(any(feature = "cudarc", feature = "python"))]
    pub(crate) fn touch(&self, used: Use<'_>, name: &'static str) -> Result<u64> {
        assert!(used.access != Access::Overwrite, "it writes nothing");
        let mut address = 0;
        let nothing = &mut |at: &[Address]| {
            address = at[0].value;
            Ok(Work::Nothing(name))
        };
        // SAFETY: the work reaches nothing.
        unsafe { self.submit(&[used], nothing) }.map(|_| address)
    }

    /// # Safety
    /// Repeating the pattern gives values of the region's type.
    pub(super) unsafe fn fill_region(&self, region: &Region, pattern: Pattern) -> Result<Event> {
        let write = Use::replacing(region, Placement::Device);
        // SAFETY: the fill covers the region's elements exactly.
        unsafe {
            match &region.strides {
                None => self.submit(&[write], &mut |at| {
                    Work::fill(at[0], region.bytes.len(), pattern.clone())
                }),
                Some(strides) => self.submit_any(&[write], &mut |at| {
                    Ok(StridedTransfer::fill(at[0], strides, pattern.clone(), self.shared.gpu))
                }),
            }
        }
    }

    /// # Safety
    /// The regions have the same type and length.
    pub(super) unsafe fn copy_region(
        &self,
        (from, source): (&Region, Placement),
        (to, target): (&Region, Placement),
    ) -> Result<Event> {
        let uses = [
            Use { region: from, access: Access::Read, placement: source },
            Use::replacing(to, target),
        ];
        let copy =
            &mut |at: &[Address]| Ok(Work::copy_of((at[0], from), (at[1], to), self.shared.gpu));
        // SAFETY: each copy covers the elements of both its regions exactly.
        unsafe {
            match (&from.strides, &to.strides) {
                (None, None) => self.submit(&uses, copy),
                (Some(one), Some(other)) if !one.has_shape_of(other) => {
                    Submission::check_aliasing(&uses)?;
                    let packed = Storage::unwritten(one.packed()).into_region();
                    self.copy_region((from, source), (&packed, Placement::Target))?;
                    self.copy_region((&packed, Placement::Target), (to, target))
                }
                _ => self.submit_any(&uses, copy),
            }
        }
    }
}

/// A face that goes into one of another shape is a mistake, unless either is a line.
fn check_shapes(source: &[usize], target: &[usize]) -> Result<()> {
    let [from, to] = [source, target].map(|shape| shape.iter().filter(|&&len| len > 1));
    require!(
        from.clone().eq(to.clone()) || from.count() == 1 || to.count() == 1,
        "cannot copy the shape {source:?} into {target:?}: with a strided view they must be equal, but for axes of 1, or one must be a line"
    );
    Ok(())
}

fn check_lengths(source: usize, target: usize) -> Result<()> {
    require!(source == target, "cannot copy {source} elements into {target}");
    Ok(())
}
