//! Commands that fill and move memory. For a part of a buffer, pass a sub-buffer.

use std::alloc::Layout;

use bytemuck::Pod;

use crate::buffer::Loan;
use crate::cuda::{AllocationKind, Landing};
use crate::error::require;
use crate::memory::{Address, Pattern, Region, Residence};
use crate::schedule::{Access, Placement, Use, Work};
use crate::usm::Kind;
use crate::{Buffer, Element, Event, Queue, Result, cpu};

/// A slice of up to this size is cheaper to copy than to wait for.
const MOST_COPIED_BYTES: usize = 64 << 10;

impl Queue {
    /// Sets every element to `value`.
    pub fn fill<T: Element, const D: usize>(
        &self,
        buffer: &mut Buffer<T, D>,
        value: T,
    ) -> Result<Event> {
        // SAFETY: the pattern is a `T`.
        unsafe { self.fill_region(&buffer.region, Pattern::of(value)) }
    }

    /// Sets every byte to `byte`.
    pub fn memset<T: Element + Pod, const D: usize>(
        &self,
        buffer: &mut Buffer<T, D>,
        byte: u8,
    ) -> Result<Event> {
        // SAFETY: any bytes are a `T`.
        unsafe { self.fill_region(&buffer.region, Pattern::of(byte)) }
    }

    /// Copies between buffers or unified memory of equal length, wherever they are. This is also
    /// SYCL's `memcpy`.
    pub fn copy<T: Element, const D: usize, const E: usize>(
        &self,
        source: &Buffer<T, D>,
        target: &mut Buffer<T, E>,
    ) -> Result<Event> {
        check_lengths(source.len(), target.len())?;
        let from = match target.region.storage.unified {
            // A graph keeps its addresses, so it cannot take the source from wherever it is now.
            _ if self.is_recording() => Placement::Target,
            Some(info) if info.kind == Kind::Host || info.device != self.device() => {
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
        target: &mut Buffer<T, D>,
    ) -> Result<Event> {
        check_lengths(source.len(), target.len())?;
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
        source: &Buffer<T, D>,
        target: &mut [T],
    ) -> Result<Event> {
        check_lengths(source.len(), target.len())?;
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
    pub fn prefetch<T: Element, const D: usize>(&self, buffer: &Buffer<T, D>) -> Result<Event> {
        let region = &buffer.region;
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

    /// # Safety
    /// Repeating the pattern gives values of the region's type.
    unsafe fn fill_region(&self, region: &Region, pattern: Pattern) -> Result<Event> {
        let write = Use { region, access: Access::Overwrite, placement: Placement::Device };
        // SAFETY: the fill covers the region exactly.
        unsafe {
            self.submit(&[write], &mut |at| Work::fill(at[0], region.bytes.len(), pattern.clone()))
        }
    }

    /// # Safety
    /// The regions have the same type and length.
    unsafe fn copy_region(
        &self,
        from: (&Region, Placement),
        to: (&Region, Placement),
    ) -> Result<Event> {
        let uses = [
            Use { region: from.0, access: Access::Read, placement: from.1 },
            Use { region: to.0, access: Access::Overwrite, placement: to.1 },
        ];
        // SAFETY: the copy covers both regions exactly.
        unsafe { self.submit(&uses, &mut |at| Ok(Work::copy(at[0], at[1], to.0.bytes.len()))) }
    }
}

fn check_lengths(source: usize, target: usize) -> Result<()> {
    require!(source == target, "cannot copy {source} elements into {target}");
    Ok(())
}
