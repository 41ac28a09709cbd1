//! The cases of the CUDA C++ baseline in `benches/cuda`, in safe Rust, with its inputs and checks.
//!
//! `sikl-bench [CASE..]` prints the baseline's JSON line for each case, and
//! `sikl-bench --against BASELINE [CASE..]` runs that program too and prints the tables of ratios.
//! The word `tensor` stands for all cases on tensor cores, which need the feature of that name.
//! `sikl-bench --on-cpu [CASE..]` compares the CPU device with rayon instead.

#![cfg_attr(
    not(feature = "tensor"),
    allow(dead_code, reason = "some inputs and checks serve only those cases")
)]

mod baselines;
mod cases;
mod compare;
mod digest;
mod inputs;
mod on_cpu;
mod timing;
mod verify;

use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sikl::{Device, DeviceKind};

use cases::{Case, Group, Measured};
use digest::Digest;

/// The host's speed drifts by a tenth within seconds, so the two sides take this many turns at the
/// cases that its clock times.
const HOST_ROUNDS: usize = 5;
/// With this flag and a case, the program measures that for its parent.
const CHILD: &str = "--child";

/// One line of output, from either side.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Line {
    case: String,
    median_us: f64,
    bytes: f64,
    flops: f64,
    ok: bool,
    #[serde(flatten, skip_serializing)]
    digest: Digest,
    /// Whether it stands for a baseline that is not installed.
    #[serde(skip)]
    is_skipped: bool,
}

fn main() -> Result<ExitCode> {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    let baseline = match &names[..] {
        [flag, name] if flag == CHILD => return serve_parent(name),
        [flag, names @ ..] if flag == "--on-cpu" => return on_cpu::compare(names).map(exit_code),
        [flag, _, ..] if flag == "--against" => names.drain(..2).next_back(),
        _ => None,
    };
    let device = Device::preferred()?;
    let is_gpu = device.kind() == DeviceKind::Gpu;
    let mut cases = names.iter().map(|name| select(name)).collect::<Result<Vec<_>>>()?.concat();
    if cases.is_empty() {
        cases.extend(Case::all().filter(|case| is_gpu != case.is_for_cpu()));
    }
    ensure!(
        is_gpu || cases.iter().all(|case| case.is_for_cpu()),
        "only the cpu_* cases are sized for a machine with no GPU"
    );
    eprintln!("{}, {} compute units", device.name(), device.compute_units());

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let overheads: Vec<_> =
        cases.iter().copied().filter(|case| case.group == Group::Overhead).collect();
    let repeats = if baseline.is_some() && !overheads.is_empty() { HOST_ROUNDS - 1 } else { 0 };
    for round in [&cases].into_iter().chain(std::iter::repeat_n(&overheads, repeats)) {
        if let Some(program) = &baseline {
            theirs.extend(baselines::run(program, round)?);
        }
        for case in round {
            ours.push(run(case, device)?);
        }
    }
    let all_agree = baseline.is_none()
        || compare::print_tables(device.name(), &medians(&ours), &medians(&theirs));
    let all_ok = all_agree && ours.iter().chain(&theirs).all(|line| line.ok);
    Ok(exit_code(all_ok))
}

fn exit_code(is_ok: bool) -> ExitCode {
    if is_ok { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn select(word: &str) -> Result<Vec<&'static Case>> {
    if word == "tensor" {
        ensure!(cfg!(feature = "tensor"), "these cases need a build with `--features tensor`");
        return Ok(Case::all().filter(|case| case.is_tensor()).collect());
    }
    let all = || Case::all().map(|case| case.name).collect::<Vec<_>>().join(" ");
    let unknown = || format!("unknown case `{word}`; there are `tensor` and the cases: {}", all());
    Ok(vec![Case::named(word).with_context(unknown)?])
}

/// Each case's median round, or one that failed, in the order of their first.
fn medians(lines: &[Line]) -> Vec<Line> {
    let mut medians: Vec<Line> = Vec::new();
    for Line { case, .. } in lines {
        if medians.iter().all(|known| known.case != *case) {
            let mut rounds: Vec<_> = lines.iter().filter(|line| line.case == *case).collect();
            rounds.sort_by(|a, b| a.median_us.total_cmp(&b.median_us));
            let failed = rounds.iter().copied().find(|line| !line.ok);
            medians.push(failed.unwrap_or(rounds[rounds.len() / 2]).clone());
        }
    }
    medians
}

/// A case that fails is reported as such and does not stop the later ones.
fn run(case: &Case, device: Device) -> Result<Line> {
    let mut line = Line { case: case.name.into(), ..Line::default() };
    let measured = match case.newest_arch() {
        Some(arch) => measure_in_child(case, arch),
        None => (case.run)(device),
    };
    match measured {
        Ok(Measured { median_us, bytes, flops, digest }) => {
            line = Line { median_us, bytes, flops, digest, ok: true, ..line }
        }
        Err(error) => eprintln!("{}: {error:#}", case.name),
    }
    println!("{}", serde_json::to_string(&line)?);
    Ok(line)
}

/// The runtime reads `SIKL_NEWEST_ARCH` once in a process, and other cases must not see it.
fn measure_in_child(case: &Case, arch: &str) -> Result<Measured> {
    let mut child = Command::new(std::env::current_exe()?);
    child.args([CHILD, case.name]).env("SIKL_NEWEST_ARCH", arch).stderr(Stdio::inherit());
    let output = child.output().context("cannot start its process")?;
    ensure!(output.status.success(), "its process ended with {}", output.status);
    serde_json::from_slice(&output.stdout).context("its digest is not finite")
}

fn serve_parent(name: &str) -> Result<ExitCode> {
    let case = Case::named(name).with_context(|| format!("unknown case `{name}`"))?;
    println!("{}", serde_json::to_string(&(case.run)(Device::preferred()?)?)?);
    Ok(ExitCode::SUCCESS)
}
