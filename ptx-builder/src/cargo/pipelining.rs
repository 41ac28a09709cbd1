//! Waits for records that are still to come.
//!
//! Cargo starts a library while its dependencies are still generating code, and writes their
//! records only when they end.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::layout::{Profile, entries};
use crate::rustc::HostCommand;

/// How long cargo may take to write a record after the compiler has ended.
const GRACE: Duration = Duration::from_secs(5);
const SILENCE: Duration = Duration::from_secs(20);

/// The record of this unit is missing. No other error can pass by waiting.
#[derive(Debug)]
pub(super) struct NoRecord(pub(super) String);

impl std::fmt::Display for NoRecord {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "there is no record of {}", self.0)
    }
}

impl std::error::Error for NoRecord {}

/// Repeats `read` for as long as a missing record may belong to a compilation that is under way.
pub(super) fn when_recorded<T>(
    command: &HostCommand,
    profiles: &[Profile],
    read: impl Fn() -> Result<T>,
) -> Result<T> {
    let is_metadata = |path: &Path| path.extension().is_some_and(|extension| extension == "rmeta");
    let is_pipelined = command.externs().any(|(_, path)| is_metadata(path));
    let (start, mut last_seen, mut has_spoken) = (Instant::now(), Instant::now(), false);
    loop {
        let error = match read() {
            Err(error) if is_pipelined && error.is::<NoRecord>() => error,
            result => return result,
        };
        let running = earlier_compilations(command, profiles);
        if !running.is_empty() {
            last_seen = Instant::now();
        } else if last_seen.elapsed() > GRACE {
            return Err(error);
        }
        if start.elapsed() > SILENCE && !running.is_empty() && !has_spoken {
            let (name, running) = (command.crate_name(), running.join(", "));
            eprintln!("note: the kernels of `{name}` wait for cargo to finish {running}");
            has_spoken = true;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The crates that began to compile before this one and have not ended. Only those can be its
/// dependencies, and so no two crates wait for each other.
fn earlier_compilations(own: &HostCommand, profiles: &[Profile]) -> Vec<String> {
    let is_ours = |(_, command): &(u64, HostCommand)| {
        let profile = command.out_dir().and_then(Profile::with_libraries_in);
        profile.is_some_and(|profile| profiles.contains(&profile))
    };
    let all: Vec<_> =
        entries(Path::new("/proc")).filter_map(|folder| process(&folder)).filter(is_ours).collect();
    // With a wrapper such as sccache, several processes have one command.
    let starts = all.iter().filter(|(_, command)| command.tag() == own.tag());
    let own_start = starts.map(|&(start, _)| start).min().unwrap_or(u64::MAX);
    let earlier = all.iter().filter(|(start, command)| *start < own_start && command.is_library());
    earlier.map(|(_, command)| format!("`{}`", command.crate_name())).collect()
}

/// When a process started, and its arguments read as rustc's.
fn process(folder: &Path) -> Option<(u64, HostCommand)> {
    const START_AFTER_NAME: usize = 19;
    let status = fs::read_to_string(folder.join("stat")).ok()?;
    let start = status.rsplit_once(") ")?.1.split(' ').nth(START_AFTER_NAME)?.parse().ok()?;
    let line = fs::read_to_string(folder.join("cmdline")).ok()?;
    let arguments = line.contains("rustc").then(|| line.split_terminator('\0').skip(1))?;
    Some((start, HostCommand::parse(arguments.map(String::from)).ok()?))
}
