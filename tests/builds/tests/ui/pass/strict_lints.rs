//! What `#[kernel]` expands to passes the strictest lints.
#![forbid(unsafe_code)]
#![deny(warnings, unused_qualifications, unused_results, missing_docs, unreachable_pub)]

use sikl::prelude::*;

#[kernel]
fn main() -> sikl::Result<()> {
    let (q, pair, mut c) = (Queue::new()?, (1, 2), Buffer::from(vec![0]));
    q.parallel_for(1, |i| { c[i] = pair.0 + pair.1 })?.wait()?;
    assert_eq!(c.to_vec()?, [3]);
    q.parallel_for(NdRange::new([1], [1]), |it| {
        it.barrier();
        c[it.id()] = (it.group()).reduce(pair.1, |a, b| a + b);
    })?
    .wait()?;
    assert_eq!(c.to_vec()?, [2]);
    Ok(())
}
