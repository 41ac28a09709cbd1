//! The buffers of one call: those over its arrays, and those that it returns.

use std::array::from_fn;
use std::sync::Arc;

use smallvec::SmallVec;

use super::arguments::Arrays;
use super::array::Memory;
use super::dtype::Dtype;
use super::imported::Imported;
use super::signature::{ArrayType, Function};
use crate::buffer::{StreamLoan, layout_of};
use crate::error::{error, require};
use crate::memory::{Address, Location, Region};
use crate::schedule::{Access, Placement, StridedTransfer, Use};
use crate::{Buffer, Element, Queue, Result};

/// A copy that is still to be made.
type Deferred = Box<dyn FnOnce(&Queue) -> Result<()>>;

#[allow(unreachable_pub, reason = "public traits' methods take it")]
pub struct Frame<'call> {
    function: &'static Function,
    queue: &'call Queue,
    arrays: &'call Arrays,
    /// What each parameter that may be written was given.
    outputs: SmallVec<[(usize, Region); 4]>,
    /// Into buffers that the function swapped away.
    swaps: Vec<Deferred>,
    /// From the copies of reversed arrays, after the swaps.
    reversals: Vec<Deferred>,
    pub(super) results: Vec<Arc<Memory>>,
    loan: &'call mut StreamLoan,
}

impl<'call> Frame<'call> {
    /// # Safety
    /// The arrays have been [checked](Arrays::check), are on the queue's device,
    /// and are lent in the order of its stream for as long as `loan`, which is the queue's.
    pub(super) unsafe fn new(
        function: &'static Function,
        queue: &'call Queue,
        arrays: &'call Arrays,
        loan: &'call mut StreamLoan,
    ) -> Self {
        let (outputs, swaps, reversals, results) = Default::default();
        Frame { function, queue, arrays, outputs, swaps, reversals, results, loan }
    }

    /// A buffer over the array of parameter `index`, which is lent once.
    pub(super) fn lend<T: Dtype, const D: usize>(
        &mut self,
        index: usize,
        writes: bool,
    ) -> Result<Buffer<T, D>> {
        let array = self.arrays.all.iter().find(|(it, _)| *it == index).map(|(_, array)| array);
        let array = array.filter(|it| it.kind == ArrayType { dtype: T::DTYPE, rank: D });
        let array = array.ok_or_else(|| {
            error!(InvalidInput, "argument '{}' is missing", self.function.parameters[index])
        })?;
        let (shape, strides) = (from_fn(|d| array.shape[d]), from_fn(|d| array.strides[d]));
        layout_of::<T, D>(shape)?;
        // SAFETY: the span has `T`s at those strides, and the view reaches nothing else of it.
        let mut buffer = unsafe {
            let span = self.loan.lend(array.address, layout_of::<T, 1>([array.span])?);
            match array.is_dense {
                true => Buffer::of_region(span, shape),
                false => Buffer::<T>::of_region(span, [array.span]).view(0, shape, strides),
            }
        };
        if array.is_reversed.contains(&true) {
            buffer = self.in_rising_order(buffer, array, writes)?;
        }
        if writes {
            self.outputs.push((index, buffer.region.clone()));
        }
        Ok(buffer)
    }

    /// A buffer's strides have no sign, so it gets a copy of an array that has a negative one.
    #[cold]
    fn in_rising_order<T: Element, const D: usize>(
        &mut self,
        view: Buffer<T, D>,
        array: &Imported,
        writes: bool,
    ) -> Result<Buffer<T, D>> {
        let (mut strides, mut first) = (array.footprint(), 0);
        for (axis, _) in strides.axes.iter_mut().zip(array.is_reversed).filter(|(_, it)| *it) {
            first += (axis.len - 1) * axis.stride;
            axis.stride = axis.stride.wrapping_neg();
        }
        // SAFETY: the first transfer fills it.
        let packed = unsafe { Buffer::<T, D>::unwritten(view.shape()) }?;
        let (own, gpu) = (packed.region.clone(), self.queue.device().open()?);
        let transfer = move |queue: &Queue, is_back: bool| {
            let access = if is_back {
                [Access::Write, Access::Read]
            } else {
                [Access::Read, Access::Overwrite]
            };
            let uses = [(&view.region, access[0]), (&own, access[1])];
            let uses =
                uses.map(|(region, access)| Use { region, access, placement: Placement::InPlace });
            let copy = &mut |at: &[Address]| {
                let (array, own) = ((at[0].add(first), Some(&strides)), (at[1], None));
                let (from, to) = if is_back { (own, array) } else { (array, own) };
                Ok(StridedTransfer::copy(from, to, gpu).expect("one side has strides"))
            };
            // SAFETY: from `first` on, those strides lead to the view's elements, and the copy has as many.
            unsafe { queue.submit(&uses, copy) }.map(drop)
        };
        transfer(self.queue, false)?;
        if writes {
            self.reversals.push(Box::new(move |queue| transfer(queue, true)));
        }
        Ok(packed)
    }

    /// Sees to it that the array of parameter `index` ends as `buffer`. That is another buffer than
    /// it was given if the function has swapped them, as a solver does after each step.
    #[inline]
    pub(super) fn take_back<T: Element, const D: usize>(
        &mut self,
        index: usize,
        buffer: &Buffer<T, D>,
    ) -> Result<()> {
        let Some((_, given)) = self.outputs.iter().find(|(it, _)| *it == index) else {
            return Ok(());
        };
        let array = self.arrays.all.iter().find(|(it, _)| *it == index);
        let shape: [usize; D] = from_fn(|d| array.map_or(0, |(_, array)| array.shape[d]));
        let (now, name) = (&buffer.region, self.function.parameters[index]);
        require!(
            buffer.shape() == shape,
            "argument '{name}' was replaced by a buffer of the shape {:?}",
            buffer.shape()
        );
        if now.storage.id == given.storage.id
            && now.bytes == given.bytes
            && now.strides == given.strides
        {
            return Ok(());
        }
        // SAFETY: both regions are those of buffers of this type and shape.
        let (source, mut target) = unsafe {
            (
                Buffer::<T, D>::of_region(now.clone(), shape),
                Buffer::<T, D>::of_region(given.clone(), shape),
            )
        };
        // It may be the target of another of these copies.
        let source = if self.is_output(now) { self.copy_of(&source)? } else { source };
        self.swaps.push(Box::new(move |queue| queue.copy(&source, &mut target).map(drop)));
        Ok(())
    }

    fn is_output(&self, region: &Region) -> bool {
        self.outputs.iter().any(|(_, given)| given.storage.id == region.storage.id)
    }

    fn copy_of<T: Element, const D: usize>(&self, buffer: &Buffer<T, D>) -> Result<Buffer<T, D>> {
        // SAFETY: the copy fills it.
        let mut copy = unsafe { Buffer::<T, D>::unwritten(buffer.shape()) }?;
        self.queue.copy(buffer, &mut copy).map(|_| copy)
    }

    /// Whether it is dense, is Sikl's own memory, and can be reached in no other way.
    fn is_alone(&self, region @ Region { storage, strides, .. }: &Region) -> bool {
        // A recording has handles too, and a capture counts them when it ends.
        (storage.handles() == 1 || self.queue.is_recording() && !self.is_output(region))
            && strides.is_none()
            && storage
                .state
                .lock()
                .locations()
                .all(|it| !matches!(it, Location::Lent | Location::Unified))
    }

    /// Brings `buffer` to the queue's device, for Python to keep.
    pub(super) fn give<T: Dtype, const D: usize>(
        &mut self,
        buffer: Buffer<T, D>,
    ) -> Result<Arc<Memory>> {
        let buffer = if self.is_alone(&buffer.region) { buffer } else { self.copy_of(&buffer)? };
        let all =
            Use { region: &buffer.region, access: Access::Write, placement: Placement::Device };
        let address = self.queue.touch(all, "return to Python")?;
        let (shape, device) = (buffer.shape().into(), self.queue.device());
        // SAFETY: the region's copy on that device is at that address, and has those elements.
        let memory = Arc::new(unsafe {
            Memory::new(buffer.region, device, address, T::DTYPE, shape, self.arrays.library)
        });
        self.results.push(memory.clone());
        Ok(memory)
    }

    /// Makes the copies that give the arrays their results.
    #[inline]
    pub(super) fn write_back(&mut self) -> Result<()> {
        self.swaps.drain(..).chain(self.reversals.drain(..)).try_for_each(|copy| copy(self.queue))
    }
}
