//! Projects in which one name or one line stands for two things.

use anyhow::Result;

use crate::project::{PROGRAM, Project, fail};

/// Asserts that the program prints these numbers, and that each is in the GPU's code too.
#[track_caller]
fn assert_computes_both(project: &Project, numbers: [u32; 2]) -> Result<()> {
    assert_eq!(project.run()?, format!("{} {}", numbers[0], numbers[1]));
    let ptx = project.embedded()?;
    assert!(numbers.iter().all(|number| ptx.contains(&format!(" {number};"))), "{ptx}");
    Ok(())
}

#[test]
fn one_file_as_two_modules_has_two_kernels() -> Result<()> {
    let main = r#"
        #[path = "."] mod small { const SCALE: u32 = 2000; pub mod scaled; }
        #[path = "."] mod large { const SCALE: u32 = 9000; pub mod scaled; }
        fn main() { println!("{} {}", small::scaled::run(), large::scaled::run()) }"#;
    let project = Project::plain("twice", main)?;
    project.write(
        "src/scaled.rs",
        "#[sikl::kernel] pub fn run() -> u32 {
            let mut out = sikl::Buffer::from(vec![0]);
            sikl::Queue::new().unwrap().parallel_for(1, |i| out[i] = 7 * super::SCALE).unwrap();
            out.to_vec().unwrap()[0]
        }",
    )?;
    assert_computes_both(&project, [14_000, 63_000])
}

#[test]
fn types_of_two_versions_of_a_crate_have_their_own_kernels() -> Result<()> {
    let manifest = r#"edition = "2024"
        [dependencies]
        sikl = { path = SIKL }
        old = { path = "old", package = "units" }
        new = { path = "new", package = "units" }"#;
    let main = r#"
        #[sikl::kernel] fn run<T: sikl::Element + Into<u32>>(unit: T) -> u32 {
            let mut out = sikl::Buffer::from(vec![0]);
            sikl::Queue::new().unwrap().parallel_for(1, |i| out[i] = 7 * unit.into()).unwrap();
            out.to_vec().unwrap()[0]
        }
        fn main() { println!("{} {}", run(old::Unit), run(new::Unit)) }"#;
    let project = Project::new("versions", manifest, main)?;
    for (folder, version, scale) in [("old", 1, 2000), ("new", 2, 9000)] {
        project.write(
            &format!("{folder}/Cargo.toml"),
            &format!(
                "[package]\nname = \"units\"\nversion = \"{version}.0.0\"\nedition = \"2024\""
            ),
        )?;
        project.write(
            &format!("{folder}/src/lib.rs"),
            &format!(
                "#[derive(Clone, Copy)] pub struct Unit;
                 impl From<Unit> for u32 {{ fn from(_: Unit) -> u32 {{ {scale} }} }}"
            ),
        )?;
    }
    assert_computes_both(&project, [14_000, 63_000])
}

/// Were the item simply left out, each of these would compile, with another meaning.
#[test]
fn nothing_takes_the_place_of_an_item_that_needs_the_host() -> Result<()> {
    let constant = "const LIMIT: u32 = size_of::<std::fs::File>() as u32;";
    let method = "struct Grid;
        trait Sized2 { fn size(&self) -> u32 { 1 } }
        impl Sized2 for Grid {}
        impl Grid { fn size(&self) -> std::os::fd::RawFd { 2 } }";
    let launcher = method.replace(
        "fn size(&self) -> std::os::fd::RawFd { 2 }",
        "#[kernel] fn size(&self) -> u32 {
            if false { Queue::new().unwrap().parallel_for(1, |_| {}).unwrap(); }
            2
        }",
    );
    let behind_a_glob =
        format!("mod other {{ pub const LIMIT: u32 = 1; }} use other::*; {constant}");
    let project = Project::plain("poisoned", PROGRAM)?;
    for (term, items, cause) in [
        ("match 3 { LIMIT => 1, _ => 2 }", constant, "std::fs"),
        ("LIMIT", &behind_a_glob, "std::fs"),
        ("Grid.size() as u32", method, "std::os"),
        ("Grid.size()", &launcher, "cannot launch another kernel"),
    ] {
        project.write("src/main.rs", &(PROGRAM.replace("+ 0", &format!("+ {term}")) + items))?;
        let error = fail(&mut project.cargo("build"))?;
        assert!(error.contains(cause) && error.contains("src/main.rs:12"), "{error}");
    }
    Ok(())
}

#[test]
fn a_constant_that_the_oldest_edition_imports_from_the_host_stays_a_pattern() -> Result<()> {
    let manifest = r#"edition = "2024"
        [dependencies]
        sikl = { path = SIKL }
        old = { path = "old" }"#;
    let project = Project::new("oldest", manifest, PROGRAM)?;
    project.write("old/Cargo.toml", "[package]\nname = \"old\"\nversion = \"1.0.0\"")?;
    project.write(
        "old/src/lib.rs",
        r#"#[cfg(not(target_arch = "nvptx64"))] mod host { pub const LIMIT: u32 = 1; pub const MOST: u32 = 2; }
        use host::LIMIT;
        pub fn outer(x: u32) -> u32 { match x { LIMIT => 1, _ => 2 } }
        pub fn inner(x: u32) -> u32 { use host::MOST; match x { MOST => 1, _ => 2 } }
        pub fn plain(x: u32) -> u32 { x }"#,
    )?;
    let call = |name| PROGRAM.replace("+ 0", &format!("+ old::{name}(3)"));
    project.write("src/main.rs", &call("plain"))?;
    assert_eq!(project.run()?, "100003");
    for name in ["outer", "inner"] {
        project.write("src/main.rs", &call(name))?;
        let error = fail(&mut project.cargo("build"))?;
        assert!(error.contains("cannot run on the GPU") && error.contains(name), "{error}");
    }
    Ok(())
}
