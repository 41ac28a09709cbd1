//! Each generated kernel does on a GPU what it does on the CPU, in every variant that it has.
//!
//! `generator/` writes the kernels, and `docs/testing.md` says how to run them with no GPU.

mod arithmetic;
mod case;
mod countdown;
mod explore;
mod forms;
mod gpu;
mod premises;

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpu::{ALL, Gpu, Tally, VARIANTS};
use sikl::Device;

type Check = fn(&mut Gpu) -> anyhow::Result<()>;

#[allow(warnings, clippy::all, arithmetic_overflow, unconditional_panic)]
mod kernels {
    use sikl::prelude::*;

    use crate::Check;
    use crate::arithmetic::{Digest, Inputs, Pair, Shape, compare};
    use crate::case::{Case, Item, Numbers, Subject};
    use crate::explore::explore;
    use crate::gpu::Gpu;

    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

/// Fewer kernels than this may lack a variant by chance.
const KERNELS_TO_REACH_ALL: usize = 30;

#[test]
fn generated_kernels_agree_with_the_cpu_in_every_variant() {
    for device in sikl_tests::gpus() {
        let results = check_all(device);
        let tallies: Vec<&Tally> = results.iter().map(|(tally, _)| tally).collect();
        let failures: Vec<&str> =
            results.iter().filter_map(|(_, error)| error.as_deref()).collect();

        let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
        let (mut summary, mut missing) = (String::new(), Vec::new());
        for variant in VARIANTS.into_iter().chain([ALL]) {
            let counts = tallies.iter().filter_map(|tally| tally.get(variant));
            let kernels = counts.clone().count();
            let [launches, panics]: [usize; 2] =
                [0, 1].map(|column| counts.clone().map(|count| count[column]).sum());
            summary += &format!(
                "{profile} {variant}: {kernels} kernels, {launches} launches, {panics} panics\n"
            );
            // Few generated indices are neighbours, so `forms` sees to those.
            missing.extend((kernels == 0 && variant != "aligned").then_some(variant));
        }
        // `println!` would be shown only if the test failed.
        write!(std::io::stdout(), "\n{summary}").unwrap();
        assert!(failures.is_empty(), "on {device:?}:\n{}", failures.join("\n"));
        assert!(missing.is_empty() || results.len() < KERNELS_TO_REACH_ALL, "none ran {missing:?}");
    }
}

/// What ran of each kernel, and how it failed. The driver compiles on every core.
fn check_all(device: Device) -> Vec<(Tally, Option<String>)> {
    let next = AtomicUsize::new(0);
    let check = |&(seed, check): &(u64, Check)| {
        let mut gpu = Gpu::new(device).unwrap();
        let failure = check(&mut gpu).err().map(|error| format!("seed {seed}: {error:#}"));
        (gpu.tally, failure)
    };
    let claim = || kernels::ALL.get(next.fetch_add(1, Ordering::Relaxed));
    let work = || std::iter::from_fn(claim).map(check).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..Device::cpu().compute_units()).map(|_| scope.spawn(work)).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}
