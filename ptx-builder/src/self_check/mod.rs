//! Judges a toolchain, once, by trying each thing that the builder assumes of it.
//!
//! The builder reads text that rustc does not promise to keep, and relies on what LLVM makes of
//! certain code. A release may change either, and the result could be a slower kernel and no error.

mod canary;
mod comparison;
mod compiler;
mod verdict;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use crate::cache::{self, Build, FileState};
use crate::cargo::Units;
use crate::front::doctest;
use crate::model::Architecture;
use crate::pipeline::Pipeline;
use crate::rustc::{HostCommand, Release, Toolchain};
use crate::settings::{self, Settings};
use compiler::Trial;
use verdict::Verdict;

/// The release that Sikl is developed on.
pub const KNOWN_GOOD_RUST: &str = "1.95.0";

/// The toolchain of `host`, ready for the GPU. `output` is the builder's folder among cargo's.
pub(crate) fn checked_toolchain(
    host: &HostCommand,
    settings: &Settings,
    output: &Path,
) -> Result<Toolchain> {
    let release = Release::of(&host.rustc)?;
    let library = release.library_source()?;
    let is_usable = |folder: &PathBuf| cache::scratch_beside(&folder.join("trial")).is_ok();
    let cache =
        settings::cache_folder().filter(is_usable).unwrap_or_else(|| output.join(".toolchains"));
    let judge = Judge { host, settings, release: &release, library: &library, cache: &cache };

    let (folder, key) = entry(&cache, &release, settings.llvm.as_deref());
    if !folder.exists() {
        // The check needs cargo's records, and must not wait for them while other crates wait for it.
        Units::read(host, host, Path::new(""))?;
    }
    let verdict = cache::get_or_build(&folder, key, Build::Nested, |_, _| {
        let verdict = judge.verdict(output)?;
        if !verdict.0.is_empty() && verdict.passes() {
            eprint!(
                "note: with Rust {}, some of Sikl's errors give less advice\n{verdict}",
                release.version
            );
        }
        // A failure is not remembered, since its cause may pass, as a full disk does.
        if verdict.passes() || settings::tries_any_rust() {
            Ok(verdict)
        } else {
            Err(refusal(&release, settings, &verdict))
        }
    })?;
    if !verdict.passes() {
        eprint!(
            "warning: Rust {} fails Sikl's self-check, so kernels may be slow or wrong; \
                 SIKL_ANY_RUST is set, so the build goes on\n{verdict}",
            release.version
        );
    }
    // Only an example on standard input depends on rustdoc, which a toolchain need not have.
    if host.input.is_none() && !settings::tries_any_rust() {
        cache::get_or_build(
            &folder.with_added_extension("rustdoc"),
            key,
            Build::Plain,
            |staged, _| {
                let mut verdict = Verdict::default();
                let check =
                    || doctest::check_wrapper(&host.rustc.with_file_name("rustdoc"), staged);
                let passed = verdict.check("rustdoc wraps an example as it used to", check);
                passed.ok_or_else(|| refusal(&release, settings, &verdict))
            },
        )?;
    }
    Toolchain::prepare(&release, &library, &cache)
}

/// Whether a build has found that this toolchain passes.
pub fn has_passed_self_check(release: &Release) -> bool {
    let llvm = Settings::from_env().ok().and_then(|settings| settings.llvm);
    let verdict = settings::cache_folder()
        .and_then(|cache| cache::previous(&entry(&cache, release, llvm.as_deref()).0));
    verdict.is_some_and(|verdict: Verdict| verdict.passes())
}

/// The folder and the key of a toolchain's verdict.
fn entry(cache: &Path, release: &Release, llvm: Option<&Path>) -> (PathBuf, u64) {
    let checks = [
        canary::SOURCE,
        include_str!("canary.rs"),
        comparison::SOURCE,
        include_str!("comparison.rs"),
        include_str!("compiler.rs"),
        include_str!("../llvm/options.rs"),
        include_str!("../rustc/flags.rs"),
        env!("CARGO_PKG_VERSION"),
    ];
    let key = cache::digest(&(
        &release.description,
        llvm.map(FileState::of),
        checks,
        settings::tries_any_rust(),
    ));
    (cache.join(format!("self-check-{}-{key:016x}", release.version)), key)
}

fn refusal(release: &Release, settings: &Settings, verdict: &Verdict) -> anyhow::Error {
    let advice = match &settings.llvm {
        Some(file) => format!(
            "it ran with {}, which SIKL_LLVM names; without that, Rust {KNOWN_GOOD_RUST} passes",
            file.display()
        ),
        None if release.version == KNOWN_GOOD_RUST => {
            "rustup's build of this release passes, so the cause may be on this machine".into()
        }
        None => format!(
            "Rust {KNOWN_GOOD_RUST} passes: choose it with `rustup override set {KNOWN_GOOD_RUST}`, or update Sikl"
        ),
    };
    anyhow!(
        "Rust {} fails Sikl's self-check, so kernels built with it could be slow or wrong\n{verdict}{advice}\n\
         SIKL_CPU_ONLY=1 builds for the CPU alone, and SIKL_ANY_RUST=1 tries this toolchain all the same",
        release.version
    )
}

struct Judge<'a> {
    host: &'a HostCommand,
    settings: &'a Settings,
    release: &'a Release,
    library: &'a Path,
    cache: &'a Path,
}

impl Judge<'_> {
    /// An error here is no fault of the toolchain.
    fn verdict(&self, output: &Path) -> Result<Verdict> {
        let (scratch, mut verdict) =
            (cache::scratch_beside(&output.join("self-check"))?, Verdict::default());
        let trial = Trial { release: self.release, scratch: scratch.path() };
        trial.check_flags(&mut verdict);
        let prepare = || Toolchain::prepare(self.release, self.library, self.cache);
        let Some(toolchain) =
            verdict.check("the standard library's source builds for the GPU", prepare)
        else {
            return Ok(verdict);
        };
        trial.check_output(&toolchain, &mut verdict);
        verdict
            .check("MIR shows where two programs differ", || comparison::check(&trial, &toolchain));

        let root = scratch.path().join("canary.rs");
        fs::write(&root, canary::SOURCE)?;
        let host = self.host.for_program("sikl_canary", &root);
        let settings = Settings {
            architectures: vec![Architecture::SM_80],
            tile_architectures: vec![Architecture::SM_80],
            machine_code: None,
            ..self.settings.clone()
        };
        let folder = scratch.path().join("canary");
        let pipeline = Pipeline {
            host: &host,
            settings: &settings,
            toolchain: &toolchain,
            root: &root,
            folder: &folder,
        };
        canary::check(&pipeline, &Units::read(&host, self.host, &root)?, &mut verdict);
        Ok(verdict)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_rustc_that_lacks_a_flag_is_refused_with_the_flag_and_a_release_that_works() -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let rustc = scratch.path().join("rustc");
        fs::write(
            &rustc,
            "#!/bin/sh\nrustc \"$@\" | sed 's/share-generics/gone/; s/^release: .*/release: 1.200.0/'\n",
        )?;
        fs::set_permissions(&rustc, fs::Permissions::from_mode(0o755))?;
        let (release, mut verdict) = (Release::of(&rustc)?, Verdict::default());
        Trial { release: &release, scratch: scratch.path() }.check_flags(&mut verdict);

        let settings = Settings {
            architectures: Vec::new(),
            tile_architectures: Vec::new(),
            libdevice: None,
            llvm: None,
            machine_code: None,
        };
        let error = refusal(&release, &settings, &verdict).to_string();
        assert_eq!(verdict.0.len(), 1, "{error}");
        for part in
            ["Rust 1.200.0 fails", "it lacks -Zshare-generics\n", "rustup override set 1.95.0"]
        {
            assert!(error.contains(part), "{error}");
        }
        Ok(())
    }
}
