//! PTX is never stale, and survives accidents.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::project::{PROGRAM, Project, succeed, target};

#[test]
fn every_edit_that_a_kernel_can_see_rebuilds_it() -> Result<()> {
    let manifest = "edition = \"2021\"\n[features]\nmore = [\"physics/more\"]\n[dependencies]\nsikl = { path = SIKL }\nphysics = { path = \"physics\" }";
    let project = Project::new(
        "edits",
        manifest,
        &PROGRAM.replace("+ 0", "+ 0 + physics::offset() + u32::from(include_bytes!(\"data\")[0])"),
    )?;
    project.write("src/data", "\0")?;
    project.write(
        "physics/Cargo.toml",
        "[package]\nname = \"physics\"\nedition = \"2018\"\n[features]\nmore = []",
    )?;
    project.write("physics/build.rs", r#"fn main() { std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made.rs", "const MADE: u32 = 0;").unwrap() }"#)?;
    project.write(
        "physics/src/lib.rs",
        r#"include!(concat!(env!("OUT_DIR"), "/made.rs"));
           pub fn offset() -> u32 { if cfg!(feature = "more") { 5000 } else { MADE + 0 } }
           pub fn host() -> std::io::Result<Vec<u8>> { std::fs::read("x") }"#,
    )?;
    let run = || project.cargo("run --quiet");
    project.assert_computes(&mut run(), 100_000)?;
    for (file, old, new, expected) in [
        ("src/main.rs", "CONSTANT + 0", "CONSTANT + 1", 100_001),
        ("src/main.rs", "100000", "200000", 200_001),
        ("src/data", "\0", "\n", 200_011),
        ("physics/src/lib.rs", "MADE + 0", "MADE + 100", 200_111),
        ("physics/build.rs", "= 0;", "= 200;", 200_311),
    ] {
        project.replace(file, old, new)?;
        project.assert_computes(&mut run(), expected)?;
    }
    project.assert_computes(run().arg("--features=more"), 205_011)
}

#[test]
fn modules_that_cfg_chooses_are_found_and_watched() -> Result<()> {
    let modules = r#"
        #[cfg_attr(target_os = "windows", path = "sys/missing.rs")]
        #[cfg_attr(target_os = "linux", path = "sys/linux.rs")]
        mod platform;"#;
    let project =
        Project::plain("chosen", &(PROGRAM.replace("+ 0", "+ platform::offset()") + modules))?;
    project.write(
        "src/sys/linux.rs",
        r#"#[cfg_attr(all(unix), cfg_attr(target_arch = "nvptx64", path = "gpu.rs"))]
           mod device;
           pub fn offset() -> u32 { device::offset() }"#,
    )?;
    project.write("src/sys/device.rs", "pub fn offset() -> u32 { 1 }")?;
    project
        .write("src/sys/gpu.rs", "pub fn offset() -> u32 { inner() } fn inner() -> u32 { 20 }")?;
    let gpu_computes = |value: u32| {
        succeed(&mut project.cargo("build"))?;
        anyhow::Ok(project.embedded()?.contains(&format!(" {value};")))
    };
    assert!(gpu_computes(100_020)?);
    // The host's build does not read this file.
    project.replace("src/sys/gpu.rs", "20", "30")?;
    assert!(gpu_computes(100_030)?);
    Ok(())
}

#[test]
fn checking_does_no_device_work_and_finds_no_lint() -> Result<()> {
    let project = Project::plain("checked", &PROGRAM.replace(" + 0", "").replace("100000", "1"))?;
    succeed(&mut project.cargo("check"))?;
    succeed(&mut project.cargo("clippy -- -D warnings -D clippy::pedantic"))?;
    assert_eq!(project.outputs().len(), 0);
    Ok(())
}

#[test]
fn a_damaged_cache_is_built_again() -> Result<()> {
    let project = Project::plain("damaged", PROGRAM)?;
    project.run()?;
    for (round, file) in [
        "ptx/main.narrow.sm_80.ptx",
        "ptx/stamp.json",
        "linked/main.narrow.sm_80.ptx",
        "crate/src/lib.rs",
    ]
    .into_iter()
    .enumerate()
    {
        fs::write(project.output(file)?, "damage")?;
        project.write("src/main.rs", &format!("{PROGRAM}// {round}"))?;
        project.assert_computes(&mut project.cargo("run --quiet"), 100_000)?;
        assert_ne!(fs::read(project.output(file)?)?, b"damage");
    }
    Ok(())
}

#[test]
fn an_interrupted_build_ends_well_the_next_time() -> Result<()> {
    let project = Project::plain("interrupted", PROGRAM)?;
    let mut build = project.cargo("build").stderr(Stdio::null()).process_group(0).spawn()?;
    // The folder appears when the GPU's crate is being compiled.
    while project.outputs().is_empty() && build.try_wait()?.is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    Command::new("sh").args(["-c", &format!("kill -9 -{}", build.id())]).status()?;
    assert!(!build.wait()?.success(), "the build ended before it could be interrupted");
    project.assert_computes(&mut project.cargo("run --quiet"), 100_000)
}

#[test]
fn programs_build_side_by_side_from_sources_that_stay_untouched() -> Result<()> {
    let project = Project::plain("parallel", PROGRAM)?;
    for k in 1..4 {
        project.write(
            &format!("examples/parallel{k}.rs"),
            &PROGRAM.replace("+ 0", &format!("+ {k}")),
        )?;
    }
    project.write(
        "benches/parallel.rs",
        &PROGRAM.replace("#[kernel]\nfn main", "#[test]\n#[kernel]\nfn bench"),
    )?;
    succeed(&mut project.cargo("metadata --format-version=1"))?;
    // Root could write whatever the permissions say, so the listing is what shows that nothing did.
    let listing = || succeed(Command::new("ls").args(["-lRA", "--full-time"]).arg(&project.folder));
    succeed(Command::new("chmod").args(["-R", "a-w"]).arg(&project.folder))?;
    let before = listing()?;
    let built = succeed(&mut project.cargo("test --all-targets --jobs=4"))
        .and(succeed(&mut project.cargo("build --examples")));
    assert_eq!(listing()?, before);
    succeed(Command::new("chmod").args(["-R", "u+w"]).arg(&project.folder))?;
    built?;
    for k in 1..4 {
        assert_eq!(
            succeed(&mut Command::new(target().join(format!("debug/examples/parallel{k}"))))?,
            format!("10000{k}")
        );
    }
    Ok(())
}
