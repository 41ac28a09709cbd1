//! A user's project in a temporary folder. All of them share one target folder, to spare build time.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub(crate) fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("the package is two folders down")
}

pub(crate) fn target() -> PathBuf {
    let is_new_layout = std::env::var_os("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT").is_some();
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(if is_new_layout {
        "new-layout"
    } else {
        "projects"
    })
}

/// Prints 100000 plus what its parts add. Each part's number shows in the PTX.
pub(crate) const PROGRAM: &str = r#"use sikl::prelude::*;

const CONSTANT: u32 = 100000;

fn helper() -> u32 {
    CONSTANT + 0
}

#[kernel]
fn main() -> sikl::Result<()> {
    let mut out = Buffer::from(vec![0]);
    Queue::new()?.parallel_for(1, |i| out[i] = helper())?;
    println!("{}", out.to_vec()?[0]);
    Ok(())
}
"#;

pub(crate) struct Project {
    name: String,
    pub(crate) folder: PathBuf,
    _temporary: tempfile::TempDir,
}

impl Project {
    /// `manifest` follows the package's name; `SIKL` in it is the path of the `sikl` package.
    pub(crate) fn new(name: &str, manifest: &str, main: &str) -> Result<Self> {
        let temporary = tempfile::tempdir()?;
        let project = Project {
            name: name.into(),
            folder: temporary.path().join("mon projet é"),
            _temporary: temporary,
        };
        let manifest = manifest.replace("SIKL", &format!("{:?}", checkout().join("runtime")));
        project.write(
            "Cargo.toml",
            &format!("[package]\nname = \"{name}\"\n{manifest}\n[profile.dev]\ndebug = false\n[profile.dev.package.\"*\"]\nincremental = false\n"),
        )?;
        project.write("src/main.rs", main)?;
        fs::copy(checkout().join("Cargo.lock"), project.folder.join("Cargo.lock"))?;
        project.outputs().iter().try_for_each(fs::remove_dir_all)?;
        Ok(project)
    }

    /// A project with the usual manifest.
    pub(crate) fn plain(name: &str, main: &str) -> Result<Self> {
        Self::new(name, "edition = \"2024\"\n[dependencies]\nsikl = { path = SIKL }", main)
    }

    pub(crate) fn write(&self, file: &str, text: &str) -> Result<()> {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().context("no folder")?)?;
        Ok(fs::write(path, text)?)
    }

    pub(crate) fn replace(&self, file: &str, old: &str, new: &str) -> Result<()> {
        let text = fs::read_to_string(self.folder.join(file))?;
        ensure!(text.contains(old), "{file} has no `{old}`");
        self.write(file, &text.replace(old, new))
    }

    pub(crate) fn cargo(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command
            .current_dir(&self.folder)
            .args(arguments.split(' '))
            .env("CARGO_TARGET_DIR", target())
            // Users' builds are incremental, even where the suite's own is not.
            .env_remove("CARGO_INCREMENTAL");
        // The folder is outside the checkout, where rustup might choose another toolchain.
        let toolchain = Path::new(env!("CARGO")).parent().map(Path::to_path_buf);
        let path = std::env::var_os("PATH").unwrap_or_default();
        command.env(
            "PATH",
            std::env::join_paths(toolchain.into_iter().chain(std::env::split_paths(&path)))
                .unwrap_or(path),
        );
        command
    }

    /// What the program prints.
    pub(crate) fn run(&self) -> Result<String> {
        succeed(&mut self.cargo("run --quiet"))
    }

    /// The builder's folders for this project's program, oldest first.
    pub(crate) fn outputs(&self) -> Vec<PathBuf> {
        let folders = fs::read_dir(target().join("debug/sikl")).into_iter().flatten().flatten();
        let mut own: Vec<_> = folders
            .filter(|entry| {
                entry.file_name().to_string_lossy().starts_with(&format!("{}-", self.name))
            })
            .collect();
        own.sort_by_key(|entry| entry.metadata().and_then(|data| data.modified()).ok());
        own.iter().map(fs::DirEntry::path).collect()
    }

    pub(crate) fn output(&self, file: &str) -> Result<PathBuf> {
        Ok(self.outputs().pop().context("the builder wrote nothing")?.join(file))
    }

    /// Asserts that `command` prints `expected`, and that the GPU's code has that number too.
    #[track_caller]
    pub(crate) fn assert_computes(&self, command: &mut Command, expected: u32) -> Result<()> {
        assert_eq!(succeed(command)?, expected.to_string());
        assert!(self.embedded()?.contains(&format!(" {expected};")), "the PTX lacks {expected}");
        Ok(())
    }

    pub(crate) fn binary(&self) -> Result<Vec<u8>> {
        Ok(fs::read(target().join("debug").join(&self.name))?)
    }

    /// The PTX that is inside the program, and not only beside it.
    pub(crate) fn embedded(&self) -> Result<String> {
        let program = self.binary()?;
        let modules = program.split(|&byte| byte == 0).filter_map(|text| str::from_utf8(text).ok());
        // The runtime has kernels of its own.
        let is_users =
            |text: &&str| text.contains(".visible .entry") && !text.contains("sikl_fill");
        Ok(modules.filter(is_users).collect())
    }
}

/// The standard output of a command that must succeed.
pub(crate) fn succeed(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// The standard error of a command that must fail.
pub(crate) fn fail(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(!output.status.success(), "{command:?} succeeded");
    Ok(String::from_utf8(output.stderr)?)
}
