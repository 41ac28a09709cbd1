//! Has a thread with many loads first ask for the lines that no thread before it has read.
//!
//! To save registers, the assembler spreads such loads out, and the thread waits for memory several
//! times in turn. A prefetch takes no register. Threads start in order of address, so in each
//! buffer the new lines are the last: one for each work-item of a batch.
//!
//! What is added writes only registers of its own, so it changes no result.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::fence::Fence;
use super::statement::{literal, parse, parse_address, width, written};

const LOAD: &str = "ld.global.nc.";
/// The registers hold fewer than this at once anyway.
const FEWEST_LOADS: usize = 24;
/// With more prefetches than one for so many loads, their own cost shows.
const LOADS_FOR_A_PREFETCH: usize = 2;
const LINE_BYTES: i64 = 128;
/// What an address may be made with.
const ARITHMETIC: [&str; 9] = ["add", "sub", "mul", "mad", "shl", "and", "or", "cvt", "mov"];

/// A quick test, which passes wherever [`with_prefetches`] has something to do.
pub(super) fn has_many_loads(ptx: &str) -> bool {
    ptx.matches(LOAD).nth(FEWEST_LOADS - 1).is_some()
}

/// For PTX whose strides are constants, and whose threads each run `batch` work-items.
pub(super) fn with_prefetches(ptx: &str, batch: usize) -> Option<String> {
    let (_, entry) = ptx.split_once(".entry ")?;
    let ends_run =
        |line: &&str| ["$L__BB", "exit;", "ret;", "call"].iter().any(|it| line.contains(it));
    let lines: Vec<&str> = entry.split_inclusive('\n').collect();
    let loads = |run: &[&str]| run.iter().filter_map(|line| address_of_load(line)).count();
    let run = lines.split(ends_run).max_by_key(|run| loads(run))?;
    let run = &run[run.iter().position(|line| address_of_load(line).is_some())?..];

    let mut offsets = BTreeMap::<&str, BTreeSet<i64>>::new();
    for (base, offset) in run.iter().filter_map(|line| address_of_load(line)) {
        offsets.entry(base).or_default().insert(offset);
    }
    let (mut early, mut prefetches) = (Early::of(run), Vec::new());
    for (base, offsets) in offsets {
        let Some(base) = early.value(base) else { continue };
        let mut last_first: Vec<i64> = offsets.into_iter().rev().collect();
        last_first.dedup_by(|lower, kept| *kept - *lower < LINE_BYTES);
        let prefetch = |offset| format!("prefetch.global.L2 [{base}+{offset}];\n");
        prefetches.extend(last_first.into_iter().take(batch).map(prefetch));
    }
    if prefetches.is_empty()
        || loads(run) < FEWEST_LOADS.max(LOADS_FOR_A_PREFETCH * prefetches.len())
    {
        return None;
    }
    let (before, after) = ptx.split_at(run[0].as_ptr().addr() - ptx.as_ptr().addr());
    let fence = Fence::AfterPrefetches.text(entry.split_once('(')?.0);
    Some(format!("{before}{{\n{}{}}}\n{fence}{after}", early.text, prefetches.concat()))
}

/// The register and the offset.
fn address_of_load(line: &str) -> Option<(&str, i64)> {
    let address = line.trim().strip_prefix(LOAD)?.split_once('[')?.1.strip_suffix("];")?;
    parse_address(address).filter(|(base, _)| base.starts_with('%'))
}

/// Works out, before a run of straight code, values that the run makes later.
struct Early<'ptx> {
    /// The lines that have not been copied, by the register that each writes.
    makers: HashMap<&'ptx str, &'ptx str>,
    /// `None` for a value that cannot be had early.
    copies: HashMap<&'ptx str, Option<String>>,
    text: String,
}

impl<'ptx> Early<'ptx> {
    fn of(run: &[&'ptx str]) -> Self {
        let makers =
            run.iter().flat_map(|&line| written(line).into_iter().map(move |it| (it, line)));
        Early { makers: makers.collect(), copies: HashMap::new(), text: String::new() }
    }

    /// The operand that has this one's value before the run.
    fn value(&mut self, operand: &'ptx str) -> Option<String> {
        if let Some(line) = self.makers.remove(operand) {
            let copy = self.copy(line);
            self.copies.insert(operand, copy);
        }
        self.copies.get(operand).cloned().unwrap_or_else(|| Some(operand.into()))
    }

    fn copy(&mut self, line: &'ptx str) -> Option<String> {
        let (instruction, register, sources) = parse(line)?;
        ARITHMETIC.contains(&instruction.split('.').next()?).then_some(())?;
        // Inline assembly may have names of its own, lists, and several statements on a line.
        let is_plain = |source: &str| width(source).is_some() || literal(source).is_some();
        let bits = width(register).filter(|&bits| bits > 1 && sources.split(", ").all(is_plain))?;
        let sources = sources.split(", ").map(|it| self.value(it)).collect::<Option<Vec<_>>>()?;
        let copy = format!("%early_{}", &register[1..]);
        self.text +=
            &format!(".reg .b{bits} {copy};\n{instruction} {copy}, {};\n", sources.join(", "));
        Some(copy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A kernel that reads eight rows at three columns each from `%rd1`, and then runs `rest`.
    fn kernel(rest: &str) -> String {
        let offsets = (0..8).flat_map(|row| [-4, 0, 4].map(|column| row * 1024 + column));
        let loads: String =
            offsets.map(|at| format!("\tld.global.nc.b32 \t%r1, [%rd1+{at}];\n")).collect();
        format!(
            ".entry k(\n)\n{{\n\t@%p1 bra \t$L__BB0_2;\n{loads}{rest}\n$L__BB0_2:\n\tret;\n}}\n"
        )
    }

    fn prefetched(ptx: &str) -> Vec<String> {
        let new = with_prefetches(ptx, 2).unwrap();
        let (added, _) = new.split_once(LOAD).unwrap();
        assert!(added.contains("@%never exit;") && new.ends_with(ptx.split_once(LOAD).unwrap().1));
        added
            .lines()
            .filter_map(|it| it.strip_prefix("prefetch.global.L2 "))
            .map(Into::into)
            .collect()
    }

    #[test]
    fn the_last_lines_of_each_buffer_are_asked_for_first() {
        let ptx =
            kernel("\tadd.s64 \t%rd3, %rd2, %rd9;\n\tld.global.nc.v2.b32 \t{%r2, %r3}, [%rd3];");
        assert_eq!(prefetched(&ptx), ["[%rd1+7172];", "[%rd1+6148];", "[%early_rd3+0];"]);
        assert!(
            with_prefetches(&ptx, 2).unwrap().contains("add.s64 %early_rd3, %rd2, %rd9;\nprefetch")
        );
    }

    #[test]
    fn an_address_that_a_load_gives_is_left_out() {
        let gather = "\tmul.wide.u32 \t%rd4, %r1, 4;\n\tadd.s64 \t%rd3, %rd2, %rd4;\n\
                      \tld.global.nc.b32 \t%r2, [%rd3];";
        assert_eq!(prefetched(&kernel(gather)), ["[%rd1+7172];", "[%rd1+6148];"]);
    }

    #[test]
    fn so_is_one_that_inline_assembly_makes() {
        for maker in
            ["add.s64 %rd3, own, 1;", "mov.b64 %rd3, {%r8, %r9};", "mov.b64 %rd3, 8; bar.sync 0;"]
        {
            let ptx = kernel(&format!("{maker}\nld.global.nc.b32 %r2, [%rd3];"));
            assert_eq!(prefetched(&ptx).len(), 2, "{maker}");
        }
    }

    #[test]
    fn loads_on_two_sides_of_a_branch_do_not_add_up() {
        let split = kernel("").replace("[%rd1+4096];", "[%rd1+4096];\n\t@%p2 bra \t$L__BB0_2;");
        assert!(has_many_loads(&split));
        assert_eq!(with_prefetches(&split, 2), None);
    }
}
