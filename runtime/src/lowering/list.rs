//! How kernels capture a slice or a `Vec` of buffers.

use std::alloc::Layout;
use std::sync::LazyLock;

use sikl_device::__private::{ListArg, Listable, Mode};

use super::{CallCapture, ReadCapture, WriteCapture};
use crate::memory::{Region, Storage};
use crate::schedule::{Access, List, Uses};

/// Holds the place of a list's table among the uses.
static NOTHING: LazyLock<Region> =
    LazyLock::new(|| Storage::unwritten(Layout::new::<()>()).into_region());

fn gather<'borrow, Member, A: Listable>(
    members: impl ExactSizeIterator<Item = Member>,
    uses: &mut Uses<'borrow>,
    capture: impl Fn(Member, &mut Uses<'borrow>) -> A,
) -> ListArg<A> {
    let (len, mut own, mut shapes) = (members.len(), Uses::default(), Vec::new());
    members.for_each(|member| shapes.extend(capture(member, &mut own).words()));
    uses.lists.push(List { position: uses.all.len(), members: own.all.into_vec(), shapes });
    uses.push(&NOTHING, Access::Read);
    ListArg::new(len)
}

macro_rules! lists {
    ($($list:ty),*) => {$(
        // SAFETY: each member records its one memory, of which the launch makes the table.
        #[diagnostic::do_not_recommend]
        unsafe impl<C: ReadCapture<Arg<false>: Listable>> ReadCapture for $list {
            type Arg<const OWN: bool> = ListArg<C::Arg<false>>;

            fn capture<'borrow, const OWN: bool>(&'borrow self, uses: &mut Uses<'borrow>) -> Self::Arg<OWN> {
                gather(self.iter(), uses, C::capture::<false>)
            }
        }

        // SAFETY: as above.
        #[diagnostic::do_not_recommend]
        unsafe impl<C: WriteCapture<Arg: Listable>> WriteCapture for $list {
            type Arg = ListArg<C::Arg>;

            fn capture<'borrow>(&'borrow mut self, uses: &mut Uses<'borrow>) -> Self::Arg {
                gather(self.iter_mut(), uses, C::capture)
            }
        }

        // SAFETY: as above, and the list is written only if `M` says so.
        #[diagnostic::do_not_recommend]
        unsafe impl<C: CallCapture<Arg<u8>: Listable>> CallCapture for $list {
            type Arg<M: Mode> = ListArg<C::Arg<u8>>;

            fn capture<'borrow, M: Mode>(&'borrow self, uses: &mut Uses<'borrow>) -> Self::Arg<M> {
                let list = gather(self.iter(), uses, C::capture::<u8>);
                let members = uses.lists.last_mut().into_iter().flat_map(|list| &mut list.members);
                members.for_each(|member| member.access = Access::of::<M>());
                list
            }
        }
    )*};
}

lists!([C], Vec<C>);
