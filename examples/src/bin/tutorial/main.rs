//! A tour of Sikl in numbered steps. Each is one short file, and checks its own result.

mod step01_single_task;
mod step02_devices;
mod step03_ranges;
mod step04_errors;
mod step05_events;
mod step06_queues;
mod step07_several_devices;
mod step08_local_memory;
mod step09_sums;
mod step10_sub_groups;
mod step11_races;
mod step12_algorithms;
mod step13_tiles;

use anyhow::{Context, Result, ensure};
use sikl::Queue;

type Step = fn(&Queue) -> Result<()>;

const STEPS: [(&str, Step); 13] = [
    ("One work-item", step01_single_task::run),
    ("Choosing a device", step02_devices::run),
    ("Ranges and work-groups", step03_ranges::run),
    ("Errors", step04_errors::run),
    ("Events and host tasks", step05_events::run),
    ("In-order queues, out-of-order queues and graphs", step06_queues::run),
    ("Several devices", step07_several_devices::run),
    ("Local memory", step08_local_memory::run),
    ("Four ways to a sum", step09_sums::run),
    ("Sub-groups", step10_sub_groups::run),
    ("Races and atomics", step11_races::run),
    ("Ready-made algorithms", step12_algorithms::run),
    ("Tensor cores", step13_tiles::run),
];

/// Runs the tutorial.
#[derive(argh::FromArgs)]
struct Options {
    /// the steps to run, from 1 to 13 (default: all)
    #[argh(positional)]
    steps: Vec<usize>,
}

fn main() -> Result<()> {
    let (Options { steps }, all) = (argh::from_env(), 1..=STEPS.len());
    for number in &steps {
        ensure!(all.contains(number), "there is no step {number}; they go from 1 to {}", all.end());
    }
    let q = Queue::new()?;
    for number in all.filter(|number| steps.is_empty() || steps.contains(number)) {
        let (title, run) = STEPS[number - 1];
        println!("{number}. {title}");
        run(&q).with_context(|| format!("step {number} failed"))?;
    }
    Ok(())
}
