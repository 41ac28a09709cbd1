//! Runs tests on the stand-in for NVIDIA's driver, which interprets PTX.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{Executable, cargo, run, target_folder};

/// Builds the stand-in, and puts it in `folder` under the driver's name.
pub(crate) fn add_library(folder: &Path) -> Result<()> {
    run(cargo().args(["build", "--package=sikl-stand-in"]))?;
    fs::create_dir_all(folder)?;
    fs::copy(target_folder()?.join("debug/libsikl_stand_in.so"), folder.join("libcuda.so.1"))?;
    Ok(())
}

/// As `cargo test` with these arguments.
pub(crate) fn test(arguments: &[String]) -> Result<()> {
    run(StandIn::build()?.prepare(&mut cargo()).arg("test").args(arguments))
}

pub(crate) struct StandIn {
    library_path: OsString,
}

impl StandIn {
    pub(crate) fn build() -> Result<Self> {
        let folder = target_folder()?.join("stand-in");
        add_library(&folder)?;
        let others = std::env::var_os("LD_LIBRARY_PATH");
        let others = others.iter().flat_map(std::env::split_paths);
        Ok(StandIn { library_path: std::env::join_paths([folder].into_iter().chain(others))? })
    }

    /// Has the command find the stand-in before any real driver.
    pub(crate) fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("LD_LIBRARY_PATH", &self.library_path).env_remove("SIKL_DEVICE");
        command.env("SIKL_REQUIRE_GPU", "1")
    }

    /// Prints the program's report in one piece, since other tests print meanwhile.
    fn run(&self, command: &mut Command) -> Result<()> {
        let name = command.get_program().display().to_string();
        let output = self.prepare(command).arg("--quiet").output();
        let output = output.with_context(|| format!("cannot run {name}"))?;
        let [out, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        print!("\n{name} on the stand-in GPU{out}{errors}");
        ensure!(output.status.success(), "{name} failed on the stand-in GPU ({})", output.status);
        Ok(())
    }

    /// Runs the generated tests and those of views side by side, since each interprets on one core.
    pub(crate) fn run_light_tests(&self, programs: &[Executable]) -> Result<()> {
        let is_light = |program: &&Executable| {
            ["tests/generated", "tests/views"]
                .iter()
                .any(|folder| program.package.starts_with(folder))
        };
        let light: Vec<_> = programs.iter().filter(is_light).collect();
        ensure!(!light.is_empty(), "the generated tests were not built");
        std::thread::scope(|scope| {
            let threads: Vec<_> = light
                .iter()
                .map(|program| scope.spawn(|| self.run(&mut Command::new(&program.path))))
                .collect();
            threads.into_iter().try_for_each(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }

    /// Runs the tests of one process with several devices, on three cards of which two are peers.
    pub(crate) fn run_on_several_cards(&self, programs: &[Executable]) -> Result<()> {
        let runtime =
            programs.iter().find(|program| program.is_test && program.name == "runtime_behaviour");
        let mut command =
            Command::new(&runtime.context("the runtime's tests were not built")?.path);
        self.run(command.env("SIKL_STAND_IN_GPUS", "3").arg("devices::"))
    }
}
