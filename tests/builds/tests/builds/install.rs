//! A new project gets the README's first program running, however it depends on Sikl.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use crate::project::{Project, checkout, succeed, target};

const PACKAGES: [&str; 5] =
    ["sikl", "sikl-device", "sikl-macros", "sikl-proof", "sikl-ptx-builder"];

fn first_program() -> Result<String> {
    let readme = fs::read_to_string(checkout().join("README.md"))?;
    let (_, rest) = readme.split_once("```rust\n").context("the README has no program")?;
    Ok(rest.split("```").next().unwrap_or_default().into())
}

/// The program asserts its own result.
fn assert_runs(project: &Project) -> Result<()> {
    project.run()?;
    assert!(project.embedded()?.contains(".entry main("));
    Ok(())
}

#[test]
fn from_a_git_repository() -> Result<()> {
    // A repository of its own, so that uncommitted work is tested too.
    let repository = tempfile::tempdir()?;
    let git = |arguments: &str| {
        let mut command = Command::new("git");
        command
            .args(["-c", "user.name=test", "-c", "user.email=test@example.com", "--git-dir"])
            .arg(repository.path().join(".git"));
        succeed(
            command
                .arg("--work-tree")
                .arg(checkout())
                .current_dir(checkout())
                .args(arguments.split(' ')),
        )
    };
    succeed(Command::new("git").arg("init").arg(repository.path()))?;
    git("add --all")?;
    git("commit --no-gpg-sign --message=snapshot")?;
    let manifest = format!(
        "edition = \"2024\"\n[dependencies]\nanyhow = \"1\"\nsikl = {{ git = \"file://{}\" }}",
        repository.path().display()
    );
    assert_runs(&Project::new("from_git", &manifest, &first_program()?)?)
}

#[test]
fn from_packages() -> Result<()> {
    let mut package = Command::new(env!("CARGO"));
    package
        .current_dir(checkout())
        .args(["package", "--no-verify", "--allow-dirty", "--target-dir"])
        .arg(target());
    succeed(package.args(PACKAGES.map(|name| format!("--package={name}"))))?;

    let (unpacked, version) = (tempfile::tempdir()?, env!("CARGO_PKG_VERSION"));
    let mut manifest = format!(
        "edition = \"2024\"\n[dependencies]\nanyhow = \"1\"\nsikl = \"{version}\"\n[patch.crates-io]\n"
    );
    for name in PACKAGES {
        let archive = target().join(format!("package/{name}-{version}.crate"));
        succeed(Command::new("tar").arg("xf").arg(archive).current_dir(unpacked.path()))?;
        manifest += &format!(
            "{name} = {{ path = {:?} }}\n",
            unpacked.path().join(format!("{name}-{version}"))
        );
    }
    assert_runs(&Project::new("from_packages", &manifest, &first_program()?)?)
}

/// Only an optimised build marks closures for inlining, which must not change their types.
const INFERRED_CLOSURES: &str = "
fn apply<T>(function: impl Fn(T) -> T, value: T) -> T { function(value) }

#[sikl::kernel]
pub fn inferred(q: &sikl::Queue, x: &mut sikl::Buffer<f32>) -> sikl::Result<sikl::Event> {
    q.parallel_for(sikl::NdRange::new([2], [2]), |it| {
        let signs = [|v: f32| v, |v: f32| -v];
        x[it.id()] = it.group().reduce(signs[1](apply(|v| v.abs(), 1f32)), |a, b| a + b);
    })
}";

#[test]
fn renamed_in_edition_2021_with_lto_and_aborting_panics() -> Result<()> {
    let manifest = "edition = \"2021\"\n[dependencies]\nanyhow = \"1\"\ngpu = { package = \"sikl\", path = SIKL }\n\
                    [profile.release]\nlto = \"fat\"\npanic = \"abort\"\nopt-level = 1\nstrip = true\n\
                    [profile.release.package.\"*\"]\nopt-level = 0";
    let program = (first_program()? + INFERRED_CLOSURES).replace("sikl::", "gpu::");
    let project = Project::new("renamed", manifest, &program)?;
    succeed(&mut project.cargo("run --release"))?;
    assert!(
        fs::read(target().join("release/renamed"))?
            .windows(12)
            .any(|bytes| bytes == b".entry main(")
    );
    Ok(())
}
