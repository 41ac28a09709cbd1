//! rustc for the GPU target, with the standard crates built from the toolchain's source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::diagnostics::{RustcError, compile};
use super::flags;
use super::release::Release;
use crate::cache::{self, Build};
use crate::model::{INTERNAL_PREFIX, MATHS_FUNCTIONS};

const TARGET: &str = "nvptx64-nvidia-cuda";

const SUPPORT: &[(&str, &str)] = &[
    ("compiler_builtins", include_str!("../../support/compiler_builtins.rs")),
    ("std_floats", include_str!("../../support/std_floats.rs")),
    ("std", include_str!("../../support/std.rs")),
    ("sikl_libm", include_str!("../../support/libm.rs")),
];

#[derive(Debug)]
pub(crate) struct Toolchain {
    rustc: PathBuf,
    sysroot: PathBuf,
    /// Changes whenever the standard crates are built anew.
    pub(crate) key: u64,
}

impl Toolchain {
    /// Builds the standard crates from the source in `library`, unless the folder `cache` has them.
    pub(crate) fn prepare(release: &Release, library: &Path, cache: &Path) -> Result<Self> {
        let key = cache::digest(&(&release.description, flags::GPU, SUPPORT, libm_exports()));
        let sysroot = cache.join(format!("rust-{}-{key:016x}", release.version));
        let at = |sysroot: &Path| Toolchain {
            rustc: release.rustc.clone(),
            sysroot: sysroot.into(),
            key,
        };
        cache::get_or_build(&sysroot, key, Build::Plain, |staged, _| {
            fs::create_dir_all(at(staged).libraries())?;
            let names = ["core", "compiler_builtins", "alloc", "std_floats", "std", "sikl_libm"];
            names.into_iter().try_for_each(|name| {
                let built = at(staged).build_standard_crate(name, library);
                built.with_context(|| format!("cannot build `{name}` for the GPU"))
            })
        })?;
        let key = cache::digest(&(key, cache::FileState::of(&at(&sysroot).bitcode("core"))));
        Ok(Toolchain { key, ..at(&sysroot) })
    }

    fn libraries(&self) -> PathBuf {
        self.sysroot.join("lib/rustlib").join(TARGET).join("lib")
    }

    /// The code of a standard crate: little more than its statics, except in `sikl_libm`.
    pub(crate) fn bitcode(&self, name: &str) -> PathBuf {
        self.libraries().join(format!("{name}.bc"))
    }

    /// rustc for the GPU, writing to `folder`.
    pub(crate) fn command(&self, name: &str, edition: &str, folder: &Path) -> Command {
        let mut command = Command::new(&self.rustc);
        command.args(flags::GPU).args(["--crate-name", name, "--edition", edition]);
        command.arg("--sysroot").arg(&self.sysroot).arg("--out-dir").arg(folder);
        // Unstable features are for this child process alone.
        command.env("RUSTC_BOOTSTRAP", "1").stdin(Stdio::null());
        command
    }

    fn build_standard_crate(&self, name: &str, library: &Path) -> Result<()> {
        let mut command = self.command(name, "2024", &self.libraries());
        command.args(flags::LIBRARY);
        match SUPPORT.iter().find(|(support, _)| *support == name) {
            Some((_, source)) => {
                let path = library.to_string_lossy().escape_default().to_string();
                let exports = if name == "sikl_libm" { libm_exports() } else { String::new() };
                let file = self.sysroot.join(format!("{name}.rs"));
                fs::write(&file, source.replace("{library}", &path) + &exports)?;
                command.arg(file)
            }
            None => command.arg(library.join(name).join("src/lib.rs")).arg(flags::STANDARD),
        };
        for root in [library, &self.sysroot] {
            command
                .arg(format!("--remap-path-prefix={}={INTERNAL_PREFIX}/library", root.display()));
        }
        // The files that come from the toolchain use other unstable features in each release.
        match compile_with_features(&mut command, |_| true)?.0.first() {
            Some(error) => bail!("{}", error.rendered),
            None => Ok(()),
        }
    }
}

/// Compiles, and turns on each allowed feature that rustc says is missing. Gives the errors that
/// remain, and the arguments that it added.
pub(crate) fn compile_with_features(
    command: &mut Command,
    is_allowed: impl Fn(&str) -> bool,
) -> Result<(Vec<RustcError>, Vec<String>)> {
    let mut added = Vec::new();
    loop {
        let (errors, known) = (compile(command)?.errors, added.len());
        for feature in
            errors.iter().filter_map(RustcError::wanted_feature).filter(|name| is_allowed(name))
        {
            let argument = format!("{}feature({feature})", flags::ATTRIBUTE);
            if !added.contains(&argument) {
                added.push(argument);
            }
        }
        if added.len() == known {
            return Ok((errors, added));
        }
        command.args(&added[known..]);
    }
}

/// The end of the fallback library's source: its exports under libdevice's names.
fn libm_exports() -> String {
    let export = |&(name, arity): &(&str, usize)| {
        let arguments = ["x", "y"][..arity].join(", ");
        format!("export!({name}({arguments}): f64);\nexport!({name}f({arguments}): f32);\n")
    };
    MATHS_FUNCTIONS.iter().map(export).collect()
}
