//! Picks the example that is being compiled, from the little that rustdoc tells of it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::docs::{Docs, Reader};
use super::markdown;
use super::wrapper::has_main;

pub(super) struct Example {
    pub(super) code: Vec<String>,
    /// The line of its fence, as rustdoc counts.
    pub(super) line: usize,
    /// rustdoc numbers the examples that it places on one line. These are the numbers of all that
    /// have this code, since nothing tells which of them is being compiled.
    pub(super) numbers: Vec<usize>,
}

/// What is known of the example.
pub(super) struct Clues<'a> {
    pub(super) file: &'a Path,
    /// The line of its fence, less the lines that rustdoc counts as put in front of it.
    pub(super) offset: isize,
    /// The line of a `#[kernel]` in the program that rustdoc made.
    pub(super) macro_line: usize,
    pub(super) package: &'a Path,
    pub(super) crate_name: Option<&'a str>,
}

impl Clues<'_> {
    pub(super) fn find(&self, reader: &Reader) -> Result<Example> {
        let mut all: Vec<Example> = Vec::new();
        for docs in self.docs(reader)? {
            for (index, code) in markdown::examples(&docs.text) {
                let line = docs.line + index;
                let number =
                    all.iter().filter(|old| old.line == line).map(|old| old.numbers.len()).sum();
                match all.iter_mut().find(|old| old.line == line && old.code == code) {
                    Some(same) => same.numbers.push(number),
                    None => all.push(Example { code, line, numbers: vec![number] }),
                }
            }
        }
        let mut ranked: Vec<_> =
            all.into_iter().filter_map(|example| Some((self.misfit(&example)?, example))).collect();
        ranked.sort_by_key(|&(misfit, _)| misfit);
        let mut ranked = ranked.into_iter();
        let (misfit, best) = ranked.next().context(
            "cannot find this example in its documentation; Sikl reads fenced examples in comments, \
             in `doc` attributes and in the files that those include, but not those that a macro writes",
        )?;
        ensure!(
            ranked.next().is_none_or(|(next, _)| next > misfit),
            "rustdoc places two examples at line {} of {}, and Sikl cannot tell which this is; \
             put a blank line before one of them",
            best.line,
            self.file.display()
        );
        Ok(best)
    }

    /// All the documentation that rustdoc takes to start in the file.
    fn docs(&self, reader: &Reader) -> Result<Vec<Docs>> {
        let cannot_read = || format!("cannot read {}", self.file.display());
        let file = self.file.canonicalize().with_context(cannot_read)?;
        let is_rust = is_rust_file(self.file);
        let mut sources = Vec::new();
        match is_rust {
            true => sources.push(self.file.into()),
            false => sources_that_include(self.package, &mut sources),
        }
        let mut all: Vec<Docs> = sources.iter().flat_map(|source| reader.read(source)).collect();
        all.retain(|docs| docs.file.canonicalize().is_ok_and(|start| start == file));
        if all.is_empty() && !is_rust {
            let text = fs::read_to_string(&file).with_context(cannot_read)?;
            all.push(Docs { text, file, line: 1 });
        }
        Ok(all)
    }

    /// How badly an example fits, if it does at all. Neither measure is exact: `doc(test(attr(..)))`
    /// adds lines in front, and the macro's line may be in another macro's definition.
    fn misfit(&self, Example { code, line, .. }: &Example) -> Option<(usize, usize)> {
        let mentions = |text: &str| code.iter().any(|line| line.contains(text));
        let gets_crate = self
            .crate_name
            .is_some_and(|name| mentions(name) && !mentions(&format!("extern crate {name}")));
        let in_front = 1 + usize::from(gets_crate) + usize::from(!has_main(&code.join("\n")));
        let fence = usize::try_from(self.offset + in_front as isize).ok()?;

        // `extern crate` comes with an attribute, whose line rustdoc does not count.
        let macro_line =
            self.macro_line.saturating_add_signed(self.offset - isize::from(gets_crate));
        let marked = (line + 1..).zip(code).filter(|(_, text)| text.contains("kernel"));
        let to_macro = marked.map(|(line, _)| line.abs_diff(macro_line)).min();
        let holds_macro = (*line..=line + code.len()).contains(&macro_line);
        let to_macro = to_macro.filter(|_| holds_macro).unwrap_or(usize::MAX);
        (holds_macro || fence == *line).then_some((to_macro, fence.abs_diff(*line)))
    }
}

fn is_rust_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

/// Adds the Rust files of a package that use `include_str!`, outer modules first.
fn sources_that_include(folder: &Path, sources: &mut Vec<PathBuf>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let (folders, files): (Vec<_>, Vec<_>) =
        entries.partition(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let includes = |file: &PathBuf| {
        is_rust_file(file)
            && fs::read_to_string(file).is_ok_and(|text| text.contains("include_str"))
    };
    sources.extend(files.iter().map(fs::DirEntry::path).filter(includes));
    for inner in folders.iter().map(fs::DirEntry::path) {
        // Other packages, target folders and repositories.
        let is_foreign =
            ["Cargo.toml", "CACHEDIR.TAG", "HEAD"].iter().any(|name| inner.join(name).exists());
        if !is_foreign {
            sources_that_include(&inner, sources);
        }
    }
}
