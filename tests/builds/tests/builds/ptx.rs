//! What the PTX of this file's own kernels must be like. They are compiled and never launched.

#![allow(dead_code)]

use std::sync::atomic::{AtomicU32, Ordering};

use sikl::prelude::*;

pub(crate) type Launch = sikl::Result<Event>;

pub(crate) fn ptx(kernel: &str, variant: &str) -> Option<String> {
    ptx_for(kernel, variant, "sm_80")
}

fn ptx_for(kernel: &str, variant: &str, target: &str) -> Option<String> {
    let program = std::env::current_exe().unwrap();
    // The profile's folder is two or five above, by cargo's layout.
    let mut outputs =
        program.ancestors().map(|folder| folder.join("sikl").join(program.file_name().unwrap()));
    let folder = outputs.find(|folder| folder.is_dir()).unwrap();
    assert!(folder.join("crate/src/lib.rs").is_file());
    std::fs::read_to_string(folder.join(format!("ptx/{kernel}.{variant}.{target}.ptx"))).ok()
}

/// The kernel's own instructions, without the functions that report its failures.
pub(crate) fn entry(kernel: &str, variant: &str) -> String {
    entry_for(kernel, variant, "sm_80")
}

pub(crate) fn entry_for(kernel: &str, variant: &str, target: &str) -> String {
    let module = ptx_for(kernel, variant, target)
        .unwrap_or_else(|| panic!("{kernel} has no {variant} variant"));
    let (_, rest) =
        module.split_once(&format!(".entry {kernel}(")).expect("the entry has the kernel's name");
    rest.split("\n}").next().unwrap().into()
}

#[track_caller]
pub(crate) fn assert_count(code: &str, instruction: &str, expected: usize) {
    assert_eq!(code.matches(instruction).count(), expected, "`{instruction}` in:\n{code}");
}

pub(crate) fn counts_between_branches(
    code: &str,
    instruction: &str,
) -> impl Iterator<Item = usize> {
    code.split("bra").map(move |block| block.matches(instruction).count())
}

#[kernel]
fn add<T: Element + std::ops::BitXor<Output = T>>(
    q: &Queue,
    a: &Buffer<T>,
    c: &mut Buffer<T>,
) -> Launch {
    q.parallel_for(c.len(), |i| c[i] = a[i] ^ c[i])
}

#[kernel]
fn overwrite(q: &Queue, a: &Buffer<f32, 2>, c: &mut Buffer<f32, 2>) -> Launch {
    q.parallel_for(c.shape(), |i| c[i] = a[i] * a[i] + 1.0)
}

#[test]
fn element_wise_kernels_move_sixteen_bytes_at_a_time() {
    std::hint::black_box([
        add::<u8> as *const (),
        add::<u16> as _,
        add::<u32> as _,
        add::<u64> as _,
    ]);
    for (name, wide) in [
        ("add_u8", "v4.b32"),
        ("add_u16", "v4.b32"),
        ("add_u32", "v4.b32"),
        ("add_u64", "v2.b64"),
        ("overwrite", "v4.b32"),
    ] {
        let code = entry(name, "wide");
        assert_count(&code, &format!("ld.global.nc.{wide}"), 1);
        assert_count(&code, &format!("ld.global.{wide}"), usize::from(name != "overwrite"));
        assert_count(&code, &format!("st.global.{wide}"), 1);
        // No check is left, and nothing lives in memory.
        assert_count(&code, "call", 0);
        assert_count(&code, ".local", 0);
    }
}

#[kernel(float = "strict", name = "chosen", max_group_size = 128, min_resident_groups = 2)]
fn strict(q: &Queue, a: &Buffer<f32>, c: &mut Buffer<f32>) -> Launch {
    q.parallel_for(c.len(), |i| c[i] = (a[i] * a[i] + 1.0).sqrt() / a[i])
}

#[kernel(float = "fast")]
fn fast(q: &Queue, a: &Buffer<f32>, c: &mut Buffer<f32>) -> Launch {
    q.parallel_for(c.len(), |i| c[i] = a[i].sqrt().recip())
}

#[test]
fn options_reach_the_ptx() {
    assert_count(&entry("overwrite", "narrow"), "fma.rn.f32", 1);
    let strict = entry("chosen", "narrow");
    assert_count(&strict, "fma", 0);
    for part in
        ["mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "div.rn.f32", ".maxntid 128", ".minnctapersm 2"]
    {
        assert_count(&strict, part, 1);
    }
    assert_count(&entry("fast", "narrow"), "rsqrt.approx", 1);
}

fn root_of_sum(a: View<f32>, start: f32) -> f32 {
    a.iter().fold(start, |sum, value| {
        sikl::unroll::<3>();
        (sum + value).sqrt()
    })
}

/// Each loop has an instruction that no other has.
#[kernel]
fn unrolled(q: &Queue, a: &Buffer<f32>, c: &mut Buffer<f32>, n: u32) -> Launch {
    q.parallel_for(c.len(), |i| {
        let mut x = root_of_sum(a, c[i]);
        for _ in 0..300 {
            sikl::unroll_fully();
            x = x.floor() * 1.5;
        }
        for k in 0..4 {
            sikl::unroll::<1>();
            x = (x + a[k]).ceil();
        }
        let mut left = n;
        while left > 0 {
            sikl::unroll::<1>();
            // Its last step runs outside its loop, and says nothing of the one around it.
            (1..=left).for_each(|k| {
                sikl::unroll::<2>();
                x += k as f32;
            });
            (x, left) = (x.trunc(), left - 1);
        }
        c[i] = x;
    })
}

#[kernel]
fn tile_product(q: &Queue, c: &mut Buffer<[[f32; 8]; 8]>) -> Launch {
    let tile = Local::<[[f32; 128]; 16]>::new();
    q.parallel_for(NdRange::new([c.len()], [16]), |it| {
        let ([t], mut sum) = (it.local_id(), [[0.0; 8]; 8]);
        for k in 0..16 {
            let column: [f32; 8] = std::array::from_fn(|r| tile[k][t * 8 + r].get());
            let row: [f32; 8] = std::array::from_fn(|s| tile[k][t / 2 * 8 + s].get());
            (0..8).for_each(|r| (0..8).for_each(|s| sum[r][s] += column[r] * row[s]));
        }
        c[it.id()] = sum;
    })
}

#[test]
fn loops_are_unrolled_as_asked_and_fixed_ones_by_themselves() {
    let code = entry("unrolled", "narrow");
    assert!(code.matches("sqrt.rn").count() >= 3, "{code}");
    assert_count(&code, "cvt.rmi", 300);
    assert_count(&code, "cvt.rpi", 1);
    assert_count(&code, "cvt.rzi", 1);
    assert_count(&entry("tile_product", "narrow"), "fma.rn", 16 * 64);
}

#[kernel]
fn halves(q: &Queue, a: &Buffer<half::f16>, c: &mut Buffer<half::bf16>) -> Launch {
    q.parallel_for(c.len(), |i| {
        let larger = if a[i] < a[0] { a[0] } else { a[i] * a[i] + a[0] };
        c[i] *= half::bf16::from_f32(larger.to_f32());
    })
}

#[test]
fn halves_use_the_hardwares_instructions() {
    let code = entry("halves", "narrow");
    for part in
        ["setp.lt.f16", "mul.rn.f16", "add.rn.f16", "cvt.f32.f16", "cvt.rn.bf16.f32", "fma.rn.bf16"]
    {
        assert_count(&code, part, 1);
    }
}

#[kernel]
fn group_sum(q: &Queue, c: &mut Buffer<f32>) -> Launch {
    q.parallel_for(NdRange::new([c.len()], [256]), |it| {
        c[it.id()] = it.group().reduce(c[it.id()], |a, b| a + b);
    })
}

#[test]
fn a_groups_reduction_takes_two_barriers() {
    assert_count(&entry("group_sum", "narrow"), "barrier.sync", 2);
}

#[test]
fn lines_are_the_users() {
    let module = ptx("overwrite", "narrow").unwrap();
    let source = include_str!("ptx.rs")
        .lines()
        .position(|line| line.contains("|i| c[i] = a[i] * a[i] + 1.0"))
        .unwrap()
        + 1;
    let code = entry("overwrite", "narrow");
    let before_store = code.split("st.global").next().unwrap();
    let location = before_store.lines().rfind(|line| line.contains(".loc")).unwrap();
    let [_, file, line, ..] = location.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{location}")
    };
    let name =
        module.lines().find(|text| text.trim().starts_with(&format!(".file\t{file} "))).unwrap();
    assert!(name.contains(file!()) && line == source.to_string(), "{location} of {name}");
    assert!(!module.contains(", debug"), "the driver would not optimise");
}

#[kernel]
fn branches(q: &Queue, n: usize, out: &mut Buffer<u32>) -> Launch {
    let slots = Local::<[u32; 64]>::new();
    q.parallel_for(NdRange::new([128], [64]), |it| {
        let (inside, [k]) = (it.id()[0] < n, it.local_id());
        if inside {
            slots[k].set(it.id()[0] as u32 + 1);
        }
        it.barrier();
        if inside {
            out[it.id()] = slots[(k + 1) % 64].get();
        }
    })
}

#[kernel]
fn across_barrier(q: &Queue, shared: &mut Buffer<u32>, out: &mut Buffer<u32>) -> Launch {
    let shared = shared.cells();
    q.parallel_for(NdRange::new([64], [64]), |it| {
        shared[0].set(1);
        it.barrier();
        out[it.id()] = shared[0].get();
    })
}

#[test]
fn a_barrier_stays_one_and_orders_cells() {
    for variant in ["narrow", "general"] {
        let code = entry("branches", variant);
        assert_count(&code, "barrier.sync", 1);
        assert_count(&code, "st.shared", 1);
        assert_count(&code, "ld.shared", 1);
        assert_count(&code, "trap", 0);
        let code = entry("across_barrier", variant);
        assert_count(code.split_once("barrier.sync").unwrap().1, "ld.global.b32", 1);
    }
}

#[kernel]
fn release(q: &Queue, flags: &mut Buffer<u32>) -> Launch {
    let flags = flags.cells();
    q.parallel_for(1, |_| {
        // SAFETY: a cell has the layout of its value, and the kernel reaches this one only atomically.
        let flag = unsafe { AtomicU32::from_ptr(std::ptr::from_ref(&flags[0]).cast_mut().cast()) };
        flag.fetch_add(1, Ordering::Release);
        flags[1].set(flag.load(Ordering::Acquire));
    })
}

#[test]
fn atomics_keep_their_orderings() {
    let code = entry("release", "narrow");
    let (before, after) = code.split_once("atom.").unwrap();
    assert_count(before, "fence.acq_rel.sys", 1);
    assert_count(after, "ld.acquire.sys", 1);
}

#[kernel]
fn tiled(q: &Queue, out: &mut Buffer<f32, 2>) -> Launch {
    let tile = Local::<[[f32; 32]; 32]>::new();
    q.parallel_for(NdRange::new([32, 32], [32, 32]), |it| {
        let [y, x] = it.local_id();
        out[it.id()] = (0..32).fold(1.0, |sum, k| sum + tile[y][k].get() * tile[k][x].get());
    })
}

#[kernel]
fn table(
    q: &Queue,
    weights: &sikl::Constant<[f32; 25]>,
    low: f32,
    out: &mut Buffer<f32>,
) -> Launch {
    q.parallel_for(1, |i| out[i] = weights[i[0] % 25].clamp(low, 1.0))
}

#[test]
fn fixed_loops_unroll_and_constants_stay_in_place() {
    let code = entry("tiled", "narrow");
    assert_count(&code, "fma.rn.f32", 32);
    assert_count(&code, "ld.shared", 64);
    assert_count(&entry("table", "narrow"), ".local", 0);
    assert!(!ptx("table", "narrow").unwrap().contains("fmt"), "`clamp` brought formatting code");
}

#[derive(sikl::Capture)]
struct Spacing {
    volumes: Buffer<f64>,
    widths: [f64; 2],
}

#[derive(sikl::Capture)]
struct Flow<'shared> {
    #[capture(nested)]
    own: Spacing,
    #[capture(nested)]
    shared: &'shared Spacing,
    #[capture(write)]
    velocity: [Buffer<f64>; 2],
}

impl FlowView<'_> {
    fn accelerate(&mut self, i: Id) {
        for axis in 0..2 {
            self.velocity[axis][i] += self.own.volumes[i] / self.shared.widths[axis];
        }
    }
}

#[kernel]
fn nested(q: &Queue, flow: &mut Flow<'_>) -> Launch {
    q.parallel_for(1, |i| flow.accelerate(i))
}

#[test]
fn nested_structs_stay_in_registers() {
    let code = entry("nested", "proven");
    assert_count(&code, ".local", 0);
    assert_count(&code, "call", 0);
}

#[kernel]
fn product(
    q: &Queue,
    n: usize,
    a: &Buffer<f32, 2>,
    columns: &Buffer<u32>,
    c: &mut Buffer<f32, 2>,
) -> Launch {
    q.parallel_for([n, n], |i| c[i] = (0..n).map(|k| a[[i[0], k]] * a[[k, i[1]]]).sum())?;
    q.parallel_for([n, n], |i| c[i] = (0..n).map(|k| a[[i[0], columns[k] as usize]]).sum())
}

#[test]
fn a_proof_removes_the_checks_that_data_does_not_decide() {
    assert!(entry("product", "narrow").contains("call"));
    let proven = entry("product", "proven");
    assert_count(&proven, "call", 0);
    assert_count(&proven, "setp.lt.u64", 0);
    assert!(proven.matches("ld.global.nc").count() >= 8, "the loop is not unrolled:\n{proven}");
    assert!(entry("product_2", "proven").contains("call"));
}

#[kernel]
fn scoped(q: &Queue, memory: &mut Buffer<u32>) -> Launch {
    use sikl::MemoryScope;
    let cells = memory.cells();
    q.parallel_for(1, |_| {
        cells[0].atomic(Ordering::Release, MemoryScope::System).fetch_add(1);
        let seen = cells[1].atomic(Ordering::Acquire, MemoryScope::Device).load();
        cells[2].atomic(Ordering::SeqCst, MemoryScope::WorkGroup).store(seen);
        cells[3].fetch_or(seen);
    })
}

#[test]
fn orderings_and_scopes_of_cells_reach_the_ptx() {
    let code = entry("scoped", "narrow");
    let mut rest = &*code;
    for instruction in [
        "fence.acq_rel.sys",
        "atom.relaxed.sys.add",
        "ld.relaxed.gpu",
        "fence.acq_rel.gpu",
        "fence.sc.cta",
        "st.relaxed.cta",
        ".global.or",
    ] {
        rest = rest.split_once(instruction).unwrap_or_else(|| panic!("{instruction}:\n{code}")).1;
    }
    assert_count(&code, "fence.", 3);
}

#[kernel]
fn summed(q: &Queue, x: &Buffer<f32>, total: &mut Reduction<f32>) -> Launch {
    let sum = total.reducer();
    q.parallel_for(x.len(), |i| sum.combine(x[i]))
}

#[test]
fn a_reduction_reads_sixteen_bytes_at_a_time() {
    let code = entry("summed", "wide");
    assert!(code.contains("ld.global.nc.v4.b32") || code.contains("ld.global.nc.v2.b64"), "{code}");
}

#[kernel]
fn pixels(q: &Queue, a: &Buffer<[u8; 3]>, c: &mut Buffer<[u8; 3]>) -> Launch {
    q.parallel_for(c.len(), |i| c[i] = a[i].map(|channel| !channel))
}

#[test]
fn elements_of_three_bytes_move_sixteen_at_a_time_too() {
    let code = entry("pixels", "wide");
    let wide =
        |access| ["v4.b32", "v2.b64"].map(|ty| code.matches(&format!("{access}.{ty}")).count());
    assert_eq!(wide("ld.global.nc").iter().sum::<usize>(), 3, "{code}");
    // Once for a whole warp together, and once for a thread alone.
    assert_eq!(wide("st.global").iter().sum::<usize>(), 6, "{code}");
    assert_count(&code, ".local", 0);
}

#[kernel]
fn gather(
    q: &Queue,
    ends: &Buffer<u32>,
    columns: &Buffer<u32>,
    x: &Buffer<f64>,
    y: &mut Buffer<f64>,
) -> Launch {
    q.parallel_for(y.len(), |i| {
        y[i] = (ends[i] as usize..ends[i[0] + 1] as usize).map(|j| x[columns[j] as usize]).sum()
    })?;
    q.parallel_for(y.len(), |i| {
        let row = &columns.as_slice()[ends[i] as usize..ends[i[0] + 1] as usize];
        y[i] = row.iter().map(|&column| x[column as usize]).sum()
    })
}

#[test]
fn a_loop_with_checks_on_data_starts_eight_loads_between_two_branches() {
    for (kernel, variant) in [("gather", "narrow"), ("gather", "proven"), ("gather_2", "proven")] {
        let code = entry(kernel, variant);
        for load in ["ld.global.nc.b32", "ld.global.nc.b64"] {
            let most = counts_between_branches(&code, load).max();
            assert_eq!(most, Some(8), "`{load}` in:\n{code}");
        }
        assert_count(&code, ".maxnreg", 1);
        assert!(!ptx(kernel, variant).unwrap().contains("fmt"), "{kernel} formats its failures");
    }
}

#[kernel]
fn padded(q: &Queue, columns: &Buffer<i32, 2>, x: &Buffer<f64>, y: &mut Buffer<f64>) -> Launch {
    q.parallel_for(y.len(), |i| {
        let row = (0..columns.shape()[0]).map(|k| columns[[k, i[0]]]);
        y[i] = row.filter(|&column| column >= 0).map(|column| x[column]).sum()
    })
}

#[test]
fn a_branch_around_a_check_does_not_keep_a_loops_loads_apart() {
    for variant in ["narrow", "proven"] {
        let code = entry("padded", variant);
        let most = counts_between_branches(&code, "ld.global.nc.b32").max();
        assert_eq!(most, Some(4), "in:\n{code}");
    }
}

#[kernel]
fn strided(q: &Queue, x: &Buffer<f64>, y: &mut Buffer<f64>) -> Launch {
    q.parallel_for(y.len(), |i| y[i] = (i[0]..x.len()).step_by(256).map(|k| x[k]).sum())
}

#[test]
fn the_steps_left_over_by_unrolling_load_together() {
    let code = entry("strided", "proven");
    let loads = counts_between_branches(&code, "ld.global.nc.b64");
    assert_eq!(loads.filter(|&count| count > 0).collect::<Vec<_>>(), [4, 3], "in:\n{code}");
}

#[kernel]
fn quotient(q: &Queue, a: &Buffer<f64>, at: &Buffer<u32>, out: &mut Buffer<f64>) -> Launch {
    let cells = out.cells();
    q.parallel_for(at.len(), |i| {
        cells[i].set(1.0 / a[i]);
        cells[i + 1].set(cells[i + 2].get() + a[i + 1] * f64::from(at[i]));
    })
}

#[test]
fn loads_start_before_a_division_but_pass_no_store_that_they_may_see() {
    let code = entry("quotient", "proven");
    let (before, after) = code.split_once("rcp.rn.f64").expect("a division");
    assert_count(before, "ld.global.nc", 3);
    assert_count(before, "ld.global.b64", 0);
    assert_count(after, "ld.global.b64", 1);
}

#[kernel]
fn column_of_sixteen(q: &Queue, a: &Buffer<f32, 2>, out: &mut Buffer<f32, 2>) -> Launch {
    q.parallel_for(out.shape(), |i| out[i] = (0..16).map(|r| a[[i[0] + r, i[1]]]).sum())
}

#[test]
fn a_stencil_steps_from_row_to_row_with_no_product() {
    for variant in ["narrow", "proven"] {
        let code = entry("column_of_sixteen", variant);
        let products =
            ["mul.lo", "mul.wide", "mad.lo", "mad.wide"].map(|it| code.matches(it).count());
        assert!(products.iter().sum::<usize>() < 12, "in:\n{code}");
    }
}

#[kernel]
fn neighbours(q: &Queue, at: &Buffer<u32, 2>, a: &Buffer<f64, 2>, out: &mut Buffer<f64>) -> Launch {
    q.parallel_for(out.len(), |i| {
        let [y, x] = [0, 1].map(|d| at[[i[0], d]] as usize);
        out[i] = a[[y, x]] + a[[y, x + 1]] + a[[y + 1, x]] + a[[x, y]];
    })
}

#[test]
fn checks_come_before_the_loads_of_straight_code_and_before_a_counted_loop() {
    let code = entry("neighbours", "narrow");
    let most = counts_between_branches(&code, "ld.global.nc.b64").max();
    assert_eq!(most, Some(4), "in:\n{code}");

    // Only a group of steps needs this limit.
    let code = entry("product", "narrow");
    assert_count(&code, ".maxnreg", 0);
    assert!(code.split("bra").any(|block| block.matches("fma").count() >= 4), "in:\n{code}");
}

#[test]
fn the_runtime_can_find_every_size_in_a_proven_variant() {
    let code = entry("product", "proven");
    let reads: Vec<_> = code.lines().filter(|line| line.contains("ld.param")).collect();
    assert!(
        reads.iter().all(|read| read.contains("[product_param_") && !read.contains(".v2")),
        "{code}"
    );
    assert!(reads.iter().any(|read| read.contains("[product_param_0+")), "{code}");
}

#[kernel]
fn float_sum(q: &Queue, x: &Buffer<f32>, total: &mut Buffer<f32>) -> Launch {
    let total = total.cells();
    q.parallel_for(x.len(), |i| _ = total[0].fetch_add(x[i]))
}

#[test]
fn an_atomic_float_addition_is_one_instruction() {
    let code = entry("float_sum", "narrow");
    assert_count(&code, "atom.", 1);
    assert_count(&code, "global.add.f32", 1);
}

#[kernel]
fn short(q: &Queue, x: &Buffer<i16>, out: &mut Buffer<[i16; 4]>) -> Launch {
    q.parallel_for(x.len(), |i| {
        out[i] = [x[i].saturating_neg(), x[i].wrapping_abs(), x[i].wrapping_neg(), x[i].min(4)]
    })
}

#[kernel]
fn shifted(q: &Queue, n: &Buffer<u64>, x: &mut Buffer<u64>) -> Launch {
    q.parallel_for(x.len(), |i| {
        let (value, amount) = (x[i], n[i]);
        x[i] = if amount < 64 { value << amount } else { 0 }
    })
}

#[kernel]
fn into_sign(q: &Queue, x: &Buffer<i32>, out: &mut Buffer<i64>) -> Launch {
    q.parallel_for(x.len(), |i| out[i] = (x[i].clamp(-1, 0) << 31).into())
}

#[test]
fn integer_code_has_none_of_the_forms_that_go_wrong() {
    let code = entry("short", "narrow");
    for operation in ["neg.s16", "abs.s16", "sub.s16", "min.s16", "max.s16"] {
        assert_count(&code, operation, 0);
    }
    assert_count(&code, "min.s32", 1);
    assert_count(&entry("shifted", "narrow"), "selp.b64", 1);
    let code = entry("into_sign", "narrow");
    assert!(!code.lines().any(|line| line.contains("mul.wide") && line.contains(", -")), "{code}");
}

#[kernel]
fn signs(q: &Queue, x: &Buffer<f32>, out: &mut Buffer<[f32; 3]>) -> Launch {
    q.parallel_for(x.len(), |i| out[i] = [-x[i], x[i].abs(), x[i].copysign(-1.0)])?;
    q.parallel_for(x.len(), |i| out[i] = [x[i].abs().sqrt(); 3])
}

#[kernel]
fn double_signs(q: &Queue, x: &Buffer<f64>, out: &mut Buffer<[f64; 3]>) -> Launch {
    q.parallel_for(x.len(), |i| out[i] = [-x[i], x[i].abs(), x[i].abs() + 0.5])
}

#[test]
fn a_sign_changes_as_a_bit_unless_only_arithmetic_sees_it() {
    let stored = entry("signs", "narrow");
    assert_count(&stored, "neg.f32", 0);
    assert_count(&stored, "abs.f32", 0);
    assert_count(&entry("signs_2", "narrow"), "abs.f32", 1);
    for operation in ["neg.f64", "abs.f64"] {
        assert_count(&entry("double_signs", "narrow"), operation, 0);
    }
}

#[kernel(float = "strict")]
fn strict_sum(q: &Queue, x: &Buffer<f32>, total: &mut Buffer<f32>) -> Launch {
    let total = total.cells();
    q.parallel_for(x.len(), |i| _ = total[0].fetch_add(x[i]))
}

#[test]
fn a_strict_atomic_addition_has_a_loop_beside_the_instruction() {
    let code = entry("strict_sum", "narrow");
    assert_count(&code, "global.add.f32", 1);
    assert_count(&code, ".cas.b32", 1);
}

#[kernel]
fn own_atomics(q: &Queue, out: &mut Buffer<u32>) -> Launch {
    q.parallel_for(out.len(), |i| {
        let slots = [1, 2, 3, 4].map(AtomicU32::new);
        let _ = slots[i[0] % 4].compare_exchange(2, 7, Ordering::SeqCst, Ordering::SeqCst);
        out[i] = slots[1].load(Ordering::Acquire);
    })
}

#[test]
fn an_atomic_asks_where_it_is_only_if_that_is_unknown() {
    assert_count(&entry("own_atomics", "narrow"), "atom.", 0);
    for kernel in ["own_atomics", "release"] {
        assert_count(&entry(kernel, "narrow"), "isspacep", 0);
    }
}

mod libm {
    use super::*;

    #[kernel]
    fn libm_lookalike(q: &Queue, x: &mut Buffer<f32>) -> Launch {
        q.parallel_for(x.len(), |i| x[i] = x[i] * x[i] + 1.0)
    }

    #[test]
    fn a_module_of_this_name_keeps_its_fused_products() {
        assert_count(&entry("libm_lookalike", "narrow"), "fma.rn.f32", 1);
    }
}

fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1).wrapping_add(fibonacci(n - 2)) }
}

fn greatest_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_divisor(b, a % b) }
}

#[kernel]
fn recursive(q: &Queue, x: &mut Buffer<u32>) -> Launch {
    q.parallel_for(x.len(), |i| x[i] = fibonacci(x[i]))?;
    q.parallel_for(x.len(), |i| x[i] = greatest_divisor(x[i], 360))
}

#[test]
fn only_a_recursion_that_stays_one_checks_the_stack() {
    let module = ptx("recursive", "narrow").unwrap();
    assert!(module.matches("stacksave").count() >= 2, "{module}");
    assert_count(&ptx("recursive_2", "narrow").unwrap(), "stacksave", 0);
    assert_count(&ptx("summed", "narrow").unwrap(), "sikl_lanes", 0);
}
