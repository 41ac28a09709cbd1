//! Code that compiles for the GPU with another meaning than on the host.

use anyhow::Result;

use crate::project::{PROGRAM, Project, fail, succeed};

/// A glob that the GPU lacks leaves no name behind.
const GLOB: &str = "use std::path::*;
    pub fn kind(c: char) -> u32 { match c { MAIN_SEPARATOR => 1, _ => 2 } }";

/// Nor does a macro's call that fails, until the host's expansion shows what it defines.
const SIZED: &str = "macro_rules! sized { ($name:ident, $of:ty) => { const $name: u32 = size_of::<$of>() as u32; } }";
const DEFAULTS: &str = "mod defaults { pub const LIMIT: u32 = 1; } use defaults::*;";

/// Without its own constant, the type has the trait's.
const MEMBER: &str = "struct Decay; trait Model { const LIMIT: u32 = 1; } impl Model for Decay {} \
    macro_rules! member { ($of:ty) => { impl Decay { const LIMIT: u32 = size_of::<$of>() as u32; } } } member!(std::fs::File);";

const CONFIG: &str = "struct Config { steps: u32, log: std::fs::File }";

fn with(term: &str, items: &str) -> String {
    PROGRAM.replace("+ 0", &format!("+ {term}")) + items
}

#[track_caller]
fn assert_refused(project: &Project, what: &str, line: &str) -> Result<()> {
    let error = fail(&mut project.cargo("build"))?;
    assert!(error.contains("would mean something else on the GPU"), "{error}");
    assert!(error.contains(what) && error.contains(line), "{error}");
    Ok(())
}

#[test]
fn a_name_with_another_meaning_is_an_error_on_its_line() -> Result<()> {
    let derived = format!(
        "{MEMBER} const COPY: u32 = Decay::LIMIT; static TABLE: [u32; 1] = [Decay::LIMIT];"
    );
    let discriminant = format!("{MEMBER} #[repr(u32)] enum Level {{ Top = Decay::LIMIT }}");
    let length = format!("{MEMBER} fn row() -> [u8; Decay::LIMIT as usize] {{ [0; _] }}");
    let project = Project::plain("differs", PROGRAM)?;
    for (term, items, what, line) in [
        ("kind('a')", GLOB, "the pattern `MAIN_SEPARATOR` is a new variable", "main.rs:17"),
        ("Decay::LIMIT", MEMBER, "<Decay as Model>::LIMIT", "main.rs:6"),
        ("[3].map(|x| x * Decay::LIMIT)[0]", MEMBER, "Model>::LIMIT", "main.rs:6"),
        ("row().len() as u32", &length, "the host has", "main.rs:6"),
        ("COPY", &derived, "LIMIT", "main.rs:6"),
        ("TABLE[0]", &derived, "Model>::LIMIT", "main.rs:6"),
        ("Level::Top as u32", &discriminant, "LIMIT", "main.rs:6"),
    ] {
        project.write("src/main.rs", &with(term, items))?;
        assert_refused(&project, what, line)?;
    }
    project.write(
        "src/main.rs",
        &(PROGRAM.replace("helper())", "helper() + Decay::LIMIT)") + MEMBER),
    )?;
    assert_refused(&project, "Model>::LIMIT", "main.rs:12")
}

#[test]
fn a_condition_excuses_only_what_it_can_change() -> Result<()> {
    let manifest = "edition = \"2024\"\n[dependencies]\nsikl = { path = SIKL }\nsimd = { path = \"simd\" }\n[features]\ncuda = []";
    let project = Project::new("excused", manifest, PROGRAM)?;
    project.write("simd/Cargo.toml", "[package]\nname = \"simd\"\nedition = \"2024\"")?;
    project.write("simd/src/lib.rs", r#"pub const WIDE: bool = cfg!(target_arch = "x86_64");"#)?;
    let unrelated = r#"use simd::*; mod fast { #[cfg(target_arch = "x86_64")] fn min() -> u32 { 0 } }
        fn limit() -> u32 { 9.min(if cfg!(any(feature = "cuda", target_arch = "wasm32")) { 0 } else { Decay::LIMIT }) }"#;
    let root = r#"#![cfg_attr(target_arch = "nvptx64", allow(unused))] "#;
    project.write(
        "src/main.rs",
        &format!("{root}{}", with("limit()", &format!("{MEMBER} {unrelated}"))),
    )?;
    assert_refused(&project, "Model>::LIMIT", "main.rs:6")?;

    let beside = GLOB.replace("_ => 2", "_ => simd::WIDE as u32");
    project.write("src/main.rs", &with("kind('a')", &beside))?;
    assert_refused(&project, "`MAIN_SEPARATOR`", "main.rs:17")
}

#[test]
fn a_failed_macro_leaves_its_names_poisoned() -> Result<()> {
    let manifest =
        "edition = \"2024\"\n[dependencies]\nsikl = { path = SIKL }\nphys = { path = \"phys\" }";
    let project = Project::new("lost-names", manifest, PROGRAM)?;
    project.write("phys/Cargo.toml", "[package]\nname = \"phys\"\nedition = \"2024\"")?;
    let public = format!("{SIZED} {DEFAULTS}")
        .replace("{ const $", "{ pub const $")
        .replace("use d", "pub use d");
    project.write(
        "phys/src/lib.rs",
        &format!("{public} sized!(LIMIT, std::fs::File); sized!(FINE, u64);"),
    )?;
    let constant = format!("{SIZED} {DEFAULTS} sized!(LIMIT, std::fs::File); sized!(FINE, u16);");
    let associated = "mod narrow { pub type Word = u8; } use narrow::*;
        macro_rules! word { ($of:ty) => { type Word = u32; const _: usize = size_of::<$of>(); } } word!(std::fs::File);
        trait Model { type State; } impl Model for () { type State = Word; }
        fn bytes<M: Model>() -> u32 { size_of::<M::State>() as u32 }";
    let imported = "mod a { pub const ON: bool = true; } mod b { pub const ON: bool = false; } use b::*;
        macro_rules! choose { ($of:ty) => { use a::ON; const _: usize = size_of::<$of>(); } } choose!(std::fs::File);";
    for (term, items) in [
        ("LIMIT", &*constant),
        ("phys::LIMIT", ""),
        ("bytes::<()>()", associated),
        ("matches!(true, ON) as u32", imported),
    ] {
        project.write("src/main.rs", &with(term, items))?;
        let error = fail(&mut project.cargo("build"))?;
        assert!(error.contains("cannot run on the GPU"), "{error}");
        assert!(
            error.contains("!` that needs the host: `std::fs` needs") || term.contains("::"),
            "{error}"
        );
    }
    let beside = r#"macro_rules! case { ($name:ident) => { #[test] fn $name() {} } } case!(small);
        macro_rules! io { ($of:ty) => { mod load { pub fn load() {} pub fn r#type() {} } use load::{load, r#type}; type Log = $of; } }
        io!(std::fs::File);
        macro_rules! all { ($($item:item)*) => { $($item)* } }
        mod gpu { pub fn base() -> u32 { 20 } }
        all! { #[cfg(target_arch = "nvptx64")] use gpu::*; #[cfg(not(target_arch = "nvptx64"))] fn base() -> u32 { 20 } }
        fn sum() -> u32 { let (load, r#type, small) = (FINE, phys::FINE, base()); load + r#type + small }"#;
    project.write("src/main.rs", &with("sum()", &(constant + beside)))?;
    project.assert_computes(&mut project.cargo("run --quiet"), 100_030)?;
    succeed(&mut project.cargo("test")).map(drop)
}

#[test]
fn a_lost_method_is_not_replaced() -> Result<()> {
    let destructor = "struct Guard<'a>(&'a mut u32);
        macro_rules! counted { ($of:ty) => { impl Drop for Guard<'_> { fn drop(&mut self) { *self.0 += size_of::<$of>() as u32 } } } }
        counted!(std::fs::File);
        fn guarded() -> u32 { let mut count = 0; drop(Guard(&mut count)); count }";
    let project = Project::plain("lost", &with("guarded()", destructor))?;
    assert_refused(&project, "`Guard` has its own `Drop::drop` on the host", "main.rs:19")?;

    let member = format!(
        "{SIZED} trait Model {{ const RATE: u32 = 1; }} struct Decay; impl Model for Decay {{ sized!(RATE, std::fs::File); }}"
    );
    project.write("src/main.rs", &with("Decay::RATE", &member))?;
    let error = fail(&mut project.cargo("build"))?;
    assert!(error.contains("cannot run on the GPU") && error.contains("main.rs:6"), "{error}");
    Ok(())
}

#[test]
fn a_type_with_a_host_only_field_is_not_measured() -> Result<()> {
    let generic = format!(
        "{CONFIG} struct Run(Config); fn bytes<T>() -> usize {{ size_of::<T>() }}
        struct Decay; trait Model {{ type State; }} impl Model for Decay {{ type State = Run; }}
        const OFFSET: usize = std::mem::offset_of!(Config, steps);
        fn state<M: Model>() -> usize {{ size_of::<M::State>() }}"
    );
    let project = Project::plain("measured", PROGRAM)?;
    for (term, what) in [
        ("size_of::<Config>()", "`Config` has a field"),
        ("bytes::<Run>()", "`Run` has a field"),
        ("state::<Decay>()", "measure the type on the host"),
        ("OFFSET", "`Config` has a field"),
        ("None::<Config>.map_or(0, |one| size_of_val(&one as &dyn Send))", "`Config` has a field"),
        ("std::mem::needs_drop::<Config>()", "`Config` has a field"),
    ] {
        project.write("src/main.rs", &with(&format!("{term} as u32"), &generic))?;
        assert_refused(&project, what, "main.rs:6")?;
    }
    // The macro's code has no place but in `core`, so the error has its function's.
    project.write("src/main.rs", &with("std::mem::offset_of!(Config, steps) as u32", &generic))?;
    assert_refused(&project, "`Config` has a field", "main.rs:5")?;

    let beside =
        "None::<Config>.map_or((bytes::<u16>() + bytes::<Decay>()) as u32, |config| config.steps)";
    project.write("src/main.rs", &with(beside, &generic))?;
    project.assert_computes(&mut project.cargo("run --quiet"), 100_002)
}

#[test]
fn a_dependency_is_compared_where_kernels_reach_it() -> Result<()> {
    let manifest =
        "edition = \"2024\"\n[dependencies]\nsikl = { path = SIKL }\ntext = { path = \"text\" }";
    let project = Project::new("reached", manifest, &with("text::Plain::kind('a')", ""))?;
    project.write("text/Cargo.toml", "[package]\nname = \"text\"\nedition = \"2024\"")?;
    let namesake = "pub struct Plain; impl Plain { pub fn kind(_: char) -> u32 { 5 } }";
    project.write("text/src/lib.rs", &format!("{GLOB} {namesake}"))?;
    project.assert_computes(&mut project.cargo("run --quiet"), 100_005)?;

    project.write("src/main.rs", &with("text::kind('a')", ""))?;
    assert_refused(&project, "`MAIN_SEPARATOR`", "text/src/lib.rs:2")
}

#[test]
fn a_difference_that_is_asked_for_is_allowed() -> Result<()> {
    let items = r#"
        #[cfg(target_arch = "nvptx64")] const LANES: usize = 32;
        #[cfg(not(target_arch = "nvptx64"))] const LANES: usize = 1;
        type Row = [u32; 2 * LANES];
        fn row() -> Row { [1; _] }
        fn total() -> u32 { row().iter().sum() }
        fn bonus() -> u32 { if cfg!(target_arch = "nvptx64") { extra() } else { 0 } }
        mod gpu { pub fn base() -> u32 { 300 } } mod cpu { pub fn base() -> u32 { 0 } }
        #[cfg(target_os = "cuda")] use gpu::*;
        #[cfg(not(target_os = "cuda"))] use cpu::*;
        #[cfg(target_arch = "nvptx64")] fn whole(x: f32) -> u32 { x as u32 }
        #[cfg(not(target_arch = "nvptx64"))] fn whole(x: f64) -> u32 { x as u32 }
        fn none() -> u32 { let half = 0.5; whole(half) }
        fn extra() -> u32 { base() + none() }"#;
    let project = Project::plain("asked", &with("total() + bonus()", items))?;
    assert!(["100002", "100364"].contains(&project.run()?.as_str()));
    assert!(project.embedded()?.contains(" 100364;"));
    Ok(())
}

#[test]
fn a_trait_cannot_take_the_place_of_a_group_function_in_one_form_of_a_body() -> Result<()> {
    let program = "use sikl::prelude::*;
        trait Own: Sized { fn broadcast<T>(self, value: T, _: usize) -> T { value } }
        impl Own for sikl::WorkGroup<'_> {}

        #[kernel]
        fn main() -> sikl::Result<()> {
            let mut out = Buffer::filled(2, 0)?;
            let range = NdRange::new([2], [2]);
            Queue::new()?.parallel_for(range, |it| out[it.group().broadcast(it.id(), 0)] = 1)?.wait()
        }";
    let errors = fail(&mut Project::plain("namesake_method", program)?.cargo("build"))?;
    assert!(errors.contains("multiple `broadcast` found"), "{errors}");
    Ok(())
}
