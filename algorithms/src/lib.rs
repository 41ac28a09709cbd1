//! Parallel algorithms over Sikl's buffers, written as kernels in safe Rust.
//!
//! The kernels are generic, so they are compiled with the caller's types and closures. Mark a
//! closure with `#[kernel]`. A calling crate with no `#[kernel]` of its own needs the line
//! `#[sikl::kernel] mod sikl_kernels {}`.
//!
//! ```
//! use sikl::{op::Sum, prelude::*};
//! use sikl_algorithms::{filter, inclusive_scan, sort};
//!
//! #[kernel]
//! fn main() -> sikl::Result<()> {
//!     let q = Queue::new()?;
//!     let (mut keys, mut out) = (Buffer::from(vec![5u32, 2, 7, 1]), Buffer::filled(4, 0)?);
//!     sort(&q, &mut keys)?;
//!     inclusive_scan(&q, &keys, &mut out, 0, Sum)?;
//!     assert_eq!(out.to_vec()?, [1, 3, 8, 15]);
//!     let odd = filter(&q, &keys, &mut out, #[kernel] |key: u32| key % 2 == 1)?;
//!     assert_eq!(out.to_vec()?[..odd], [1, 5, 7]);
//!     Ok(())
//! }
//! ```

#![forbid(unsafe_code)]

mod attention;
mod chain;
mod cpu;
mod elementwise;
mod filter;
mod histogram;
mod matmul;
mod radix_key;
mod random;
mod scan;
mod sort;
mod tiles;

pub use attention::Attention;
pub use elementwise::{reduce, transform, transform_reduce};
pub use filter::filter;
pub use histogram::histogram;
pub use matmul::{Matmul, matmul};
pub use radix_key::RadixKey;
pub use random::Philox;
pub use scan::{exclusive_scan, inclusive_scan};
pub use sort::{sort, sort_into, sort_pairs};

fn check_lengths(what: &str, input: usize, output: usize) -> sikl::Result<()> {
    if input == output {
        return Ok(());
    }
    let message = format!("{what} needs buffers of one length, not of {input} and {output}");
    Err(sikl::Error::invalid_input(message))
}
