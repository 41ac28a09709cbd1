//! The rustc command line that the macro is running under.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::cache::digest;

/// Long options that take their value as the next argument.
const TAKE_A_VALUE: &[&str] = &[
    "--allow",
    "--cap-lints",
    "--cfg",
    "--check-cfg",
    "--codegen",
    "--color",
    "--crate-name",
    "--crate-type",
    "--deny",
    "--diagnostic-width",
    "--edition",
    "--emit",
    "--env-set",
    "--error-format",
    "--extern",
    "--forbid",
    "--force-warn",
    "--json",
    "--out-dir",
    "--print",
    "--remap-path-prefix",
    "--remap-path-scope",
    "--sysroot",
    "--target",
    "--warn",
];

#[derive(Debug, Default)]
pub(crate) struct HostCommand {
    pub(crate) rustc: PathBuf,
    /// Each option with its value, as in `("-C", "opt-level=3")`.
    options: Vec<(String, Option<String>)>,
    /// The crate's root file. `None` if it comes on standard input.
    pub(crate) input: Option<PathBuf>,
}

impl HostCommand {
    /// The command of this process. It has no options if the process is not a compiler.
    pub(crate) fn current() -> Result<Self> {
        let program = std::env::current_exe().context("cannot find the running compiler")?;
        let arguments =
            std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
        let mut command = Self::parse(arguments)?;
        let name = program.file_stem().unwrap_or_default();
        if name == "rustc" || name == "clippy-driver" {
            command.rustc = program.with_file_name("rustc");
        }
        Ok(command)
    }

    pub(crate) fn parse(arguments: impl IntoIterator<Item = String>) -> Result<Self> {
        let mut expanded = Vec::new();
        for argument in arguments {
            match argument.strip_prefix('@') {
                Some(file) => {
                    let text = std::fs::read_to_string(file)
                        .with_context(|| format!("cannot read {file}"))?;
                    expanded.extend(text.lines().map(String::from));
                }
                None => expanded.push(argument),
            }
        }
        let mut command = HostCommand::default();
        let mut arguments = expanded.into_iter();
        while let Some(argument) = arguments.next() {
            let option = if argument.starts_with("--") {
                match argument.split_once('=') {
                    Some((name, value)) => (name.to_string(), Some(value.to_string())),
                    None if TAKE_A_VALUE.contains(&argument.as_str()) => {
                        (argument, arguments.next())
                    }
                    None => (argument, None),
                }
            } else if argument.len() >= 2 && argument.starts_with('-') {
                match argument.split_at_checked(2) {
                    Some((
                        name @ ("-A" | "-C" | "-D" | "-F" | "-L" | "-W" | "-Z" | "-l" | "-o"),
                        value,
                    )) => (
                        name.to_string(),
                        if value.is_empty() { arguments.next() } else { Some(value.to_string()) },
                    ),
                    _ => (argument, None),
                }
            } else {
                command.input = (argument != "-").then(|| argument.into());
                continue;
            };
            command.options.push(if option.0 == "--codegen" {
                ("-C".into(), option.1)
            } else {
                option
            });
        }
        Ok(command)
    }

    pub(crate) fn values<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.options
            .iter()
            .filter(move |(option, _)| option == name)
            .filter_map(|(_, value)| value.as_deref())
    }

    fn has(&self, name: &str) -> bool {
        self.options.iter().any(|(option, _)| option == name)
    }

    /// The last value of `-C name`; empty if it was given with none.
    fn codegen(&self, name: &str) -> Option<&str> {
        self.values("-C").rev().find_map(|setting| {
            let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
            (key.replace('_', "-") == name).then_some(value)
        })
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.codegen(name).map(|value| !matches!(value, "n" | "no" | "off" | "false"))
    }

    /// Whether the process is rustc or clippy, and not rustdoc or an editor.
    fn is_compiler(&self) -> bool {
        !self.rustc.as_os_str().is_empty()
    }

    fn outputs(&self) -> impl Iterator<Item = &str> {
        self.values("--emit")
            .flat_map(|list| list.split(','))
            .filter_map(|output| output.split('=').next())
    }

    /// Whether this command makes code that can run. `cargo check`, rustdoc and editors do not.
    pub(crate) fn links(&self) -> bool {
        self.is_compiler() && (!self.has("--emit") || self.outputs().any(|output| output == "link"))
    }

    /// Whether it only lists the crate's inputs, as sccache has it do to look the crate up.
    pub(crate) fn only_lists_inputs(&self) -> bool {
        self.is_compiler() && self.outputs().eq(["dep-info"])
    }

    pub(crate) fn is_incremental(&self) -> bool {
        self.codegen("incremental").is_some()
    }

    /// Those that say where libraries are, and what for.
    fn shared_options(&self) -> Vec<(String, Option<String>)> {
        let is_shared =
            |(option, _): &&(String, _)| ["-L", "--sysroot", "--target"].contains(&option.as_str());
        self.options.iter().filter(is_shared).cloned().collect()
    }

    /// The start of a command that compiles one of this crate's dependencies again.
    pub(crate) fn for_dependency(&self, name: &str, edition: &str) -> Command {
        let shared =
            HostCommand { rustc: self.rustc.clone(), options: self.shared_options(), input: None };
        let mut command = shared.as_command();
        command.args([
            "--crate-name",
            name,
            "--edition",
            edition,
            "--crate-type=lib",
            "--cap-lints=allow",
        ]);
        command.env("RUSTC_BOOTSTRAP", "1");
        command
    }

    /// The command for another program, `root`, whose one dependency is this crate's `sikl`.
    pub(crate) fn for_program(&self, name: &str, root: &Path) -> Self {
        let mut options = self.shared_options();
        let own = [
            ("--crate-name", name),
            ("--edition", "2024"),
            ("-C", "opt-level=3"),
            ("-C", "panic=abort"),
        ];
        options.extend(own.map(|(option, value)| (option.into(), Some(value.into()))));
        let sikl =
            self.externs().filter(|(name, _)| Some(*name) == self.sikl().map(|(name, _)| name));
        options.extend(
            sikl.map(|(_, file)| ("--extern".into(), Some(format!("sikl={}", file.display())))),
        );
        HostCommand { rustc: self.rustc.clone(), options, input: Some(root.into()) }
    }

    /// rustc with the options alone.
    pub(super) fn as_command(&self) -> Command {
        let mut command = Command::new(&self.rustc);
        self.options.iter().for_each(|(name, value)| _ = command.arg(name).args(value));
        command
    }

    pub(crate) fn is_test(&self) -> bool {
        self.has("--test")
    }

    /// Whether other crates can instantiate this one's generic functions.
    pub(crate) fn is_library(&self) -> bool {
        self.values("--crate-type").any(|kind| matches!(kind, "lib" | "rlib" | "dylib"))
    }

    pub(crate) fn crate_name(&self) -> String {
        let stem = || Some(self.input.as_ref()?.file_stem()?.to_string_lossy().replace('-', "_"));
        self.values("--crate-name")
            .next()
            .map(String::from)
            .or_else(stem)
            .unwrap_or_else(|| "rust_out".into())
    }

    pub(crate) fn out_dir(&self) -> Option<&Path> {
        self.values("--out-dir").next_back().map(Path::new)
    }

    /// The stem of the crate's output files.
    pub(crate) fn unit_name(&self) -> String {
        self.crate_name() + self.codegen("extra-filename").unwrap_or_default()
    }

    /// Tells this crate's sites from those of other crates. The probe's runs compute the same.
    pub(crate) fn tag(&self) -> String {
        format!("{:08x}", digest(&(self.crate_name(), self.codegen("metadata"))) as u32)
    }

    pub(crate) fn edition(&self) -> &str {
        self.values("--edition").next_back().unwrap_or("2015")
    }

    pub(crate) fn optimises(&self) -> bool {
        self.has("-O") || self.codegen("opt-level").is_some_and(|level| level != "0")
    }

    pub(crate) fn debug_assertions(&self) -> bool {
        self.switch("debug-assertions").unwrap_or(!self.optimises())
    }

    pub(crate) fn overflow_checks(&self) -> bool {
        self.switch("overflow-checks").unwrap_or(self.debug_assertions())
    }

    /// The crate's dependencies, each under the name that its source uses.
    pub(crate) fn externs(&self) -> impl Iterator<Item = (&str, &Path)> {
        let pairs = self.values("--extern").filter_map(|value| value.split_once('='));
        pairs.map(|(name, path)| (name.rsplit(':').next().unwrap_or(name), Path::new(path)))
    }

    /// The name and the file of the `sikl` dependency, which may be renamed.
    pub(crate) fn sikl(&self) -> Option<(&str, &Path)> {
        self.externs().find(|(_, path)| {
            path.file_name().is_some_and(|file| file.to_string_lossy().starts_with("libsikl-"))
        })
    }

    /// The same compilation of `input`, without its outputs, its optimisation and its lints.
    pub(crate) fn rerun(&self, input: &Path) -> Command {
        const OUTPUT: &[&str] = &[
            "--color",
            "--emit",
            "--error-format",
            "--json",
            "--out-dir",
            "--cap-lints",
            "-O",
            "-g",
            "-o",
        ];
        const CODE: &[&str] = &[
            "codegen-units",
            "debuginfo",
            "embed-bitcode",
            "extra-filename",
            "incremental",
            "instrument-coverage",
            "linker-plugin-lto",
            "lto",
            "opt-level",
            "profile-generate",
            "profile-use",
            "split-debuginfo",
            "symbol-mangling-version",
        ];
        let mut command = Command::new(&self.rustc);
        for (name, value) in &self.options {
            let setting = value.as_deref().and_then(|value| value.split('=').next());
            let shapes_code =
                name == "-C" && setting.is_some_and(|setting| CODE.contains(&setting));
            if !OUTPUT.contains(&name.as_str()) && !shapes_code {
                command.arg(name).args(value);
            }
        }
        if !self.has("--crate-name") {
            command.args(["--crate-name", &self.crate_name()]);
        }
        // Both would otherwise follow the optimisation level that was just taken away.
        command.arg(format!("-Cdebug-assertions={}", self.debug_assertions()));
        command.arg(format!("-Coverflow-checks={}", self.overflow_checks()));
        command.arg(input).arg("--cap-lints=allow").env("RUSTC_BOOTSTRAP", "1");
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> HostCommand {
        let command = HostCommand::parse(line.split(' ').map(String::from)).unwrap();
        HostCommand { rustc: "rustc".into(), ..command }
    }

    #[test]
    fn only_commands_that_link_do_device_work() {
        assert!(parse("a.rs --emit=dep-info,link").links());
        assert!(parse("- -o out").links());
        assert!(!parse("a.rs --emit dep-info,metadata").links());
    }

    #[test]
    fn a_rerun_keeps_the_checks_that_optimisation_implied() {
        let command = parse(
            "--crate-name a src/a.rs -C opt-level=3 -Cincremental=x --extern gpu=d/libsikl-1.rlib",
        );
        assert_eq!(command.sikl().map(|(name, _)| name), Some("gpu"));
        let rerun = command.rerun(Path::new("src/a.rs"));
        let arguments: Vec<_> =
            rerun.get_args().map(|argument| argument.to_string_lossy()).collect();
        assert_eq!(
            arguments.join(" "),
            "--crate-name a --extern gpu=d/libsikl-1.rlib -Cdebug-assertions=false \
             -Coverflow-checks=false src/a.rs --cap-lints=allow"
        );
    }
}
