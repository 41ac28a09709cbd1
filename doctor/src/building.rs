//! What a build needs. Files are looked for by the builder's own functions.

use std::env;
use std::path::Path;

use anyhow::{Context, Result};
use sikl_ptx_builder::{self as builder, KNOWN_GOOD_RUST, Release, cuda_folders, install};

use crate::finding::Finding;

pub(crate) fn examine(report: &mut impl FnMut(Finding)) {
    if builder::is_cpu_only() {
        let text =
            "SIKL_CPU_ONLY is set, so programs get no code for a GPU\nunset it to check the rest";
        return report(Finding::note("target", text));
    }
    match Release::active() {
        Ok(release) => {
            report(toolchain(&release));
            report(match release.library_source() {
                Ok(library) => Finding::ok("rust-src", library.display()),
                Err(advice) => Finding::problem("rust-src", advice),
            });
        }
        Err(error) => report(Finding::problem(
            "toolchain",
            format!("{error:#}\ninstall Rust with rustup, or mend PATH or RUSTC"),
        )),
    }
    report(libdevice());
    report(match builder::built_architectures() {
        Ok(built) => Finding::ok("target", builder::cards_served(&built)),
        Err(advice) => Finding::problem("target", advice),
    });
}

fn toolchain(release: &Release) -> Finding {
    let minor =
        |version: &str| version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    let (version, oldest) = (&release.version, env!("CARGO_PKG_RUST_VERSION"));
    if minor(version) < minor(oldest) {
        let text = format!(
            "Rust {version} is older than {oldest}\nrun `rustup update`, or `rustup override set {KNOWN_GOOD_RUST}`"
        );
        Finding::problem("toolchain", text)
    } else if builder::has_passed_self_check(release) {
        Finding::ok("toolchain", format!("Rust {version}, which has passed the self-check"))
    } else {
        Finding::ok(
            "toolchain",
            format!("Rust {version}; the next build runs the self-check on it"),
        )
    }
}

/// Installs libdevice unless builds find one, and has them look again.
pub(crate) fn fetch_libdevice() -> Result<String> {
    if builder::libdevice()?.is_none() {
        anyhow::ensure!(
            !is_declined(),
            "SIKL_LIBDEVICE is `none`, so builds would not use it; unset that first"
        );
        install::fetch_libdevice()
            .context("cannot fetch NVIDIA's libdevice; this needs pip or conda, and a network")?;
    }
    let file = builder::libdevice()?.context("libdevice is not where it was installed")?;
    install::announce_libdevice()?;
    Ok(format!("the next build uses {}", file.display()))
}

fn is_declined() -> bool {
    env::var_os("SIKL_LIBDEVICE").is_some_and(|value| value == "none")
}

fn libdevice() -> Finding {
    const SLOWER: &str = "so maths functions on a GPU use the slower `libm`";
    match sikl_ptx_builder::libdevice() {
        Ok(Some(file)) if is_bitcode(&file) => Finding::ok("libdevice", file.display()),
        Ok(Some(file)) => Finding::problem(
            "libdevice",
            format!(
                "{} cannot be read as LLVM bitcode\n\
                 set SIKL_LIBDEVICE to a CUDA toolkit's nvvm/libdevice/libdevice.10.bc, or to `none`",
                file.display()
            ),
        ),
        Ok(None) if is_declined() => Finding::note(
            "libdevice",
            format!("SIKL_LIBDEVICE is `none`, {SLOWER}\nunset it to look for libdevice"),
        ),
        Ok(None) => {
            let folders: Vec<_> =
                cuda_folders().iter().map(|path| path.display().to_string()).collect();
            let text = format!(
                "none was found, {SLOWER}\n\
                 looked in {}\n\
                 run `sikl-doctor fetch-libdevice`, or set CUDA_HOME to a CUDA toolkit",
                folders.join(", ")
            );
            Finding::note("libdevice", text)
        }
        Err(advice) => Finding::problem("libdevice", advice),
    }
}

/// Bitcode starts with one of two marks: its own, or that of its wrapper.
fn is_bitcode(file: &Path) -> bool {
    let bytes = std::fs::read(file).unwrap_or_default();
    [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"].iter().any(|mark| bytes.starts_with(*mark))
}
