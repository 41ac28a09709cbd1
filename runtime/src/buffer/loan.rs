use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use crate::memory::{Address, Block, Location, Region, Storage};

/// The program's memory as a storage. Dropping this waits for the commands on it and refuses any
/// more. Safe code could leak it, so it must never be handed to the program.
pub(crate) struct Loan<'memory>(pub(crate) Region, PhantomData<&'memory ()>);

impl<'memory> Loan<'memory> {
    /// Nothing may write the region.
    pub(crate) fn shared<T>(elements: &'memory [T]) -> Self {
        Loan::new(Address::of(elements.as_ptr()), Layout::for_value(elements))
    }

    pub(crate) fn exclusive<T>(elements: &'memory mut [T]) -> Self {
        let layout = Layout::for_value(elements);
        Loan::new(Address::of(elements.as_mut_ptr()), layout)
    }

    /// The region must be overwritten before it is read.
    pub(crate) fn empty<T>(elements: &'memory mut [MaybeUninit<T>]) -> Self {
        Loan::exclusive(elements)
    }

    /// # Safety
    /// The host reaches that many bytes there, and they are borrowed for `'memory`.
    pub(crate) unsafe fn at(address: Address, layout: Layout) -> Self {
        Loan::new(address, layout)
    }

    fn new(address: Address, layout: Layout) -> Self {
        Loan(
            Storage::holding(layout, Location::Lent, Block::Lent(address)).into_region(),
            PhantomData,
        )
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        end_by_waiting(&self.0);
    }
}

/// Refuses any more commands on lent memory, and waits for those that it has.
pub(super) fn end_by_waiting(region: &Region) {
    region.storage.state.lock().expire();
    if let Err(error) = region.settle() {
        // Returning would let a command reach memory that the program may free.
        eprintln!("sikl: cannot give back borrowed memory: {error}");
        std::process::abort();
    }
}
