//! Median times in microseconds, taken as the baseline takes them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use sikl::{Device, Event, Queue};

const WARMUPS: usize = 5;
pub(crate) const SAMPLES: usize = 25;
/// Both sides first run a case for this long, so that it is timed in its steady state.
const SETTLING: Duration = Duration::from_millis(300);
/// A case whose forms are still being compiled runs on for this long, so that they are timed too.
const RACING: Duration = Duration::from_millis(200);
const MOST_SETTLING: Duration = Duration::from_secs(5);
/// How often that is asked.
const LAP: Duration = Duration::from_millis(20);

static IS_BRIEF: AtomicBool = AtomicBool::new(false);

/// Settles and samples less from now on, since a CPU needs long for cases that are sized for a GPU.
pub(crate) fn be_brief() {
    IS_BRIEF.store(true, Ordering::Relaxed);
}

/// How many runs to leave out, and how many to time.
fn runs(samples: usize) -> (usize, usize) {
    if IS_BRIEF.load(Ordering::Relaxed) { (1, 5) } else { (WARMUPS.max(samples / 10), samples) }
}

/// A queue whose events carry the device's clock.
pub(crate) fn timed_queue(device: Device) -> Result<Queue> {
    Ok(Queue::builder().device(device).profiling().build()?)
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn settle(mut run_and_wait: impl FnMut() -> sikl::Result<()>) -> Result<()> {
    run_and_wait()?;
    let start = Instant::now();
    let mut end = if IS_BRIEF.load(Ordering::Relaxed) { 2 * LAP } else { SETTLING };
    while start.elapsed() < end {
        let lap = Instant::now();
        while lap.elapsed() < LAP {
            run_and_wait()?;
        }
        if is_compiling() {
            end = end.max(start.elapsed() + RACING).min(MOST_SETTLING);
        }
    }
    Ok(())
}

/// Whether the runtime's thread for optional forms exists.
fn is_compiling() -> bool {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let mut names = threads.flat_map(|thread| std::fs::read(thread.path().join("comm")));
    names.any(|name| name.starts_with(b"sikl-compiler"))
}

/// The device's time from the end of one run to the end of the next, with runs back to back.
/// `enqueue` gives the event of its last command.
pub(crate) fn on_device(mut enqueue: impl FnMut() -> sikl::Result<Event>) -> Result<f64> {
    settle(|| enqueue()?.wait())?;
    let (warmups, count) = runs(SAMPLES);
    let events = (0..warmups + count).map(|_| enqueue()).collect::<sikl::Result<Vec<_>>>()?;
    let ends = events[warmups - 1..]
        .iter()
        .map(|event| Ok(event.timestamps()?.end))
        .collect::<Result<Vec<_>>>()?;
    Ok(median(ends.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1e6).collect()))
}

/// The wall-clock time of `enqueue` and one wait, from an idle queue.
pub(crate) fn on_host<T>(
    q: &Queue,
    count: usize,
    mut enqueue: impl FnMut() -> sikl::Result<T>,
) -> Result<f64> {
    settle(|| enqueue().and_then(|_| q.wait()))?;
    let (warmups, count) = runs(count);
    let mut samples = Vec::new();
    for _ in 0..warmups + count {
        let start = Instant::now();
        enqueue()?;
        q.wait()?;
        samples.push(start.elapsed().as_secs_f64() * 1e6);
    }
    Ok(median(samples.split_off(warmups)))
}
