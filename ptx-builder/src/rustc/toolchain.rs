//! rustc for the GPU target, with the standard crates built from the toolchain's source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::model::{INTERNAL_PREFIX, MATHS_FUNCTIONS};
use crate::{cache, settings};

const TARGET: &str = "nvptx64-nvidia-cuda";

/// Every crate is compiled with these.
const FLAGS: &[&str] = &[
    "--target=nvptx64-nvidia-cuda",
    "--crate-type=rlib",
    "--cap-lints=allow",
    "--emit=dep-info,metadata,llvm-bc",
    // The link step sets the real architecture. This one only has to have every atomic.
    "-Ctarget-cpu=sm_70",
    "-Ccodegen-units=1",
    "-Csymbol-mangling-version=v0",
    // Anything more would make the driver compile for a debugger, without optimisation.
    "-Cdebuginfo=line-directives-only",
    // LLVM runs in the link step, on only what kernels reach.
    "-Copt-level=3",
    "-Cno-prepopulate-passes",
    // Functions become code only in the crate that calls them, so libraries cost no code generation.
    "-Zcross-crate-inline-threshold=always",
    // Jump threading would clone a barrier into both arms of a branch.
    "-Zmir-enable-passes=-JumpThreading",
    "-Zub-checks=no",
    // Panics and profilers name the user's files, while rustc's errors name the generated ones.
    "--remap-path-scope=macro,debuginfo",
];

const SUPPORT: &[(&str, &str)] = &[
    ("compiler_builtins", include_str!("../../support/compiler_builtins.rs")),
    ("std_floats", include_str!("../../support/std_floats.rs")),
    ("std", include_str!("../../support/std.rs")),
    ("sikl_libm", include_str!("../../support/libm.rs")),
];

#[derive(Debug)]
pub(crate) struct Toolchain {
    pub(crate) rustc: PathBuf,
    sysroot: PathBuf,
    /// Changes whenever the standard crates are built anew.
    pub(crate) key: u64,
}

impl Toolchain {
    /// Builds the standard crates unless a cache has them. `fallback` serves as the cache if the
    /// user has no cache folder that can be written.
    pub(crate) fn prepare(rustc: &Path, fallback: &Path) -> Result<Self> {
        let description = run(Command::new(rustc).arg("-vV"))?;
        let version =
            description.lines().find_map(|line| line.strip_prefix("release: ")).unwrap_or_default();
        if !settings::tries_any_rust() {
            settings::check_rust_version(version)?;
        }
        let library = settings::rust_source(rustc.ancestors().nth(2).unwrap_or(rustc), version)?;

        let key = cache::digest(&(&description, FLAGS, SUPPORT, libm_exports()));
        let name = format!("rust-{version}-{key:016x}");
        let usable = |cache: &PathBuf| {
            cache.join(&name).exists() || cache::scratch_beside(&cache.join(&name)).is_ok()
        };
        let sysroot =
            settings::cache_folder().filter(usable).unwrap_or_else(|| fallback.into()).join(name);
        cache::get_or_build(&sysroot, key, |staged, _| {
            let toolchain = Toolchain { rustc: rustc.into(), sysroot: staged.into(), key };
            toolchain
                .build_standard_crates(&library)
                .context("cannot build the standard library for the GPU")
        })?;
        let mut toolchain = Toolchain { rustc: rustc.into(), sysroot, key };
        toolchain.key = cache::digest(&(key, cache::FileState::of(&toolchain.bitcode("core"))));
        Ok(toolchain)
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
        command.args(FLAGS).args(["--crate-name", name, "--edition", edition]);
        command.arg("--sysroot").arg(&self.sysroot).arg("--out-dir").arg(folder);
        // Unstable features are for this child process alone.
        command.env("RUSTC_BOOTSTRAP", "1").stdin(Stdio::null());
        command
    }

    fn build_standard_crates(&self, library: &Path) -> Result<()> {
        let folder = self.libraries();
        fs::create_dir_all(&folder)?;
        for name in ["core", "compiler_builtins", "alloc", "std_floats", "std", "sikl_libm"] {
            let mut command = self.command(name, "2024", &folder);
            match SUPPORT.iter().find(|(support, _)| *support == name) {
                Some((_, source)) => {
                    let mut source = source.replace(
                        "{library}",
                        &library.to_string_lossy().escape_default().to_string(),
                    );
                    if name == "sikl_libm" {
                        source += &libm_exports();
                    }
                    let file = self.sysroot.join(format!("{name}.rs"));
                    fs::write(&file, source)?;
                    command.arg(file)
                }
                None => command
                    .arg(library.join(name).join("src/lib.rs"))
                    .arg("-Zforce-unstable-if-unmarked"),
            };
            for root in [library, &self.sysroot] {
                command.arg(format!(
                    "--remap-path-prefix={}={INTERNAL_PREFIX}/library",
                    root.display()
                ));
            }
            run(&mut command)?;
        }
        Ok(())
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
