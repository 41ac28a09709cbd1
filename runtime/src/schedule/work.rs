//! What a command does, and how each kind is run.

use std::borrow::Cow;
use std::sync::Arc;

use super::transfer::{Copy, Fill};
use super::{Foreign, HostTask, Sequence, StridedTransfer};
use crate::memory::{Address, Pattern, Region, Residence};
use crate::trace::Category;
use crate::{Error, Result, cpu, cuda};

/// It is moved several times on the way to its stream, so the large kinds are boxed.
pub(crate) enum Work {
    /// Only orders what comes before and after it. The text names it in traces.
    Nothing(&'static str),
    GpuKernel(cuda::Launch),
    CpuKernel(cpu::Launch),
    Copy(Box<Copy>),
    Fill(Box<Fill>),
    Strided(Box<StridedTransfer>),
    /// Moves managed pages to the stream's GPU.
    Prefetch {
        address: u64,
        bytes: usize,
    },
    HostTask(HostTask),
    Foreign(Box<Foreign>),
    Sequence(Arc<Sequence>),
}

impl Work {
    pub(crate) fn copy(from: Address, to: Address, bytes: usize) -> Work {
        if bytes == 0 {
            Work::Nothing("empty copy")
        } else {
            Work::Copy(Box::new(Copy::new(from, to, bytes)))
        }
    }

    /// Copies the elements of regions that start at these addresses, for a queue on `gpu`. If both
    /// are strided, they have one shape.
    #[inline]
    pub(crate) fn copy_of(
        (from, source): (Address, &Region),
        (to, target): (Address, &Region),
        gpu: Option<&'static cuda::Gpu>,
    ) -> Work {
        let (source, target, bytes) =
            (source.strides.as_deref(), target.strides.as_deref(), target.bytes.len());
        StridedTransfer::copy((from, source), (to, target), gpu)
            .unwrap_or_else(|| Work::copy(from, to, bytes))
    }

    pub(crate) fn fill(to: Address, bytes: usize, pattern: Pattern) -> Result<Work> {
        if bytes == 0 {
            return Ok(Work::Nothing("empty fill"));
        }
        Fill::new(to, bytes, pattern).map(|fill| Work::Fill(Box::new(fill)))
    }

    /// Whether a GPU's stream can take it without holding up the thread that issues it.
    #[inline]
    pub(super) fn can_enqueue(&self) -> bool {
        match self {
            Work::Nothing(_) | Work::GpuKernel(_) | Work::Prefetch { .. } | Work::Sequence(_) => {
                true
            }
            Work::CpuKernel(_) | Work::HostTask(_) | Work::Foreign(_) => false,
            Work::Copy(copy) => copy.can_enqueue(),
            Work::Fill(fill) => fill.can_enqueue(),
            Work::Strided(transfer) => transfer.can_enqueue(),
        }
    }

    /// As `can_enqueue`, for a stream's worker, which may be held up.
    pub(super) fn worker_can_enqueue(&self) -> bool {
        matches!(self, Work::Foreign(_)) || self.can_enqueue()
    }

    /// The most commands to have in flight with it, if it may get faster until it is issued.
    #[inline]
    pub(super) fn pace(&self) -> Option<u64> {
        let Work::GpuKernel(launch) = self else { return None };
        launch.pace()
    }

    /// Whether later launches learn from its time.
    #[inline]
    pub(super) fn is_trial(&self) -> bool {
        matches!(self, Work::GpuKernel(launch) if launch.is_trial())
    }

    /// Whether a CUDA graph can hold it.
    pub(crate) fn can_capture(&self) -> bool {
        let reads_pageable =
            matches!(self, Work::Copy(copy) if copy.from.residence == Residence::Pageable);
        self.can_enqueue() && !reads_pageable
    }

    /// # Safety
    /// Until the work is over, it and `slot` stay alive, and its memory stays valid and free of
    /// conflicting use.
    #[inline]
    pub(super) unsafe fn enqueue(
        &mut self,
        stream: &cuda::Stream,
        slot: cuda::Slot<'_>,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                Work::Nothing(_) => Ok(()),
                Work::GpuKernel(launch) => launch.enqueue(stream, slot),
                Work::Copy(copy) => copy.enqueue(stream),
                Work::Fill(fill) => fill.enqueue(stream),
                Work::Strided(transfer) => transfer.enqueue(stream),
                Work::Prefetch { address, bytes } => stream.prefetch(*address, *bytes),
                Work::Foreign(foreign) => foreign.call(Some(stream)),
                Work::Sequence(sequence) => sequence.enqueue(stream),
                Work::CpuKernel(_) | Work::HostTask(_) => unreachable!("only the host runs this"),
            }
        }
    }

    /// Lets go of what only [`Work::enqueue`] needs.
    #[inline]
    pub(super) fn mark_issued(&mut self) {
        if let Work::GpuKernel(launch) = self {
            launch.mark_issued();
        }
    }

    /// Does the work on this thread, or has a GPU do it and waits.
    ///
    /// # Safety
    /// Its memory is valid and free of conflicting use.
    pub(super) unsafe fn run(&mut self) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            match self {
                Work::Nothing(_) => Ok(()),
                Work::CpuKernel(launch) => launch.run(),
                Work::Copy(copy) => copy.run(),
                Work::Fill(fill) => fill.run(),
                Work::Strided(transfer) => transfer.run(),
                Work::HostTask(task) => task.consume(false),
                Work::Foreign(foreign) => foreign.call(None),
                Work::Sequence(sequence) => sequence.run(),
                Work::GpuKernel(_) | Work::Prefetch { .. } => {
                    unreachable!("only a GPU's stream runs this")
                }
            }
        }
    }

    /// Gives up work that the host would have run.
    pub(super) fn skip(&mut self) -> Result<()> {
        match self {
            Work::HostTask(task) => task.consume(true),
            Work::Foreign(foreign) => foreign.skip(),
            _ => Ok(()),
        }
    }

    /// The panic of work that was enqueued.
    ///
    /// # Safety
    /// It was enqueued with `slot` and is over, and no other thread takes from the slot.
    #[inline]
    pub(super) unsafe fn finish(&self, slot: cuda::Slot<'_>) -> Option<Error> {
        match self {
            // SAFETY: passed on from the caller.
            Work::GpuKernel(launch) => unsafe { launch.finish(slot) },
            Work::Sequence(sequence) => sequence.finish(),
            _ => None,
        }
    }

    /// Its category and name for traces, and the bytes that it moves.
    pub(crate) fn describe(&self) -> (Category, Cow<'static, str>, usize) {
        match self {
            Work::Nothing(name) => (Category::Ordering, Cow::Borrowed(*name), 0),
            Work::GpuKernel(cuda::Launch { image, .. })
            | Work::CpuKernel(cpu::Launch { image, .. }) => {
                (Category::Kernel, image.name.to_string_lossy(), 0)
            }
            Work::Copy(copy) => (Category::Transfer, copy.name().into(), copy.bytes),
            Work::Fill(fill) => (Category::Fill, "fill".into(), fill.bytes),
            Work::Strided(transfer) => transfer.describe(),
            Work::Prefetch { bytes, .. } => (Category::Transfer, "prefetch".into(), *bytes),
            Work::HostTask(HostTask { place, .. }) => {
                let name = format!("host task at {}:{}", place.file(), place.line());
                (Category::HostTask, name.into(), 0)
            }
            Work::Foreign(foreign) => (foreign.category, foreign.title().into(), 0),
            Work::Sequence(_) => (Category::Kernel, "graph".into(), 0),
        }
    }
}
