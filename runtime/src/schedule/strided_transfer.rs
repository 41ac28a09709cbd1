//! Copies and fills of strided views.
//!
//! Every `unsafe` function here needs the memory to be valid and free of conflicting use until the
//! work is over.

use std::alloc::Layout;
use std::borrow::Cow;

use super::Work;
use super::transfer::Copy;
use crate::cuda::{self, Allocation, AllocationKind, Gpu};
use crate::error::error;
use crate::memory::{Address, Block, HeapBlock, Pattern, Strides, Walk};
use crate::trace::Category;
use crate::{Result, cpu};

pub(crate) struct StridedTransfer {
    source: Source,
    to: Address,
    walk: Walk,
    /// That of the queue.
    gpu: Option<&'static Gpu>,
}

enum Source {
    Memory(Address),
    Pattern(Pattern),
}

impl StridedTransfer {
    /// As in [`Walk::between`].
    pub(crate) fn copy(
        (from, source): (Address, Option<&Strides>),
        (to, target): (Address, Option<&Strides>),
        gpu: Option<&'static Gpu>,
    ) -> Option<Work> {
        let (source, walk) = (Source::Memory(from), Walk::between(source, target)?);
        Some(Work::Strided(Box::new(StridedTransfer { source, to, walk, gpu })))
    }

    /// The pattern's length divides an element's size.
    pub(crate) fn fill(
        to: Address,
        target: &Strides,
        pattern: Pattern,
        gpu: Option<&'static Gpu>,
    ) -> Work {
        let (source, walk) = (Source::Pattern(pattern), Walk::over(target));
        Work::Strided(Box::new(StridedTransfer { source, to, walk, gpu }))
    }

    /// The GPU or the host that has all of the memory, if one does.
    fn home(&self) -> Option<Option<&'static Gpu>> {
        let home = self.to.residence.gpu();
        let is_apart = matches!(self.source, Source::Memory(from) if from.residence.gpu() != home);
        (!is_apart).then_some(home)
    }

    pub(super) fn can_enqueue(&self) -> bool {
        self.gpu.is_some() && self.home() == Some(self.gpu)
    }

    pub(super) unsafe fn enqueue(&self, stream: &cuda::Stream) -> Result<()> {
        // SAFETY: passed on from the caller. The memory is that of the stream's GPU.
        unsafe {
            match &self.source {
                Source::Memory(from) => stream.copy_strided(from.value, self.to.value, &self.walk),
                Source::Pattern(it) => stream.fill_strided(self.to.value, &self.walk, it.bytes()),
            }
        }
    }

    pub(super) unsafe fn run(&self) -> Result<()> {
        let StridedTransfer { to, ref walk, .. } = *self;
        // SAFETY: passed on from the caller.
        unsafe {
            match (self.home(), &self.source) {
                (Some(Some(gpu)), _) => cuda::Stream::run_now(gpu, |stream| self.enqueue(stream))?,
                (None, &Source::Memory(from)) => self.run_across(from)?,
                (_, &Source::Memory(from)) => copy_on_host(from.value, to.value, walk),
                (_, Source::Pattern(pattern)) => {
                    let run = pattern.bytes().repeat(walk.run / pattern.bytes().len());
                    let mut walk = walk.clone();
                    walk.legs.iter_mut().for_each(|leg| leg.from = 0);
                    copy_on_host(Address::of(run.as_ptr()).value, to.value, &walk);
                }
            }
        }
        Ok(())
    }

    /// Between devices only the elements travel: each side packs or unpacks its own.
    unsafe fn run_across(&self, from: Address) -> Result<()> {
        let (bytes, [pack, unpack]) = (self.walk.bytes(), self.walk.halves());
        let layout = Layout::from_size_align(bytes, align_of::<u128>());
        let layout = layout.map_err(|cause| error!(OutOfMemory, "{cause}"))?;
        let beside = |address: Address, walk: &Walk| match address.residence.gpu() {
            _ if walk.legs.is_empty() => Ok(Block::Lent(address)),
            Some(gpu) => Allocation::new(gpu, AllocationKind::Device, layout).map(Block::Cuda),
            None => HeapBlock::zeroed(layout).map(Block::Heap),
        };
        let (near, far) = (beside(from, &pack)?, beside(self.to, &unpack)?);
        // SAFETY: the new blocks hold all of the bytes, and each step is over before the next.
        let within = |from, to, walk: Walk| unsafe {
            match walk.legs.is_empty() {
                true => Ok(()),
                false => {
                    StridedTransfer { source: Source::Memory(from), to, walk, gpu: None }.run()
                }
            }
        };
        within(from, near.address(), pack)?;
        // SAFETY: as above.
        unsafe { Copy { from: near.address(), to: far.address(), bytes }.run() }?;
        within(far.address(), self.to, unpack)
    }

    pub(super) fn describe(&self) -> (Category, Cow<'static, str>, usize) {
        match self.source {
            Source::Memory(_) => (Category::Transfer, "strided copy".into(), self.walk.bytes()),
            Source::Pattern(_) => (Category::Fill, "strided fill".into(), self.walk.bytes()),
        }
    }
}

unsafe fn copy_on_host(from: u64, to: u64, walk: &Walk) {
    macro_rules! in_runs_of {
        ($bytes:expr) => {
            // SAFETY: passed on from the caller.
            walk.for_each(|a, b| unsafe {
                cpu::copy(from.wrapping_add(a as u64), to.wrapping_add(b as u64), $bytes)
            })
        };
    }
    // A known size spares each number a call.
    match walk.run {
        4 => in_runs_of!(4),
        8 => in_runs_of!(8),
        bytes => in_runs_of!(bytes),
    }
}
