//! Builds a known program, and compares what each stage makes of it with what it should.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::verdict::Verdict;
use crate::cargo::Units;
use crate::compare::site_number;
use crate::front::probe::Typed;
use crate::front::surroundings::Expanded;
use crate::model::{Image, Module};
use crate::pipeline::{Built, Pipeline};
use crate::rustc::Dump;

pub(super) const SOURCE: &str = include_str!("../../support/canary.rs");
const SITES: usize = 8;
const KERNELS: usize = 7;

pub(super) fn check(pipeline: &Pipeline<'_>, units: &Units, verdict: &mut Verdict) {
    let mut built = Built::default();
    let probe = || pipeline.probe(&mut built);
    let Some(probed) = verdict.check("the probe can read what rustc writes", probe) else { return };
    check_probe(&probed, verdict);
    let build = || pipeline.finish(probed, units, &mut built);
    if verdict.check("a known program compiles for the GPU", build).is_some() {
        check_kernels(&Kernels(&built.images), verdict);
    }
}

fn check_probe((expanded, typed): &(Expanded, Typed), verdict: &mut Verdict) {
    verdict.check("expanded source shows each kernel in its function", || {
        let generic = expanded.sites.iter().filter(|site| site.surroundings.is_generic);
        let generic: Vec<_> = generic.map(|site| site.surroundings.function.as_str()).collect();
        let count = expanded.sites.len();
        ensure!(
            count == SITES && generic == ["generic"],
            "it shows {count}, with generic ones in {generic:?}"
        );
        Ok(())
    });
    verdict.check("MIR shows the types of each closure", || {
        let inputs: Vec<_> =
            typed.signatures.values().map(|signature| signature.inputs.concat()).collect();
        ensure!(inputs.len() == SITES && inputs.contains(&"u64".into()), "it shows {inputs:?}");
        Ok(())
    });
    verdict.check("MIR shows which closure is which kernel", || {
        let dump = Dump::parse(&typed.mir);
        let numbers: HashSet<_> = dump.bodies.iter().filter_map(site_number).collect();
        ensure!(numbers.len() == SITES, "it shows {numbers:?}");
        Ok(())
    });
    verdict.check("LLVM IR shows each instantiation and its calls", || {
        let keys: HashSet<_> = typed.instances.launches.iter().map(|launch| launch.key).collect();
        let found = (
            keys.len(),
            typed.instances.closures.len(),
            typed.calls.paths.get("scale").map(HashSet::len),
        );
        ensure!(found == (KERNELS, 2, Some(2)), "the kernels, closures and calls are {found:?}");
        Ok(())
    });
    verdict.check("rustc lists public paths of the types in symbols", || {
        let paths = &typed.instances.public_paths;
        ensure!(
            paths.iter().any(|path| path.ends_with("__private::ReadArg")),
            "it lists {paths:?}"
        );
        Ok(())
    });
}

struct Kernels<'a>(&'a [Image]);

impl Kernels<'_> {
    /// A form of the kernel whose name starts so.
    fn get(&self, name: &str, form: &str) -> Result<&Module> {
        let image = self.0.iter().find(|image| image.name.starts_with(name));
        let modules = image.and_then(|image| image.targets.first()).map(|target| &target.modules);
        let module = modules.into_iter().flatten().find(|module| module.form.name() == form);
        module.with_context(|| format!("there is no {form} form of a kernel `{name}`"))
    }
}

/// A module's entry, without the functions that report its failures.
fn entry(ptx: &str) -> &str {
    let rest = ptx.split_once(".entry ").unwrap_or_default().1;
    rest.split("\n}").next().unwrap_or(rest)
}

fn expect(code: &str, instruction: &str, expected: usize) -> Result<()> {
    let count = code.matches(instruction).count();
    ensure!(count == expected, "a known kernel has {count} of `{instruction}`, and not {expected}");
    Ok(())
}

fn check_kernels(kernels: &Kernels<'_>, verdict: &mut Verdict) {
    verdict.check("a macro can tell variables of one name apart", || {
        expect(entry(&kernels.get("two_variables", "narrow")?.ptx), " 12345;", 1)
    });
    verdict.check("LLVM joins a thread's neighbouring accesses", || {
        let code = entry(&kernels.get("generic_u32", "wide")?.ptx);
        let is_wide =
            |access: &str| code.lines().any(|line| line.contains(access) && line.contains(".v"));
        ensure!(
            is_wide("ld.global") && is_wide("st.global"),
            "a known kernel has no wide load or store"
        );
        expect(code, ".local", 0)
    });
    verdict.check("the checks of a counted loop can be proven and removed", || {
        let Module { ptx, form, .. } = kernels.get("counted", "proven")?;
        let is_loop = |step: &sikl_proof::Step| matches!(step, sikl_proof::Step::Loop(..));
        ensure!(
            form.required.iter().flat_map(|proof| &proof.steps).any(is_loop),
            "the proof has no loop"
        );
        ensure!(ptx.contains("[counted_param_0+"), "the runtime could not find its sizes");
        expect(entry(ptx), "call", 0).and(expect(ptx, ".local", 0))
    });
    verdict.check("a loop that keeps its checks can run ahead", || {
        let blocks = entry(&kernels.get("gather", "narrow")?.ptx).split("bra");
        let most = blocks.map(|block| block.matches("ld.global").count()).max();
        ensure!(most >= Some(8), "it starts {} loads at once, and not 8", most.unwrap_or(0));
        Ok(())
    });
    let grouped = || Ok::<_, anyhow::Error>(entry(&kernels.get("grouped", "narrow")?.ptx));
    verdict.check("a barrier stays one", || expect(grouped()?, "barrier.sync", 1));
    verdict.check("a fixed loop is unrolled, with fused arithmetic", || {
        let fused = grouped()?.matches("fma.").count();
        ensure!(fused >= 63, "it has {fused} fused operations, and not 64");
        Ok(())
    });
    verdict.check("adding to an `f32` atomically is one instruction", || {
        let is_add = |line: &&str| {
            ["atom.", "red."].iter().any(|start| line.trim().starts_with(start))
                && line.contains("add.f32")
        };
        ensure!(grouped()?.lines().filter(is_add).count() == 1, "it is not");
        Ok(())
    });
    verdict.check("`core` panics through the functions that Sikl replaces", || {
        let ptx = &kernels.get("panics", "narrow")?.ptx;
        ensure!(
            !ptx.contains("sikl_report_formatted"),
            "a failed index, slice, `expect` or `clamp` formats its message"
        );
        Ok(())
    });
    verdict.check("a panic's place is a file, a line and a column", || {
        let mut lines = SOURCE.lines().zip(1u64..);
        let (column, line) = lines
            .find_map(|(text, line)| Some((text.find("rest[i[0]]")?, line)))
            .unwrap_or_default();
        expect(
            &kernels.get("panics", "narrow")?.ptx,
            &format!(", {}}};", line | (column as u64 + 1) << 32),
            1,
        )
    });
}
