//! Tracks each range of a storage: which copies are current, and which commands touch it.
//!
//! A storage starts as one segment. Using a part splits it, and a write joins what it covers.
//! The uses of strided views are kept apart from the segments, since their bytes interleave.

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::strided_uses::StridedUses;
use super::{Location, Region};
use crate::Result;
use crate::schedule::{Point, Stream};

/// Disjoint segments, in order, that cover the storage.
pub(crate) struct Segments(SmallVec<[Segment; 1]>, StridedUses);

#[derive(Clone)]
struct Segment {
    bytes: Range<usize>,
    /// The current copies. There are none before the first use, or after a discard.
    copies: SmallVec<[Copy; 2]>,
    /// The other commands that a write must follow: at most one for each stream.
    readers: SmallVec<[Point; 1]>,
    is_discarded: bool,
    /// Whether these values have been copied to a GPU that did not keep them.
    was_sent: bool,
}

#[derive(Clone)]
struct Copy {
    location: Location,
    /// The command that makes it current.
    ready: Option<Point>,
}

/// What must happen before a segment can be read at some location.
pub(crate) enum Need {
    Transfer {
        from: Location,
    },
    /// It has never been used, and must get the storage's first value.
    FirstValue,
    /// It was discarded, so whatever is at the location will do.
    Claim,
}

impl Segment {
    #[inline]
    fn copy_at(&self, location: Location) -> Option<&Copy> {
        self.copies.iter().find(|copy| copy.location == location)
    }

    /// The copy that a read at `location` gets its data from.
    #[inline]
    fn source(&self, location: Location) -> Option<&Copy> {
        self.copy_at(location).or(self.copies.first())
    }

    #[inline]
    fn users(&self) -> impl Iterator<Item = &Point> {
        self.copies.iter().filter_map(|copy| copy.ready.as_ref()).chain(&self.readers)
    }

    #[inline]
    fn add_reader(&mut self, point: &Point) {
        match self.readers.iter_mut().find(|reader| reader.shares_stream(point)) {
            Some(reader) => reader.advance_to(point),
            None => {
                self.readers.retain(|reader| reader.still_matters());
                self.readers.push(point.clone());
            }
        }
    }
}

impl Segments {
    /// `current` is the first copy, and the command that makes it current.
    #[inline]
    pub(super) fn new(len: usize, current: Option<(Location, Option<Point>)>) -> Segments {
        let copies =
            current.map_or(smallvec![], |(location, ready)| smallvec![Copy { location, ready }]);
        Segments(
            smallvec![Segment {
                bytes: 0..len,
                copies,
                readers: smallvec![],
                is_discarded: false,
                was_sent: false,
            }],
            StridedUses::default(),
        )
    }

    /// The segments that overlap `bytes`, which is not empty.
    #[inline]
    fn overlapping(&self, bytes: &Range<usize>) -> Range<usize> {
        if self.0.len() == 1 {
            return 0..1;
        }
        let first = self.0.partition_point(|segment| segment.bytes.end <= bytes.start);
        first..self.0.partition_point(|segment| segment.bytes.start < bytes.end)
    }

    /// Splits segments so that some cover exactly `bytes`.
    #[inline]
    fn isolate(&mut self, bytes: &Range<usize>) -> Range<usize> {
        match &self.0[..] {
            [only] if only.bytes == *bytes => 0..1,
            _ => self.isolate_part(bytes),
        }
    }

    fn isolate_part(&mut self, bytes: &Range<usize>) -> Range<usize> {
        let Range { mut start, mut end } = self.overlapping(bytes);
        if self.0[start].bytes.start < bytes.start {
            self.split(start, bytes.start);
            (start, end) = (start + 1, end + 1);
        }
        if bytes.end < self.0[end - 1].bytes.end {
            self.split(end - 1, bytes.end);
        }
        start..end
    }

    #[cold]
    fn split(&mut self, index: usize, at: usize) {
        let mut second = self.0[index].clone();
        (self.0[index].bytes.end, second.bytes.start) = (at, at);
        self.0.insert(index + 1, second);
    }

    /// Visits the commands that a use of `region` at `location` must follow.
    #[inline]
    pub(crate) fn hazards(
        &self,
        region: &Region,
        location: Location,
        writes: bool,
        mut visit: impl FnMut(&Point),
    ) {
        self.1.conflicting(region, writes).for_each(&mut visit);
        for segment in &self.0[self.overlapping(&region.bytes)] {
            match segment.source(location) {
                Some(source) if !writes => source.ready.iter().for_each(&mut visit),
                _ => segment.users().for_each(&mut visit),
            }
        }
    }

    /// Whether any use at `location` on `stream` needs no transfer, and follows only that stream's
    /// commands. This is the usual case, and much quicker to see than to work out.
    #[inline]
    pub(crate) fn is_settled(&self, location: Location, stream: &Arc<Stream>) -> bool {
        let [only] = &self.0[..] else { return false };
        only.copy_at(location).is_some()
            && only.users().chain(self.1.all()).all(|user| Arc::ptr_eq(&user.stream, stream))
    }

    /// The one number that records a use of `bytes` by a command of `stream`, if the use needs no
    /// transfer and follows only that stream's commands.
    #[inline]
    pub(crate) fn last_use_on(
        &mut self,
        stream: &Arc<Stream>,
        bytes: &Range<usize>,
        location: Location,
        writes: bool,
    ) -> Option<&mut u64> {
        if !self.1.all().all(|user| Arc::ptr_eq(&user.stream, stream) || user.is_retired()) {
            return None;
        }
        let segment = match &mut self.0[..] {
            [only] => only,
            all => all.get_mut(all.partition_point(|segment| segment.bytes.end <= bytes.start))?,
        };
        if segment.bytes != *bytes || bytes.is_empty() {
            return None;
        }
        let is_here = |point: &Point| Arc::ptr_eq(&point.stream, stream);
        if writes {
            // The readers may stay, since they come before the write on its own stream.
            let [Copy { location: only, ready: Some(ready) }] = &mut segment.copies[..] else {
                return None;
            };
            let is_alone =
                *only == location && is_here(ready) && segment.readers.iter().all(is_here);
            segment.was_sent &= !is_alone;
            return is_alone.then_some(&mut ready.number);
        }
        let ready = segment.copy_at(location)?.ready.as_ref();
        if ready.is_some_and(|ready| !is_here(ready) && !ready.is_retired()) {
            return None;
        }
        let index = segment.readers.iter().position(is_here).unwrap_or_else(|| {
            // No command has this number, so it stands for none.
            segment.add_reader(&Point { stream: stream.clone(), number: 0 });
            segment.readers.len() - 1
        });
        Some(&mut segment.readers[index].number)
    }

    /// The last command to use the storage, if all that have not retired are on one stream.
    pub(crate) fn last_user_if_on_one_stream(&self) -> Option<Point> {
        let users = self.0.iter().flat_map(Segment::users).chain(self.1.all());
        let mut users = users.filter(|user| !user.is_retired());
        let first = users.next()?.clone();
        users.try_fold(first, |mut last, user| {
            last.shares_stream(user).then(|| {
                last.advance_to(user);
                last
            })
        })
    }

    /// Whether some of `bytes` is at `location` already, or has been sent to a GPU before.
    pub(crate) fn is_wanted_again(&self, bytes: &Range<usize>, location: Location) -> bool {
        let mut segments = self.0[self.overlapping(bytes)].iter();
        segments.any(|segment| segment.was_sent || segment.copy_at(location).is_some())
    }

    pub(crate) fn record_sending(&mut self, bytes: &Range<usize>) {
        let indices = self.isolate(bytes);
        self.0[indices].iter_mut().for_each(|segment| segment.was_sent = true);
    }

    #[inline]
    pub(crate) fn is_current(&self, bytes: &Range<usize>, location: Location) -> bool {
        self.0[self.overlapping(bytes)].iter().all(|segment| segment.copy_at(location).is_some())
    }

    /// Whether no command has used any of `bytes`, which are still to get the storage's first value.
    pub(crate) fn is_untouched(&self, bytes: &Range<usize>) -> bool {
        let mut segments = self.0[self.overlapping(bytes)].iter();
        segments.all(|segment| !segment.is_discarded && segment.copies.is_empty())
    }

    /// Whether all of `bytes` was discarded, and no command has used any of it since.
    pub(crate) fn is_discarded(&self, bytes: &Range<usize>) -> bool {
        let mut segments = self.0[self.overlapping(bytes)].iter();
        segments.all(|segment| segment.is_discarded && segment.copies.is_empty())
    }

    /// Has `submit` make each stale part of `bytes` current at `location`, after the commands that
    /// it is given.
    pub(crate) fn refresh(
        &mut self,
        bytes: &Range<usize>,
        location: Location,
        mut submit: impl FnMut(Range<usize>, Need, Vec<Point>) -> Result<Point>,
    ) -> Result<()> {
        let indices = self.isolate(bytes);
        for segment in &mut self.0[indices] {
            // Whoever used the stale copy came before the write that made it stale, and the source
            // is ready only after that write.
            let (need, mut after) = match segment.source(location) {
                Some(copy) if copy.location == location => continue,
                Some(copy) => {
                    (Need::Transfer { from: copy.location }, copy.ready.iter().cloned().collect())
                }
                None if segment.is_discarded => (Need::Claim, segment.users().cloned().collect()),
                None => (Need::FirstValue, Vec::new()),
            };
            after.extend(self.1.within_reach_of(&segment.bytes).cloned());
            let ready = Some(submit(segment.bytes.clone(), need, after)?);
            segment.copies.push(Copy { location, ready });
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn record_read(&mut self, bytes: &Range<usize>, point: &Point) {
        let indices = self.isolate(bytes);
        self.0[indices].iter_mut().for_each(|segment| segment.add_reader(point));
    }

    #[inline]
    pub(crate) fn record_write(&mut self, bytes: &Range<usize>, location: Location, point: &Point) {
        let Range { start, end } = self.isolate(bytes);
        if end > start + 1 {
            self.0.drain(start + 1..end);
        }
        let segment = &mut self.0[start];
        segment.bytes.end = bytes.end;
        segment.readers.clear();
        segment.was_sent = false;
        match &mut segment.copies[..] {
            [Copy { location: only, ready: Some(ready) }] if ready.shares_stream(point) => {
                *only = location;
                ready.advance_to(point);
            }
            _ => segment.copies = smallvec![Copy { location, ready: Some(point.clone()) }],
        }
    }

    /// Records the use of a strided `region`, which is current at `location`.
    pub(crate) fn record_strided(
        &mut self,
        region: &Region,
        location: Location,
        writes: bool,
        point: &Point,
    ) {
        self.1.add(region, writes, point);
        let has_other_copies = |segment: &Segment| segment.copies.len() > 1 || segment.was_sent;
        if !writes || !self.0[self.overlapping(&region.bytes)].iter().any(has_other_copies) {
            return;
        }
        let indices = self.isolate(&region.bytes);
        for segment in &mut self.0[indices] {
            // A transfer to one of them may still be reading what a later write changes.
            let stale: Vec<_> = segment
                .copies
                .iter()
                .filter(|it| it.location != location)
                .flat_map(|it| it.ready.clone())
                .collect();
            stale.iter().for_each(|ready| segment.add_reader(ready));
            segment.copies.retain(|copy| copy.location == location);
            segment.was_sent = false;
        }
    }

    pub(crate) fn discard(&mut self, bytes: &Range<usize>) {
        let indices = self.isolate(bytes);
        for segment in &mut self.0[indices] {
            segment.is_discarded = true;
            for ready in std::mem::take(&mut segment.copies).into_iter().flat_map(|copy| copy.ready)
            {
                segment.add_reader(&ready);
            }
        }
    }
}
