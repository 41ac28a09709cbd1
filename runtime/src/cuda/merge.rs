//! The kernels that add the copies of a grid to it, one for each kind of number.

use std::ffi::CString;
use std::sync::OnceLock;

use sikl_device::__private::Addends;

use super::builtins::{THREADS, erase, launch};
use super::driver::types::CUfunc_st;
use super::driver::{Handle, call};
use super::{Gpu, Stream};
use crate::Result;
use crate::error::error;

/// A thread has this many loads in flight.
pub(super) const COPIES_IN_A_STEP: usize = 16;
/// The size of a number, and whether it is a float.
const KINDS: [(usize, bool); 4] = [(4, false), (8, false), (4, true), (8, true)];

/// A thread for each element. It leaves one alone whose copies are all zero, which may be -0.
const TEMPLATE: &str = "
.version 6.3
.target sm_60
.address_size 64

.visible .entry sikl_merge(
	.param .u64 sikl_merge_to,
	.param .u64 sikl_merge_len,
	.param .u64 sikl_merge_from,
	.param .u64 sikl_merge_count,
	.param .u64 sikl_merge_stride
)
{
	.reg .pred %p<1>;
	.reg .b32 %r<3>;
	.reg .b64 %rd<6>;
	.reg .bBITS %v<2>;

	ld.param.u64 %rd0, [sikl_merge_to];
	ld.param.u64 %rd1, [sikl_merge_len];
	ld.param.u64 %rd2, [sikl_merge_from];
	ld.param.u64 %rd3, [sikl_merge_count];
	ld.param.u64 %rd4, [sikl_merge_stride];
	mov.u32 %r0, %tid.x;
	mov.u32 %r1, %ntid.x;
	mov.u32 %r2, %ctaid.x;
	mad.lo.u32 %r0, %r2, %r1, %r0;
	cvt.u64.u32 %rd5, %r0;
	setp.ge.u64 %p0, %rd5, %rd1;
	@%p0 bra DONE;
	mul.wide.u32 %rd5, %r0, BYTES;
	add.u64 %rd0, %rd0, %rd5;
	add.u64 %rd2, %rd2, %rd5;
	mov.bBITS %v0, 0;
NEXT:
LOADS
	sub.u64 %rd3, %rd3, STEP;
	setp.ne.u64 %p0, %rd3, 0;
	@%p0 bra NEXT;
	setp.eq.bBITS %p0, %v0, 0;
	@%p0 bra DONE;
	ld.global.bBITS %v1, [%rd0];
	add.KINDBITS %v0, %v0, %v1;
	st.global.bBITS [%rd0], %v0;
DONE:
	ret;
}
";

const LOAD: &str = "
	ld.global.bBITS %v1, [%rd2];
	add.KINDBITS %v0, %v0, %v1;
	add.u64 %rd2, %rd2, %rd4;";

pub(super) struct Merger(Handle<CUfunc_st>);

/// Each is loaded when it is first needed.
#[derive(Default)]
pub(super) struct Mergers([OnceLock<Option<Merger>>; KINDS.len()]);

impl Gpu {
    /// The kernel for these numbers. A scatter works without one, so it is no error if there is none.
    pub(super) fn merger(&self, addends: Addends) -> Option<&Merger> {
        let kind = KINDS.iter().position(|&kind| kind == (addends.bytes, addends.are_floats))?;
        self.mergers.0[kind].get_or_init(|| Merger::load(self, addends).ok()).as_ref()
    }
}

impl Merger {
    #[cold]
    fn load(gpu: &Gpu, addends: Addends) -> Result<Merger> {
        let ptx = TEMPLATE
            .replace("LOADS", &LOAD.repeat(COPIES_IN_A_STEP))
            .replace("STEP", &COPIES_IN_A_STEP.to_string())
            .replace("KIND", if addends.are_floats { "f" } else { "u" })
            .replace("BITS", &(8 * addends.bytes).to_string())
            .replace("BYTES", &addends.bytes.to_string());
        gpu.bind()?;
        let module =
            gpu.compile(&CString::new(ptx).map_err(|cause| error!(Backend, "{cause}"))?)?;
        let (mut function, name) = (Handle::null(), c"sikl_merge");
        // SAFETY: the module and the output are live, and the name is a C string.
        unsafe { call!(cuModuleGetFunction(&raw mut function.0, module, name.as_ptr())) }?;
        Ok(Merger(function))
    }

    /// Adds `count` arrays of `len` numbers, which are `stride` bytes apart, to the one at `to`.
    ///
    /// # Safety
    /// As for [`Stream::copy`]. `len` is not zero, and `count` is some whole steps.
    pub(super) unsafe fn enqueue(
        &self,
        stream: &Stream,
        (from, count, stride): (u64, usize, usize),
        to: u64,
        len: usize,
    ) -> Result<()> {
        let parameters = [erase(&to), erase(&len), erase(&from), erase(&count), erase(&stride)];
        // SAFETY: these are the entry's parameters, and it keeps to those arrays.
        unsafe { launch(stream, &self.0, len.div_ceil(THREADS), parameters) }
    }
}
