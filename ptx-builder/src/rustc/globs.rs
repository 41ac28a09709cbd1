//! Asks the host's rustc what a glob import brings.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::Result;

use super::command::HostCommand;

/// A glob import from another crate.
pub(crate) struct Glob<'a> {
    /// The host's build of that crate.
    pub(crate) library: &'a Path,
    /// The path within it, without the `*`.
    pub(crate) module: &'a [String],
}

impl Glob<'_> {
    /// Whether it has a type, a value or a macro by one of these names. rustc is given a second glob
    /// with all of them, and finds a name ambiguous only if both have it. Any doubt is a yes.
    pub(crate) fn has_any<'a>(
        &self,
        names: impl Iterator<Item = &'a str>,
        host: &HostCommand,
    ) -> Result<bool> {
        let is_name = |name: &&str| syn::parse_str::<syn::Ident>(name).is_ok();
        let (mut ours, mut uses) = (String::new(), String::new());
        for name in names.filter(is_name) {
            writeln!(ours, "pub struct {name}; pub(crate) use super::__any as {name};")?;
            writeln!(uses, "use __both::{name} as _;")?;
        }
        let path: String = self.module.iter().map(|step| format!("{step}::")).collect();
        let scratch = tempfile::tempdir()?;
        let root = scratch.path().join("glob.rs");
        let source = format!(
            "#![deny(ambiguous_glob_imports)] macro_rules! __any {{ () => {{}} }} pub(crate) use __any;
             mod __ours {{ {ours} }}
             mod __both {{ pub(crate) use ::__other::{path}*; pub(crate) use super::__ours::*; }}
             {uses}"
        );
        fs::write(&root, source)?;
        let mut command = host.for_program("glob", &root).as_command();
        command.arg(root).args([
            "--crate-type=lib",
            "--emit=metadata",
            "-Aunused",
            "-Anonstandard_style",
            "--out-dir",
        ]);
        command.arg(scratch.path()).arg(format!("--extern=__other={}", self.library.display()));
        Ok(!command.output()?.status.success())
    }
}
