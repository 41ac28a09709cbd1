//! Runs cargo and other programs.

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

pub(crate) fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root());
    // These describe xtask's own package, and build scripts that watch them would run again.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(status.success(), "{} failed ({status})", command.get_program().display());
    Ok(())
}

pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(
        output.status.success(),
        "{} failed ({})",
        command.get_program().display(),
        output.status
    );
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// Copies a program or a library without its symbols.
pub(crate) fn strip(from: &Path, to: &Path) -> Result<()> {
    run(Command::new("strip").arg("-o").arg(to).arg(from))
}

/// Does both at once. The programs that `background` starts get the time that the others leave.
pub(crate) fn with_background(
    foreground: impl FnOnce() -> Result<()>,
    background: impl FnOnce() -> Result<()> + Send,
) -> Result<()> {
    unsafe extern "C" {
        /// On Linux, it holds for the calling thread and whatever that starts.
        safe fn nice(increment: c_int) -> c_int;
    }
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            nice(10);
            background()
        });
        let first = foreground();
        match (first, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))) {
            (Err(first), Err(second)) => bail!("{first:#}\n{second:#}"),
            (first, second) => first.and(second),
        }
    })
}

pub(crate) fn target_folder() -> Result<PathBuf> {
    let metadata: Value = serde_json::from_str(&output(cargo().args([
        "metadata",
        "--no-deps",
        "--format-version=1",
    ]))?)?;
    Ok(metadata["target_directory"].as_str().context("cargo names no target folder")?.into())
}

pub(crate) struct Executable {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    /// Its package's folder, from the root.
    pub(crate) package: PathBuf,
    pub(crate) is_test: bool,
}

impl Executable {
    pub(crate) fn is_example(&self) -> bool {
        self.package.starts_with("examples") && !self.is_test
    }
}

/// Builds every test and program. With the tests among them, features are those of `cargo test`, so
/// nothing is built twice.
pub(crate) fn all_programs(features: &[&str]) -> Result<Vec<Executable>> {
    executables(cargo().args(["build", "--workspace", "--bins", "--tests"]).args(features))
}

/// Runs a cargo command that builds, and lists the programs that it made.
pub(crate) fn executables(build: &mut Command) -> Result<Vec<Executable>> {
    let messages = output(build.arg("--message-format=json-render-diagnostics"))?;
    let executable = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        Some(Executable {
            name: message["target"]["name"].as_str()?.into(),
            path: message["executable"].as_str()?.into(),
            package: Path::new(message["manifest_path"].as_str()?)
                .parent()?
                .strip_prefix(root())
                .ok()?
                .into(),
            is_test: message["profile"]["test"] == true,
        })
    };
    let mut found: Vec<_> = messages.lines().filter_map(executable).collect();
    found.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(found)
}
