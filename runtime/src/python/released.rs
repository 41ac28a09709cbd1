//! Memory that Python has let go of, but that a GPU may still be using.
//!
//! DLPack does not say when a library's work on an array ends. An array may also go at any moment,
//! even during a capture, so nothing is asked of the driver then.

use std::sync::Arc;

use dlpark::python::ImportedDlpack;
use pyo3::Python;

use crate::cuda::{Marker, Relaxed};
use crate::memory::Region;
use crate::rare::Rare;
use crate::schedule::{Placement, Use, Work};
use crate::{Device, Queue, Result};

/// Beyond either, a call waits for the whole GPU, after which all can go.
const MOST_KEPT: usize = 256;
const KEPT_SHARE: usize = 32;

/// Returned buffers.
static BUFFERS: Rare<Released> = Rare::new();
/// Arguments whose library would reuse their memory on a stream of its own, each until its call's end.
static ARRAYS: Rare<(Arc<Marker>, ImportedDlpack)> = Rare::new();

/// The streams that have been given a returned buffer.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Users {
    #[default]
    None,
    /// By its id.
    One(u64),
    Any,
}

impl Users {
    pub(super) fn add(&mut self, stream: Option<u64>) {
        let added = stream.map_or(Users::Any, Users::One);
        *self = if *self == Users::None || *self == added { added } else { Users::Any };
    }
}

pub(super) struct Released {
    region: Region,
    device: Device,
    users: Users,
}

pub(super) fn keep(region: Region, device: Device, users: Users) {
    BUFFERS.edit(|all| all.push(Released { region, device, users }));
}

/// Those that can go once `device` has been waited for.
pub(super) fn take_buffers(device: Device) -> Vec<Released> {
    BUFFERS.edit(|all| all.extract_if(.., |buffer| buffer.device == device).collect())
}

/// Gives `queue`, which is on the stream with that `id`, the buffers that only it has used. Its later
/// commands can then have their memory. Returns whether too much is left.
#[inline]
pub(super) fn hand_buffers_to(queue: &Queue, id: u64) -> Result<bool> {
    let device = queue.device();
    let (own, is_too_much): (Vec<_>, _) = BUFFERS.edit_if_any(|all| {
        let own =
            all.extract_if(.., |it| it.device == device && it.users == Users::One(id)).collect();
        let left = all.iter().filter(|it| it.device == device).map(|it| it.region.storage.bytes);
        let is_too_large = left.clone().sum::<usize>() > device.memory_bytes() / KEPT_SHARE;
        (own, is_too_large || left.count() > MOST_KEPT)
    });
    let mut outcome = Ok(is_too_much);
    for Released { region, .. } in own {
        // SAFETY: nothing reads the buffer again.
        let last = unsafe {
            queue.submit(&[Use::replacing(&region, Placement::Device)], &mut |_| {
                Ok(Work::Nothing("release"))
            })
        };
        if let Err(error) = last {
            keep(region, device, Users::Any);
            outcome = Err(error);
        }
    }
    outcome
}

pub(super) fn keep_array(until: &Arc<Marker>, capsule: ImportedDlpack) {
    ARRAYS.edit(|all| all.push((until.clone(), capsule)));
}

/// Dropping one runs its library's code, so no lock is held for that.
#[inline]
pub(super) fn drop_finished_arrays(_attached: Python<'_>) {
    let _finished: Vec<_> = ARRAYS.edit_if_any(|all| {
        let _relaxed = Relaxed::new();
        // After an error, the GPU runs nothing any more.
        let is_over = |end: &Marker| {
            end.gpu.bind_for_now().and_then(|_context| end.is_reached()).unwrap_or(true)
        };
        let count = all.iter().take_while(|(end, _)| is_over(end)).count();
        all.drain(..count).collect()
    });
}
