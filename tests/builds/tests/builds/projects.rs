//! Kernels in the shapes that projects take.

use anyhow::Result;

use crate::project::{Project, succeed};

/// An example whose kernel must run. Each has its own value, so no other can stand in for it.
fn example(prefix: &str, words: &str, value: u32) -> String {
    let text = format!(
        "```{words}
# use sikl::prelude::*;
#[kernel]
fn fill(q: &Queue, out: &mut Buffer<u32>) -> sikl::Result<Event> {{
    q.parallel_for(1, |i| out[i] = {value} + documented::ZERO)
}}
let mut out = Buffer::from(vec![0]);
fill(&Queue::new()?, &mut out)?;
assert_eq!(out.to_vec()?, [{value}]);
# Ok::<(), sikl::Error>(())
```"
    );
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

/// One project for both editions, which place included documentation differently.
#[test]
fn doctests_wherever_their_text_comes_from() -> Result<()> {
    let manifest = "edition = \"2021\"\n[dependencies]\nsikl = { path = SIKL }";
    let project = Project::new("documented", manifest, "fn main() {}")?;
    let alone = "standalone_crate";
    // In edition 2021, rustdoc gives this example the line of the first one in the library.
    let readme = format!(
        "# Title\n\n```toml\n```\n\n{}",
        example("", alone, 1).replace("#[kernel]", "\n#[kernel]")
    );
    project.write("README.md", &readme.replace('\n', "\r\n"))?;
    project.write("src/item.md", &format!("\nText.\n\n{}", example("", alone, 2)))?;
    let library = format!(
        "#![doc = include_str!(\"../README.md\")]

pub const ZERO: u32 = 0;


/**
 * Text.
{} */
pub fn block() {{}}

#[cfg_attr(not(doctest), doc = \"Left\\nout.\")]
#[cfg_attr(doctest, doc = include_str!(\"item.md\"))]
///
{}pub fn mixed() {{}}
",
        example(" * ", alone, 3),
        example("/// ", "", 4),
    );
    project.write("src/lib.rs", &library.replace('\n', "\r\n"))?;

    let passed =
        || succeed(&mut project.cargo("test --doc")).map(|said| said.matches("... ok").count());
    assert_eq!(passed()?, 4);
    project.replace("Cargo.toml", "2021", "2024")?;
    assert_eq!(passed()?, 4);
    Ok(())
}
