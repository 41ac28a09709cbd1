//! The devices, as a program meets them through the runtime.

use anyhow::{Result, ensure};
use sikl::__private::diagnosis;
use sikl::{Buffer, Device, Queue};
use sikl_ptx_builder as builder;

use crate::finding::Finding;

pub(crate) fn examine(report: &mut impl FnMut(Finding)) {
    match Device::all() {
        Ok(devices) => {
            let gpus = devices.into_iter().filter(|&device| device != Device::cpu());
            gpus.enumerate().for_each(|(index, device)| report(gpu(device, index)));
        }
        Err(error) => report(Finding::note("cuda", format!("no GPU can be listed: {error}"))),
    }
    report(try_out(Device::cpu(), format!("{} threads", Device::cpu().compute_units())));
    report(match Device::preferred() {
        Ok(device) => Finding::ok("default", format!("`Queue::new()` takes {device}")),
        Err(error) => Finding::problem(
            "default",
            format!("`Queue::new()` fails: {error}\nset SIKL_DEVICE to a device that is ok above"),
        ),
    });
}

fn gpu(device: Device, index: usize) -> Finding {
    let problem = |text: String| Finding::problem(device, format!("{}{text}", device.name()));
    // A list that cannot be read has been reported.
    let built = builder::built_architectures().unwrap_or_default();
    let runs = |card| built.is_empty() || built.iter().any(|target| target.runs_on(card));
    match diagnosis::architecture(index) {
        Ok(card) if card < builder::OLDEST_ARCHITECTURE => problem(format!(
            " is sm_{card}, and Sikl needs sm_{} or later\n\
             hide it with CUDA_VISIBLE_DEVICES, or set SIKL_DEVICE=cpu",
            builder::OLDEST_ARCHITECTURE
        )),
        Ok(card) if !runs(card) => problem(format!(
            " is sm_{card}, and kernels are built for {}\n\
             build with SIKL_CUDA_ARCH=sm_{card}",
            builder::cards_served(&built)
        )),
        Ok(card) => {
            try_out(device, format!("sm_{card}, {} multiprocessors", device.compute_units()))
        }
        Err(error) => problem(format!(" does not answer: {error}\nsee what `nvidia-smi` says")),
    }
}

/// A device can be listed and still refuse work, for instance when another process owns it.
fn try_out(device: Device, details: String) -> Finding {
    let gib = |bytes: usize| bytes as f64 / f64::from(1 << 30);
    let (name, all) = (device.name(), gib(device.memory_bytes()));
    match round_trip(device).map(gib) {
        Ok(free) => {
            Finding::ok(device, format!("{name}, {details}, {free:.1} of {all:.1} GiB free"))
        }
        Err(error) => Finding::problem(
            device,
            format!(
                "{name} takes no work: {error}\n`nvidia-smi` shows whether another process holds a GPU"
            ),
        ),
    }
}

/// Fills a buffer on the device and reads it back. Gives the device's free bytes.
fn round_trip(device: Device) -> Result<usize> {
    let mut buffer = Buffer::from(vec![0u32; 256]);
    Queue::on(device)?.fill(&mut buffer, 7)?;
    ensure!(buffer.to_vec()? == [7; 256], "a buffer came back with other values than it was given");
    Ok(device.free_memory_bytes()?)
}
