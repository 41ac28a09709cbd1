//! Ordinary Rust in kernels, on every device present.

mod assembly;
mod bounds;
mod captures;
mod compiler_faults;
mod conditions;
mod ecosystem;
mod float_bits;
mod floats;
mod gathers;
mod generics;
mod halves;
mod items;
mod libm_lookalike;
mod nested;
mod packed;
mod panics;
mod places;
mod recursion;
mod same_program;
mod unrolling;
mod widths;

use sikl::prelude::*;

/// Checks that `$body` gives the same in a kernel as on the host, for each `$i` below `$len`.
macro_rules! assert_as_on_host {
    ($len:expr, |$i:ident| $body:expr) => {{
        #[kernel(float = "strict")]
        fn check(q: &Queue) -> anyhow::Result<()> {
            let mut out = Buffer::filled($len, None)?;
            q.parallel_for($len, |id| {
                let $i = id[0];
                out[id] = Some($body);
            })?;
            assert_eq!(out.to_vec()?, (0..$len).map(|$i: usize| Some($body)).collect::<Vec<_>>());
            Ok(())
        }
        sikl_tests::each_device(check);
    }};
}
pub(crate) use assert_as_on_host;

/// A buffer of `len` default values.
fn zeros<T: Element + Default>(len: usize) -> Buffer<T> {
    Buffer::from(vec![T::default(); len])
}
