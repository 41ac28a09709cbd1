//! What builds make and say. These tests need cargo, and no GPU.

mod install;
mod project;
mod projects;
mod ptx;
mod rebuilds;

/// Each rejected program gets its message, on the user's own line.
#[test]
fn errors() {
    let cases = trybuild::TestCases::new();
    // With a case that passes, trybuild builds instead of checking, and so reaches the GPU's errors.
    cases.pass("tests/ui/pass/*.rs");
    cases.compile_fail("tests/ui/*.rs");
}
