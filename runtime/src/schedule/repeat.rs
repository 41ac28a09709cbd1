//! The short way in for a command whose stream has already used all its memory in that way.
//!
//! Nothing is then to be allocated, moved or waited for, and one number for each use records it.

use std::sync::Arc;

use super::{Placement, Point, Stream, Use, Work};
use crate::Result;
use crate::memory::{Address, Location, Region};

type Prepare<'call> = &'call mut dyn FnMut(&[Address]) -> Result<Work>;

impl Stream {
    /// Submits what `prepare` makes. `None` means that it was not called, and that the command needs
    /// a [`Submission`](super::Submission).
    ///
    /// # Safety
    /// As for [`Submission::finish`](super::Submission::finish).
    #[inline]
    pub(crate) unsafe fn submit_repeat(
        self: &Arc<Self>,
        uses: &[Use<'_>],
        prepare: Prepare<'_>,
    ) -> Option<Result<Point>> {
        // SAFETY: passed on from the caller.
        let number = unsafe {
            match uses.len() {
                _ if self.options.is_timed => None,
                #[cfg(feature = "python")]
                _ if super::captured::check_not_recording().is_err() => None,
                ..=4 => self.push_repeat::<4>(uses, prepare),
                5..=16 => self.push_repeat::<16>(uses, prepare),
                _ => None,
            }
        }?;
        Some(number.map(|number| {
            self.throttle(number);
            Point { stream: self.clone(), number }
        }))
    }

    /// # Safety
    /// As for `submit_repeat`, and there are at most `N` uses.
    #[inline]
    unsafe fn push_repeat<const N: usize>(
        self: &Arc<Self>,
        uses: &[Use<'_>],
        prepare: Prepare<'_>,
    ) -> Option<Result<u64>> {
        let gpu = self.gpu.as_ref()?;
        let mut addresses = [Address::of::<u8>(std::ptr::null()); N];
        let mut last_uses = [const { None }; N];
        for (used, (address, last_use)) in uses.iter().zip(addresses.iter_mut().zip(&mut last_uses))
        {
            let Region { storage, bytes, strides } = used.region;
            if matches!(used.placement, Placement::Host | Placement::Accessor) || strides.is_some()
            {
                return None;
            }
            let locate = || match storage.unified {
                None => Some(Location::Gpu(gpu.stream.gpu)),
                Some(info) => (info.device == self.device).then_some(Location::Unified),
            };
            // Trying needs no order among the locks. It also turns away a storage that is used
            // twice, so nothing aliases.
            let writes = used.access.writes();
            last_use.get_or_insert(storage.state.try_repeat(self, bytes, writes, locate, address)?);
        }
        let work = prepare(&addresses[..uses.len()]);
        // SAFETY: the stream's order covers every hazard, and the number is recorded before the
        // locks open.
        let number = work.and_then(|work| unsafe { self.push_in_order(uses, work) });
        Some(number.inspect(|&number| last_uses.iter_mut().flatten().for_each(|it| **it = number)))
    }
}
