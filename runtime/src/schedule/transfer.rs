//! Copies and fills, between and in any kinds of memory.
//!
//! Every `unsafe` function here needs the memory to be valid and free of conflicting use until the
//! work is over.

use std::alloc::Layout;

use crate::cuda::{self, Allocation, Builtins};
use crate::memory::{Address, Pattern, Residence};
use crate::{Result, cpu};

/// For more ordinary memory than this, the driver would hold up the thread that submits.
const MOST_IMMEDIATE_BYTES: usize = 64 << 10;

pub(crate) struct Copy {
    pub(super) from: Address,
    pub(super) to: Address,
    pub(super) bytes: usize,
}

impl Copy {
    /// The driver copies from card to card only once they have been given access to each other.
    pub(super) fn new(from: Address, to: Address, bytes: usize) -> Copy {
        if let Some((source, target)) = from.residence.gpu().zip(to.residence.gpu())
            && source != target
        {
            source.reach(target);
            target.reach(source);
        }
        Copy { from, to, bytes }
    }

    /// The driver may read ordinary memory during the call, not in the stream's order. That is
    /// safe because only host work writes such memory, and it is over before this is issued.
    pub(super) fn can_enqueue(&self) -> bool {
        match (self.from.residence, self.to.residence) {
            (_, Residence::Pageable) => false,
            (Residence::Pageable, to) => {
                !to.is_host_accessible() && self.bytes <= MOST_IMMEDIATE_BYTES
            }
            (from, to) => from.gpu().or(to.gpu()).is_some(),
        }
    }

    pub(super) unsafe fn enqueue(&self, stream: &cuda::Stream) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe { stream.copy(self.from.value, self.to.value, self.bytes) }
    }

    pub(super) unsafe fn run(&self) -> Result<()> {
        let Copy { from, to, bytes } = *self;
        // SAFETY: passed on from the caller.
        unsafe {
            match (from.residence.gpu(), to.residence.gpu()) {
                (None, None) => {
                    cpu::copy_with_all_cores(from.value, to.value, bytes);
                    Ok(())
                }
                (_, Some(gpu)) if from.residence == Residence::Pageable => {
                    gpu.upload(from.value, to.value, bytes)
                }
                (Some(gpu), _) if to.residence == Residence::Pageable => {
                    gpu.download(from.value, to.value, bytes)
                }
                (Some(gpu), _) | (_, Some(gpu)) => {
                    cuda::Stream::run_now(gpu, |stream| self.enqueue(stream))
                }
            }
        }
    }

    pub(super) fn name(&self) -> &'static str {
        match (self.from.residence.gpu(), self.to.residence.gpu()) {
            (None, Some(_)) => "upload",
            (Some(_), None) => "download",
            _ => "copy",
        }
    }
}

pub(crate) struct Fill {
    to: Address,
    pub(super) bytes: usize,
    pattern: Pattern,
    method: Method,
}

/// How a GPU repeats the pattern.
enum Method {
    /// It is a word, which the driver can set.
    Set,
    Kernel(&'static Builtins),
    /// It starts in this memory, and each copy doubles the part that is filled.
    Doubling(Allocation),
}

impl Fill {
    pub(super) fn new(to: Address, bytes: usize, pattern: Pattern) -> Result<Fill> {
        let source = pattern.bytes();
        let is_word = matches!(source.len(), 1 | 2 | 4)
            && (to.value as usize | bytes).is_multiple_of(source.len());
        let method = match to.residence.gpu().filter(|_| !is_word) {
            None => Method::Set,
            Some(gpu) => match gpu.filler(to.value, bytes, source) {
                Some(filler) => Method::Kernel(filler),
                // SAFETY: the layout is the slice's.
                None => Method::Doubling(unsafe {
                    Allocation::with_copy_of(gpu, source.as_ptr(), Layout::for_value(source))
                }?),
            },
        };
        Ok(Fill { to, bytes, pattern, method })
    }

    pub(super) fn can_enqueue(&self) -> bool {
        self.to.residence.gpu().is_some()
    }

    pub(super) unsafe fn enqueue(&self, stream: &cuda::Stream) -> Result<()> {
        let (to, pattern) = (self.to.value, self.pattern.bytes());
        // SAFETY: passed on from the caller. Only its own GPU's stream fills memory.
        unsafe {
            let seed = match &self.method {
                Method::Set => return stream.set(to, self.bytes, pattern),
                Method::Kernel(filler) => return filler.fill(stream, to, self.bytes, pattern),
                Method::Doubling(seed) => seed,
            };
            let mut filled = pattern.len().min(self.bytes);
            stream.copy(seed.address(), to, filled)?;
            while filled < self.bytes {
                let bytes = filled.min(self.bytes - filled);
                stream.copy(to, to + filled as u64, bytes)?;
                filled += bytes;
            }
        }
        Ok(())
    }

    pub(super) unsafe fn run(&self) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            if let Some(gpu) = self.to.residence.gpu() {
                return cuda::Stream::run_now(gpu, |stream| self.enqueue(stream));
            }
            cpu::fill(self.to.value, self.bytes, self.pattern.bytes());
        }
        Ok(())
    }
}
