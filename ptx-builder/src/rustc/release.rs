//! Which rustc this is.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// One build of rustc.
#[derive(Clone, Debug)]
pub struct Release {
    pub(crate) rustc: PathBuf,
    /// Such as `1.95.0`.
    pub version: String,
    /// All that it says of itself, with its commit and its LLVM.
    pub(crate) description: String,
}

impl Release {
    /// Asks the program `rustc`.
    pub fn of(rustc: &Path) -> Result<Self> {
        let description = run(Command::new(rustc).arg("-vV"))?;
        let version = field(&description, "release: ")
            .with_context(|| format!("{} names no release", rustc.display()))?;
        Ok(Release { rustc: rustc.into(), version: version.into(), description })
    }

    /// The one that cargo would use in the current folder.
    pub fn active() -> Result<Self> {
        Self::of(Path::new(&std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into())))
    }

    /// The toolchain's folder.
    pub fn sysroot(&self) -> Result<PathBuf> {
        Ok(run(Command::new(&self.rustc).arg("--print=sysroot"))?.trim().into())
    }

    /// The `library` folder of the standard library's source.
    pub fn library_source(&self) -> Result<PathBuf> {
        crate::settings::rust_source(&self.sysroot()?, &self.version)
    }

    /// The major version of its LLVM.
    pub(crate) fn llvm(&self) -> Option<u32> {
        field(&self.description, "LLVM version: ")?.split('.').next()?.parse().ok()
    }
}

fn field<'a>(description: &'a str, name: &str) -> Option<&'a str> {
    description.lines().find_map(|line| line.strip_prefix(name))
}

/// Runs a command that is expected to succeed, and gives its output.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} failed ({}):\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
