//! What all expansions of `#[kernel]` in one compilation share.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::Result;

use crate::cargo::{self, Units, sikl_name_in_manifest};
use crate::front::doctest;
use crate::front::probe::{self, HostErrors};
use crate::model::site::MARKER_PREFIX;
use crate::model::{Image, Position, Problem, Problems};
use crate::pipeline::{Built, Pipeline};
use crate::rustc::HostCommand;
use crate::settings::{self, Settings};
use crate::source::tokens::TextPositions;
use crate::{cache, install, self_check};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// Nothing will run: `cargo check`, rustdoc or an editor.
    Check,
    /// The probe's first run.
    Expand,
    /// The probe's second run.
    Infer,
    /// The real compilation of a program for the CPU alone.
    CpuOnly,
    /// The real compilation.
    Build,
}

/// The state of one compilation. Sites are numbered in the order of their expansion, which the
/// probe's runs repeat.
pub struct Session {
    host: HostCommand,
    stage: Stage,
    is_outcome_placed: bool,
    has_host_errors: bool,
    sites: usize,
    built: Built,
    problems: Vec<Problem>,
}

/// The outcome of the crate's build, which one expansion has to place.
#[derive(Debug, Default)]
pub struct Outcome {
    /// What to tell the runtime before `main`.
    pub registration: Registration,
    /// Whether this is the probe, which needs a function called [`OWN_CRATE_FUNCTION`](crate::OWN_CRATE_FUNCTION).
    pub is_probe: bool,
    /// Files on which the kernels depend, and of which cargo would not know.
    pub watched_files: Vec<PathBuf>,
    /// Errors that belong to no site of this crate.
    pub errors: Vec<String>,
    /// An error to report only if rustc has none of its own.
    pub last_resort: Option<String>,
}

/// What a crate tells the runtime.
#[derive(Debug, Default)]
pub enum Registration {
    /// Nothing will run.
    #[default]
    Nothing,
    /// The program is for the CPU alone.
    CpuOnly,
    /// It has these kernels.
    Kernels(Vec<Image>),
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
    /// Whether no code is built for it, so that the expansion must describe the kernel to the runtime.
    pub is_cpu_only: bool,
    /// Whether it will run, so that a second form of its body for the CPU is worth compiling.
    pub will_run: bool,
    /// Whether the CPU's code for it is optimised. That of a probe never is.
    pub is_optimised: bool,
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
            Some(file) => {
                built.markers = std::fs::read(file)
                    .ok()
                    .and_then(|json| serde_json::from_slice(&json).ok())
                    .unwrap_or_default();
                Stage::Infer
            }
            // What sccache is told must include the files that only the GPU's build reads.
            None if !host.links() && !host.only_lists_inputs() => Stage::Check,
            None if settings::is_cpu_only() => Stage::CpuOnly,
            None => Stage::Build,
        };
        Session {
            host,
            stage,
            is_outcome_placed: false,
            has_host_errors: false,
            sites: 0,
            built,
            problems: Vec::new(),
        }
    }

    /// The name under which this crate knows `sikl`.
    pub fn sikl_name(&self) -> String {
        let from_command = self.host.sikl().map(|(name, _)| name.to_string());
        from_command.or_else(sikl_name_in_manifest).unwrap_or_else(|| "sikl".into())
    }

    /// Whether `#[test]` functions are part of this crate.
    pub fn has_tests(&self) -> bool {
        self.host.is_test()
    }

    /// Builds the crate's kernels if they are wanted. Only the first call has an outcome.
    pub fn build(&mut self) -> Option<Outcome> {
        if std::mem::replace(&mut self.is_outcome_placed, true) {
            return None;
        }
        match self.stage {
            Stage::Check | Stage::Expand => None,
            Stage::Infer => Some(Outcome { is_probe: true, ..Outcome::default() }),
            Stage::CpuOnly => {
                Some(Outcome { registration: Registration::CpuOnly, ..Outcome::default() })
            }
            Stage::Build => {
                // The notice comes first, so that an installation during the build is not missed.
                let mut watched_files = Vec::from_iter(install::awaited_libdevice());
                let result = self.run_pipeline();
                watched_files.append(&mut self.built.gpu_only_files);
                let registration = Registration::Kernels(std::mem::take(&mut self.built.images));
                let mut outcome = Outcome { registration, watched_files, ..Outcome::default() };
                if let Err(error) = result {
                    self.distribute(error, &mut outcome);
                }
                Some(outcome)
            }
        }
    }

    fn run_pipeline(&mut self) -> Result<()> {
        let (host, line) = (&self.host, Position::of(proc_macro2::Span::call_site()).line);
        let _positions = TextPositions::enable();
        let (settings, output) =
            (&Settings::from_env()?, cargo::profile_folder(host)?.join("sikl"));
        let toolchain = &self_check::checked_toolchain(host, settings, &output)?;
        let scratch = cache::scratch_beside(&output.join("root"))?;
        let root = &doctest::crate_root(host, line, scratch.path())?;
        let folder = &output.join(doctest::unique_name(cargo::own_unit(host).0, root)?);

        let pipeline = Pipeline { host, settings, toolchain, root, folder };
        let probed = pipeline.probe(&mut self.built)?;
        pipeline.finish(probed, &Units::read(host, host, root)?, &mut self.built)?;
        if self.built.calls_maths && settings.libdevice.is_none() {
            eprintln!(
                "note: the kernels of `{}` use the `libm` crate for maths functions, which can be five times slower \
                 than NVIDIA's libdevice; run `sikl-doctor fetch-libdevice`, or set CUDA_HOME or SIKL_LIBDEVICE",
                host.crate_name()
            );
        }
        Ok(())
    }

    /// Keeps each of the error's problems for its site's expansion, or else gives it to `outcome`.
    fn distribute(&mut self, error: anyhow::Error, outcome: &mut Outcome) {
        if error.is::<HostErrors>() {
            self.has_host_errors = true;
            outcome.last_resort = Some(error.to_string());
            return;
        }
        let problems = error.downcast::<Problems>().map_or_else(
            |error| vec![Problem::general(format!("{error:#}"))],
            |problems| problems.0,
        );
        for problem in problems {
            match &problem.site {
                Some(site) if self.built.sites.contains(site) => self.problems.push(problem),
                Some(_) => outcome.errors.push(format!(
                    "in the kernel at {}:{}, as this crate instantiates it: {}",
                    problem.file, problem.at.line, problem.message
                )),
                None => outcome.errors.push(problem.message),
            }
        }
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
            is_cpu_only: self.stage == Stage::CpuOnly,
            will_run: matches!(self.stage, Stage::Build | Stage::CpuOnly) && !self.has_host_errors,
            is_optimised: matches!(self.stage, Stage::CpuOnly | Stage::Build)
                && self.host.optimises(),
            problems,
            id,
        }
    }
}
