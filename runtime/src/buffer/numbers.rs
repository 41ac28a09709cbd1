//! Offsets and permutations: lists of numbers that are checked once, and can never change.

use std::ops::Deref;

use sikl_device::__private::ReadArg;

use crate::cuda::{self, Rule};
use crate::error::require;
use crate::lowering::ReadCapture;
use crate::memory::Address;
use crate::schedule::{Access, Placement, Use, Uses};
use crate::trace::Category;
use crate::{Buffer, Integer, Queue, Result};

/// Where each [segment](Buffer::segments) of a buffer starts, and where the last one ends: the row
/// pointers of a CSR matrix. Kernels can also read it as a buffer.
#[derive(Debug)]
pub struct Offsets<N = u32> {
    numbers: Buffer<N>,
    pub(super) end: usize,
}

/// Each number below some length once, which gives each work-item [an element](Buffer::permuted).
/// Kernels can also read it as a buffer.
#[derive(Debug)]
pub struct Permutation<N = u32> {
    numbers: Buffer<N>,
}

impl<N: Integer> Offsets<N> {
    /// Copies `offsets` and checks them on the queue's device, and waits for that. There is one more
    /// than there are segments. It is an error if one is negative, or less than the one before.
    pub fn new(queue: &Queue, offsets: &Buffer<N>) -> Result<Self> {
        require!(
            !offsets.is_empty(),
            "there are no offsets: even no segments have one, for their end"
        );
        let numbers = checked_copy(queue, offsets, Rule::Rising)?;
        let end = numbers.slice(numbers.len() - 1..)?.to_vec()?[0].into_index();
        Ok(Offsets { numbers, end })
    }
}

impl<N: Integer> Permutation<N> {
    /// Copies `indices` and checks them on the queue's device, and waits for that. It is an error if
    /// one is repeated, or is not an index of the buffer itself.
    pub fn new(queue: &Queue, indices: &Buffer<N>) -> Result<Self> {
        Ok(Permutation { numbers: checked_copy(queue, indices, Rule::Distinct)? })
    }
}

fn checked_copy<N: Integer>(queue: &Queue, source: &Buffer<N>, rule: Rule) -> Result<Buffer<N>> {
    queue.check_not_recording("the check of offsets or of a permutation")?;
    // SAFETY: any bits are an integer.
    let mut copy = unsafe { Buffer::unwritten(source.shape) }?;
    queue.copy(source, &mut copy)?;
    let suits_gpu = queue.device().open()?.is_some() && size_of::<N>() <= 8 && !copy.is_empty();
    if !(suits_gpu && holds_on_gpu(queue, &copy, rule)?) {
        check_on_host(&copy.read()?, rule)?;
    }
    Ok(copy)
}

/// For a GPU's queue, and some numbers of at most 8 bytes.
fn holds_on_gpu<N: Integer>(queue: &Queue, numbers: &Buffer<N>, rule: Rule) -> Result<bool> {
    let (count, size) = (numbers.len(), size_of::<N>());
    let largest = u64::MAX >> (64 - 8 * size + usize::from(N::IS_SIGNED));
    let marks = Buffer::filled(rule.marks(count), 0u32)?;
    let uses = [(&numbers.region, Access::Read), (&marks.region, Access::Write)]
        .map(|(region, access)| Use { region, access, placement: Placement::Device });
    let check = move |at: &[Address], stream: Option<&cuda::Stream>| {
        let stream = stream.expect("a GPU's queue has a stream");
        // SAFETY: these are the addresses of that many numbers and marks.
        unsafe { stream.check_numbers((at[0].value, count, size), (rule, largest), at[1].value) }
    };
    // SAFETY: the check only reads the numbers, and writes words to the marks.
    unsafe { queue.submit_foreign("check of numbers", Category::Kernel, &uses, check) }?;
    Ok(marks.slice(..1)?.to_vec()?[0] == 0)
}

/// This also words what a GPU has found.
fn check_on_host<N: Integer>(numbers: &[N], rule: Rule) -> Result<()> {
    let (len, mut is_taken) = (numbers.len(), Vec::new());
    is_taken.resize(if rule == Rule::Distinct { len } else { 0 }, false);
    for (at, &number) in numbers.iter().enumerate() {
        let index = number.into_index();
        if rule == Rule::Rising {
            let before = numbers[at.saturating_sub(1)];
            require!(
                number >= before,
                "the offsets fall from {before} to {number} at position {at}"
            );
            require!(
                !N::IS_SIGNED || index <= isize::MAX as usize,
                "the offset {number} at position {at} is not an index"
            );
            continue;
        }
        require!(
            index < len,
            "the index {number} at position {at} of a permutation is not within 0..{len}"
        );
        require!(
            !std::mem::replace(&mut is_taken[index], true),
            "the index {number} is repeated at positions {} and {at} of a permutation",
            numbers.iter().take_while(|&&other| other != number).count()
        );
    }
    Ok(())
}

macro_rules! readable {
    ($($numbers:ident),*) => {$(
        impl<N> Deref for $numbers<N> {
            type Target = Buffer<N>;

            fn deref(&self) -> &Buffer<N> {
                &self.numbers
            }
        }

        // SAFETY: it is the buffer's capture.
        #[diagnostic::do_not_recommend]
        unsafe impl<N: Integer> ReadCapture for $numbers<N> {
            type Arg<const OWN: bool> = ReadArg<N, 1, OWN>;

            #[inline]
            fn capture<'borrow, const OWN: bool>(&'borrow self, uses: &mut Uses<'borrow>) -> Self::Arg<OWN> {
                self.numbers.capture(uses)
            }
        }
    )*};
}

readable!(Offsets, Permutation);
