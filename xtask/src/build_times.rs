//! Measures what kernels add to a build, in a generated project.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use crate::process::{cargo, root, run, target_folder};

const REPEATS: u32 = 3;
const COUNTS: [u32; 3] = [1, 20, 200];

/// How often each kind of edit has been made.
#[derive(Clone, Copy, Default)]
struct Edits {
    /// Of the first kernel.
    kernel: u32,
    /// Of a function that only the second kernel calls.
    helper: u32,
    /// Of `main`.
    host: u32,
    /// A line of host code above all kernels.
    lines: u32,
    /// Of every kernel.
    all: u32,
}

type Edit = fn(&mut Edits);

const EDITS: [(&str, Edit); 5] = [
    ("Every kernel", |edits| edits.all += 1),
    ("One kernel", |edits| edits.kernel += 1),
    ("One kernel's helper", |edits| edits.helper += 1),
    ("Host code", |edits| edits.host += 1),
    ("A line inserted above all", |edits| edits.lines += 1),
];

/// A program with `count` kernels, of which it launches one.
fn program(count: u32, Edits { kernel, helper, host, lines, all }: Edits) -> Result<String> {
    let mut text = String::from("use sikl::prelude::*;\nfn start() {\n");
    (0..lines).try_for_each(|line| writeln!(text, "    std::hint::black_box({line});"))?;
    writeln!(text, "}}\nfn helper(x: f32) -> f32 {{\n    x + {helper}.5\n}}")?;
    for k in 0..count {
        let factor = 2 + k + all + if k == 0 { kernel } else { 0 };
        let value = if k == count.min(2) - 1 { "helper(a[i])" } else { "a[i]" };
        writeln!(
            text,
            "#[kernel]\nfn kernel_{k}(q: &Queue, a: &Buffer<f32>, c: &mut Buffer<f32>) -> sikl::Result<Event> {{"
        )?;
        writeln!(text, "    q.parallel_for(c.len(), |i| c[i] += {factor}.0 * {value})\n}}")?;
    }
    let names: Vec<_> = (0..count).map(|k| format!("kernel_{k}")).collect();
    writeln!(
        text,
        "fn main() -> sikl::Result<()> {{\n    start();\n    let kernels = [{}];",
        names.join(", ")
    )?;
    writeln!(
        text,
        "    let (a, mut c) = (Buffer::from(vec![{host}.0]), Buffer::from(vec![0.0]));"
    )?;
    writeln!(
        text,
        "    kernels[std::env::args().count() - 1](&Queue::new()?, &a, &mut c)?.wait()\n}}"
    )?;
    Ok(text)
}

fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    run(command)?;
    Ok(start.elapsed().as_secs_f64())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn create_project(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("src"))?;
    let sikl = root().join("runtime");
    let manifest = format!(
        "[package]\nname = \"timed\"\nedition = \"2024\"\n[dependencies]\nsikl = {{ path = {sikl:?} }}\n[workspace]\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    Ok(())
}

pub(crate) fn measure() -> Result<()> {
    let folder = target_folder()?.join("build-times");
    create_project(&folder)?;
    let build = |target| {
        let mut command = cargo();
        command.current_dir(&folder).args(["build", "--quiet", target]);
        command
    };
    let mut rows = EDITS.map(|(name, _)| format!("| {name} |"));
    let mut starts = Vec::new();
    for count in COUNTS {
        let mut edits = Edits::default();
        // The two builds take turns, so that a change in the machine's speed reaches both.
        let mut edit_and_build = |edit: Edit| {
            edit(&mut edits);
            fs::write(folder.join("src/main.rs"), program(count, edits)?)?;
            let host = seconds(build("--target-dir=cpu-only").env("SIKL_CPU_ONLY", "1"))?;
            anyhow::Ok((host, seconds(&mut build("--target-dir=target"))? - host))
        };
        edit_and_build(|_| ())?;
        for (row, (_, edit)) in rows.iter_mut().zip(EDITS) {
            let (host, added) =
                (0..REPEATS).map(|_| edit_and_build(edit)).collect::<Result<_>>()?;
            write!(row, " {:.1} + {:.1} |", median(host), median(added))?;
        }
        let start = |_| seconds(&mut Command::new(folder.join("target/debug/timed")));
        let start = median((0..REPEATS).map(start).collect::<Result<_>>()?);
        starts.push(format!("{:.0}", start * 1e3));
    }
    println!(
        "Seconds of the host's build + what the GPU's adds, dev profile, median of {REPEATS}\n"
    );
    let heading = COUNTS.map(|count| format!(" {count} |")).concat();
    println!(
        "| Edit, by the number of kernels |{heading}\n|---|{}\n{}",
        "--:|".repeat(COUNTS.len()),
        rows.join("\n")
    );
    println!("\nMilliseconds to start and launch once: {}", starts.join(", "));
    Ok(())
}
