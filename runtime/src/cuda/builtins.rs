//! The runtime's own kernels, for what the driver's copies and fills do slowly.

use std::ffi::{CStr, c_void};
use std::ptr::{from_ref, null_mut};

use super::driver::types::CUfunc_st;
use super::driver::{Handle, call};
use super::{Gpu, Stream};
use crate::Result;

const PTX: &CStr =
    match CStr::from_bytes_with_nul(concat!(include_str!("builtins.ptx"), "\0").as_bytes()) {
        Ok(ptx) => ptx,
        Err(_) => panic!("PTX is text"),
    };

pub(super) const WORD_BYTES: usize = 4;
pub(super) const THREADS: usize = 256;
/// The size of `sikl_fill`'s parameter.
pub(super) const MOST_PATTERN_BYTES: usize = 256;
const WORDS_FOR_A_THREAD: usize = 8;

pub(crate) struct Builtins {
    fill: Handle<CUfunc_st>,
    fill_around: Handle<CUfunc_st>,
    copy: Handle<CUfunc_st>,
}

impl Gpu {
    /// A queue calls this as it is made, so that no command compiles under its locks. The driver can
    /// do the kernels' work too, so it is no error if they cannot be loaded.
    pub(crate) fn load_builtins(&self) -> Option<&Builtins> {
        self.builtins.get_or_init(|| Builtins::load(self).ok()).as_ref()
    }

    /// The kernels, if all of `numbers`, which are addresses and sizes, are in whole words.
    fn builtins_for(&self, numbers: [u64; 3]) -> Option<&Builtins> {
        let are_words = numbers.iter().all(|number| number.is_multiple_of(WORD_BYTES as u64));
        are_words.then(|| self.load_builtins())?
    }

    /// The kernels, if they can do this fill.
    pub(crate) fn filler(&self, to: u64, bytes: usize, pattern: &[u8]) -> Option<&Builtins> {
        let numbers = [to, bytes as u64, pattern.len() as u64];
        (pattern.len() <= MOST_PATTERN_BYTES).then(|| self.builtins_for(numbers))?
    }

    /// The kernels, if they can do this copy.
    pub(super) fn copier(&self, from: u64, to: u64, bytes: usize) -> Option<&Builtins> {
        self.builtins_for([from, to, bytes as u64])
    }
}

impl Builtins {
    #[cold]
    fn load(gpu: &Gpu) -> Result<Builtins> {
        gpu.bind()?;
        let module = gpu.compile(PTX)?;
        let entry = |name: &CStr| -> Result<_> {
            let mut function = Handle::null();
            // SAFETY: the module and the output are live, and the name is a C string.
            unsafe { call!(cuModuleGetFunction(&raw mut function.0, module, name.as_ptr())) }?;
            Ok(function)
        };
        Ok(Builtins {
            fill: entry(c"sikl_fill")?,
            fill_around: entry(c"sikl_fill_around")?,
            copy: entry(c"sikl_copy")?,
        })
    }

    /// Enqueues the repetition of `pattern`.
    ///
    /// # Safety
    /// As for [`Stream::copy`], and [`Gpu::filler`] accepted the arguments on the stream's GPU.
    pub(crate) unsafe fn fill(
        &self,
        stream: &Stream,
        to: u64,
        bytes: usize,
        pattern: &[u8],
    ) -> Result<()> {
        let mut padded = [0u8; MOST_PATTERN_BYTES];
        padded[..pattern.len()].copy_from_slice(pattern);
        let (words, period) = (bytes / WORD_BYTES, pattern.len() / WORD_BYTES);
        // The threads are a multiple of the period, so that each stores only one value.
        let blocks = words.div_ceil(THREADS * WORDS_FOR_A_THREAD).next_multiple_of(period);
        let parameters = [erase(&to), erase(&words), erase(&period), erase(&padded)];
        // SAFETY: these are the entry's parameters, and it writes `words` words.
        unsafe { launch(stream, &self.fill, blocks, parameters) }
    }

    /// # Safety
    /// As for [`Stream::copy`], and the arguments are those of a [`Surround`](super::surround::Surround).
    pub(super) unsafe fn fill_around(
        &self,
        stream: &Stream,
        to: u64,
        rows: usize,
        numbers: &[u32; 9],
        pattern: &[u8; MOST_PATTERN_BYTES],
    ) -> Result<()> {
        // SAFETY: these are the entry's parameters, and it writes inside `rows` rows.
        unsafe {
            launch(stream, &self.fill_around, rows, [erase(&to), erase(numbers), erase(pattern)])
        }
    }

    /// Enqueues a copy of some bytes. After a kernel, it is over sooner than the driver's would be.
    ///
    /// # Safety
    /// As for [`Stream::copy`], and [`Gpu::copier`] accepted the arguments on the stream's GPU,
    /// which reaches both ranges.
    pub(super) unsafe fn copy(
        &self,
        stream: &Stream,
        from: u64,
        to: u64,
        bytes: usize,
    ) -> Result<()> {
        let words = bytes / WORD_BYTES;
        let parameters = [erase(&to), erase(&words), erase(&from)];
        // SAFETY: these are the entry's parameters, and it copies `words` words.
        unsafe { launch(stream, &self.copy, words.div_ceil(THREADS), parameters) }
    }
}

pub(super) fn erase<T>(parameter: &T) -> *mut c_void {
    from_ref(parameter).cast_mut().cast()
}

/// # Safety
/// The parameters are the function's, and its memory is as for [`Stream::copy`].
pub(super) unsafe fn launch<const N: usize>(
    stream: &Stream,
    function: &Handle<CUfunc_st>,
    blocks: usize,
    mut parameters: [*mut c_void; N],
) -> Result<()> {
    stream.gpu.bind()?;
    let (blocks, threads, stream) = (blocks as u32, THREADS as u32, stream.handle.0);
    let (parameters, extra) = (parameters.as_mut_ptr(), null_mut::<*mut c_void>());
    // SAFETY: passed on from the caller. The driver only reads the parameters.
    Ok(unsafe {
        call!(cuLaunchKernel(function.0, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, extra))
    }?)
}
