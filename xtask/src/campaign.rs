//! One folder with thousands of generated kernels, for a machine with a GPU and no Rust.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::process::{cargo, executables, root, target_folder};
use crate::{bundle, stand_in};

const KERNELS: u64 = 5000;
/// Past the kernels that every test run has.
const FIRST_SEED: u64 = 1000;
const MOST_IN_A_BATCH: u64 = 250;

/// The arguments are the number of kernels and the first seed, or fewer.
pub(crate) fn make(arguments: &[String]) -> Result<()> {
    let number = |index: usize, default: u64| {
        let given = arguments.get(index).map(|text| text.parse());
        given.unwrap_or(Ok(default)).context("KERNELS and SEED are whole numbers")
    };
    let (kernels, first) = (number(0, KERNELS)?, number(1, FIRST_SEED)?);
    ensure!(kernels > 0, "a campaign needs a kernel");
    let folder = target_folder()?.join("campaign");
    // There may be no old one.
    let _ = fs::remove_dir_all(&folder);
    stand_in::add_library(&folder.join("stand-in"))?;
    fs::copy(root().join("xtask/campaign.sh"), folder.join("run"))?;

    let batch = kernels.div_ceil(2).min(MOST_IN_A_BATCH);
    let (seeds, end) = ((first..).step_by(batch as usize), first + kernels);
    let batches = seeds.take_while(|&seed| seed < end).zip(["dev", "release"].into_iter().cycle());
    for (seed, profile) in batches {
        let count = batch.min(end - seed);
        println!("kernels {seed}..{} in the {profile} profile", seed + count);
        let mut build = cargo();
        build.args(["build", "--package=sikl-generated-tests", "--tests", "--profile", profile]);
        build.env("SIKL_GENERATED_SEED", seed.to_string());
        build.env("SIKL_GENERATED_KERNELS", count.to_string());
        let mut program = executables(&mut build)?.pop().context("cargo built no test")?;
        program.name = format!("{seed}-{profile}");
        bundle::add(&program, &folder.join("programs"))?;
        // Each is packed at once, so a campaign that is cut short still runs.
        bundle::pack(&folder.join("programs"), &folder.join(program.name + ".tar.xz"))?;
    }
    let mib = bundle::size(&folder)? >> 20;
    println!("{} has {mib} MiB; start it with its `run` script", folder.display());
    Ok(())
}
