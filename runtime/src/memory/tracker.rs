//! The lock around a storage's state, with a note that spares repeated uses the search of it.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::{Address, Location, State};
use crate::schedule::Stream;

pub(crate) struct Tracker(Mutex<Tracked>);

pub(crate) type StateGuard<'storage> = MappedMutexGuard<'storage, State>;

struct Tracked {
    /// It does not change while there is a habit, and lacks the habit's commands.
    state: State,
    habit: Option<Habit>,
}

/// Uses of some bytes that need no transfer, and follow only one stream's commands.
struct Habit {
    stream: Arc<Stream>,
    bytes: Range<usize>,
    location: Location,
    address: Address,
    /// The last read and the last write, if they are such uses. Before the first, it is zero.
    last_uses: [Option<u64>; 2],
}

impl Tracker {
    #[inline]
    pub(super) fn new(state: State) -> Tracker {
        Tracker(Mutex::new(Tracked { state, habit: None }))
    }

    pub(crate) fn lock(&self) -> StateGuard<'_> {
        MutexGuard::map(self.0.lock(), Tracked::end_habit)
    }

    pub(super) fn get_mut(&mut self) -> &mut State {
        self.0.get_mut().end_habit()
    }

    /// If the lock is free, and a command of `stream` can use `bytes` with no transfer and no wait,
    /// gives their address and the place for the command's number. `locate` chooses the copy, by
    /// the storage and the stream alone.
    #[inline]
    pub(crate) fn try_repeat(
        &self,
        stream: &Arc<Stream>,
        bytes: &Range<usize>,
        writes: bool,
        locate: impl FnOnce() -> Option<Location>,
        address: &mut Address,
    ) -> Option<MappedMutexGuard<'_, u64>> {
        let last_use = MutexGuard::try_map(self.0.try_lock()?, |tracked| {
            let access = usize::from(writes);
            let is_known = |it: &Habit| it.is_of(stream, bytes) && it.last_uses[access].is_some();
            if !tracked.habit.as_ref().is_some_and(is_known) {
                tracked.learn(stream, bytes, writes, locate()?)?;
            }
            let habit = tracked.habit.as_mut()?;
            *address = habit.address;
            habit.last_uses[access].as_mut()
        });
        last_use.ok()
    }
}

impl Habit {
    #[inline]
    fn is_of(&self, stream: &Arc<Stream>, bytes: &Range<usize>) -> bool {
        Arc::ptr_eq(&self.stream, stream) && self.bytes == *bytes
    }
}

impl Tracked {
    /// Makes this use part of the habit, if it can be.
    #[inline(never)]
    fn learn(
        &mut self,
        stream: &Arc<Stream>,
        bytes: &Range<usize>,
        writes: bool,
        location: Location,
    ) -> Option<()> {
        if self.habit.as_ref().is_some_and(|habit| !habit.is_of(stream, bytes)) {
            self.end_habit();
        }
        let address = self.state.free_address(location)?.add(bytes.start);
        self.state.segments.last_use_on(stream, bytes, location, writes)?;
        let habit = self.habit.get_or_insert_with(|| {
            let (stream, bytes) = (stream.clone(), bytes.clone());
            Habit { stream, bytes, location, address, last_uses: [None; 2] }
        });
        habit.last_uses[usize::from(writes)] = Some(0);
        Some(())
    }

    /// The state, with the habit's commands recorded in it.
    fn end_habit(&mut self) -> &mut State {
        if let Some(Habit { stream, bytes, location, last_uses, .. }) = self.habit.take() {
            for (writes, number) in [false, true].into_iter().zip(last_uses) {
                let Some(number) = number else { continue };
                let known = self.state.segments.last_use_on(&stream, &bytes, location, writes);
                let known = known.expect("only this stream's uses have been added");
                *known = number.max(*known);
            }
        }
        &mut self.state
    }
}
