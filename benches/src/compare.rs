//! Runs the CUDA C++ baseline, and sets its times beside ours.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::Line;
use crate::cases::{COPY, Case, Group};

pub(crate) fn run_baseline(program: &str, cases: &[&Case]) -> Result<Vec<Line>> {
    let on_gpu = cases.iter().filter(|case| !case.is_for_cpu());
    let twins = on_gpu.flat_map(|case| [Some(case.baseline()), case.tuned_baseline()]).flatten();
    let mut names: Vec<_> = twins.chain([COPY]).collect();
    names.sort_unstable();
    names.dedup();
    let output = Command::new(program)
        .args(names)
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    String::from_utf8(output.stdout)?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
}

/// Prints a Markdown table, and returns whether each case has its baseline's output. A ratio above 1
/// means that Sikl is faster.
pub(crate) fn print_table(card: &str, ours: &[Line], theirs: &[Line]) -> bool {
    let find = |name: &str| theirs.iter().find(|line| line.case == name && line.ok);
    let bandwidth = |line: &Line| line.bytes / line.median_us;
    let copy = find(COPY).map_or(f64::NAN, bandwidth);
    println!("\n{card}, copying at {:.0} GB/s\n", copy / 1e3);
    println!(
        "| Case | CUDA C++, µs | Sikl, µs | Ratio | Of copy bandwidth | Ratio to tuned CUDA |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let (mut natural, mut classic, mut all_agree) = (Vec::new(), Vec::new(), true);
    for (line, case) in ours.iter().filter_map(|line| Some((line, Case::named(&line.case)?))) {
        let agrees = |baseline: &&Line| line.ok && line.digest.agrees_with(&baseline.digest);
        let Some(baseline) = find(case.baseline()).filter(agrees) else {
            println!("| `{}` | | failed | | | |", line.case);
            all_agree = false;
            continue;
        };
        let ratio = baseline.median_us / line.median_us;
        let share = match case.group {
            Group::Natural | Group::Spelling | Group::View | Group::MemoryBound | Group::Width => {
                format!("{:.0}%", 100.0 * bandwidth(line) / copy)
            }
            _ => String::new(),
        };
        let tuned = case.tuned_baseline().and_then(find);
        let tuned =
            tuned.map_or(String::new(), |it| format!("{:.2}", it.median_us / line.median_us));
        println!(
            "| `{}` | {:.1} | {:.1} | {ratio:.2} | {share} | {tuned} |",
            line.case, baseline.median_us, line.median_us
        );
        match case.group {
            Group::Natural => natural.push(ratio),
            Group::MemoryBound | Group::ComputeBound => classic.push(ratio),
            _ => {}
        }
    }
    print_summary("natural", natural);
    print_summary("classic", classic);
    all_agree
}

fn print_summary(kind: &str, mut ratios: Vec<f64>) {
    ratios.sort_by(f64::total_cmp);
    let (count, Some(least)) = (ratios.len(), ratios.first()) else { return };
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / count as f64).exp();
    let median = (ratios[(count - 1) / 2] + ratios[count / 2]) / 2.0;
    println!(
        "\n{count} {kind} kernels: geometric mean {mean:.2}, median {median:.2}, least {least:.2}"
    );
}
