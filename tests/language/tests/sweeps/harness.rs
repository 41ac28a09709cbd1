//! Runs one table in one shape on each device, and compares every word with the host's.

use std::collections::BTreeMap;
use std::fmt::Debug;

use sikl::DeviceKind;
use sikl::prelude::*;

/// The words of one input. No table has more operations.
pub(crate) type Row = [u64; 128];

/// How many inputs a launch takes, which bounds the memory.
const BATCH: usize = 1 << 15;
/// The CPU device runs the host's own code, so this many inputs are enough for it.
const CPU_SAMPLE: usize = 200;

/// A table in a shape.
pub(crate) trait Sweep: 'static {
    type Input: Element + Debug;

    fn evaluate(input: Self::Input, row: &mut Row);
}

/// Defines a module with a table's `NAMES`, and its `evaluate`, which fills a row.
macro_rules! table {
    ($name:ident($($operand:ident: $ty:ty),*) { $($operation:expr,)* }) => {
        pub(crate) mod $name {
            #[allow(unused_imports)]
            use super::*;
            use crate::outcome::{Outcome, Then};

            pub(crate) const NAMES: &[&str] = &[$(stringify!($operation)),*];

            pub(crate) fn evaluate($($operand: $ty,)* then: Then, row: &mut crate::harness::Row) {
                let mut count = 0;
                $(
                    count += 1;
                    row[count - 1] = Outcome::word($operation, then);
                )*
            }
        }
    };
}
pub(crate) use table;

/// Defines a test of `$table`, on the operands that `$operands` makes of each of `$inputs`.
macro_rules! sweep {
    ($name:ident: $table:ident, $then:ident, $inputs:expr, |$input:tt: $ty:ty| ($($operand:expr),*) $(if $guard:expr)? $(, within $slack:expr)?) => {
        pub(crate) mod $name {
            use super::*;

            pub(crate) struct Shaped;

            impl crate::harness::Sweep for Shaped {
                type Input = $ty;

                fn evaluate($input: $ty, row: &mut crate::harness::Row) {
                    $(if $guard)? {
                        $table::evaluate($($operand,)* crate::outcome::Then::$then, row);
                    }
                }
            }

            #[test]
            fn as_on_the_host() {
                crate::harness::compare::<Shaped>($table::NAMES, &$inputs, 0 $(+ $slack)?);
            }
        }
    };
}
pub(crate) use sweep;

#[kernel(float = "strict")]
fn on_device<S: Sweep>(q: &Queue, inputs: &[S::Input]) -> sikl::Result<Buffer<Row>> {
    let inputs = Buffer::from(inputs.to_vec());
    let mut rows = Buffer::from(vec![[0; _]; inputs.len()]);
    q.parallel_for(inputs.len(), |i| S::evaluate(inputs[i], &mut rows[i]))?;
    Ok(rows)
}

/// Fails with the first wrong word of each operation. A word may be off by `slack`.
pub(crate) fn compare<S: Sweep>(names: &[&str], inputs: &[S::Input], slack: u64) {
    sikl_tests::each_device(|q| {
        let is_gpu = q.device().kind() == DeviceKind::Gpu;
        let step = if is_gpu { 1 } else { inputs.len().div_ceil(CPU_SAMPLE) };
        let inputs: Vec<_> = inputs.iter().copied().step_by(step).collect();
        let (mut faults, mut has_results) = (BTreeMap::new(), false);
        for batch in inputs.chunks(BATCH) {
            for (&input, got) in batch.iter().zip(on_device::<S>(q, batch)?.read()?.iter()) {
                let mut right = [0; _];
                S::evaluate(input, &mut right);
                has_results |= right != [0; _];
                if *got == right {
                    continue;
                }
                for ((name, &got), right) in names.iter().zip(got).zip(right) {
                    if got.abs_diff(right) > slack {
                        let first = || format!("{name} of {input:?} is {got:#x}, not {right:#x}");
                        faults.entry(name).or_insert_with(|| (first(), 0)).1 += 1;
                    }
                }
            }
        }
        assert!(has_results || !is_gpu, "no input passes the shape's test");
        let faults: Vec<_> = faults.into_values().collect();
        assert!(faults.is_empty(), "each first fault, and how many there are: {faults:#?}");
        Ok(())
    });
}
