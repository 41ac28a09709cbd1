use std::alloc::Layout;
use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use smallvec::{SmallVec, smallvec};

use super::damage::Damage;
use super::{Address, Block, Handle, Location, Pattern, Segments, Strides, Tracker};
use crate::Result;
use crate::cuda::{Allocation, AllocationKind};
use crate::error::{error, require};
use crate::schedule::{Orphaned, Point};
use crate::usm::{Kind, PointerInfo};

/// Copies are aligned to at least this, which is what the widest access needs.
const LEAST_ALIGN: usize = 16;

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

/// The bytes behind a buffer and its sub-buffers. Commands share it until they are over. A copy
/// never moves once it is allocated, so commands hold plain addresses.
pub(crate) struct Storage {
    /// Names the storage in traces.
    pub(crate) id: u64,
    pub(crate) bytes: usize,
    is_used: AtomicBool,
    pub(super) handles: AtomicUsize,
    /// Whether it is another library's, so that no wait for its commands frees anything.
    pub(crate) is_lent: bool,
    /// Set for a unified allocation, which has only one copy.
    pub(crate) unified: Option<PointerInfo>,
    /// What the bytes hold before anything writes them, if no copy does.
    pub(crate) first_value: Option<Pattern>,
    pub(crate) state: Tracker,
    pub(crate) damage: Damage,
}

type Blocks = SmallVec<[(Location, Block); 2]>;

pub(crate) struct State {
    pub(crate) layout: Layout,
    blocks: Blocks,
    pub(crate) segments: Segments,
    holds: Vec<Hold>,
    /// Whether the lent copy has gone back to the program.
    is_expired: bool,
    /// Set once only commands keep the blocks.
    pub(crate) orphaned: Option<Orphaned>,
    /// Whatever frees a block that the storage does not own.
    _owner: Option<Box<dyn Any + Send>>,
}

/// A host accessor's claim on some bytes.
#[derive(Clone, PartialEq)]
pub(crate) struct Hold {
    pub(crate) bytes: Range<usize>,
    pub(crate) writes: bool,
}

/// Some bytes of a storage.
#[derive(Clone)]
pub(crate) struct Region {
    pub(crate) storage: Handle,
    pub(crate) bytes: Range<usize>,
    /// Set for a strided view, whose elements are only some of those bytes.
    pub(crate) strides: Option<Arc<Strides>>,
}

#[inline]
pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Storage {
    /// A storage whose contents are in `block`.
    pub(crate) fn holding(layout: Layout, location: Location, block: Block) -> Storage {
        let mut storage = Storage::new(layout, Some(location));
        storage.state.get_mut().blocks.push((location, block));
        storage
    }

    /// A storage that takes no memory until it is used.
    pub(crate) fn filled(layout: Layout, value: Pattern) -> Storage {
        Storage { first_value: Some(value), ..Storage::new(layout, None) }
    }

    /// As `filled`, but with unspecified contents.
    pub(crate) fn unwritten(layout: Layout) -> Storage {
        let mut storage = Storage::new(layout, None);
        if layout.size() > 0 {
            storage.state.get_mut().segments.discard(&(0..layout.size()));
        }
        storage
    }

    /// A unified allocation, whose memory `owner` frees.
    pub(crate) fn unified(
        layout: Layout,
        address: Address,
        info: PointerInfo,
        owner: impl Any + Send,
    ) -> Storage {
        let mut storage = Storage::holding(layout, Location::Unified, Block::Lent(address));
        storage.state.get_mut()._owner = Some(Box::new(owner));
        Storage { unified: Some(info), ..storage }
    }

    /// Another library's memory at `address`, which is current once `ready` is over.
    #[inline]
    pub(crate) fn lent(
        layout: Layout,
        address: Address,
        info: PointerInfo,
        ready: Option<Point>,
    ) -> Region {
        let segments = Segments::new(layout.size(), Some((Location::Unified, ready)));
        let blocks = smallvec![(Location::Unified, Block::Lent(address))];
        // It is no new memory, so its first use need not be weighed.
        let (is_used, unified) = (AtomicBool::new(true), Some(info));
        Storage { is_used, unified, is_lent: true, ..Storage::of_parts(layout, blocks, segments) }
            .into_region()
    }

    /// True the first time that it is called.
    #[inline]
    pub(crate) fn is_first_use(&self) -> bool {
        !self.is_used.load(Ordering::Relaxed) && !self.is_used.swap(true, Ordering::Relaxed)
    }

    /// No storage that is made from now on has a smaller id.
    pub(crate) fn next_id() -> u64 {
        NEXT_ID.load(Ordering::Relaxed)
    }

    pub(crate) fn handles(&self) -> usize {
        self.handles.load(Ordering::Relaxed)
    }

    /// Whether only commands keep it.
    pub(crate) fn is_orphan(&self) -> bool {
        self.handles() == 0 && !self.is_lent
    }

    /// Whether the host can have a copy of its own, or reach the only one.
    pub(crate) fn is_host_accessible(&self) -> bool {
        self.unified.is_none_or(|info| info.kind != Kind::Device)
    }

    fn new(layout: Layout, current: Option<Location>) -> Storage {
        let segments = Segments::new(layout.size(), current.map(|location| (location, None)));
        Storage::of_parts(layout, SmallVec::new(), segments)
    }

    #[inline(always)]
    fn of_parts(layout: Layout, blocks: Blocks, segments: Segments) -> Storage {
        let state = State {
            layout: layout.align_to(LEAST_ALIGN).unwrap_or(layout),
            blocks,
            segments,
            holds: Vec::new(),
            is_expired: false,
            orphaned: None,
            _owner: None,
        };
        Storage {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            bytes: layout.size(),
            is_used: AtomicBool::new(false),
            handles: AtomicUsize::new(0),
            is_lent: false,
            unified: None,
            first_value: None,
            state: Tracker::new(state),
            damage: Damage::default(),
        }
    }

    #[inline]
    pub(crate) fn into_region(self) -> Region {
        Region { bytes: 0..self.bytes, storage: Handle::new(self), strides: None }
    }
}

impl State {
    /// The copies that are allocated, current or not.
    pub(crate) fn locations(&self) -> impl Iterator<Item = Location> {
        self.blocks.iter().map(|&(location, _)| location)
    }

    /// Where the copy at `location` starts. It is allocated if need be.
    #[inline]
    pub(crate) fn address(&mut self, location: Location) -> Result<Address> {
        self.allocated(location).map_or_else(|| self.allocate(location), Ok)
    }

    /// Where the copy at `location` starts, if there is one.
    #[inline]
    pub(crate) fn allocated(&self, location: Location) -> Option<Address> {
        self.blocks.iter().find(|(known, _)| *known == location).map(|(_, block)| block.address())
    }

    /// As `allocated`, if [`State::check_use`] would allow every use.
    #[inline]
    pub(crate) fn free_address(&self, location: Location) -> Option<Address> {
        self.allocated(location).filter(|_| !self.is_expired && self.holds.is_empty())
    }

    /// Makes `allocation`, which suits the layout, the copy at a location that has none.
    pub(crate) fn give_allocation(&mut self, location: Location, allocation: Allocation) {
        self.blocks.push((location, Block::Cuda(allocation)));
    }

    /// Takes a GPU's copy from an orphan. The caller keeps it until its commands are over.
    pub(crate) fn take_allocation(&mut self, location: Location) -> Option<Allocation> {
        let index = self.blocks.iter().position(|(known, _)| *known == location)?;
        let (_, Block::Cuda(allocation)) = self.blocks.remove(index) else {
            unreachable!("a GPU's copy comes from its driver")
        };
        Some(allocation)
    }

    #[cold]
    fn allocate(&mut self, location: Location) -> Result<Address> {
        let cuda = match location {
            Location::Gpu(gpu) => Some((gpu, AllocationKind::Device)),
            _ => None,
        };
        let block = Block::new(cuda, self.layout)?;
        let address = block.address();
        self.blocks.push((location, block));
        Ok(address)
    }

    /// An address for no bytes, aligned for any element of this storage.
    pub(crate) fn dangling(&self) -> Address {
        Address::of(self.layout.dangling_ptr().as_ptr())
    }

    /// Makes sure that `offset` is a multiple of `align` in every copy, present and future.
    pub(crate) fn require_alignment(&mut self, offset: usize, align: usize) -> Result<()> {
        let starts = self.blocks.iter().map(|(_, block)| block.address().value as usize);
        let bits = starts.fold(offset | align, |bits, start| bits | start);
        let actual = 1 << bits.trailing_zeros();
        require!(
            actual == align,
            "the type needs an alignment of {align}, but the data has {actual}"
        );
        self.layout =
            self.layout.align_to(align).map_err(|cause| error!(InvalidInput, "{cause}"))?;
        Ok(())
    }

    /// Refuses a use that borrows would have prevented, had the handle stayed where it was lent.
    #[inline]
    pub(crate) fn check_use(&self, bytes: &Range<usize>, writes: bool) -> Result<()> {
        require!(!self.is_expired, "the buffer was used after the end of its scope");
        require!(
            !self.holds.iter().any(|hold| (writes || hold.writes) && overlap(&hold.bytes, bytes)),
            "the host is still accessing the buffer: drop its accessor first"
        );
        Ok(())
    }

    /// Refuses every use from now on.
    pub(crate) fn expire(&mut self) {
        self.is_expired = true;
    }

    pub(crate) fn hold(&mut self, hold: Hold) {
        self.holds.push(hold);
    }

    pub(crate) fn release(&mut self, hold: &Hold) {
        if let Some(index) = self.holds.iter().position(|held| held == hold) {
            self.holds.swap_remove(index);
        }
    }
}

impl Region {
    /// The part of this region at `bytes` from its start.
    pub(crate) fn part(&self, bytes: Range<usize>) -> Region {
        assert!(bytes.start <= bytes.end && bytes.end <= self.bytes.len());
        let start = self.bytes.start;
        let bytes = start + bytes.start..start + bytes.end;
        Region { storage: self.storage.clone(), bytes, strides: None }
    }

    /// What these bytes are still to be filled with, if no command has used any of them. `state` is the storage's.
    pub(crate) fn pending_value(&self, state: &State) -> Option<Pattern> {
        let value = self.storage.first_value.as_ref()?;
        state.segments.is_untouched(&self.bytes).then(|| value.shifted_by(self.bytes.start))
    }

    /// Where the first element is in the storage.
    #[inline]
    pub(crate) fn first_byte(&self) -> usize {
        self.strides.as_ref().map_or(self.bytes.start, |strides| strides.first_byte)
    }

    /// Waits for every command that has been submitted on these bytes.
    pub(crate) fn settle(&self) -> Result<()> {
        let mut users = Vec::new();
        self.visit_users(&self.storage.state.lock(), |user| users.push(user.clone()));
        users.iter().try_for_each(|user| user.wait_until_retired())
    }

    /// Visits the last commands on these bytes. `state` is the storage's.
    #[inline]
    pub(crate) fn visit_users(&self, state: &State, visit: impl FnMut(&Point)) {
        if !self.bytes.is_empty() {
            state.segments.hazards(self, Location::Host, true, visit);
        }
    }
}
