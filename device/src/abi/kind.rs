use super::{LocalArg, ValueArg};
use crate::{Id, NdItem};

/// Which argument a kernel's closure takes.
pub trait Kind: 'static {
    /// [`Id`], [`NdItem`] or [`TileId`](crate::TileId).
    type Item<'item>;
}

/// A launch over a plain range.
#[derive(Debug)]
pub struct RangeKind<const D: usize>;

impl<const D: usize> Kind for RangeKind<D> {
    type Item<'item> = Id<'item, D>;
}

/// A launch with work-groups.
#[derive(Debug)]
pub struct NdKind<const D: usize>;

impl<const D: usize> Kind for NdKind<D> {
    type Item<'item> = NdItem<'item, D>;
}

/// The kinds of launch in which one thread runs a work-item.
#[diagnostic::on_unimplemented(
    message = "a tile kernel can write only to tiles",
    label = "this kernel captures what its kind of launch cannot give it",
    note = "cells, reducers, scatters and a work-item's own elements need a launch over a range",
    note = "cut the buffer with `tiles_mut`, and write it by `out[t].store(tile)`"
)]
pub trait ByItems {}

#[diagnostic::do_not_recommend]
impl<const D: usize> ByItems for RangeKind<D> {}
#[diagnostic::do_not_recommend]
impl<const D: usize> ByItems for NdKind<D> {}

/// Captures that a launch of kind `K` can give its kernel.
#[diagnostic::on_unimplemented(
    message = "`Local` memory and a `GridBarrier` need a launch with work-groups",
    label = "this kernel captures what its kind of launch cannot give it",
    note = "launch over `NdRange::new(global, local)`"
)]
pub trait Suits<K> {}

impl<K> Suits<K> for () {}
impl<K, A: Suits<K>, B: Suits<K>> Suits<K> for (A, B) {}
impl<K, A: Suits<K>, const N: usize> Suits<K> for [A; N] {}
impl<K, T> Suits<K> for ValueArg<T> {}
#[diagnostic::do_not_recommend]
impl<T, const D: usize> Suits<NdKind<D>> for LocalArg<T> {}
