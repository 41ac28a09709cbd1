//! The definitions, in LLVM IR, of the `sikl_*` functions that the device crate declares.
//!
//! Inline assembly would hide from LLVM which memory these touch, and so which address space.

use std::fmt::Write;

/// The two variables of a thread that a panic reports. They start out in shared memory, where
/// every function can reach them; `tune` moves them to registers.
pub(crate) const SLOT: &str = "sikl_slot";
pub(crate) const LANE: &str = "sikl_lane";
/// The local memory through which the sub-groups of a work-group pass values.
pub(crate) const RELAY: &str = "sikl_relay";
/// Calls to this say which bytes are a buffer that the kernel only reads. `run_ahead` takes them out.
pub(crate) const READABLE: &str = "sikl_note_readable";
/// Calls to this give the steps to unroll their loop by, or 0 for all. `unroll` takes them out.
pub(crate) const UNROLL: &str = "sikl_note_unroll";
/// Calls to this ask whether the architecture has that instruction. `halves` answers them.
pub(super) const ADDS_BF16_ATOMICALLY: &str = "llvm.sikl.adds.bf16.atomically";
/// Calls to this give a buffer that the item may write at its own id. `overwrites` takes them out.
pub(crate) const OWN_ELEMENT: &str = "sikl_note_own_element";
/// Gives the address of the thread's own lane in shared memory.
pub(super) const SHARED_LANE: &str = "sikl_soft_shared_lane";
/// Only a kernel with reductions calls this.
pub(super) const LEAVE_ITEMS: &str = "sikl_leave_items";
/// Calls to this ask whether the stack is full. `recursion` takes them out.
pub(super) const STACK_TEST: &str = "sikl_note_stack_test";
/// The atomic addition of `f32`s, and its form for strict mode.
pub(super) const FLOAT_ADD: &str = "sikl_fetch_add_f32";
pub(super) const EXACT_FLOAT_ADD: &str = "sikl_soft_fetch_add_f32";

const FIXED: &str = r#"
@sikl_local = external addrspace(3) global [0 x i8], align 256
@sikl_slot = addrspace(3) global i64 undef, align 8
@sikl_lane = addrspace(3) global i32 undef, align 4
; With the two above and the top of the stack, these must fit the 256 bytes that the runtime keeps back from kernels.
@sikl_relay = addrspace(3) global [32 x i32] undef, align 16
@sikl_notice = addrspace(3) global [16 x i32] undef, align 16

define ptr @sikl_local_memory() {
  ret ptr addrspacecast (ptr addrspace(3) @sikl_local to ptr)
}

; Not the aligned form, which is undefined if a warp reaches it in pieces, as safe code may.
define void @sikl_barrier() convergent {
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  ret void
}

; No other barrier pairs with this one, so all threads that pass it are at the start of one function.
define void @sikl_second_barrier() convergent {
  call void @llvm.nvvm.barrier.cta.sync.all(i32 1)
  ret void
}

define i32 @sikl_barrier_count(i32 %condition) convergent {
  %holds = icmp ne i32 %condition, 0
  %count = call i32 @llvm.nvvm.barrier.cta.red.popc.all(i32 0, i1 %holds)
  ret i32 %count
}

; These name every lane. The hardware waits only for those that exist and have not exited.
define void @sikl_sub_barrier() convergent {
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  ret void
}

define i32 @sikl_ballot(i32 %condition) convergent {
  %holds = icmp ne i32 %condition, 0
  %lanes = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %holds)
  ret i32 %lanes
}

define i32 @sikl_lanes_alike(i64 %key) convergent {
  %lanes = call i32 @llvm.nvvm.match.any.sync.i64(i32 -1, i64 %key)
  ret i32 %lanes
}

define i32 @sikl_shuffle_idx(i32 %word, i32 %lane) convergent {
  %frozen = freeze i32 %word
  %moved = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %frozen, i32 %lane, i32 31)
  ret i32 %moved
}

define i32 @sikl_shuffle_up(i32 %word, i32 %distance) convergent {
  %frozen = freeze i32 %word
  %moved = call i32 @llvm.nvvm.shfl.sync.up.i32(i32 -1, i32 %frozen, i32 %distance, i32 0)
  ret i32 %moved
}

define i32 @sikl_shuffle_xor(i32 %word, i32 %mask) convergent {
  %frozen = freeze i32 %word
  %moved = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %frozen, i32 %mask, i32 31)
  ret i32 %moved
}

define i32 @sikl_rank_in_warp() {
  %rank = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  ret i32 %rank
}

; The lanes that run this instruction together. Each of them must then name them all.
define i32 @sikl_present_lanes() convergent {
  %lanes = call i32 @llvm.nvvm.activemask()
  ret i32 %lanes
}

define i32 @sikl_ballot_among(i32 %lanes, i32 %condition) convergent {
  %holds = icmp ne i32 %condition, 0
  %votes = call i32 @llvm.nvvm.vote.ballot.sync(i32 %lanes, i1 %holds)
  ret i32 %votes
}

define i32 @sikl_shuffle_among(i32 %lanes, i32 %word, i32 %lane) convergent {
  %moved = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %lanes, i32 %word, i32 %lane, i32 31)
  %frozen = freeze i32 %moved
  ret i32 %frozen
}

; Blocks that run at the same time mostly differ in its low bits, whatever the grid's shape.
define i32 @sikl_block_number() {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  %rows = mul i32 %y, 11
  %planes = mul i32 %z, 37
  %within = add i32 %x, %rows
  %number = add i32 %within, %planes
  ret i32 %number
}

declare void @sikl_note_unroll(i32) nounwind willreturn nosync nofree nocallback memory(inaccessiblemem: write)

define void @sikl_unroll(i32 %steps) {
  call void @sikl_note_unroll(i32 %steps)
  ret void
}

declare i1 @llvm.sikl.adds.bf16.atomically() nounwind willreturn nosync nofree nocallback memory(none)

define zeroext i1 @sikl_adds_bf16_atomically() {
  %does = call i1 @llvm.sikl.adds.bf16.atomically()
  ret i1 %does
}

declare void @sikl_note_readable(ptr readnone captures(none), i64, i64, i64) nounwind willreturn nosync nofree nocallback memory(inaccessiblemem: write)

define void @sikl_readable(ptr %start, i64 %bytes, i64 %size, i64 %align) {
  call void @sikl_note_readable(ptr %start, i64 %bytes, i64 %size, i64 %align)
  ret void
}

declare void @sikl_note_own_element(ptr readnone captures(none), i64) nounwind willreturn nosync nofree nocallback memory(inaccessiblemem: write)

define void @sikl_own_element(ptr %start, i64 %size) {
  call void @sikl_note_own_element(ptr %start, i64 %size)
  ret void
}

declare i32 @sikl_note_stack_test() nounwind willreturn nosync nofree nocallback memory(none)

define i32 @sikl_stack_is_full() alwaysinline {
  %full = call i32 @sikl_note_stack_test()
  ret i32 %full
}

; The lane is the device crate's `SweepPlan::NO_ITEM`.
define void @sikl_leave_items() {
  store i32 -1, ptr addrspace(3) @sikl_lane
  ret void
}

; Only kernels over a plain range use this, and they have no local memory that it could crowd.
@sikl_lanes = addrspace(3) global [1024 x i32] undef, align 4

define ptr addrspace(3) @sikl_soft_shared_lane() {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %height = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %rows.before = mul i32 %z, %height
  %row = add i32 %rows.before, %y
  %threads.before = mul i32 %row, %width
  %thread = add i32 %threads.before, %x
  %place = getelementptr i32, ptr addrspace(3) @sikl_lanes, i32 %thread
  ret ptr addrspace(3) %place
}

; A value of at least 2^-100 absorbs any subnormal, and its sum with a normal number is normal or
; zero. So the instruction is exact for it, and only smaller values need the loop.
define float @sikl_soft_fetch_add_f32(ptr %p, float %v, i32 %scope) {
entry:
  %size = call float @llvm.fabs.f32(float %v)
  %tiny = fcmp olt float %size, 0x39B0000000000000
  br i1 %tiny, label %read, label %add
add:
  %before = call float @sikl_fetch_add_f32(ptr %p, float %v, i32 %scope)
  ret float %before
read:
  %first = call i32 @sikl_atomic_load_u32(ptr %p, i32 %scope)
  br label %try
try:
  %expected = phi i32 [%first, %read], [%found, %try]
  %old = bitcast i32 %expected to float
  %sum = fadd float %old, %v
  %new = bitcast float %sum to i32
  %found = call i32 @sikl_compare_swap_u32(ptr %p, i32 %expected, i32 %new, i32 %scope)
  %done = icmp eq i32 %found, %expected
  br i1 %done, label %exit, label %try
exit:
  ret float %old
}

define float @sikl_soft_approximate_tanh(float %x) {
  %tanh = call float asm "tanh.approx.f32 $0, $1;", "=f,f"(float %x) nounwind memory(none)
  ret float %tanh
}

; `tiles` gives a tile kernel another answer.
define i32 @sikl_is_echo() {
  ret i32 0
}

define void @sikl_exit() noreturn {
  call void @llvm.nvvm.exit()
  unreachable
}

define i32 @memcmp(ptr %a, ptr %b, i64 %len) {
entry:
  br label %test
test:
  %i = phi i64 [0, %entry], [%next, %compare]
  %done = icmp eq i64 %i, %len
  br i1 %done, label %exit, label %compare
compare:
  %at.a = getelementptr i8, ptr %a, i64 %i
  %at.b = getelementptr i8, ptr %b, i64 %i
  %x = load i8, ptr %at.a
  %y = load i8, ptr %at.b
  %order = call i32 @llvm.ucmp.i32.i8(i8 %x, i8 %y)
  %next = add i64 %i, 1
  %same = icmp eq i8 %x, %y
  br i1 %same, label %test, label %exit
exit:
  %result = phi i32 [0, %test], [%order, %compare]
  ret i32 %result
}
"#;

/// The accesses to an array of words in local memory, whose last index is `LAST`.
const WORDS: &str = r#"
define void @NAME_put(i32 %index, i32 %word) {
  %wrapped = and i32 %index, LAST
  %place = getelementptr i32, ptr addrspace(3) @NAME, i32 %wrapped
  %frozen = freeze i32 %word
  store i32 %frozen, ptr addrspace(3) %place
  ret void
}

define i32 @NAME_get(i32 %index) {
  %wrapped = and i32 %index, LAST
  %place = getelementptr i32, ptr addrspace(3) @NAME, i32 %wrapped
  %word = load i32, ptr addrspace(3) %place
  %frozen = freeze i32 %word
  ret i32 %frozen
}
"#;

/// `powi` by squaring, in the order of the host's run-time library, so that it rounds alike.
const POWI: &str = r#"
define FLOAT @sikl_soft_powi_NAME(FLOAT %base, i32 %power) {
entry:
  %magnitude = call i32 @llvm.abs.i32(i32 %power, i1 false)
  br label %step
step:
  %product = phi FLOAT [1.0, %entry], [%kept, %step]
  %factor = phi FLOAT [%base, %entry], [%squared, %step]
  %bits = phi i32 [%magnitude, %entry], [%rest, %step]
  %odd = trunc i32 %bits to i1
  %times = fmul FLOAT %product, %factor
  %kept = select i1 %odd, FLOAT %times, FLOAT %product
  %squared = fmul FLOAT %factor, %factor
  %rest = lshr i32 %bits, 1
  %done = icmp eq i32 %rest, 0
  br i1 %done, label %sign, label %step
sign:
  %negative = icmp slt i32 %power, 0
  br i1 %negative, label %invert, label %exit
invert:
  %inverse = fdiv FLOAT 1.0, %kept
  ret FLOAT %inverse
exit:
  ret FLOAT %kept
}
"#;

/// `as` from a float to a 128-bit integer, which LLVM can expand only without the saturation.
const SATURATE: &str = r#"
define i128 @sikl_soft_fptoui_NAME(FLOAT %value) {
  %x = WIDEN FLOAT %value to double
  %plain = fptoui double %x to i128
  %high = fcmp oge double %x, 0x47F0000000000000
  %capped = select i1 %high, i128 -1, i128 %plain
  %positive = fcmp ogt double %x, 0.0
  %result = select i1 %positive, i128 %capped, i128 0
  ret i128 %result
}

define i128 @sikl_soft_fptosi_NAME(FLOAT %value) {
  %size = call FLOAT @llvm.fabs.NAME(FLOAT %value)
  %magnitude = call i128 @sikl_soft_fptoui_NAME(FLOAT %size)
  %negative = fcmp olt FLOAT %value, 0.0
  %most = select i1 %negative, i128 u0x80000000000000000000000000000000, i128 u0x7FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF
  %capped = call i128 @llvm.umin.i128(i128 %magnitude, i128 %most)
  %negated = sub i128 0, %capped
  %result = select i1 %negative, i128 %negated, i128 %capped
  ret i128 %result
}
"#;

pub(crate) fn definitions() -> Result<String, std::fmt::Error> {
    let mut ir = FIXED.to_string();
    for (name, last) in [(RELAY, "31"), ("sikl_notice", "15")] {
        ir += &WORDS.replace("NAME", name).replace("LAST", last);
    }
    for (name, float, widen) in [("f32", "float", "fpext"), ("f64", "double", "bitcast")] {
        ir += &[POWI, SATURATE]
            .concat()
            .replace("NAME", name)
            .replace("FLOAT", float)
            .replace("WIDEN", widen);
    }

    writeln!(ir, "define void @sikl_read_thread(ptr %out) {{")?;
    let registers = ["tid", "ctaid", "ntid", "nctaid"]
        .into_iter()
        .flat_map(|register| ["x", "y", "z"].map(|axis| (register, axis)));
    for (index, (register, axis)) in registers.enumerate() {
        writeln!(ir, "%value{index} = call i32 @llvm.nvvm.read.ptx.sreg.{register}.{axis}()")?;
        writeln!(ir, "%field{index} = getelementptr i32, ptr %out, i64 {index}")?;
        writeln!(ir, "store i32 %value{index}, ptr %field{index}")?;
    }
    writeln!(ir, "ret void }}")?;

    for (name, variable, ty) in [("slot", SLOT, "i64"), ("lane", LANE, "i32")] {
        writeln!(
            ir,
            "define void @sikl_set_{name}({ty} %v) {{ store {ty} %v, ptr addrspace(3) @{variable} ret void }}"
        )?;
        writeln!(
            ir,
            "define {ty} @sikl_get_{name}() {{ %v = load {ty}, ptr addrspace(3) @{variable} ret {ty} %v }}"
        )?;
    }

    for bits in [8, 16, 32, 64] {
        let (ty, align) = (format!("i{bits}"), bits / 8);
        writeln!(
            ir,
            "define {ty} @sikl_load_u{bits}(ptr %p) {{ %v = load {ty}, ptr %p, align {align} %f = freeze {ty} %v ret {ty} %f }}"
        )?;
    }

    define_atomics(&mut ir)?;
    define_short_atomics(&mut ir)?;
    Ok(ir)
}

/// LLVM's scopes, in the order of the device crate's `MemoryScope`.
const SCOPES: [&str; 3] = ["syncscope(\"block\")", "syncscope(\"device\")", SYSTEM];
const SYSTEM: &str = "";

/// Defines a function whose last parameter chooses the scope. `code` gives the instructions for one
/// scope, which leave any result in `%old`.
fn define_scoped(
    ir: &mut String,
    (result, name, parameters): (&str, &str, &str),
    code: impl Fn(&str) -> String,
) -> std::fmt::Result {
    writeln!(ir, "define {result} @sikl_{name}({parameters} i32 %scope) {{")?;
    writeln!(ir, "switch i32 %scope, label %scope2 [i32 0, label %scope0 i32 1, label %scope1]")?;
    let exit = match result {
        "void" => "ret void".to_string(),
        _ => format!("%old.frozen = freeze {result} %old ret {result} %old.frozen"),
    };
    for (index, scope) in SCOPES.into_iter().enumerate() {
        let block = format!("{} {exit}", code(scope)).replace("%old", &format!("%old{index}"));
        writeln!(ir, "scope{index}: {block}")?;
    }
    writeln!(ir, "}}")
}

/// LLVM would swap the whole 32-bit word around a 16-bit cell, which may reach past its buffer.
fn define_short_atomics(ir: &mut String) -> std::fmt::Result {
    for (name, instruction, operands, registers, parameters) in [
        ("compare_swap_u16", "cas.b16", "$2, $3", "h,h", "ptr %p, i16 %expected, i16 %v"),
        ("fetch_add_bf16", "add.noftz.bf16", "$2", "h", "ptr %p, i16 %v"),
        ("fetch_add_f16", "add.noftz.f16", "$2", "h", "ptr %p, i16 %v"),
    ] {
        define_scoped(ir, ("i16", name, &format!("{parameters},")), |scope| {
            let scope = match SCOPES.iter().position(|&known| known == scope) {
                Some(0) => "cta",
                Some(1) => "gpu",
                _ => "sys",
            };
            format!(
                "%old = call i16 asm sideeffect \"atom.relaxed.{scope}.{instruction} $0, [$1], {operands};\", \
                 \"=h,l,{registers},~{{memory}}\"({parameters})"
            )
        })?;
    }
    Ok(())
}

fn define_atomics(ir: &mut String) -> std::fmt::Result {
    for order in ["acq_rel", "seq_cst"] {
        define_scoped(ir, ("void", &format!("fence_{order}"), ""), |scope| {
            format!("fence {scope} {order}")
        })?;
    }
    for bits in [16, 32, 64] {
        let (ty, align) = (&*format!("i{bits}"), bits / 8);
        define_scoped(ir, (ty, &format!("atomic_load_u{bits}"), "ptr %p,"), |scope| {
            format!("%old = load atomic {ty}, ptr %p {scope} monotonic, align {align}")
        })?;
        let parameters = format!("ptr %p, {ty} %v,");
        define_scoped(ir, ("void", &format!("atomic_store_u{bits}"), &parameters), |scope| {
            format!("store atomic {ty} %v, ptr %p {scope} monotonic, align {align}")
        })?;
    }
    for (bits, float, registers) in [(32, "float", ["r", "f"]), (64, "double", ["l", "d"])] {
        let ty = &*format!("i{bits}");
        let parameters = format!("ptr %p, {ty} %expected, {ty} %v,");
        define_scoped(ir, (ty, &format!("compare_swap_u{bits}"), &parameters), |scope| {
            format!(
                "%old.pair = cmpxchg ptr %p, {ty} %expected, {ty} %v {scope} monotonic monotonic \
                 %old = extractvalue {{ {ty}, i1 }} %old.pair, 0"
            )
        })?;

        // The device crate's name, LLVM's, and PTX's if it has the operation.
        for (name, operation, instruction) in [
            ("fetch_add_u", "add", Some("add.u")),
            ("fetch_add_i", "add", Some("add.u")),
            ("fetch_add_f", "fadd", Some("add.f")),
            ("fetch_min_u", "umin", Some("min.u")),
            ("fetch_min_i", "min", Some("min.s")),
            ("fetch_min_f", "fmin", None),
            ("fetch_max_u", "umax", Some("max.u")),
            ("fetch_max_i", "max", Some("max.s")),
            ("fetch_max_f", "fmax", None),
            ("fetch_and_u", "and", Some("and.b")),
            ("fetch_or_u", "or", Some("or.b")),
            ("fetch_xor_u", "xor", Some("xor.b")),
            ("swap_u", "xchg", Some("exch.b")),
        ] {
            let is_float = name.ends_with('f');
            let (ty, register) =
                (if is_float { float } else { ty }, registers[usize::from(is_float)]);
            let parameters = format!("ptr %p, {ty} %v,");
            define_scoped(ir, (ty, &format!("{name}{bits}"), &parameters), |scope| {
                match instruction.filter(|_| scope == SYSTEM) {
                    // LLVM gives these the device's scope, whichever is asked for.
                    Some(instruction) => format!(
                        "%old = call {ty} asm sideeffect \"atom.relaxed.sys.{instruction}{bits} $0, [$1], $2;\", \
                         \"={register},l,{register},~{{memory}}\"(ptr %p, {ty} %v)"
                    ),
                    None => {
                        format!("%old = atomicrmw {operation} ptr %p, {ty} %v {scope} monotonic")
                    }
                }
            })?;
        }
    }
    Ok(())
}
