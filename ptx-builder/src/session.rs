//! What all expansions of `#[kernel]` in one compilation share.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::Result;

use crate::front::probe::{self, HostErrors};
use crate::model::site::MARKER_PREFIX;
use crate::model::{Image, Problem, Problems};
use crate::pipeline::{self, Built};
use crate::rustc::HostCommand;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// Nothing will run: `cargo check`, rustdoc or an editor.
    Check,
    /// The probe's first run.
    Expand,
    /// The probe's second run.
    Infer,
    /// The real compilation, before its first expansion.
    Unbuilt,
    Built,
}

/// The state of one compilation. Sites are numbered in the order of their expansion, which the
/// probe's runs repeat.
pub struct Session {
    host: HostCommand,
    stage: Stage,
    sites: usize,
    built: Built,
    problems: Vec<Problem>,
}

/// The outcome of the crate's build, which one expansion has to place.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The kernels to register.
    pub images: Vec<Image>,
    /// Errors that belong to no site of this crate.
    pub errors: Vec<String>,
    /// An error to report only if rustc has none of its own.
    pub last_resort: Option<String>,
}

/// What the expansion of one site needs.
#[derive(Debug)]
pub struct SiteInfo {
    /// The name of its marker type.
    pub id: String,
    /// The variable through which its closure takes its captures.
    pub captures_variable: String,
    /// The generic parameters that the marker declares.
    pub parameters: Vec<String>,
    /// The constant that carries it to other crates, or an empty string.
    pub carried: String,
    /// Whether the expansion must hold the site's record.
    pub wants_record: bool,
    /// Whether the expansion only has to show the site's types.
    pub is_probe: bool,
    /// Its errors.
    pub problems: Vec<Problem>,
}

impl Session {
    /// The session of this process.
    pub fn get() -> MutexGuard<'static, Session> {
        static SESSION: OnceLock<Mutex<Session>> = OnceLock::new();
        SESSION
            .get_or_init(|| Mutex::new(Session::start()))
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn start() -> Self {
        let mut built = Built::default();
        // A process whose arguments cannot be read is not a compiler.
        let host = HostCommand::current().unwrap_or_default();
        let stage = match std::env::var_os(probe::STAGE_VARIABLE) {
            Some(stage) if stage == probe::EXPAND => Stage::Expand,
            Some(stage) if stage == probe::SKIP => Stage::Check,
            Some(file) => {
                built.markers = std::fs::read(file)
                    .ok()
                    .and_then(|json| serde_json::from_slice(&json).ok())
                    .unwrap_or_default();
                Stage::Infer
            }
            None if host.links() => Stage::Unbuilt,
            None => Stage::Check,
        };
        Session { host, stage, sites: 0, built, problems: Vec::new() }
    }

    /// The name under which this crate knows `sikl`.
    pub fn sikl_name(&self) -> String {
        let from_command = self.host.sikl().map(|(name, _)| name.to_string());
        from_command.or_else(renamed_in_manifest).unwrap_or_else(|| "sikl".into())
    }

    /// Whether `#[test]` functions are part of this crate.
    pub fn has_tests(&self) -> bool {
        self.host.is_test()
    }

    /// Builds the crate's kernels, unless that is done or not wanted.
    pub fn build(&mut self) -> Option<Outcome> {
        if self.stage != Stage::Unbuilt {
            return None;
        }
        self.stage = Stage::Built;
        let mut outcome = Outcome::default();
        let result: Result<()> = pipeline::build(&self.host, &mut self.built);
        outcome.images = std::mem::take(&mut self.built.images);
        let Err(error) = result else { return Some(outcome) };
        if error.is::<HostErrors>() {
            outcome.last_resort = Some(error.to_string());
            return Some(outcome);
        }
        let problems = error.downcast::<Problems>().map_or_else(
            |error| vec![Problem::general(format!("{error:#}"))],
            |problems| problems.0,
        );
        for problem in problems {
            match &problem.site {
                Some(site) if self.built.markers.contains_key(site) => self.problems.push(problem),
                Some(_) => outcome.errors.push(format!(
                    "in the kernel at {}:{}, as this crate instantiates it: {}",
                    problem.file, problem.at.line, problem.message
                )),
                None => outcome.errors.push(problem.message),
            }
        }
        Some(outcome)
    }

    /// Numbers the next site.
    pub fn next_site(&mut self) -> SiteInfo {
        self.sites += 1;
        let id = format!("{MARKER_PREFIX}{}_{}", self.host.tag(), self.sites);
        let mut problems: Vec<_> =
            self.problems.extract_if(.., |problem| problem.site.as_ref() == Some(&id)).collect();
        // Each instantiation may bring the same one.
        problems.dedup_by(|a, b| a.message == b.message);
        SiteInfo {
            captures_variable: crate::model::site::captures_variable(&id),
            parameters: self.built.markers.get(&id).cloned().unwrap_or_default(),
            carried: self.built.carried.get(&id).cloned().unwrap_or_default(),
            wants_record: self.stage == Stage::Expand,
            is_probe: self.stage == Stage::Infer,
            problems,
            id,
        }
    }
}

/// An editor has no compiler command to read the name from.
fn renamed_in_manifest() -> Option<String> {
    let manifest = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR")?).join("Cargo.toml");
    let manifest: toml::Table = std::fs::read_to_string(manifest).ok()?.parse().ok()?;
    let mut dependencies = ["dependencies", "dev-dependencies"]
        .into_iter()
        .filter_map(|table| manifest.get(table)?.as_table())
        .flatten();
    let (name, _) = dependencies
        .find(|(_, entry)| entry.get("package").and_then(toml::Value::as_str) == Some("sikl"))?;
    Some(name.replace('-', "_"))
}
