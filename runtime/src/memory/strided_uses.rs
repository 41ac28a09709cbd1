//! The commands that use strided views of a storage. Those on disjoint elements need no order.

use std::ops::Range;
use std::sync::Arc;

use super::footprint::Footprint;
use super::{Region, Strides, overlap};
use crate::schedule::Point;

/// Each new command is compared with all, so beyond this many they are merged.
const MOST_USES: usize = 64;

#[derive(Default)]
pub(super) struct StridedUses(Vec<StridedUse>);

struct StridedUse {
    bytes: Range<usize>,
    /// `None` stands for all of the bytes.
    strides: Option<Arc<Strides>>,
    writes: bool,
    /// The last such use on its stream.
    point: Point,
}

impl StridedUses {
    #[inline]
    pub(super) fn all(&self) -> impl Iterator<Item = &Point> {
        self.0.iter().map(|used| &used.point)
    }

    /// Those that a transfer of `bytes` must follow.
    pub(super) fn within_reach_of(&self, bytes: &Range<usize>) -> impl Iterator<Item = &Point> {
        self.0.iter().filter(|used| overlap(&used.bytes, bytes)).map(|used| &used.point)
    }

    /// Those that a use of `region` must follow.
    #[inline]
    pub(super) fn conflicting(
        &self,
        region: &Region,
        writes: bool,
    ) -> impl Iterator<Item = &Point> {
        let conflicts = move |used: &&StridedUse| {
            let meets = |strides| Footprint::from(strides).may_overlap(region.footprint());
            (writes || used.writes)
                && overlap(&used.bytes, &region.bytes)
                && used.strides.as_deref().is_none_or(meets)
        };
        self.0.iter().filter(conflicts).map(|used| &used.point)
    }

    pub(super) fn add(&mut self, region: &Region, writes: bool, point: &Point) {
        let (bytes, strides) = (region.bytes.clone(), region.strides.clone());
        self.0.retain(|used| used.point.still_matters());
        if self.0.len() >= MOST_USES {
            for used in std::mem::take(&mut self.0) {
                self.merge(StridedUse { strides: None, ..used });
            }
        }
        self.merge(StridedUse { bytes, strides, writes, point: point.clone() });
    }

    fn merge(&mut self, new: StridedUse) {
        let is_alike = |old: &&mut StridedUse| {
            old.point.shares_stream(&new.point)
                && (old.writes, &old.strides) == (new.writes, &new.strides)
        };
        let Some(old) = self.0.iter_mut().find(is_alike) else { return self.0.push(new) };
        old.bytes = old.bytes.start.min(new.bytes.start)..old.bytes.end.max(new.bytes.end);
        old.point.advance_to(&new.point);
    }
}
