//! Runs each behaviour test on every device present.
//!
//! `SIKL_DEVICE` narrows a run to one device. With `SIKL_REQUIRE_GPU=1`, a run that finds no GPU
//! fails instead of saying that it skipped it.

pub mod handmade;
mod job;

/// The manual's code, as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;

    #[doc = include_str!("../../docs/from-sycl-or-cuda.md")]
    struct FromSyclOrCuda;

    #[doc = include_str!("../../docs/groups-and-algorithms.md")]
    struct GroupsAndAlgorithms;

    #[doc = include_str!("../../docs/kernels.md")]
    struct Kernels;

    #[doc = include_str!("../../docs/memory-and-queues.md")]
    struct MemoryAndQueues;

    #[doc = include_str!("../../docs/tiles.md")]
    struct Tiles;

    #[doc = include_str!("../../docs/views.md")]
    struct Views;

    #[doc = include_str!("../../docs/interop.md")]
    struct Interop;

    #[doc = include_str!("../../docs/debugging-and-profiling.md")]
    struct DebuggingAndProfiling;
}

use std::io::Write;
use std::sync::Once;

pub use job::Job;
use sikl::{Device, DeviceKind, Queue};

/// The devices to test on, the CPU first.
pub fn devices() -> Vec<Device> {
    let found = match std::env::var_os("SIKL_DEVICE") {
        Some(_) => Device::preferred().map(|device| vec![device]),
        None => Device::all(),
    };
    let mut devices = found.unwrap_or_else(|error| panic!("cannot list the devices: {error}"));
    devices.sort_by_key(|device| device.kind() == DeviceKind::Gpu);
    if !devices.iter().any(|device| device.kind() == DeviceKind::Gpu) {
        let is_required = std::env::var_os("SIKL_REQUIRE_GPU").is_some_and(|value| value == "1");
        assert!(!is_required, "SIKL_REQUIRE_GPU=1, but there is no GPU to test on");
        static SAID: Once = Once::new();
        // `eprintln!` would be captured, and shown only if the test failed.
        SAID.call_once(|| {
            drop(writeln!(std::io::stderr(), "note: no GPU, so GPU runs are skipped"))
        });
    }
    devices
}

/// The GPUs among [`devices`].
pub fn gpus() -> impl Iterator<Item = Device> {
    devices().into_iter().filter(|device| device.kind() == DeviceKind::Gpu)
}

/// Runs `test` with a new in-order queue on each device.
///
/// The test fails if it leaves an error that no wait or read reported.
pub fn each_device(test: impl Fn(&Queue) -> anyhow::Result<()>) {
    devices().into_iter().for_each(|device| run_on(device, &test));
}

/// As [`each_device`], and on the checking device, which must find nothing.
pub fn each_device_and_checker(test: impl Fn(&Queue) -> anyhow::Result<()>) {
    each_device(&test);
    if std::env::var_os("SIKL_DEVICE").is_none() {
        run_on(Device::checker(), &test);
    }
}

/// As [`each_device`], for a test that means nothing on the CPU.
pub fn each_gpu(test: impl Fn(&Queue) -> anyhow::Result<()>) {
    gpus().for_each(|device| run_on(device, &test));
}

fn run_on(device: Device, test: &dyn Fn(&Queue) -> anyhow::Result<()>) {
    // This is shown with a failure, so that a failed assertion names its device too.
    println!("on {device:?}");
    let run = || {
        let queue = Queue::on(device)?;
        test(&queue)?;
        anyhow::Ok(queue.wait()?)
    };
    if let Err(error) = run() {
        panic!("on {device:?}: {error:?}");
    }
}
