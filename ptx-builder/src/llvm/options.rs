//! LLVM's options, which hold for the whole process.

use std::ops::Range;

use super::ffi::call;
use super::module::c_string;

const ALL: Range<u32> = 0..u32::MAX;

/// For a loop of unknown length. The assembler repeats its body further, and few steps are left over.
pub(crate) const UNROLLED_STEPS: usize = 4;

/// Each with the major versions that need it.
const OPTIONS: &[(Range<u32>, &str)] = &[
    // Threads are the GPU's vector lanes, so loops are left scalar.
    (ALL, "-force-vector-width=1"),
    (ALL, "-force-vector-interleave=1"),
    // There is no run-time library to convert between floats and 128-bit integers.
    (ALL, "-expand-fp-convert-bits=64"),
    // A loop that ends on `<` bounds its counter for a proof. One rewritten to `!=` does not.
    (ALL, "-disable-lftr"),
    // A GPU gains nothing from a wider counter, and a proof loses its relations to narrow values.
    (ALL, "-indvars-widen-indvars=false"),
    // As nvcc does, unroll loops of a fixed length freely: their arrays then stay in registers.
    // A product and its sum count as two, so 16 steps of an 8 by 8 tile need more than 2,000.
    (ALL, "-unroll-threshold=4000"),
    // With the odd steps last, the unrolled ones start where their row does, which may be aligned.
    (ALL, "-unroll-runtime-epilog"),
    // This is `UNROLLED_STEPS`.
    (ALL, "-unroll-max-count=4"),
    // More steps than this gain nothing, and take long to build.
    (ALL, "-unroll-full-max-count=256"),
    // A loop over a thread's own array is unrolled if it can have at most this many steps.
    (ALL, "-unroll-max-upperbound=16"),
    // A division that its `if` would have skipped often takes the slow path, and always takes long.
    (ALL, "-speculate-one-expensive-inst=false"),
    (ALL, "-spec-exec-max-speculation-cost=3"),
    // The limit of `sikl::unroll_fully`.
    (ALL, "-pragma-unroll-full-max-iterations=1024"),
    // As nvcc does, add `f32`s atomically in one instruction, although that flushes subnormals.
    (23..ALL.end, "-nvptx-allow-ftz-atomics"),
    // This pass takes one address for another plus a step, although a signed index wraps between them.
    (0..23, "-opt-disable=slsr"),
];

/// The options for this major version of LLVM.
pub(crate) fn options_for(major: u32) -> impl Iterator<Item = &'static str> {
    OPTIONS.iter().filter(move |(versions, _)| versions.contains(&major)).map(|(_, option)| *option)
}

/// LLVM passes over an option that it does not know, so the self-check tries them through rustc.
pub(crate) fn set_options() {
    let [mut major, mut minor, mut patch] = [0; 3];
    call!(LLVMGetVersion(&mut major, &mut minor, &mut patch));
    let words: Vec<_> = ["sikl"].into_iter().chain(options_for(major)).map(c_string).collect();
    let arguments: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    call!(LLVMParseCommandLineOptions(arguments.len() as i32, arguments.as_ptr(), c"".as_ptr()));
}
