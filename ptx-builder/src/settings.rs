//! What the environment says about a build: its target, and where the tools that it needs are.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::model::Architecture;

const ARCHITECTURES: &str = "SIKL_CUDA_ARCH";

/// The variables that change what is built. Generated code names them, so that cargo watches them.
pub const WATCHED_VARIABLES: &[&str] = &[
    ARCHITECTURES,
    "SIKL_MACHINE_CODE",
    "SIKL_CPU_ONLY",
    "SIKL_LIBDEVICE",
    "SIKL_LLVM",
    "SIKL_HOME",
    "CUDA_HOME",
    "CUDA_PATH",
];

/// What kernels are compiled for, and with.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Settings {
    /// Oldest first.
    pub(crate) architectures: Vec<Architecture>,
    /// The same for kernels that use tiles, which are much faster with an H100's own instructions.
    pub(crate) tile_architectures: Vec<Architecture>,
    pub(crate) libdevice: Option<PathBuf>,
    /// The library to use in place of rustc's own LLVM.
    pub(crate) llvm: Option<PathBuf>,
    pub(crate) machine_code: Option<MachineCode>,
}

/// The cards whose machine code the program is to carry, and the assembler that makes it.
#[derive(Clone, Debug, Hash)]
pub(crate) struct MachineCode {
    pub(crate) cards: Vec<u32>,
    pub(crate) ptxas: PathBuf,
}

impl MachineCode {
    fn from_env(architectures: &[Architecture]) -> Result<Option<Self>> {
        const NAME: &str = "SIKL_MACHINE_CODE";
        let Some(text) = variable(NAME) else { return Ok(None) };
        let mut cards: Vec<_> = parse_list(NAME, &text)?.iter().map(|card| card.number).collect();
        cards.dedup();
        for &card in &cards {
            ensure!(
                architectures.iter().any(|built| built.runs_on(card)),
                "{NAME} names sm_{card}, but kernels are built for {}: add it to {ARCHITECTURES}",
                cards_served(architectures)
            );
        }
        let Some(ptxas) = ptxas() else {
            bail!(
                "{NAME} needs NVIDIA's ptxas: install a CUDA toolkit, and set CUDA_HOME to its folder"
            )
        };
        Ok(Some(MachineCode { cards, ptxas }))
    }
}

impl Settings {
    pub(crate) fn from_env() -> Result<Self> {
        let llvm = variable("SIKL_LLVM").map(PathBuf::from);
        if let Some(file) = llvm.as_ref().filter(|file| !file.is_file()) {
            bail!(
                "SIKL_LLVM is `{}`, which is not a file; it takes the path of a libLLVM.so",
                file.display()
            );
        }
        let (architectures, libdevice) = (built_architectures()?, libdevice()?);
        let tile_architectures = for_tiles(&architectures, variable(ARCHITECTURES).is_none());
        let machine_code = MachineCode::from_env(&architectures)?;
        Ok(Settings { architectures, tile_architectures, libdevice, llvm, machine_code })
    }
}

/// Oldest first. `variable` is what an error calls the list.
pub(crate) fn parse_list(variable: &str, text: &str) -> Result<Vec<Architecture>> {
    let parse = |name: &str| {
        let full_name = format!("sm_{}", name.trim().trim_start_matches("sm_"));
        Architecture::known().find(|known| known.to_string() == full_name).with_context(|| {
            let known: Vec<_> = Architecture::known().map(|known| known.to_string()).collect();
            format!(
                "{variable} names `{name}`; it takes a comma-separated list of {}",
                known.join(", ")
            )
        })
    };
    let mut list = text.split(',').map(parse).collect::<Result<Vec<_>>>()?;
    list.sort();
    list.dedup();
    Ok(list)
}

/// Adds `sm_90a`, unless the user has chosen a list without that generation.
fn for_tiles(ordinary: &[Architecture], is_default: bool) -> Vec<Architecture> {
    let mut list = ordinary.to_vec();
    if is_default || list.contains(&Architecture::SM_90) {
        list.push(Architecture::SM_90A);
    }
    list.sort();
    list.dedup();
    list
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

/// Where the doctor and `cargo xtask setup` install what rustup and the system do not have.
pub(crate) fn tools_folder() -> Option<PathBuf> {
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
        .chain(
            tools_folder()
                .into_iter()
                .flat_map(|tools| [tools.join("cuda"), tools.join("libdevice")]),
        )
        .collect()
}

/// NVIDIA's assembler, if it is installed.
pub(crate) fn ptxas() -> Option<PathBuf> {
    cuda_folders().into_iter().map(|cuda| cuda.join("bin/ptxas")).find(|file| file.is_file())
}

pub(crate) const LIBDEVICE_IN_TOOLKIT: &str = "nvvm/libdevice/libdevice.10.bc";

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
            .map(|cuda| cuda.join(LIBDEVICE_IN_TOOLKIT))
            .find(|file| file.is_file())),
    }
}

/// The `library` folder of the standard library's source for the toolchain in `sysroot`.
pub(crate) fn rust_source(sysroot: &Path, version: &str) -> Result<PathBuf> {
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
             without rustup, run `cargo xtask setup` in a checkout of Sikl\n\
             or set SIKL_CPU_ONLY=1 to build for the CPU alone"
        ),
    }
}

/// Whether the user has asked to build even with a toolchain that fails the self-check.
pub(crate) fn tries_any_rust() -> bool {
    variable("SIKL_ANY_RUST").is_some()
}

/// Whether the user has asked for a program with no code for the GPU.
pub fn is_cpu_only() -> bool {
    variable("SIKL_CPU_ONLY").is_some_and(|value| value != "0")
}

/// No kernel can be compiled for an earlier GPU.
pub const OLDEST_ARCHITECTURE: u32 = Architecture::NUMBERS[0];

/// The architectures that a build is for, oldest first.
pub fn built_architectures() -> Result<Vec<Architecture>> {
    let parse = |text: String| parse_list(ARCHITECTURES, &text);
    variable(ARCHITECTURES).map_or(Ok(vec![Architecture::SM_80]), parse)
}

/// The cards that run some of the sorted `architectures`, such as "sm_80 and later".
pub fn cards_served(architectures: &[Architecture]) -> String {
    let mut parts = Vec::new();
    for &Architecture { number, is_specific } in architectures {
        parts.push(format!("sm_{number} {}", if is_specific { "alone" } else { "and later" }));
        if !is_specific {
            break;
        }
    }
    parts.join(", and ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn architectures_are_a_sorted_list_of_known_names() {
        assert_eq!(
            parse_list("", "sm_90a,sm_90, 75").unwrap(),
            [Architecture::plain(75), Architecture::SM_90, Architecture::SM_90A]
        );
        assert!(parse_list("", "sm_80a").is_err());
        let error = parse_list("", "sm_80,ampere").unwrap_err().to_string();
        assert!(error.contains("`ampere`") && error.contains("sm_90"), "{error}");
    }

    #[test]
    fn tiles_get_the_specific_target_unless_its_card_is_left_out() {
        let list = |text| parse_list("", text).unwrap();
        assert_eq!(for_tiles(&list("80"), true), list("80,90a"));
        assert_eq!(for_tiles(&list("80"), false), list("80"));
        assert_eq!(for_tiles(&list("90,100"), false), list("90,90a,100"));
        assert_eq!(for_tiles(&list("90,90a"), false), list("90,90a"));
    }

    #[test]
    fn missing_source_gives_the_fix() {
        let error = rust_source(Path::new("/nonexistent"), "1.0.0").unwrap_err().to_string();
        assert!(error.contains("rustup component add rust-src"), "{error}");
    }
}
