//! A barrier over all work-groups, as a kernel sees it.

use core::marker::PhantomData;

use crate::NdItem;
use crate::abi::{Arg, Cursor, NdKind, Open, Pointers, Suits, product};

/// A `GridBarrier` as a kernel sees it.
#[derive(Clone, Copy, Debug)]
pub struct GridBarrierView<'item>(PhantomData<*const &'item ()>);

impl GridBarrierView<'_> {
    /// Waits for every item of the launch that has not returned. What any item wrote to cells
    /// before the barrier is visible to all after it.
    ///
    /// It ends the caller if the launch has panicked.
    #[inline(always)]
    #[track_caller]
    pub fn wait<const D: usize>(&self, item: NdItem<'_, D>) {
        let group = item.group();
        // SAFETY: only a launch that captures the barrier makes this view.
        unsafe { group.peers.grid_barrier(group.rank, product(item.group_range())) }
    }
}

impl Open for GridBarrierView<'_> {
    type Output = Self;

    #[inline(always)]
    fn open(self) -> Self {
        self
    }
}

/// The capture behind a [`GridBarrierView`].
#[derive(Clone, Copy, Debug)]
pub struct GridBarrierArg;

#[diagnostic::do_not_recommend]
impl<const D: usize> Suits<NdKind<D>> for GridBarrierArg {}

// SAFETY: the view reaches only the memory that `WAITS_FOR_GRID` makes the launch reserve.
unsafe impl Arg for GridBarrierArg {
    type Bound<'item> = GridBarrierView<'item>;
    type State = ();
    const LAYOUT: u64 = 0;
    const POINTERS: &'static Pointers = &Pointers::None;
    const WAITS_FOR_GRID: bool = true;

    #[inline(always)]
    unsafe fn begin<const D: usize>(&self, _: &mut Cursor<'_, D>) {}

    #[inline(always)]
    unsafe fn bind<'item, const D: usize>(
        &'item self,
        _: &'item mut (),
        _: &mut Cursor<'_, D>,
    ) -> GridBarrierView<'item> {
        GridBarrierView(PhantomData)
    }

    #[inline(always)]
    unsafe fn end<const D: usize>(&self, _: &mut (), _: &mut Cursor<'_, D>) {}
}
