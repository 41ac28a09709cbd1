//! Hands out batches of work to the CPU device's threads.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use smallvec::SmallVec;

use super::ThreadPool;
use super::brief::{History, LONGEST_ALONE, MOSTLY_WAKING};
use super::pool::CORES;
use crate::{Device, Error, Result};

/// Each thread comes back for work about this often, which evens out uneven items.
const BATCHES_PER_THREAD: usize = 16;

static POOL: ThreadPool = ThreadPool::new("sikl-cpu", || Device::cpu().compute_units());

/// Apart from the kernels', or a short copy would wait for another queue's long kernel.
static COPIERS: ThreadPool = ThreadPool::new("sikl-fill", || Device::cpu().compute_units());

pub(super) type Batches<'launch> = &'launch mut dyn Iterator<Item = Range<usize>>;

/// Which batch a thread takes next.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// The first that is left, so that work may wait for what comes before it.
    Ascending,
    /// The next of a stretch of its own, and then of the others'. It mostly gets the same stretch
    /// of each launch, which is then in its cache, or in the memory nearest to it.
    ByStretches,
}

/// The numbers of neighbouring batches. Each has its own cache lines.
#[repr(align(128))]
struct Stretch {
    next: AtomicUsize,
    end: usize,
    has_owner: AtomicBool,
}

/// Has at most `most_threads` call `work` with disjoint batches that together cover `0..len`.
/// All but the last are `batch` long, if that is given.
///
/// If its `history` says that the work is brief, this thread starts alone, and wakes the others
/// only once that proves wrong.
pub(super) fn share(
    batches: (usize, Option<usize>, Order),
    (most_threads, history): (usize, Option<History>),
    work: &(dyn Fn(Batches<'_>, &OnceLock<Error>) -> Result<()> + Sync),
) -> Result<()> {
    share_among(&POOL, batches, (most_threads, history), work)
}

fn share_among(
    pool: &ThreadPool,
    (len, batch, order): (usize, Option<usize>, Order),
    (most_threads, history): (usize, Option<History>),
    work: &(dyn Fn(Batches<'_>, &OnceLock<Error>) -> Result<()> + Sync),
) -> Result<()> {
    let pool = pool.get()?;
    let threads = pool.current_num_threads().min(most_threads).min(len).max(1);
    let history = history.filter(|_| threads > 1);
    let starts_alone = history.is_some_and(History::has_been_brief);
    let expected = if starts_alone { 1 } else { threads };
    let batch = batch.unwrap_or(len.div_ceil(expected * BATCHES_PER_THREAD).max(1));
    let count = if matches!(order, Order::Ascending) { 1 } else { expected };
    let start = |stretch: usize| len.div_ceil(batch) * stretch / count;
    let stretches: SmallVec<[_; 1]> = (0..count)
        .map(|k| Stretch { next: start(k).into(), end: start(k + 1), has_owner: false.into() })
        .collect();
    let from = |first: usize| (first..first + count).map(|k| k % count);

    let failure = OnceLock::new();
    let take_part = |before_each: &mut dyn FnMut()| {
        let usual = pool.current_thread_index().unwrap_or(threads - 1);
        let own = from(usual).find(|&k| !stretches[k].has_owner.swap(true, Relaxed));
        let numbers = from(own.unwrap_or(0)).flat_map(|k| {
            let Stretch { next, end, .. } = &stretches[k];
            std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(move |it| it < end)
        });
        let mut batches = numbers
            .take_while(|_| failure.get().is_none())
            .inspect(|_| before_each())
            .map(|number| number * batch..number * batch + batch.min(len - number * batch));
        if let Err(error) = work(&mut batches, &failure) {
            failure.get_or_init(|| error);
        }
    };
    // With a thread on every core, one of the pool's shares this one's. If that got the last task,
    // another core would stay idle. So each gets a task, though no more can run at once.
    let has_extra = threads > 1 && threads >= *CORES && threads < most_threads;
    let (start, between_looks) = (Instant::now(), len.div_ceil(batch).div_ceil(BATCHES_PER_THREAD));
    let stayed_alone = pool.in_place_scope(|scope| {
        let (helpers, mut taken) = (1..threads + usize::from(has_extra), 0usize);
        let mut wake = Some(|| helpers.for_each(|_| scope.spawn(|_| take_part(&mut || {}))));
        wake.take_if(|_| !starts_alone).into_iter().for_each(|wake| wake());
        take_part(&mut || {
            taken += 1;
            let is_late =
                |_: &mut _| taken.is_multiple_of(between_looks) && start.elapsed() > LONGEST_ALONE;
            wake.take_if(is_late).into_iter().for_each(|wake| wake());
        });
        wake.is_some()
    });
    if let Some(history) = history {
        history.note(if starts_alone { stayed_alone } else { start.elapsed() < MOSTLY_WAKING });
    }
    failure.into_inner().map_or(Ok(()), Err)
}

/// Calls `work` with disjoint pieces that together cover `0..bytes`, and start on multiples of
/// `unit`. One core cannot fill the memory's bandwidth, and a new page lands near its first writer.
pub(super) fn share_bytes(bytes: usize, unit: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    const PIECE_BYTES: usize = 1 << 20;
    const FEWEST_PIECES: usize = 4;
    let piece = PIECE_BYTES.next_multiple_of(unit);
    let each = |pieces: Batches<'_>, _: &_| {
        pieces.for_each(work);
        Ok(())
    };
    let pieces = bytes / piece;
    // Sharing fails only if there are no threads, and then before it has begun.
    if pieces < FEWEST_PIECES
        || share_among(&COPIERS, (bytes, Some(piece), Order::ByStretches), (pieces, None), &each)
            .is_err()
    {
        work(0..bytes);
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn batches_cover_each_position_once() -> Result<()> {
        for order in [Order::Ascending, Order::ByStretches] {
            for (len, batch) in (0..70).flat_map(|len| [None, Some(1), Some(9)].map(|it| (len, it)))
            {
                let seen = Mutex::new(Vec::new());
                share((len, batch, order), (usize::MAX, None), &|batches, _| {
                    batches.for_each(|positions| seen.lock().extend(positions));
                    Ok(())
                })?;
                let mut seen = seen.into_inner();
                seen.sort_unstable();
                assert_eq!(seen, Vec::from_iter(0..len));
            }
        }
        Ok(())
    }
}
