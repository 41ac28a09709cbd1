//! Waits for a stream by watching a word that it writes, which tells half a microsecond sooner than the driver.

use std::alloc::Layout;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::driver::{call, functions};
use super::{Allocation, AllocationKind, Stream};
use crate::{Aspect, Result};

/// Then the driver takes over. It reports a lost GPU, and may let the thread sleep.
const LONGEST_WATCH: Duration = Duration::from_millis(1);
/// Tools such as compute-sanitizer keep a record of each launch until the driver's own wait.
const LONGEST_WITHOUT_THE_DRIVER: Duration = Duration::from_millis(2);

/// Only the driver's own wait hands over what kernels have printed.
static MAY_PRINT: AtomicBool = AtomicBool::new(false);

/// For a kernel that prints, or for another library's, which may.
pub(super) fn note_printing_kernel() {
    MAY_PRINT.store(true, Ordering::Release);
}

pub(crate) struct Beacon {
    word: Allocation,
    /// The last number that the stream was told to write.
    last: Mutex<u32>,
    last_driver_wait: Mutex<Instant>,
}

impl Beacon {
    /// `None` where only the driver's wait will do: on another library's stream, and on a card whose
    /// managed memory returns to the host at such a wait.
    pub(crate) fn for_stream(stream: &Stream) -> Result<Option<Beacon>> {
        let gpu = stream.gpu;
        let is_usable = !stream.is_adopted()
            && gpu.device.has(Aspect::UsmAtomicSharedAllocations)
            && functions::exists("cuStreamWriteValue32_v2");
        if !is_usable {
            return Ok(None);
        }
        if let Some(spare) = gpu.spares.beacons.lock().pop() {
            return Ok(Some(spare));
        }
        let word = Allocation::new(gpu, AllocationKind::Pinned, Layout::new::<u32>())?;
        // SAFETY: the allocation is host memory of that size.
        unsafe { (word.address() as *mut u32).write(0) };
        Ok(Some(Beacon { word, last: Mutex::new(0), last_driver_wait: Mutex::new(Instant::now()) }))
    }

    /// Keeps it for another stream, since freeing it would wait for the whole GPU.
    pub(crate) fn give_back(self) {
        self.word.gpu.spares.beacons.lock().push(self);
    }

    /// As [`Stream::synchronize`], for the stream that it was made for.
    pub(crate) fn wait(&self, stream: &Stream) -> Result<()> {
        let is_drivers_turn = MAY_PRINT.load(Ordering::Acquire)
            || self.last_driver_wait.lock().elapsed() > LONGEST_WITHOUT_THE_DRIVER;
        if !is_drivers_turn && self.signal(stream).is_ok_and(|number| self.watch_for(number)) {
            return Ok(());
        }
        *self.last_driver_wait.lock() = Instant::now();
        // A signal that fails because the GPU is lost fails here too.
        stream.synchronize()
    }

    fn signal(&self, stream: &Stream) -> Result<u32> {
        stream.gpu.bind()?;
        // Under the lock, the numbers enter the stream in order.
        let mut last = self.last.lock();
        *last = last.wrapping_add(1);
        // SAFETY: the word outlives the stream's work. With no flags, the write follows all earlier ones.
        unsafe { call!(cuStreamWriteValue32_v2(stream.handle.0, self.word.address(), *last, 0)) }?;
        Ok(*last)
    }

    fn watch_for(&self, number: u32) -> bool {
        // SAFETY: the word is live and aligned, and the host reaches it only atomically from now on.
        let word = unsafe { AtomicU32::from_ptr(self.word.address() as *mut u32) };
        let is_reached = || word.load(Ordering::Acquire).wrapping_sub(number).cast_signed() >= 0;
        let start = Instant::now();
        while !is_reached() && start.elapsed() < LONGEST_WATCH {
            std::hint::spin_loop();
        }
        is_reached()
    }
}
