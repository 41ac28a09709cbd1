//! What the environment changes about a build.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use anyhow::{Context, Result};

use crate::project::{PROGRAM, Project, fail, succeed};

#[test]
fn settings_rebuild_the_ptx_and_bad_ones_are_errors() -> Result<()> {
    let project = Project::plain(
        "settings",
        &PROGRAM.replace("= helper()", "= helper() + (out[i] as f32).sin() as u32"),
    )?;
    succeed(project.cargo("build").env("SIKL_CUDA_ARCH", "sm_75,sm_90a,sm_100"))?;
    let ptx = project.embedded()?;
    assert!(
        ptx.contains(".version 7.8\n.target sm_75")
            && ptx.contains(".version 8.0\n.target sm_90a")
            && ptx.contains(".version 8.6\n.target sm_100")
            && !ptx.contains(".target sm_80")
    );

    let output = project.cargo("build").env("SIKL_LIBDEVICE", "none").output()?;
    assert!(String::from_utf8(output.stderr)?.contains("use the `libm` crate"));
    assert!(project.embedded()?.contains("Maths library: libm"));

    for (name, value) in [
        ("SIKL_CUDA_ARCH", "volta"),
        ("SIKL_LIBDEVICE", "/no/such/file"),
        ("SIKL_LLVM", "/no/such/file"),
    ] {
        let errors = fail(project.cargo("build").env(name, value))?;
        assert!(errors.contains(name) && errors.contains(value), "{errors}");
    }
    Ok(())
}

#[test]
fn a_toolchain_that_fails_the_self_check_is_refused_but_can_build_for_the_cpu() -> Result<()> {
    let project = Project::plain("cpu_only", PROGRAM)?;
    let maps = fs::read_to_string("/proc/self/maps")?;
    let not_llvm =
        maps.split_whitespace().find(|word| word.contains("/libc.so")).context("no C library")?;
    let run = || {
        let mut command = project.cargo("run --quiet");
        command.env("SIKL_LLVM", not_llvm);
        command
    };
    let errors = fail(&mut run())?;
    for part in
        ["fails Sikl's self-check", "`LLVMABISizeOfType`", "Rust 1.95.0 passes", "SIKL_CPU_ONLY=1"]
    {
        assert!(errors.contains(part), "{errors}");
    }

    assert_eq!(succeed(run().env("SIKL_CPU_ONLY", "1").env_remove("SIKL_DEVICE"))?, "100000");
    assert_eq!((project.embedded()?.len(), project.outputs().len()), (0, 0));
    let errors = fail(run().env("SIKL_CPU_ONLY", "1").env("SIKL_DEVICE", "cuda"))?;
    assert!(errors.contains("built with SIKL_CPU_ONLY, so it has no code for a GPU"), "{errors}");
    Ok(())
}

#[test]
fn a_request_to_unroll_is_bounded_and_is_reported_if_it_is_in_no_loop() -> Result<()> {
    let body = "= { sikl::unroll::<4>();
        (0..1_000_000).fold(helper(), |x, k| { sikl::unroll_fully(); x.rotate_left(k) ^ k }) }";
    let program = PROGRAM.replace("= helper()", body);
    let project = Project::plain("hints", &program)?;
    let errors = String::from_utf8(project.cargo("build").output()?.stderr)?;
    let line = program.lines().take_while(|line| !line.contains("unroll::<4>")).count() + 1;
    assert!(errors.contains(&format!("src/main.rs:{line} is in no loop")), "{errors}");
    assert_eq!(errors.matches("is in no loop").count(), 1, "{errors}");
    assert!(project.embedded()?.lines().count() < 100_000);
    Ok(())
}

#[test]
fn a_libdevice_that_is_installed_later_is_picked_up() -> Result<()> {
    let project =
        Project::plain("later", &PROGRAM.replace("= helper()", "= (out[i] as f32).sin() as u32"))?;
    // An import would have this crate's kernels built beside a slice of the whole builder.
    let tools = sikl_ptx_builder::install::folder()?;
    let Some(file) = sikl_ptx_builder::libdevice()?.filter(|file| file.starts_with(&tools)) else {
        eprintln!("skipped: this machine's libdevice cannot be hidden");
        return Ok(());
    };
    let home = tempfile::tempdir()?;
    for entry in fs::read_dir(&tools)? {
        let name = entry?.file_name();
        if name.to_string_lossy().starts_with("rust-src") {
            symlink(tools.join(&name), home.path().join(name))?;
        }
    }
    let build =
        || succeed(project.cargo("build --message-format=json").env("SIKL_HOME", home.path()));
    build()?;
    assert!(project.embedded()?.contains("Maths library: libm"));
    assert!(!build()?.contains("\"fresh\":false"));

    // What `sikl-doctor fetch-libdevice` does.
    symlink(file.ancestors().nth(3).context("no toolkit")?, home.path().join("libdevice"))?;
    fs::write(home.path().join("libdevice-notice"), "installed")?;
    build()?;
    assert!(project.embedded()?.contains("Maths library: libdevice"));
    Ok(())
}

/// sccache looks a library up by the inputs that a run with only `--emit=dep-info` lists.
#[test]
fn a_compiler_cache_is_told_all_that_the_ptx_depends_on() -> Result<()> {
    let project = Project::plain("cached", "fn main() {}")?;
    let module = "#[cfg_attr(target_arch = \"nvptx64\", path = \"gpu.rs\")] mod device;";
    project.write("src/lib.rs", &(PROGRAM.replace("+ 0", "+ device::OFFSET") + module))?;
    for file in ["src/device.rs", "src/gpu.rs"] {
        project.write(file, "pub const OFFSET: u32 = 1;")?;
    }
    let wrapper = r#"#!/bin/bash
        if [[ $CARGO_CRATE_NAME = cached && $* = *"--crate-type lib"* ]]; then
            "${@/#--emit=*/--emit=dep-info=listed.d}" >/dev/null 2>&1
        fi
        exec "$@""#;
    project.write("wrapper", wrapper)?;
    let wrapper = project.folder.join("wrapper");
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755))?;
    succeed(project.cargo("build --lib").env("RUSTC_WRAPPER", wrapper))?;
    let listed = fs::read_to_string(project.folder.join("listed.d"))?;
    assert!(listed.contains("env-dep:SIKL_CUDA_ARCH") && listed.contains("src/gpu.rs"), "{listed}");
    Ok(())
}

#[test]
fn machine_code_is_embedded_for_the_cards_that_are_named() -> Result<()> {
    let project = Project::plain("machine_code", PROGRAM)?;
    let errors = fail(project.cargo("build").env("SIKL_MACHINE_CODE", "sm_75"))?;
    assert!(errors.contains("sm_75") && errors.contains("SIKL_CUDA_ARCH"), "{errors}");

    let mut build = project.cargo("build");
    build.env("SIKL_CUDA_ARCH", "sm_80,sm_90a");
    succeed(build.env("SIKL_MACHINE_CODE", "sm_80,sm_90,sm_100"))?;
    let program = project.binary()?;
    for (built, card) in [("80", 80), ("90a", 90), ("80", 100)] {
        let code =
            fs::read(project.output(&format!("ptx/main.narrow.sm_{built}.for_sm_{card}.cubin"))?)?;
        assert!(
            code.starts_with(b"\x7fELF") && program.windows(code.len()).any(|part| part == code)
        );
    }
    Ok(())
}

#[test]
fn assembly_and_clusters_are_checked_against_the_kernels_own_target() -> Result<()> {
    let main = r#"use sikl::prelude::*;
fn size() -> u32 {
    #[cfg(target_arch = "nvptx64")]
    unsafe { std::arch::asm!("mov.u32 {}, %aggr_smem_size;", out(reg32) _) };
    0
}
#[kernel(arch = "sm_90a")]
fn main() -> sikl::Result<()> {
    let mut out = Buffer::from(vec![0]);
    Queue::new()?.parallel_for(1, |i| {
        out[i] = size();
    })?;
    Ok(())
}
#[kernel(cluster = 2)]
pub fn pairs(q: &Queue) -> sikl::Result<Event> {
    q.parallel_for(NdRange::new([2], [1]), |_| {})
}
"#;
    let project = Project::plain("own_target", main)?;
    let errors = fail(&mut project.cargo("build"))?;
    for part in [
        "ptxas refuses this kernel's `asm!` for sm_90a",
        "requires PTX ISA .version 8.1",
        "--> src/main.rs:11:",
        "`size` has it at src/main.rs:4",
        "clusters need sm_90 or later, and this kernel is built for sm_80",
    ] {
        assert!(errors.contains(part), "{part}: {errors}");
    }

    project.replace("src/main.rs", "\"sm_90a\"", "\"sm_90a\", ptx_version = \"8.1\"")?;
    project.replace("src/main.rs", "cluster = 2", "cluster = 2, arch = \"sm_90\"")?;
    succeed(&mut project.cargo("build"))?;
    let ptx = project.embedded()?;
    assert!(ptx.contains(".version 8.1\n.target sm_90a") && !ptx.contains(".target sm_80"));
    assert!(ptx.contains("\n.reqnctapercluster 2, 1, 1\n"));
    Ok(())
}
