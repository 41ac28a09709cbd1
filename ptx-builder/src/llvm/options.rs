//! LLVM's options, which hold for the whole process.

use super::ffi::call;
use super::module::c_string;

/// Each with the first major version that needs it.
const OPTIONS: &[(u32, &str)] = &[
    // Threads are the GPU's vector lanes, so loops are left scalar.
    (0, "-force-vector-width=1"),
    (0, "-force-vector-interleave=1"),
    // There is no run-time library to convert between floats and 128-bit integers.
    (0, "-expand-fp-convert-bits=64"),
    // A loop that ends on `<` bounds its counter for a proof. One rewritten to `!=` does not.
    (0, "-disable-lftr"),
    // As nvcc does, unroll loops of a fixed length freely: their arrays then stay in registers.
    (0, "-unroll-threshold=2000"),
    // As nvcc does, add `f32`s atomically in one instruction, although that flushes subnormals.
    (23, "-nvptx-allow-ftz-atomics"),
];

/// The options for this major version of LLVM.
pub(crate) fn options_for(major: u32) -> impl Iterator<Item = &'static str> {
    OPTIONS.iter().filter(move |(since, _)| *since <= major).map(|(_, option)| *option)
}

/// LLVM passes over an option that it does not know, so the self-check tries them through rustc.
pub(crate) fn set_options() {
    let [mut major, mut minor, mut patch] = [0; 3];
    call!(LLVMGetVersion(&mut major, &mut minor, &mut patch));
    let words: Vec<_> = ["sikl"].into_iter().chain(options_for(major)).map(c_string).collect();
    let arguments: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    call!(LLVMParseCommandLineOptions(arguments.len() as i32, arguments.as_ptr(), c"".as_ptr()));
}
