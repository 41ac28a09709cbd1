//! A checked launch as the bytes of its parameters.

use std::alloc::Layout;
use std::cell::Cell;
use std::ffi::c_void;
use std::mem::{MaybeUninit, offset_of};
use std::sync::Arc;

use sikl_device::__private::{Arg, FaultRecord, Geometry, Header, Params, TiledParameter, product};
use smallvec::SmallVec;

use super::copies::Merges;
use super::driver::call;
use super::driver::types::{
    CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, CUlaunchAttribute_st, CUlaunchConfig_st,
};
use super::plan::{self, Captures, Overwrites, Plan, Planned, Request};
use super::surround::Surround;
use super::{Allocation, Gpu, Slot, Stream};
use crate::lowering::Image;
use crate::memory::{Address, Pattern};
use crate::{Error, Result};

thread_local! {
    /// Those of the last launch that was issued, so that the next writes to memory that is in cache.
    static SPARE: Cell<Option<Box<Arguments>>> = const { Cell::new(None) };
}

/// A launch that is ready for a stream.
pub(crate) struct Launch {
    pub(crate) image: &'static Image,
    dimensions: u8,
    local_bytes: u32,
    planned: Planned,
    /// Whether it is part of a graph.
    is_recorded: bool,
    waits_for_grid: bool,
    /// The driver copies them, so they go once the launch is issued.
    arguments: Option<Box<Arguments>>,
    extras: Option<Box<Extras>>,
}

/// What few launches have.
#[derive(Default)]
pub(crate) struct Extras {
    /// The tables of its lists, and the captures if they are too large to be a parameter.
    pub(crate) kept: Vec<Arc<Allocation>>,
    /// Set if some pointers lead to copies of a scatter's grid.
    pub(crate) merges: Option<Merges>,
    /// Each takes the place of the pointer with its number.
    pub(crate) tiled: Vec<(usize, TiledParameter)>,
}

#[derive(Default)]
pub(crate) struct Arguments {
    /// A `Params`. Its padding is not initialised, nor its header before the launch is issued.
    params: Vec<MaybeUninit<u64>>,
    pub(crate) pointers: Vec<u64>,
    /// The fills that come first.
    surrounds: Vec<Surround>,
}

impl Arguments {
    #[inline]
    pub(crate) fn new(addresses: &[Address]) -> Box<Arguments> {
        let mut arguments = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_default();
        arguments.surrounds.clear();
        arguments.pointers.clear();
        arguments.pointers.extend(addresses.iter().map(|address| address.value));
        arguments
    }

    #[inline]
    fn set_captures<A: Copy>(&mut self, args: &A) {
        let words = size_of::<Params<A>>().div_ceil(size_of::<u64>());
        self.params.resize(words, MaybeUninit::uninit());
        // SAFETY: the words are at least as large as the `Params`.
        unsafe {
            let place = self.params.as_mut_ptr().byte_add(offset_of!(Params<A>, args));
            place.cast::<A>().write_unaligned(*args);
        }
    }
}

// `enqueue` stores the header at the start, and the fault slot in the first word.
const _: () = assert!(offset_of!(Params<()>, header) == 0 && offset_of!(Header, fault_slot) == 0);

#[derive(Clone, Copy)]
enum Start {
    Plain,
    /// While the kernel before it ends.
    Overlapping,
    /// With all its blocks at once. The driver refuses more than can be resident.
    Cooperative,
}

/// # Safety
/// The parameters are the function's, and it waits for the kernel before it if it is overlapping.
#[inline]
unsafe fn start(
    plan: &Plan,
    local_bytes: u32,
    stream: &Stream,
    parameters: *mut *mut c_void,
    how: Start,
) -> Result<()> {
    static OVERLAP: CUlaunchAttribute_st = CUlaunchAttribute_st {
        id: CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        value: [1, 0, 0, 0, 0, 0, 0, 0],
    };
    let Geometry { grid, block, .. } = *plan.geometry();
    let (function, stream, extra) =
        (plan.function.handle.0, stream.handle.0, std::ptr::null_mut::<*mut c_void>());
    let (attributes, attribute_count) = (&raw const OVERLAP, 1);
    let config =
        CUlaunchConfig_st { grid, block, local_bytes, stream, attributes, attribute_count };
    let ([x, y, z], [width, height, depth]) = (grid, block);
    // SAFETY: passed on from the caller. The driver only reads the configuration.
    Ok(unsafe {
        match how {
            Start::Cooperative => call!(cuLaunchCooperativeKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                local_bytes,
                stream,
                parameters
            )),
            Start::Overlapping => {
                call!(cuLaunchKernelEx(&raw const config, function, parameters, extra))
            }
            Start::Plain => call!(cuLaunchKernel(
                function,
                x,
                y,
                z,
                width,
                height,
                depth,
                local_bytes,
                stream,
                parameters,
                extra
            )),
        }
    }?)
}

impl Launch {
    /// Plans a launch that is not empty and is within the device's limits. `None` means that it
    /// must first be [prepared](super::prepare).
    #[inline]
    pub(crate) fn plan<A: Arg>(
        gpu: &'static Gpu,
        image: &'static Image,
        request: &Request,
        args: &A,
        (mut arguments, mut extras): (Box<Arguments>, Option<Box<Extras>>),
        is_recorded: bool,
    ) -> Result<Option<Launch>> {
        let ready = plan::ready(gpu, image, request, Captures::of(args), is_recorded);
        let Some(planned) = ready else { return Ok(None) };
        planned.plan.function.allow_local_bytes(gpu, request.local_bytes as usize)?;
        if Params::<A>::INDIRECT {
            let source = std::ptr::from_ref(args).cast();
            // SAFETY: the layout is that of `args`.
            let copy = unsafe { Allocation::with_copy_of(gpu, source, Layout::new::<A>()) }?;
            arguments.pointers.push(copy.address());
            extras.get_or_insert_default().kept.push(Arc::new(copy));
            arguments.set_captures(&());
        } else {
            arguments.set_captures(args);
        }
        let (dimensions, local_bytes, arguments) =
            (request.dimensions, request.local_bytes, Some(arguments));
        Ok(Some(Launch {
            image,
            dimensions,
            local_bytes,
            planned,
            is_recorded,
            waits_for_grid: A::WAITS_FOR_GRID,
            arguments,
            extras,
        }))
    }

    /// Whether the launch can do without the old `bytes` of its buffer number `index`. If the buffer is
    /// still to get its `first_value`, the launch may take on giving it to the part that it leaves.
    pub(crate) fn takes_over(
        &mut self,
        gpu: &'static Gpu,
        index: usize,
        bytes: usize,
        first_value: Option<&Pattern>,
    ) -> bool {
        let Some(Overwrites { sizes, ids, shape }) = self.planned.plan.overwrites else {
            return false;
        };
        let (size, arguments) =
            (sizes.get(index).copied().unwrap_or(0), self.arguments.as_deref_mut());
        let surround = || {
            let (shape, arguments) = (shape.filter(|it| product(*it) * size == bytes)?, arguments?);
            let array = (arguments.pointers[index], shape, size);
            let is_most = 2 * ids.len() > product(shape);
            arguments.surrounds.push(Surround::new(
                gpu,
                array,
                ids,
                first_value.filter(|_| is_most)?,
            )?);
            Some(())
        };
        // No two work-items have the same element, and each has one.
        ids.len().checked_mul(size) == Some(bytes) || surround().is_some()
    }

    /// The most commands to have in flight with it, while its plan may still get better.
    #[inline]
    pub(crate) fn pace(&self) -> Option<u64> {
        self.planned.pace()
    }

    /// Whether its time decides the plans of later launches, once it has retired.
    #[inline]
    pub(crate) fn is_trial(&self) -> bool {
        self.planned.trial.is_some()
    }

    /// Lets go of what only [`Launch::enqueue`] needs.
    #[inline]
    pub(crate) fn mark_issued(&mut self) {
        // A thread that is ending just frees them.
        let _ = SPARE.try_with(|spare| spare.set(self.arguments.take()));
    }

    /// # Safety
    /// Until the kernel is over, this launch and `slot` stay alive, and its buffers stay valid and
    /// free of conflicting use.
    #[inline]
    pub(crate) unsafe fn enqueue(&mut self, stream: &Stream, slot: Slot<'_>) -> Result<()> {
        stream.gpu.bind()?;
        let arguments = self.arguments.as_deref_mut().expect("a command is issued once");
        let Arguments { params, pointers, surrounds } = arguments;
        if self.planned.decide() {
            self.planned.plan.function.allow_local_bytes(stream.gpu, self.local_bytes as usize)?;
        }
        let Planned { plan, trial, .. } = &mut self.planned;
        // SAFETY: the words hold a `Params`, which starts with its header.
        unsafe { params.as_mut_ptr().cast::<Header>().write_unaligned(plan.geometry().header) };
        // SAFETY: each fills a buffer that the launch writes.
        surrounds.iter().try_for_each(|surround| unsafe { surround.enqueue(stream) })?;
        params[0] = MaybeUninit::new(slot.address());
        let mut parameters = SmallVec::<[*mut c_void; 16]>::new();
        parameters.push(params.as_mut_ptr().cast());
        pointers.iter_mut().for_each(|pointer| parameters.push(std::ptr::from_mut(pointer).cast()));
        for (position, tiled) in self.extras.iter_mut().flat_map(|extras| &mut extras.tiled) {
            parameters[1 + *position] = std::ptr::from_mut(tiled).cast();
        }
        let how = if self.waits_for_grid {
            // SAFETY: the slot is this launch's.
            unsafe { slot.reset_grid_barrier(stream) }?;
            Start::Cooperative
        } else if !self.is_recorded && plan.function.may_overlap {
            Start::Overlapping
        } else {
            Start::Plain
        };
        let parameters = parameters.as_mut_ptr();
        // SAFETY: the parameters are those that the builder gave the entry, and the driver copies
        // them before it returns. The caller vouches for the memory.
        let launch = || unsafe { start(plan, self.local_bytes, stream, parameters, how) };
        let mut launch = || match trial {
            Some(trial) => trial.around(stream, launch),
            None => launch(),
        };
        match self.extras.as_ref().and_then(|extras| extras.merges.as_ref()) {
            // SAFETY: the launch writes the grids, and it or its command keeps the copies.
            Some(merges) => unsafe { merges.around(stream, launch) },
            None => launch(),
        }
    }

    /// Flushes what the kernel printed, and returns its panic if it had one.
    ///
    /// # Safety
    /// The kernel was enqueued with `slot` and is over, and no other thread takes from the slot.
    #[inline]
    pub(crate) unsafe fn finish(&self, slot: Slot<'_>) -> Option<Error> {
        if self.image.prints {
            // SAFETY: a null stream means all of C's streams, where the driver writes.
            unsafe { libc::fflush(std::ptr::null_mut()) };
        }
        // SAFETY: passed on from the caller.
        let panic = unsafe { slot.take(|record| self.panic(record)) };
        self.planned.trial.as_ref().filter(|_| panic.is_none()).inspect(|trial| trial.finish());
        panic
    }

    #[cold]
    fn panic(&self, record: &FaultRecord) -> Error {
        fn id<const D: usize>(plan: &Plan, record: &FaultRecord) -> Vec<usize> {
            let (geometry, lane) = (plan.geometry(), record.lane as usize);
            let id = match plan.sweep() {
                Some(sweep) => sweep.work_item(geometry, (record.block[0], record.thread[0]), lane),
                None => geometry.work_item::<D>(record.block, record.thread, lane),
            };
            id.map(Vec::from).unwrap_or_default()
        }
        let id = [id::<1>, id::<2>, id::<3>, id::<4>, id::<5>, id::<6>]
            [usize::from(self.dimensions) - 1];
        Error::kernel_panic(
            record.file(),
            record.line,
            &id(&self.planned.plan, record),
            record.message(),
        )
    }
}
