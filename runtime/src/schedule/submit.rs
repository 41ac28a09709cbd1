//! The one way to submit a command: check its uses, find its memory, move its data, and order it.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::command::Touch;
use super::{Access, Command, Placement, Point, Stream, Timing, Use, Work, orphans};
use crate::cuda::Gpu;
use crate::error::require;
use crate::memory::{Address, Hold, Location, Need, Region, State, StateGuard, Storage};
use crate::usm::{Kind, PointerInfo};
use crate::{Device, Result, trace};

/// A command on its way in. It holds the locks of its storages, so that commands of all queues
/// and threads have one order.
pub(crate) struct Submission<'uses> {
    uses: &'uses [Use<'uses>],
    states: SmallVec<[StateGuard<'uses>; 6]>,
    /// For each use, its storage's place in `states` and the copy that it gets.
    places: SmallVec<[(usize, Location); 6]>,
    addresses: SmallVec<[Address; 6]>,
    /// The last user of the spare memory that was taken, until the command follows it.
    donor: Option<Point>,
}

/// A command that a stream has taken.
#[derive(Clone)]
pub(crate) struct Submitted {
    pub(crate) point: Point,
    pub(crate) timing: Option<Arc<Timing>>,
}

impl<'uses> Submission<'uses> {
    /// Refuses uses that would let one command race with itself.
    #[inline]
    pub(crate) fn check_aliasing(uses: &[Use<'_>]) -> Result<()> {
        // A list may have thousands of buffers, so only those within reach of each other are compared.
        let mut uses: SmallVec<[&Use<'_>; 6]> = uses.iter().collect();
        uses.sort_unstable_by_key(|used| (used.region.storage.id, used.region.bytes.start));
        for (index, first) in uses.iter().enumerate() {
            let is_near = |second: &&&Use<'_>| {
                second.region.storage.id == first.region.storage.id
                    && second.region.bytes.start < first.region.bytes.end
            };
            for second in uses[index + 1..].iter().take_while(is_near) {
                require!(
                    first.access == second.access
                        && matches!(first.access, Access::Read | Access::Cells)
                        || !first.region.may_overlap(second.region),
                    "one command cannot write memory that it also reaches through another buffer"
                );
            }
        }
        Ok(())
    }

    /// A submission that has done nothing yet. It is filled in place, since it is large to move.
    #[inline]
    pub(crate) fn new(uses: &'uses [Use<'uses>]) -> Self {
        Submission {
            uses,
            states: SmallVec::new(),
            places: SmallVec::new(),
            addresses: SmallVec::new(),
            donor: None,
        }
    }

    /// Locks and checks the storages, and allocates the copies that `device` needs. If the
    /// command's `stream` is known, they may be memory that its earlier commands still use.
    #[inline]
    pub(crate) fn begin(
        &mut self,
        device: Device,
        gpu: Option<&'static Gpu>,
        stream: Option<&Arc<Stream>>,
    ) -> Result<()> {
        for storage in self.uses.iter().map(|used| &used.region.storage) {
            if storage.is_first_use() {
                orphans::note_first_use(storage.bytes, device);
            }
        }
        orphans::with_reclaiming(|| {
            self.lock_and_place(device, gpu, stream)
                .inspect_err(|_| *self = Submission::new(self.uses))
        })
    }

    #[inline]
    fn lock_and_place(
        &mut self,
        device: Device,
        gpu: Option<&'static Gpu>,
        stream: Option<&Arc<Stream>>,
    ) -> Result<()> {
        let (uses, mut storages) = (self.uses, SmallVec::<[&Storage; 6]>::new());
        uses.iter().for_each(|used| storages.push(&used.region.storage));
        storages.sort_unstable_by_key(|storage| storage.id);
        storages.dedup_by_key(|storage| storage.id);
        storages.iter().for_each(|storage| self.states.push(storage.state.lock()));

        let (storages, states) = (&storages[..], &mut self.states[..]);
        for used in uses {
            let Region { storage, bytes, .. } = used.region;
            let index = storages.partition_point(|known| known.id < storage.id);
            let state = &mut *states[index];
            state.check_use(bytes, used.access.writes())?;
            let location = locate(used, state, device, gpu)?;
            // Every later use of the copy follows a first that covers it, and so the spare's users.
            if let (Location::Gpu(_), Some(stream)) = (location, stream)
                && state.allocated(location).is_none()
                && bytes.len() == storage.bytes
                && let Some((allocation, number)) = stream.take_spare(state.layout)
            {
                state.give_allocation(location, allocation);
                let donor = Point { stream: stream.clone(), number };
                self.donor.get_or_insert_with(|| donor.clone()).advance_to(&donor);
            }
            self.places.push((index, location));
            self.addresses.push(match bytes.is_empty() {
                true => state.dangling(),
                false => state.address(location)?.add(used.region.first_byte()),
            });
        }
        Ok(())
    }

    /// Where each use's first byte is.
    #[inline]
    pub(crate) fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    /// Visits the commands that this one must follow because of its uses.
    #[inline]
    pub(crate) fn hazards(&self, mut visit: impl FnMut(&Point)) {
        for (used, &(index, location)) in self.uses.iter().zip(&self.places) {
            if !used.region.bytes.is_empty() {
                self.states[index].segments.hazards(
                    used.region,
                    location,
                    used.access.writes(),
                    &mut visit,
                );
            }
        }
    }

    /// Puts the transfers that the command needs on `stream`, and then the command.
    ///
    /// # Safety
    /// `begin` has succeeded, and this is called once.
    /// `work` reaches only this submission's addresses, within each use's bytes and access, and
    /// writes all of an overwritten use with values of its type. `stream` is on its device, and
    /// is the one that `begin` got, if it got one.
    #[inline]
    pub(crate) unsafe fn finish(
        &mut self,
        stream: &Arc<Stream>,
        after: &[Point],
        work: Work,
    ) -> Result<Submitted> {
        #[cfg(feature = "python")]
        super::captured::check_not_recording()?;
        let mut command =
            Command::new(work, if after.is_empty() { Vec::new() } else { after.to_vec() });
        command.named = after.len();
        let mut is_settled = !trace::is_on();
        let states = &self.states[..];
        for (used, &(index, location)) in self.uses.iter().zip(&self.places[..]) {
            if !used.region.bytes.is_empty() {
                is_settled &= states[index].segments.is_settled(location, stream);
                command.touches.push(Touch::of(used));
            }
        }
        if !is_settled {
            self.move_data_and_order(stream, &mut command)?;
        }
        let timing = stream.options.is_timed.then(Arc::default);
        command.timing = timing.clone();
        // SAFETY: the command touches all that its work reaches and follows every hazard, and its
        // point is recorded below before the locks open.
        let point = unsafe { stream.push(command) }?;
        self.donor = None;

        let states = &mut self.states[..];
        for (used, &(index, location)) in self.uses.iter().zip(&self.places[..]) {
            let (state, bytes) = (&mut *states[index], &used.region.bytes);
            match used.access {
                _ if bytes.is_empty() => {}
                access if used.region.strides.is_some() => {
                    state.segments.record_strided(used.region, location, access.writes(), &point)
                }
                Access::Read => state.segments.record_read(bytes, &point),
                _ => state.segments.record_write(bytes, location, &point),
            }
            if used.placement == Placement::Supply && !bytes.is_empty() {
                state.segments.record_sending(bytes);
            }
            if used.placement == Placement::Accessor {
                state.hold(Hold { bytes: bytes.clone(), writes: used.access.writes() });
            }
        }
        self.states.clear();
        stream.run_at_once();
        stream.throttle(point.number);
        Ok(Submitted { point, timing })
    }

    /// Submits the transfers, and lists the commands to follow that the stream's order does not cover.
    #[inline(never)]
    fn move_data_and_order(&mut self, stream: &Arc<Stream>, command: &mut Command) -> Result<()> {
        let Command { work, waits_for, .. } = command;
        for (number, (used, &(index, location))) in self.uses.iter().zip(&self.places).enumerate() {
            let (state, bytes) = (&mut *self.states[index], &used.region.bytes);
            let reads = used.access != Access::Overwrite && !bytes.is_empty();
            if !reads || state.segments.is_current(bytes, location) {
                continue;
            }
            if let (Work::GpuKernel(launch), Location::Gpu(gpu)) = (&mut *work, location)
                && launch.takes_over(
                    gpu,
                    number,
                    bytes.len(),
                    used.region.pending_value(state).as_ref(),
                )
            {
                continue;
            }
            refresh(used.region, state, location, stream)?;
        }
        let is_tracing = trace::is_on();
        self.hazards(|point| {
            if is_tracing || (!Arc::ptr_eq(&point.stream, stream) && !point.is_retired()) {
                waits_for.push(point.clone());
            }
        });
        Ok(())
    }
}

impl Drop for Submission<'_> {
    /// After an error, no command orders the storage's later uses behind the spare's last user.
    fn drop(&mut self) {
        if let Some(Point { stream, number }) = &self.donor {
            stream.wait_for_issued(*number);
        }
    }
}

/// Chooses the copy that serves a use.
#[inline]
fn locate(
    used: &Use<'_>,
    state: &State,
    device: Device,
    gpu: Option<&'static Gpu>,
) -> Result<Location> {
    let Region { storage, bytes, .. } = used.region;
    if let Some(PointerInfo { device: owner, kind }) = storage.unified {
        match used.placement {
            Placement::Device | Placement::InPlace => require!(
                // A fill uses the owner's kernels, so a peer may not overwrite.
                owner == device
                    || kind == Kind::Device
                        && used.access != Access::Overwrite
                        && device.can_access(owner)?,
                "unified memory of {owner:?} cannot be used by a queue on {device:?}: copy it"
            ),
            Placement::Host | Placement::Accessor => require!(
                storage.is_host_accessible(),
                "the host cannot access device memory in place: copy it, or call `to_vec`"
            ),
            Placement::Source | Placement::Supply | Placement::Target => {}
        }
        return Ok(Location::Unified);
    }
    let on_host = || state.locations().find(|&at| at == Location::Lent).unwrap_or(Location::Host);
    let on_device = || gpu.map_or_else(on_host, Location::Gpu);
    Ok(match used.placement {
        Placement::Device | Placement::InPlace | Placement::Target => on_device(),
        Placement::Host => on_host(),
        Placement::Accessor => Location::Host,
        Placement::Supply if gpu.is_some_and(|gpu| is_worth_keeping(used.region, state, gpu)) => {
            on_device()
        }
        Placement::Source | Placement::Supply => {
            let is_current =
                |&at: &Location| !bytes.is_empty() && state.segments.is_current(bytes, at);
            [on_device()]
                .into_iter()
                .chain(state.locations())
                .find(is_current)
                .unwrap_or_else(on_device)
        }
    })
}

/// Whether the source of a copy is wanted on `gpu` again, and there is plenty of room for it. Data
/// that is streamed through a GPU too small for it must not stay there.
fn is_worth_keeping(region: &Region, state: &State, gpu: &'static Gpu) -> bool {
    /// For less than this, asking for the free memory costs more than the upload.
    const LARGE_BYTES: usize = 1 << 20;
    let (location, size) = (Location::Gpu(gpu), region.storage.bytes);
    let leaves_half = |free: usize| free.saturating_sub(size) >= gpu.device.memory_bytes() / 2;
    // A copy on the GPU is of the whole buffer, which a small part does not justify.
    let is_modest = size <= (gpu.device.memory_bytes() / 64).max(4 * region.bytes.len());
    !region.bytes.is_empty()
        && state.segments.is_wanted_again(&region.bytes, location)
        && (state.allocated(location).is_some()
            || size < LARGE_BYTES
            || is_modest && gpu.free_memory().is_ok_and(leaves_half))
}

/// Submits what makes `region` current at `location`.
#[cold]
fn refresh(
    region: &Region,
    state: &mut State,
    location: Location,
    stream: &Arc<Stream>,
) -> Result<()> {
    let known: SmallVec<[Location; 4]> = state.locations().collect();
    let starts = known.iter().map(|&at| state.address(at)).collect::<Result<SmallVec<[_; 4]>>>()?;
    let start = |at| starts[known.iter().take_while(|&&other| other != at).count()];
    let submit = |bytes: Range<usize>, need, after| {
        let to = start(location).add(bytes.start);
        let work = match (&need, &region.storage.first_value) {
            (Need::Transfer { from }, _) => {
                Work::copy(start(*from).add(bytes.start), to, bytes.len())
            }
            (Need::FirstValue, Some(value)) => {
                Work::fill(to, bytes.len(), value.shifted_by(bytes.start))?
            }
            _ => Work::Nothing("discard"),
        };
        let mut command = Command::new(work, after);
        command.is_transfer = matches!(need, Need::Transfer { .. });
        let storage = Arc::clone(&region.storage);
        command.touches.push(Touch { storage, bytes, access: Access::Overwrite });
        command.timing = trace::is_on().then(Arc::default);
        // SAFETY: the command keeps the storage alive, `refresh` gave it the commands to follow,
        // and it records the point.
        unsafe { stream.push(command) }
    };
    state.segments.refresh(&region.bytes, location, submit)
}
