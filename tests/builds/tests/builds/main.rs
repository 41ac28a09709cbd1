//! What builds make and say. These tests need cargo, and no GPU.

mod cliffs;
mod dependencies;
mod differences;
mod install;
mod optimised;
mod project;
mod projects;
mod ptx;
mod rebuilds;
mod reuse;
mod same_program;
mod settings;
mod tiles;

/// Each rejected program gets its message, on the user's own line.
#[test]
fn errors() {
    let version = std::process::Command::new(env!("CARGO")).arg("--version").output().unwrap();
    if !version
        .stdout
        .starts_with(concat!("cargo ", env!("CARGO_PKG_RUST_VERSION"), ".").as_bytes())
    {
        return eprintln!("skipped: the expected messages have the pinned toolchain's wording");
    }
    let cases = trybuild::TestCases::new();
    // With a case that passes, trybuild builds instead of checking, and so reaches the GPU's errors.
    cases.pass("tests/ui/pass/*.rs");
    cases.compile_fail("tests/ui/*.rs");
}
