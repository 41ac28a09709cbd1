//! Runs the programs that Sikl is compared with: CUDA C++, and PyTorch for attention.

use std::io::ErrorKind;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::Line;
use crate::cases::{COPY, Case};

const PYTORCH_SCRIPT: &str = include_str!("../pytorch/attention.py");
/// The script's exit status if there is no PyTorch that can use the GPU.
const NO_PYTORCH: i32 = 77;

pub(crate) fn run(cuda_program: &str, cases: &[&Case]) -> Result<Vec<Line>> {
    let on_gpu = cases.iter().copied().filter(|case| !case.is_for_cpu());
    let (in_pytorch, in_cuda): (Vec<_>, Vec<_>) = on_gpu.partition(|case| case.is_beside_pytorch());
    let copy = cases.iter().any(|case| !case.is_tensor()).then_some(COPY);
    let mut lines = run_cuda(cuda_program, &names(&in_cuda, copy))?;
    lines.extend(run_pytorch(&names(&in_pytorch, None))?);
    Ok(lines)
}

fn names(cases: &[&Case], extra: Option<&'static str>) -> Vec<&'static str> {
    let twins = cases.iter().flat_map(|case| [Some(case.baseline()), case.tuned_baseline()]);
    let mut names: Vec<_> = twins.chain([extra]).flatten().collect();
    names.sort_unstable();
    names.dedup();
    names
}

fn run_cuda(program: &str, names: &[&str]) -> Result<Vec<Line>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let output = Command::new(program).args(names).stderr(Stdio::inherit()).output();
    parse(output.with_context(|| format!("cannot run {program}"))?.stdout)
}

fn run_pytorch(names: &[&str]) -> Result<Vec<Line>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut python = Command::new("python3");
    match python.args(["-c", PYTORCH_SCRIPT]).args(names).stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.code() != Some(NO_PYTORCH) => parse(output.stdout),
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).context("cannot run python3")
        }
        _ => {
            eprintln!("skipped, for want of a python3 with PyTorch for CUDA: {}", names.join(" "));
            let skipped = Line { ok: true, is_skipped: true, ..Line::default() };
            Ok(names.iter().map(|&name| Line { case: name.into(), ..skipped.clone() }).collect())
        }
    }
}

fn parse(output: Vec<u8>) -> Result<Vec<Line>> {
    String::from_utf8(output)?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}
