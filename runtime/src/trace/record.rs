//! Keeps a record of each command that retires, if `SIKL_TRACE` names a folder.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;

use super::{dot, summary, timeline};
use crate::Device;
use crate::schedule::{Command, Stream};

/// The folder is fixed at the start, in case the program changes its directory.
static FOLDER: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::path::absolute(std::env::var_os("SIKL_TRACE")?).ok());

static RECORDS: Mutex<Vec<Record>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Category {
    Kernel,
    Transfer,
    Fill,
    HostTask,
    /// A command that does nothing but wait, such as a host accessor.
    Ordering,
}

impl Category {
    pub(super) fn name(self) -> &'static str {
        match self {
            Category::Kernel => "kernel",
            Category::Transfer => "transfer",
            Category::Fill => "fill",
            Category::HostTask => "host task",
            Category::Ordering => "ordering",
        }
    }
}

/// A stream's id, and a command's number in it.
pub(super) type CommandId = (u64, u64);

pub(super) struct Record {
    pub(super) id: CommandId,
    /// The queue's device, or `None` for what a thread does to access a buffer.
    pub(super) device: Option<Device>,
    pub(super) category: Category,
    pub(super) name: Cow<'static, str>,
    pub(super) bytes: usize,
    pub(super) times: Range<Duration>,
    pub(super) follows: Vec<CommandId>,
    /// The ids of the buffers that it only reads.
    pub(super) reads: Vec<u64>,
    pub(super) writes: Vec<u64>,
    pub(super) has_failed: bool,
}

#[inline]
pub(crate) fn is_on() -> bool {
    FOLDER.is_some()
}

#[cold]
pub(crate) fn record(stream: &Stream, number: u64, command: &Command, has_failed: bool) {
    let (category, name, bytes) = command.work.describe();
    let buffers = |writes: bool| {
        let touches = command.touches.iter().filter(|touch| touch.access.writes() == writes);
        distinct(touches.map(|touch| touch.storage.id))
    };
    let times = command.timing.as_ref().and_then(|timing| timing.get().cloned());
    let now = super::now();
    RECORDS.lock().push(Record {
        id: (stream.id, number),
        device: (!stream.options.has_no_worker).then_some(stream.device),
        category,
        name,
        bytes,
        times: times.unwrap_or(now..now),
        follows: distinct(command.waits_for.iter().map(|point| (point.stream.id, point.number))),
        reads: buffers(false),
        writes: buffers(true),
        has_failed,
    });
}

fn distinct<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Writes the task graph and the timeline, and prints the summary.
pub(crate) fn write_files() {
    let Some(folder) = &*FOLDER else { return };
    let records = RECORDS.lock();
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| write_file(&folder.join("graph.dot"), &records, dot::write))
        .and_then(|()| write_file(&folder.join("timeline.json"), &records, timeline::write));
    // Nothing can be done about a closed standard error at exit.
    let mut stderr = io::stderr().lock();
    let _ = summary::write(&mut stderr, &records);
    let _ = match written {
        Ok(()) => {
            writeln!(stderr, "sikl: wrote graph.dot and timeline.json in {}", folder.display())
        }
        Err(cause) => {
            writeln!(stderr, "sikl: cannot write the trace in {}: {cause}", folder.display())
        }
    };
}

fn write_file(
    path: &Path,
    records: &[Record],
    write: fn(&mut dyn Write, &[Record]) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = BufWriter::new(std::fs::File::create(path)?);
    write(&mut file, records).and_then(|()| file.flush())
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "a\"];\n b -> c [\\N &lt; </script> \u{1b}[2J é";

    fn written(write: fn(&mut dyn Write, &[Record]) -> io::Result<()>) -> String {
        let record = Record {
            id: (1, 1),
            device: Some(Device::cpu()),
            category: Category::Kernel,
            name: NAME.into(),
            bytes: 0,
            times: Duration::ZERO..Duration::from_micros(5),
            follows: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            has_failed: false,
        };
        let mut bytes = Vec::new();
        write(&mut bytes, &[record]).expect("a vector takes any bytes");
        String::from_utf8(bytes).expect("the output is text")
    }

    #[test]
    fn a_name_stays_text_in_the_timeline() {
        let timeline: serde_json::Value = serde_json::from_str(&written(timeline::write)).unwrap();
        assert_eq!(timeline["traceEvents"][2]["name"], NAME);
        assert_eq!(timeline["traceEvents"][2]["dur"], 5.0);
    }

    #[test]
    fn a_name_stays_text_in_the_graph() {
        let label = r#"[label="a\"];\\n b -> c [\\N &amp;lt; </script> \\u{1b}[2J é", fill"#;
        assert!(written(dot::write).contains(label), "{}", written(dot::write));
    }

    #[test]
    fn a_name_stays_on_its_line_in_the_summary() {
        let summary = written(summary::write);
        assert_eq!(summary.lines().count(), 3);
        assert!(!summary.contains('\u{1b}'));
    }
}
