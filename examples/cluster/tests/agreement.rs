//! Each solver checks itself against an exact answer. This checks that the number of ranks changes
//! no bit of its result.

use std::io::Cursor;
use std::path::PathBuf;

use sikl::Device;
use sikl_tests::{Job, devices};

/// Neither 2 nor 4 divides it.
const SIDE: u32 = 51;

fn heat(ranks: usize, device: Device) -> Job {
    job("heat", env!("CARGO_BIN_EXE_heat"), ranks, device)
}

fn flow(ranks: usize, device: Device) -> Job {
    job("flow", env!("CARGO_BIN_EXE_flow"), ranks, device)
}

fn job(name: &str, built: &str, ranks: usize, device: Device) -> Job {
    // A bundle has its examples somewhere else than the build had.
    let bundled = std::env::var_os("SIKL_EXAMPLES").map(|folder| PathBuf::from(folder).join(name));
    let mut job = Job::new(ranks, bundled.unwrap_or(built.into()));
    job.env("SIKL_DEVICE", device.to_string());
    job
}

#[test]
fn one_two_and_four_ranks_agree() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    for device in devices() {
        let mut results = Vec::new();
        for ranks in [1, 2, 4] {
            let (mut job, file) = (heat(ranks, device), folder.path().join(format!("{ranks}.png")));
            job.arg(SIDE.to_string()).arg("32").arg(&file);
            let printed = job.run().map_err(anyhow::Error::msg)?;
            assert!(printed.contains(&format!("on {ranks} x {}", device.name())), "{printed}");
            assert!(printed.contains("32 of 32: hottest"), "{printed}");
            let checksum = printed.lines().find(|line| line.starts_with("checksum"));
            results.push((checksum.expect("a checksum").to_string(), std::fs::read(file)?));
        }
        assert!(results.iter().all(|result| *result == results[0]), "on {device:?}: {results:?}");
        let picture = png::Decoder::new(Cursor::new(&results[0].1)).read_info()?;
        assert_eq!(picture.info().size(), (SIDE, SIDE));
    }
    Ok(())
}

#[test]
fn flows_on_one_two_and_three_ranks_agree() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    for device in devices() {
        let mut files = Vec::new();
        for ranks in [1, 2, 3] {
            let (mut job, file) = (flow(ranks, device), folder.path().join(format!("{ranks}.vtk")));
            job.args(["--side", "16", "--steps", "12", "--output"]).arg(&file);
            let printed = job.run().map_err(anyhow::Error::msg)?;
            assert!(printed.contains("12 of 12: energy"), "{printed}");
            files.push([std::fs::read(&file)?, std::fs::read(file.with_extension("png"))?]);
        }
        assert!(files.iter().all(|pair| *pair == files[0]), "on {device:?}");
        let [vtk, _] = &files[0];
        assert!(vtk.starts_with(b"# vtk DataFile") && vtk.len() > 16 * 16 * 16 * 16);
    }
    Ok(())
}

#[test]
fn a_flow_that_could_not_be_saved_is_not_computed() {
    let mut job = flow(1, Device::cpu());
    job.args(["--output", "no such folder/flow.vtk"]);
    let printed = job.run().unwrap_err();
    assert!(printed.contains("is not a folder") && !printed.contains("energy"), "{printed}");
}

#[test]
fn too_many_ranks_end_the_job_with_an_error() {
    let mut job = heat(2, Device::cpu());
    job.arg("3");
    let printed = job.run().unwrap_err();
    assert!(printed.contains("2 ranks need a side of at least 4, not 3"), "{printed}");
}
