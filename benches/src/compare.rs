//! Sets the baselines' times beside ours.

use crate::Line;
use crate::cases::{COPY, Case, Group};

/// Prints Markdown tables, and returns whether each case has its baseline's output. A ratio above 1
/// means that Sikl is faster.
pub(crate) fn print_tables(card: &str, ours: &[Line], theirs: &[Line]) -> bool {
    let rows = ours.iter().filter_map(|line| Some((line, Case::named(&line.case)?)));
    let (tensor, general): (Vec<_>, Vec<_>) = rows.partition(|(_, case)| case.is_tensor());
    let general_agree = general.is_empty() || print_general_table(card, &general, theirs);
    let tensor_agree = tensor.is_empty() || print_tensor_table(card, &tensor, theirs);
    general_agree && tensor_agree
}

fn find<'a>(lines: &'a [Line], name: &str) -> Option<&'a Line> {
    lines.iter().find(|line| line.case == name && line.ok)
}

fn agree(ours: &Line, theirs: &Line) -> bool {
    ours.ok && ours.digest.agrees_with(&theirs.digest)
}

fn print_general_table(card: &str, ours: &[(&Line, &Case)], theirs: &[Line]) -> bool {
    let find = |name: &str| find(theirs, name);
    let bandwidth = |line: &Line| line.bytes / line.median_us;
    let copy = find(COPY).map_or(f64::NAN, bandwidth);
    println!("\n{card}, copying at {:.0} GB/s\n", copy / 1e3);
    println!(
        "| Case | CUDA C++, µs | Sikl, µs | Ratio | Of copy bandwidth | Ratio to tuned CUDA |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let (mut natural, mut classic, mut all_agree) = (Vec::new(), Vec::new(), true);
    for &(line, case) in ours {
        let Some(baseline) = find(case.baseline()).filter(|it| agree(line, it)) else {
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
    print_summary("natural kernels", natural);
    print_summary("classic kernels", classic);
    all_agree
}

fn print_tensor_table(card: &str, ours: &[(&Line, &Case)], theirs: &[Line]) -> bool {
    let teraflops = |line: &Line| line.flops / line.median_us / 1e6;
    println!("\n{card}, on tensor cores\n");
    println!(
        "| Case | Library, µs | Sikl, µs | Ratio | Library, TFLOP/s | Sikl, TFLOP/s | Ratio to tuned |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let (mut shapes, mut all_agree) = (Vec::new(), true);
    for &(line, case) in ours {
        let (name, us, speed) = (case.name, line.median_us, teraflops(line));
        match find(theirs, case.baseline()) {
            Some(baseline) if line.ok && baseline.is_skipped => {
                println!("| `{name}` | skipped: no PyTorch | {us:.1} | | | {speed:.1} | |");
            }
            Some(baseline) if agree(line, baseline) => {
                let ratio = baseline.median_us / us;
                let tuned = case.tuned_baseline().and_then(|name| find(theirs, name));
                let tuned = tuned.map_or(String::new(), |it| format!("{:.2}", it.median_us / us));
                println!(
                    "| `{name}` | {:.1} | {us:.1} | {ratio:.2} | {:.1} | {speed:.1} | {tuned} |",
                    baseline.median_us,
                    teraflops(baseline)
                );
                shapes.extend((case.group == Group::TensorShape).then_some(ratio));
            }
            _ => {
                println!("| `{name}` | | failed | | | | |");
                all_agree = false;
            }
        }
    }
    print_summary("shapes", shapes);
    all_agree
}

fn print_summary(kind: &str, mut ratios: Vec<f64>) {
    ratios.sort_by(f64::total_cmp);
    let (count, Some(least)) = (ratios.len(), ratios.first()) else { return };
    let mean = geometric_mean(&ratios);
    let median = (ratios[(count - 1) / 2] + ratios[count / 2]) / 2.0;
    println!("\n{count} {kind}: geometric mean {mean:.2}, median {median:.2}, least {least:.2}");
}

pub(crate) fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
