//! An edit builds no more than it has to.

use std::fs;

use anyhow::Result;

use crate::project::{PROGRAM, Project, succeed};

#[test]
fn a_host_edit_reuses_the_ptx_and_no_edit_builds_nothing() -> Result<()> {
    let project = Project::plain("reuse", PROGRAM)?;
    project.run()?;
    let written = || {
        Ok::<_, anyhow::Error>(
            fs::metadata(project.output("ptx/main.narrow.sm_80.ptx")?)?.modified()?,
        )
    };
    let before = written()?;
    project.replace(
        "src/main.rs",
        "    Ok(())",
        "    // More host code.\n    println!(\"{}\", std::process::id() > 0);\n    Ok(())",
    )?;
    assert_eq!(project.run()?, "100000\ntrue");
    assert_eq!(written()?, before);
    let messages = succeed(&mut project.cargo("build --message-format=json"))?;
    assert!(!messages.contains("\"fresh\":false"), "{messages}");
    Ok(())
}

#[test]
fn the_generated_crate_has_only_what_the_kernel_reaches() -> Result<()> {
    let project = Project::plain(
        "generated",
        &format!("{PROGRAM}\nfn _host_only() {{ drop(std::env::args()) }}"),
    )?;
    project.run()?;
    let root = fs::read_to_string(project.output("crate/src/lib.rs")?)?;
    // Names hold hashes.
    let words = root.split_inclusive(|c: char| !c.is_ascii_hexdigit());
    let root: String = words
        .map(|word| if word.len() > 16 { format!("HASH{}", &word[16..]) } else { word.into() })
        .collect();
    insta::assert_snapshot!(root);
    Ok(())
}

const TWO_KERNELS: &str = "use sikl::prelude::*;

fn first_step(x: u32) -> u32 {
    x ^ 1
}

fn second_step(table: &[u32], x: u32) -> u32 {
    table[x as usize]
}

#[kernel]
fn first(q: &Queue, c: &mut Buffer<u32>) -> sikl::Result<Event> {
    q.parallel_for(1, |i| c[i] = first_step(c[i]))
}

#[kernel]
fn second(q: &Queue, a: &Buffer<u32>, c: &mut Buffer<u32>) -> sikl::Result<Event> {
    q.parallel_for(1, |i| c[i] = second_step(a.as_slice(), c[i]))
}

fn main() {}
";

#[test]
fn a_kernel_that_only_moves_is_not_compiled_again_and_gets_its_new_lines() -> Result<()> {
    let project = Project::plain("moved", TWO_KERNELS)?;
    let build = || {
        succeed(&mut project.cargo("build"))?;
        anyhow::Ok(fs::metadata(project.output("linked/second.narrow.sm_80.ptx")?)?.modified()?)
    };
    let compiled = build()?;
    let third = "#[kernel]\nfn third(q: &Queue, c: &mut Buffer<u8>) -> sikl::Result<Event> {\n q.parallel_for(1, |i| c[i] = 3) }\n";
    for (old, new) in [
        ("use sikl", "// A comment.\nuse sikl"),
        ("    x ^ 1", "    let x = x ^ 2;\n    x ^ 1"),
        ("    table[x", "\n    table[x"),
        ("fn first_step", &format!("{third}fn first_step")),
        ("first_step(c[i])", "{\n first_step(c[i]) ^ 4\n}"),
    ] {
        project.replace("src/main.rs", old, new)?;
        assert_eq!(build()?, compiled, "`second` was compiled again for `{new}`");

        let source = fs::read_to_string(project.folder.join("src/main.rs"))?;
        let line = 1 + source.lines().position(|line| line.contains("table[x")).unwrap_or_default();
        let ptx = fs::read_to_string(project.output("ptx/second.narrow.sm_80.ptx")?)?;
        let column = 5;
        assert!(
            ptx.contains(&format!(", {}}};", line | column << 32)),
            "no panic on line {line}:\n{ptx}"
        );
        assert!(ptx.contains(&format!(" {line} {column}\n")), "no code on line {line}:\n{ptx}");
        assert!(project.embedded()?.contains(&ptx));
    }
    Ok(())
}

#[test]
fn a_line_number_that_is_a_value_follows_its_line() -> Result<()> {
    let project = Project::plain("numbered", &PROGRAM.replace("+ 0", "+ line!()"))?;
    let run = || project.cargo("run --quiet");
    project.assert_computes(&mut run(), 100_006)?;
    project.replace("src/main.rs", "use sikl", "\n\nuse sikl")?;
    project.assert_computes(&mut run(), 100_008)?;
    project.replace(
        "src/main.rs",
        "line!()",
        "const { std::panic::Location::caller().line() } + 1",
    )?;
    project.assert_computes(&mut run(), 100_009)
}
