//! What the environment says about a build: its target, and where the tools that it needs are.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::model::Architecture;

/// The variables that change the PTX. Generated code names them, so that cargo watches them.
pub const WATCHED_VARIABLES: &[&str] =
    &["SIKL_CUDA_ARCH", "SIKL_LIBDEVICE", "CUDA_HOME", "CUDA_PATH"];

/// The oldest and the newest minor version of Rust 1 whose GPU target the builder knows.
const SUPPORTED_RUST: (u32, u32) = (95, 96);

impl Architecture {
    /// The architectures to build for, oldest first.
    pub(crate) fn from_env() -> Result<Vec<Self>> {
        Self::parse_list(&variable("SIKL_CUDA_ARCH").unwrap_or_else(|| "sm_80".into()))
    }

    fn parse_list(text: &str) -> Result<Vec<Self>> {
        let parse = |name: &str| match name.trim().trim_start_matches("sm_").parse() {
            Ok(number) if Self::KNOWN.contains(&number) => Ok(Architecture(number)),
            _ => {
                let known: Vec<_> =
                    Self::KNOWN.iter().map(|number| format!("sm_{number}")).collect();
                bail!(
                    "SIKL_CUDA_ARCH names `{name}`; it takes a comma-separated list of {}",
                    known.join(", ")
                )
            }
        };
        let mut list = text.split(',').map(parse).collect::<Result<Vec<_>>>()?;
        list.sort();
        list.dedup();
        Ok(list)
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whether to keep the files of the build's steps, and each kernel's LLVM IR, for debugging Sikl.
pub(crate) fn keeps_files() -> bool {
    variable("SIKL_KEEP_FILES").is_some()
}

fn per_user(xdg_variable: &str, under_home: &str) -> Option<PathBuf> {
    let base = variable(xdg_variable)
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(under_home)));
    Some(base?.join("sikl"))
}

/// Where `cargo xtask setup` installs what rustup and the system do not have.
pub fn tools_folder() -> Option<PathBuf> {
    variable("SIKL_HOME").map(PathBuf::from).or_else(|| per_user("XDG_DATA_HOME", ".local/share"))
}

/// Where output that depends only on the toolchain is kept between projects.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    per_user("XDG_CACHE_HOME", ".cache")
}

/// The CUDA toolkits on this machine, most wanted first.
pub fn cuda_folders() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable).map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let nvcc = env::split_paths(&path).find_map(|folder| folder.join("nvcc").canonicalize().ok());
    let on_path = nvcc.and_then(|nvcc| Some(nvcc.ancestors().nth(2)?.to_path_buf()));
    let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"].map(PathBuf::from);
    named
        .chain(on_path)
        .chain(usual)
        .chain(tools_folder().map(|tools| tools.join("cuda")))
        .collect()
}

/// NVIDIA's maths library, or `None` if kernels are to use `libm`.
pub fn libdevice() -> Result<Option<PathBuf>> {
    match variable("SIKL_LIBDEVICE") {
        Some(value) if value == "none" => Ok(None),
        Some(path) => {
            ensure!(
                Path::new(&path).is_file(),
                "SIKL_LIBDEVICE is `{path}`, which is not a file; it takes the path of libdevice.10.bc, or `none`"
            );
            Ok(Some(path.into()))
        }
        None => Ok(cuda_folders()
            .iter()
            .map(|cuda| cuda.join("nvvm/libdevice/libdevice.10.bc"))
            .find(|file| file.is_file())),
    }
}

/// The `library` folder of the standard library's source for the toolchain in `sysroot`.
pub fn rust_source(sysroot: &Path, version: &str) -> Result<PathBuf> {
    let fetched = tools_folder().map(|tools| tools.join(format!("rust-src-{version}")));
    let mut found = [sysroot.to_path_buf()]
        .into_iter()
        .chain(fetched)
        .map(|root| root.join("lib/rustlib/src/rust/library"));
    match found.find(|library| library.join("core/src/lib.rs").is_file()) {
        Some(library) => Ok(library),
        None => bail!(
            "Sikl compiles kernels with the standard library's source, and Rust {version} here has none\n\
             install it with `rustup component add rust-src`\n\
             without rustup, run `cargo xtask setup` in a checkout of Sikl"
        ),
    }
}

/// Refuses a toolchain whose GPU target may differ from those that were tested.
pub fn check_rust_version(version: &str) -> Result<()> {
    let (oldest, newest) = SUPPORTED_RUST;
    let minor = version.split('.').nth(1).and_then(|minor| minor.parse().ok());
    ensure!(
        minor.is_some_and(|minor| (oldest..=newest).contains(&minor)),
        "Sikl supports Rust 1.{oldest} to 1.{newest}, and this is {version}\n\
         choose a supported one with `rustup override set 1.{newest}`, or set SIKL_ANY_RUST=1 to try this one"
    );
    Ok(())
}

/// Whether the user has asked to build even if [`check_rust_version`] fails.
pub fn tries_any_rust() -> bool {
    variable("SIKL_ANY_RUST").is_some()
}

/// No kernel can be compiled for an earlier GPU.
pub const OLDEST_ARCHITECTURE: u32 = Architecture::KNOWN[0];

/// The oldest GPU that a build would run on, such as 80 for `sm_80`.
pub fn built_architecture() -> Result<u32> {
    Ok(Architecture::from_env()?[0].0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn architectures_are_a_sorted_list_of_known_names() {
        assert_eq!(
            Architecture::parse_list("sm_90, 75").unwrap(),
            [Architecture(75), Architecture(90)]
        );
        let error = Architecture::parse_list("sm_80,ampere").unwrap_err().to_string();
        assert!(error.contains("`ampere`") && error.contains("sm_90"), "{error}");
    }

    #[test]
    fn an_untested_toolchain_is_named_with_the_supported_ones() {
        assert!(check_rust_version("1.95.0").is_ok());
        let error = check_rust_version("1.99.0-nightly").unwrap_err().to_string();
        assert!(error.contains("1.95 to 1.96") && error.contains("1.99.0-nightly"), "{error}");
    }

    #[test]
    fn missing_source_gives_the_fix() {
        let error = rust_source(Path::new("/nonexistent"), "1.0.0").unwrap_err().to_string();
        assert!(error.contains("rustup component add rust-src"), "{error}");
    }
}
