//! Sets the CPU device's times beside those of its baselines.

use anyhow::{Result, ensure};
use sikl::Device;

use crate::cases::{PAIRS, Pair};
use crate::compare::geometric_mean;
use crate::timing;

/// Prints a Markdown table of the cases with these names, or of all, and returns whether each has
/// its baseline's output.
pub(crate) fn compare(names: &[String]) -> Result<bool> {
    let all: Vec<_> = PAIRS.iter().map(|pair| pair.name).collect();
    for name in names {
        ensure!(all.contains(&&**name), "unknown case `{name}`; there are: {}", all.join(" "));
    }
    timing::be_brief();
    let cpu = Device::cpu();
    println!("{}, {} threads\n", cpu.name(), cpu.compute_units());
    println!("| Case | CPU device, ms | Baseline, ms | Share of the baseline's time |");
    println!("|---|--:|--:|--:|");
    let (mut natural, mut all_agree) = (Vec::new(), true);
    for pair in PAIRS.iter().filter(|it| names.is_empty() || names.contains(&it.name.into())) {
        match times(pair) {
            Ok([ours, theirs]) => {
                println!("| `{}` | {ours:.2} | {theirs:.2} | {:.2} |", pair.name, ours / theirs);
                natural.extend(pair.is_natural.then_some(ours / theirs));
            }
            Err(error) => {
                println!("| `{}` | failed: {error:#} | | |", pair.name);
                all_agree = false;
            }
        }
    }
    if let Some(most) = natural.iter().copied().reduce(f64::max) {
        let (count, mean) = (natural.len(), geometric_mean(&natural));
        println!("\n{count} natural kernels: geometric mean {mean:.2}, most {most:.2}");
    }
    Ok(all_agree)
}

/// In milliseconds.
fn times(pair: &Pair) -> Result<[f64; 2]> {
    let (ours, theirs) = ((pair.ours)(Device::cpu())?, (pair.baseline)()?);
    ensure!(ours.digest.agrees_with(&theirs.digest), "the outputs differ");
    Ok([ours, theirs].map(|it| it.median_us / 1e3))
}
