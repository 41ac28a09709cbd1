//! Kernels and the crates that they use.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::project::{PROGRAM, Project, succeed, target};

#[test]
fn the_error_for_a_generic_kernel_that_was_not_compiled_has_the_line_that_mends_it() -> Result<()> {
    let main = "fn main() { let mut c = sikl::Buffer::from(vec![0u8]); \
                if let Err(error) = instantiates::fill(&sikl::Queue::new().unwrap(), &mut c, 1) { println!(\"{error}\") } }";
    let project = Project::plain("instantiates", main)?;
    project.write(
        "src/lib.rs",
        "use sikl::prelude::*;
         #[kernel] pub fn fill<T: Element>(q: &Queue, c: &mut Buffer<T>, x: T) -> sikl::Result<Event> { q.parallel_for(1, |i| c[i] = x) }",
    )?;
    let printed = project.run()?;
    assert!(printed.contains("src/lib.rs:2"), "{printed}");
    let line = printed.lines().last().unwrap_or_default();
    project.write("src/main.rs", &format!("{line}\n{main}"))?;
    assert_eq!(project.run()?, "");
    assert!(project.embedded()?.contains(".entry fill_u8("));
    Ok(())
}

#[test]
fn a_trait_that_only_an_import_names_is_built_under_each_profile_setting() -> Result<()> {
    let manifest =
        "edition = \"2024\"\n[dependencies]\nsikl = { path = SIKL }\nnum-traits = \"0.2\"";
    let main = PROGRAM.replace("CONSTANT + 0", "CONSTANT.unsigned_shl(1)")
        + "use num_traits::PrimInt as _;";
    let project = Project::new("extension", manifest, &main)?;
    project.assert_computes(&mut project.cargo("run --quiet"), 200_000)?;
    // Cargo gives the crate other file names, while the GPU's build of it has the same inputs.
    let with_debug = "run --quiet --config=profile.dev.package.num-traits.debug=true";
    project.assert_computes(&mut project.cargo(with_debug), 200_000)
}

#[test]
fn dependencies_that_only_host_code_uses_stay_off_the_gpu() -> Result<()> {
    let manifest = "edition = \"2024\"\n[dependencies]\nsikl = { path = SIKL }\nrayon = \"1\"\nfiles = { path = \"files\" }";
    // Each of the host's functions has the name of one that the kernel calls.
    let host_code = "
        use files::*;
        use rayon::ThreadPool;
        use rayon::prelude::*;

        struct Count(u32);
        struct Total(u32);

        impl Count {
            fn new(value: u32) -> Self { Count(value) }
            fn wrapping_add(_: &ThreadPool) -> u32 { load() }
        }
        impl Total {
            fn new(counts: &[Count]) -> Self { Total(counts.par_iter().map(|count| count.0).sum()) }
        }
        impl std::fmt::Display for Count {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result { write!(f, \"{}\", rayon::current_num_threads()) }
        }";
    let main = PROGRAM.replace("CONSTANT + 0", "Count::new(CONSTANT).0.wrapping_add(Total(1).0)")
        + host_code;
    let project = Project::new("host_only", manifest, &main)?;
    project.write("files/Cargo.toml", "[package]\nname = \"files\"\nedition = \"2024\"")?;
    project.write("files/src/lib.rs", "pub fn load() -> u32 { std::process::id() }")?;
    project.assert_computes(&mut project.cargo("run --quiet"), 100_001)?;
    for entry in fs::read_dir(target().join("debug/sikl/.dependencies"))? {
        let name = entry?.file_name();
        assert!(!name.to_string_lossy().starts_with("rayon"), "{name:?} was compiled for the GPU");
    }
    assert!(!project.output("dependencies")?.exists());
    Ok(())
}

#[test]
fn a_function_that_only_the_gpu_calls_is_found_without_the_hosts_help() -> Result<()> {
    let helpers = "#[cfg(target_vendor = \"nvidia\")] fn offset() -> u32 { inner() }
                   #[cfg(not(target_vendor = \"nvidia\"))] fn offset() -> u32 { 7 }
                   fn inner() -> u32 { 7 }";
    let project = Project::plain("unseen", &(PROGRAM.replace("+ 0", "+ offset()") + helpers))?;
    project.assert_computes(&mut project.cargo("run --quiet"), 100_007)
}

/// No kernel calls anything in `limits`, and without its glob the pattern would be a variable.
#[test]
fn fetched_crates_may_have_assembly_for_the_gpu_and_constants_behind_a_glob() -> Result<()> {
    let library = r#"pub fn lane() -> u32 {
            let mut lane = 0;
            #[cfg(target_arch = "nvptx64")]
            unsafe { core::arch::asm!("mov.u32 {}, %laneid; // from the crate", out(reg32) lane) };
            lane
        }
        pub fn host_only() -> u32 { std::process::id() }"#;
    let folder = tempfile::tempdir()?;
    let lanes = in_repository(folder.path(), "lanes", library)?;
    let limits = in_repository(folder.path(), "limits", "pub const MOST: u32 = 7;")?;
    let manifest =
        format!("edition = \"2024\"\n[dependencies]\nsikl = {{ path = SIKL }}\n{lanes}\n{limits}");
    let sum = "{ lanes::lane(); CONSTANT + match 3 { MOST => 1, _ => 2 } }";
    let project = Project::new(
        "assembly",
        &manifest,
        &(PROGRAM.replace("CONSTANT + 0", sum) + "use limits::*;"),
    )?;
    project.assert_computes(&mut project.cargo("run --quiet"), 100_002)?;
    assert!(project.embedded()?.contains("// from the crate"));
    Ok(())
}

/// Commits a library to a new repository in `parent`. Gives the line that depends on it.
fn in_repository(parent: &Path, name: &str, library: &str) -> Result<String> {
    let folder = parent.join(name);
    fs::create_dir_all(folder.join("src"))?;
    fs::write(
        folder.join("Cargo.toml"),
        format!("[package]\nname = \"{name}\"\nedition = \"2021\""),
    )?;
    fs::write(folder.join("src/lib.rs"), library)?;
    for arguments in ["init", "add --all", "commit --no-gpg-sign --message=first"] {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        succeed(git.args(arguments.split(' ')).current_dir(&folder))?;
    }
    Ok(format!("{name} = {{ git = \"file://{}\" }}", folder.display()))
}
