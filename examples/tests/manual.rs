//! No Rust code in the manual escapes the compiler.

use std::fs;
use std::path::{Path, PathBuf};

/// The files under `folder`, without hidden ones and build output.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| {
        entry.file_name() != "target" && !entry.file_name().to_string_lossy().starts_with('.')
    });
    let expand = |entry: fs::DirEntry| match entry.file_type().unwrap().is_dir() {
        true => files(&entry.path()),
        false => vec![entry.path()],
    };
    entries.flat_map(expand).collect()
}

#[test]
fn every_page_with_rust_in_it_is_a_doctest() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize().unwrap();
    let files = files(&root);
    let texts = |kind: &'static str| {
        let files = files.iter().filter(move |file| file.extension() == Some(kind.as_ref()));
        files.map(|file| (file, fs::read_to_string(file).unwrap()))
    };
    let mut included = Vec::new();
    for (file, source) in texts("rs") {
        let paths =
            source.split("doc = include_str!(\"").skip(1).flat_map(|rest| rest.split('"').next());
        included.extend(paths.flat_map(|path| file.with_file_name(path).canonicalize()));
    }
    assert!(included.contains(&root.join("README.md")));
    // `cargo xtask test-python` builds it as a package.
    included.push(root.join("docs/python.md"));

    let is_manual =
        |page: &Path| page.starts_with(root.join("docs")) || page.ends_with("README.md");
    for (page, text) in texts("md").filter(|(page, _)| is_manual(page)) {
        for fence in text.lines().filter(|line| line.trim_start().starts_with("```rust")) {
            assert!(included.contains(page), "add {} to tests/src/lib.rs", page.display());
            assert!(!fence.contains("ignore"), "{} has code that is ignored", page.display());
        }
    }
}
