//! What the macro changes only in an optimised build keeps its meaning.

use anyhow::Result;

use crate::project::Project;

const MANIFEST: &str = "edition = \"2021\"\n[dependencies]\nsikl = { path = SIKL }\n\
                        [profile.dev.package.optimised]\nopt-level = 1";

/// Each loop appends the digits that it visits to a number.
const LOOPS: &str = r#"#![deny(warnings)]
use sikl::prelude::*;

macro_rules! stop_if {
    ($condition:expr) => { if $condition { break } };
}

/// Ends after two items, and would then go on.
struct Unfused(usize);

impl Iterator for Unfused {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.0 += 1;
        (self.0 != 3).then_some(self.0)
    }
}

impl Unfused {
    /// Hides the iterator's method.
    fn skip(self, _: usize) -> std::ops::Range<usize> {
        3..4
    }
}

#[kernel]
fn main() -> sikl::Result<()> {
    let q = Queue::on(sikl::Device::cpu())?;
    let digits = [1u32, 2, 3, 4].map(|digit| Buffer::from(vec![digit]));
    let mut out = [0u32; 12].map(|zero| Buffer::from(vec![zero]));
    let table = [[5u32, 6], [7, 8]];
    q.parallel_for(1, |i| {
        let mut seen = [0u32; 12];
        for k in 0..4 { seen[0] = 10 * seen[0] + digits[k][i] }
        for k in 0..7 { seen[1] = 10 * seen[1] + digits[k % 4][i] }
        for k in 0..4 {
            if k == 1 { continue }
            seen[2] = 10 * seen[2] + digits[k][i];
        }
        for k in 0..4 {
            stop_if!(k == 2);
            seen[3] = 10 * seen[3] + digits[k][i];
        }
        'outer: for k in (0..4).rev() {
            for _ in 0..2 {
                seen[4] = 10 * seen[4] + digits[k][i];
                if k != 2 { continue 'outer }
            }
        }
        for k in Unfused(0) { seen[5] = 10 * seen[5] + digits[k][i] }
        for k in 0..2 { seen[6] = 10 * seen[6] + table[k][1] }
        let factors = [2, 1, 2];
        for (buffer, factor) in digits.iter().zip(factors) { seen[7] = 10 * seen[7] + factor * buffer[i] }
        for buffer in digits.into_iter().skip(1).rev() { seen[8] = 10 * seen[8] + buffer[i] }
        for k in (Unfused { 0: 0 }).into_iter().skip(1) { seen[9] = 10 * seen[9] + digits[k][i] }
        let mut last = None;
        for k in 0..3 { let digit = digits[k][i]; last = Some(move || digit) }
        seen[10] = last.map_or(0, |digit| digit());
        for (k, scale) in (0..2).zip([1.0, 2.0]) {
            seen[11] = 10 * seen[11] + (0..2).map(|_| digits[k][i]).sum::<u32>() * scale as u32;
        }
        for (k, number) in seen.into_iter().enumerate() { out[k][i] = number }
    })?;
    out.iter().try_for_each(|buffer| buffer.to_vec().map(|all| print!("{} ", all[0])))?;
    let past_the_end = q.parallel_for(1, |i| for k in 0..13 { out[k][i] = 0 })?.wait();
    println!("{}", past_the_end.is_err_and(|error| error.to_string().contains("the index is 12")));
    Ok(())
}
"#;

#[test]
fn unrolled_loops_over_arrays_of_buffers_take_the_same_steps() -> Result<()> {
    let printed = Project::new("optimised", MANIFEST, LOOPS)?.run()?;
    assert_eq!(printed, "1234 1234123 134 12 43321 23 68 226 432 4 3 28 true");
    Ok(())
}
