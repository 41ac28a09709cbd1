//! The flags of the builder's own runs of rustc. The self-check looks each unstable one up.

/// Jump threading would clone a barrier into both arms of a branch.
pub(crate) const NO_JUMP_THREADING: &str = "-Zmir-enable-passes=-JumpThreading";

/// Every crate for the GPU is compiled with these.
pub(crate) const GPU: &[&str] = &[
    "--target=nvptx64-nvidia-cuda",
    "--crate-type=rlib",
    "--cap-lints=allow",
    "--error-format=json",
    // The link step sets the real architecture. This one only has to have every atomic.
    "-Ctarget-cpu=sm_70",
    "-Csymbol-mangling-version=v0",
    // Anything more would make the driver compile for a debugger, without optimisation.
    "-Cdebuginfo=line-directives-only",
    // LLVM runs in the link step, on only what kernels reach.
    "-Copt-level=3",
    "-Cno-prepopulate-passes",
    // Functions become code only in the crate that calls them, so libraries cost no code generation.
    "-Zcross-crate-inline-threshold=always",
    NO_JUMP_THREADING,
    "-Zub-checks=no",
    // Panics and profilers name the user's files, while rustc's errors name the generated ones.
    "--remap-path-scope=macro,debuginfo",
];

/// For a crate that others use.
pub(crate) const LIBRARY: &[&str] = &["--emit=dep-info,metadata,llvm-bc", "-Ccodegen-units=1"];

/// For the crate with the entries, beside `-Cincremental`. rustc then writes one file for each
/// module, named after it, and leaves those alone that an edit does not reach.
pub(crate) const ENTRIES: &[&str] = &[
    "--emit=dep-info,llvm-bc",
    "-Ccodegen-units=65535",
    "-Zhuman-readable-cgu-names",
    "-Clto=off",
    // Incremental compilation would turn it off.
    "-Zinline-mir=yes",
    // LLVM would copy and renumber each value's name at every level of inlining.
    "-Zfewer-names=yes",
];

/// For the `half` crate, whose functions the link step replaces and so must still find. rustc inlines
/// no MIR into a function with other settings for sanitizers, although none is on.
pub(crate) const KEEP_CALLS: &[&str] = &[
    "-Zinline-mir=no",
    "-Zcrate-attr=feature(sanitize)",
    "-Zcrate-attr=sanitize(address=\"off\")",
];

/// For MIR that shows the source as rustc resolved it, alike on both sides.
pub(crate) const RESOLVED: &[&str] = &[
    // Optimisations would also hide the type of captures that have no size.
    "-Zmir-opt-level=0",
    "-Ztrim-diagnostic-paths=no",
    "-Zub-checks=no",
];

/// For a run of which nothing else is wanted.
pub(crate) const ONLY_MIR: &[&str] = &["-Zno-codegen"];

/// For each sliced crate's second run, beside `RESOLVED`, which describes its code and its types.
pub(crate) const DESCRIBE: &[&str] = &[
    "--cfg=sikl_describe",
    "-Zmir-include-spans=yes",
    LAYOUTS,
    "-Copt-level=0",
    "-Ccodegen-units=1",
];

/// Puts each type's layout in LLVM IR.
pub(crate) const LAYOUTS: &str = "-Cdebuginfo=2";

/// Prints what a library's metadata says of its crate.
pub(crate) const DESCRIBE_LIBRARY: &str = "-Zls=root";

/// Lists the macros that were expanded.
pub(crate) const LIST_MACROS: &str = "-Zmacro-stats";

/// Turns on the unstable features that follow, as in `feature(a, b)`.
pub(crate) const ATTRIBUTE: &str = "-Zcrate-attr=";

/// For `core` and `alloc`.
pub(crate) const STANDARD: &str = "-Zforce-unstable-if-unmarked";

/// The probe's first run.
pub(crate) const EXPAND: &[&str] = &["-Zunpretty=expanded"];

/// The probe's second run, beside `RESOLVED`.
pub(crate) const INFER: &[&str] = &[
    "--emit=dep-info,llvm-ir,mir",
    "-Copt-level=0",
    "-Cno-prepopulate-passes",
    "-Ccodegen-units=1",
    "-Csymbol-mangling-version=v0",
    // Otherwise instantiations that a dependency already has, or that nothing calls yet, are missed.
    "-Zshare-generics=no",
    "-Clink-dead-code",
    // Less text to write and to read.
    "-Zfewer-names=yes",
    // Symbols give the path where a type is defined; this listing gives a public one.
    "-Zprint-mono-items=yes",
];

/// For that run, beside `-Cincremental`. It reads no positions, so code that has only moved need not
/// be checked again.
pub(crate) const IGNORE_MOVES: &str = "-Zincremental-ignore-spans=yes";

/// The name of each `-Z` flag above.
pub(crate) fn unstable() -> impl Iterator<Item = &'static str> {
    let single = &[LIST_MACROS, ATTRIBUTE, STANDARD, IGNORE_MOVES, DESCRIBE_LIBRARY];
    let all =
        [GPU, LIBRARY, ENTRIES, KEEP_CALLS, RESOLVED, ONLY_MIR, DESCRIBE, EXPAND, INFER, single];
    all.into_iter().flatten().filter_map(|flag| flag.strip_prefix("-Z")?.split('=').next())
}
