//! The runtime's half of what `#[kernel]` expands to.
//!
//! `q.parallel_for(n, |i| c[i] = a[i] * k)` becomes, in outline:
//!
//! ```text
//! q.__parallel_for(
//!     n,
//!     Lowered::new(&SITE, PhantomData::<Marker<T>>, (write(&mut c), (read(&a), (copy(&k), ())))),
//!     |(c, (a, (k, ()))), i| c[i] = a[i] * k,
//! )
//! ```
//!
//! The closure captures nothing, so its type alone identifies the kernel and its instantiation.
//! A field that is read first goes through [`CopyOrBorrow`], and a capture that `cfg` leaves unused is `()`.

mod called;
mod capture;
mod derived;
mod list;
mod place;
mod registry;

use std::marker::PhantomData;

pub use called::{BorrowPlace, CallCapture, InsideKernel, Key, Pick, PickId, PickKey, Tag};
pub(crate) use called::{captures_as_owner, indexed_in_kernels};
pub use capture::{Captures, ReadCapture, WriteCapture};
pub use derived::{Derived, LentAs, MutableSelf, lend_as};
pub use place::{
    Capture, CaptureOwned, CaptureReference, CaptureWritten, CopyOrBorrow, Place, Reborrow,
    WrittenPlace, copy_field, copy_into_closure, field,
};
pub(crate) use registry::{__sikl_instance, find_image, is_cpu_only};
pub use registry::{
    Image, Module, PROBE_SITE, Site, Target, register, register_cpu_only, show_marked_closure,
};

use crate::__private::Uses;

/// The captures of one launch, and where it stands in the source. `G` lists the generic arguments
/// of the enclosing function for the builder.
pub struct Lowered<'borrow, G, A> {
    pub(crate) site: &'static Site,
    pub(crate) args: A,
    /// The buffers behind `args`, in the order of their pointers.
    pub(crate) uses: Uses<'borrow>,
    _generics: PhantomData<G>,
}

impl<'borrow, G, A> Lowered<'borrow, G, A> {
    /// Gathers the captures.
    #[inline]
    pub fn new(
        site: &'static Site,
        _generics: PhantomData<G>,
        captures: impl Captures<'borrow, Arg = A>,
    ) -> Self {
        let mut uses = Uses::default();
        let args = captures.gather(&mut uses);
        // These take no pointer of their own, so they come after all that do.
        uses.lists.iter().for_each(|list| uses.all.extend_from_slice(&list.members));
        Lowered { site, args, uses, _generics }
    }

    /// The same, for uses that live less long to be added. A `SmallVec` is not covariant.
    pub(crate) fn shortened<'short>(self) -> Lowered<'short, G, A>
    where
        'borrow: 'short,
    {
        let Lowered { site, args, uses: Uses { all, lists, tiled }, _generics } = self;
        let uses = Uses { all: all.iter().copied().collect(), lists, tiled };
        Lowered { site, args, uses, _generics }
    }
}
