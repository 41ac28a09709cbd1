//! Writes seeded random kernels. Each depends on its own seed alone.
//!
//! `SIKL_GENERATED_KERNELS` says how many, and `SIKL_GENERATED_SEED` which is the first.

mod arithmetic;
mod forms;
mod indexing;

use std::collections::BTreeSet;
use std::{env, fs};

use indexing::Family;

/// Twice this many kernels have every form of loop among them.
const QUICK_SHARE: u64 = 48;

/// These are kernels of arithmetic, and are added to the share that starts at zero.
const ONCE_MISCOMPILED: [u64; 1] = [658];

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).map_or(default, |value| {
        value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}

fn kernel(seed: u64) -> String {
    match seed % 5 {
        _ if ONCE_MISCOMPILED.contains(&seed) => arithmetic::kernel(seed),
        0 => arithmetic::kernel(seed),
        1 => indexing::kernel(seed, Family::Straight),
        rest => indexing::kernel(seed, Family::Loops { form: (seed / 5 * 3 + rest - 2) as usize }),
    }
}

fn main() -> std::io::Result<()> {
    // Left to themselves, the builds with and without overflow checks try different kernels.
    let is_checked = env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some();
    let first = setting("SIKL_GENERATED_SEED", if is_checked { 0 } else { QUICK_SHARE });
    let count = setting("SIKL_GENERATED_KERNELS", QUICK_SHARE);
    let added = ONCE_MISCOMPILED.into_iter().filter(|_| first == 0);
    let seeds: BTreeSet<u64> = (first..first + count).chain(added).collect();

    let kernels: String = seeds.iter().copied().map(kernel).collect();
    let checks: String = seeds.iter().map(|seed| format!("({seed}, check_{seed}),")).collect();
    let source = format!("{kernels}pub(crate) const ALL: &[(u64, Check)] = &[{checks}];\n");
    fs::write(env::var("OUT_DIR").map_err(std::io::Error::other)? + "/kernels.rs", source)
}
