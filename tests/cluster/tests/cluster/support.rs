use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator as _;
use sikl::DeviceKind;
use sikl::mpi::Communicator;
use sikl::prelude::*;
use sikl_tests::{Job, devices};

const IS_RANK: &str = "SIKL_TEST_IS_RANK";

/// Runs `program` in each of `ranks` processes with the given environment. It returns what they
/// printed, or `None` in those processes.
pub(crate) fn in_job(
    ranks: usize,
    variables: &[(&str, &str)],
    program: impl FnOnce() -> anyhow::Result<()>,
) -> Option<String> {
    if std::env::var_os(IS_RANK).is_some() {
        // Unwinding would wait for the other ranks, and they for this one.
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::exit(1);
        }));
        program().expect("the rank's program");
        return None;
    }
    let mut job = Job::new(ranks, std::env::current_exe().expect("the test program's path"));
    let thread = std::thread::current();
    job.args([thread.name().expect("the test's name"), "--exact", "--nocapture"]);
    job.env(IS_RANK, "1").envs(variables.iter().copied());
    let printed = job.run().unwrap_or_else(|printed| panic!("{printed}"));
    assert_eq!(printed.matches("1 passed").count(), ranks, "{printed}");
    Some(printed)
}

/// Runs `program` while MPI is running.
pub(crate) fn with_world(program: impl FnOnce(&SimpleCommunicator) -> anyhow::Result<()>) {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Multiple).unwrap();
    program(&universe.world()).unwrap();
}

/// A check that every rank runs.
pub(crate) type Check = fn(&Queue, &Communicator) -> anyhow::Result<()>;

/// Runs `checks` on each device, in one job, since a job takes long to start.
pub(crate) fn on_ranks(ranks: usize, checks: &[Check]) {
    on_ranks_with(ranks, &[], checks);
}

/// As [`on_ranks`], with the given environment.
pub(crate) fn on_ranks_with(ranks: usize, variables: &[(&str, &str)], checks: &[Check]) {
    in_job(ranks, variables, || {
        with_world(|world| {
            for (device, check) in devices().iter().flat_map(|d| checks.iter().map(move |c| (d, c)))
            {
                println!("rank {} on {device:?}", world.rank());
                let q = Queue::builder().device(*device).profiling().build()?;
                let ranks = Communicator::new(&q, world)?;
                check(&q, &ranks).unwrap();
                ranks.wait().and(q.wait()).unwrap();
            }
            Ok(())
        });
        Ok(())
    });
}

pub(crate) fn is_gpu(q: &Queue) -> bool {
    q.device().kind() == DeviceKind::Gpu
}

/// Adds `amount` to each element, after `delay` rounds of arithmetic.
#[kernel]
pub(crate) fn add(
    q: &Queue,
    values: &mut Buffer<u32>,
    amount: u32,
    delay: u32,
) -> sikl::Result<Event> {
    q.parallel_for(values.len(), |i| {
        // Each round is invertible and keeps zero, so the noise is never zero.
        let noise = (0..delay).fold(1u32, |x, _| (x ^ (x >> 7)).wrapping_mul(0x9E37_79B1));
        values[i] += if noise == 0 { 0 } else { amount };
    })
}

/// `start, start + 1, ..` in a buffer that a kernel is still writing.
pub(crate) fn computed(q: &Queue, start: usize, len: usize) -> sikl::Result<Buffer<u32>> {
    let mut values = (0..len as u32).collect();
    add(q, &mut values, start as u32, if is_gpu(q) && len < 100 { 200_000 } else { 0 })?;
    Ok(values)
}

pub(crate) fn counting(start: usize, len: usize) -> Vec<u32> {
    (start..start + len).map(|value| value as u32).collect()
}

#[track_caller]
pub(crate) fn assert_says<T>(result: sikl::Result<T>, text: &str) {
    let error = result.err().map(|error| error.to_string());
    assert!(
        error.as_ref().is_some_and(|error| error.contains(text)),
        "{text:?} is not in {error:?}"
    );
}
