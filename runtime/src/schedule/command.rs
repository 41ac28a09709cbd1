use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smallvec::SmallVec;

use super::failure::Submitter;
use super::{Access, Failure, Point, Use, Work};
use crate::memory::Storage;
use crate::{Error, cuda};

/// When a command ran, on the process's clock. It is set when the command retires.
pub(crate) type Timing = OnceLock<Range<Duration>>;

/// Some bytes that a command reaches, and so keeps alive.
pub(crate) struct Touch {
    pub(crate) storage: Arc<Storage>,
    pub(super) bytes: Range<usize>,
    pub(crate) access: Access,
}

impl Touch {
    #[inline]
    pub(super) fn of(&Use { region, access, .. }: &Use<'_>) -> Touch {
        Touch { storage: Arc::clone(&region.storage), bytes: region.bytes.clone(), access }
    }
}

pub(crate) type Touches = SmallVec<[Touch; 4]>;

/// Work with all that it must follow and keep alive, from submission until it retires.
pub(crate) struct Command {
    pub(crate) work: Work,
    pub(crate) touches: Touches,
    /// The commands to wait for. Those that the stream's own order covers may be left out.
    pub(crate) waits_for: Vec<Point>,
    /// How many of those, from the first, the program named. Their failures become this one's.
    pub(super) named: usize,
    /// Whether it only moves a storage's bytes between copies, which mends no damage.
    pub(super) is_transfer: bool,
    pub(super) submitter: Submitter,
    pub(crate) timing: Option<Arc<Timing>>,
    pub(super) timer: Option<Box<cuda::Timer>>,
    /// Why it could not be issued, or how it failed on the host.
    pub(super) error: Option<Error>,
}

impl Command {
    #[inline]
    pub(super) fn new(work: Work, waits_for: Vec<Point>) -> Command {
        Command {
            work,
            touches: SmallVec::new(),
            waits_for,
            named: 0,
            is_transfer: false,
            submitter: Submitter::current(),
            timing: None,
            timer: None,
            error: None,
        }
    }

    #[inline]
    pub(super) fn touches_damage(&self) -> bool {
        self.touches.iter().any(|touch| touch.storage.damage.is_any())
    }

    /// Marks what the command wrote as damaged by `failures`, or as mended if it overwrote it.
    #[inline]
    pub(super) fn spread<'a>(&self, failures: impl Iterator<Item = &'a Arc<Failure>> + Clone) {
        for Touch { storage, bytes, access } in &self.touches {
            if *access == Access::Overwrite && !self.is_transfer {
                storage.damage.clear(bytes, |_| true);
            }
            if access.writes() {
                failures.clone().for_each(|failure| storage.damage.add(bytes, failure));
            }
        }
    }
}

/// The worst failure in what a command reads, once all that it follows has retired.
#[inline]
pub(super) fn worst_input(touches: &Touches) -> Option<Arc<Failure>> {
    let inputs = touches.iter().filter(|touch| touch.access != Access::Overwrite);
    let damage = inputs.filter_map(|touch| touch.storage.damage.worst_in(&touch.bytes));
    damage.reduce(Failure::worse)
}
