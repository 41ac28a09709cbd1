//! The user's lines in a kernel: for profilers, and for the messages of panics.
//!
//! A kernel is compiled with the lines of the GPU's source, and the user's are written into its
//! finished PTX. So a kernel that an edit has only moved is not compiled again.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::{Context, Result};

use crate::llvm::{Module, Value};
use crate::model::{FilePosition, Position, SOURCE_PREFIX, SourceMap};

/// The file of the kernel proper, whose one line stands for the line of the kernel's closure.
pub(super) const KERNEL_FILE: &str = "/sikl-kernel";
/// The start of the name of a `core::panic::Location` whose value comes later. Its number follows.
pub(super) const PANIC_PLACE: &str = "sikl_place_";

/// Puts each instruction down to the user's line that led to it, not to a line of `core` or Sikl.
pub(crate) fn point_lines_at_user(module: &Module<'_>) {
    for function in module.functions() {
        // One line will do for all of a function that is not the user's.
        let mut first = None;
        for instruction in function.instructions() {
            first = first.or_else(|| instruction.locations().last());
            if let Some(location) = instruction.locations().find(|at| at.is_users()).or(first) {
                instruction.set_location(location);
            }
        }
    }
}

/// Takes the value out of each `Location` in the GPU's source, so that no pass can copy its line.
pub(crate) fn detach_panic_places(module: &Module<'_>) -> Vec<FilePosition> {
    let mut places = Vec::new();
    for variable in module.variables() {
        if let Some(place) = panic_place(variable) {
            variable.undefine();
            variable.rename(&format!("{PANIC_PLACE}{}", places.len()));
            places.push(place);
        }
    }
    places
}

/// A new `Location`, as those that [`detach_panic_places`] has added to `places`.
pub(super) fn add_panic_place(
    module: &Module<'_>,
    places: &mut Vec<FilePosition>,
    place: FilePosition,
) -> Value {
    places.push(place);
    module.declare_words(&format!("{PANIC_PLACE}{}", places.len() - 1), 3)
}

/// A `Location` is the address and the length of its file's name, its line and its column.
fn panic_place(variable: Value) -> Option<FilePosition> {
    let [name, rest] = variable.initialiser()?.fields()?[..] else { return None };
    let rest: [u8; 16] = rest.as_bytes()?.try_into().ok()?;
    let name = String::from_utf8(name.initialiser()?.as_bytes()?).ok()?;
    let [line, column] = [2, 3].map(|index| u32::from_le_bytes(rest.as_chunks().0[index]) as usize);
    let at = Position { line, column: column.checked_sub(1)? };
    name.starts_with(SOURCE_PREFIX)
        .then(|| FilePosition { file: name.trim_end_matches('\0').into(), at })
}

/// From version 23 on, LLVM lists the calls that led to each line. They go through Sikl's own files,
/// and take more text than the code.
pub(crate) fn without_inlined_calls(ptx: &str) -> String {
    let (mut text, mut in_names) = (String::new(), false);
    let mut lines = ptx.lines().peekable();
    while let Some(line) = lines.next() {
        in_names |= line.starts_with("\t.section\t.debug_str");
        if in_names {
            in_names = line != "\t}";
        } else if !line.starts_with(LOC) {
            text.extend([line, "\n"]);
        } else if !lines.peek().is_some_and(|next| next.starts_with(LOC)) {
            text.extend([line.split(',').next().unwrap_or(line), "\n"]);
        }
    }
    text
}

const LOC: &str = "\t.loc\t";
const FILE: &str = "\t.file\t";

/// What a kernel's PTX leaves open about where it comes from.
pub(crate) struct Origin<'a> {
    pub(crate) map: &'a SourceMap,
    /// The user's file and line of the closure.
    pub(crate) closure: (&'a str, usize),
    /// From [`detach_panic_places`].
    pub(crate) panic_places: &'a [FilePosition],
    /// The folder that relative names start from.
    pub(crate) folder: &'a std::path::Path,
}

impl Origin<'_> {
    /// The user's file and line for one of the GPU's source.
    pub(crate) fn locate<'a>(&'a self, file: &'a str, line: usize) -> (&'a str, usize) {
        match file {
            KERNEL_FILE => (self.closure.0, if line == 0 { 0 } else { self.closure.1 }),
            _ => self.map.locate(file, line),
        }
    }

    /// The PTX with the user's files and lines.
    pub(crate) fn write_into(&self, ptx: &str) -> Result<String> {
        // Several of the GPU's files are one of the user's.
        let (mut files, mut numbers, mut list) = (HashMap::new(), HashMap::new(), String::new());
        for line in ptx.lines().rev().filter_map(|line| line.strip_prefix(FILE)) {
            let (number, name) = line.split_once(' ').context("a malformed `.file`")?;
            let name = name.trim_matches('"');
            let (users, _) = self.locate(name, 0);
            let first = *numbers.entry(users).or_insert(number);
            if first == number {
                let shown =
                    if users == name { name.into() } else { escaped(&self.folder.join(users)) };
                writeln!(list, "{FILE}{number} \"{shown}\"")?;
            }
            files.insert(number, (first, name));
        }

        let (mut text, mut named) = (String::with_capacity(ptx.len()), Vec::new());
        for line in ptx.lines() {
            if let Some(place) = line.strip_prefix(LOC) {
                let mut words = place.split(' ');
                let mut next = || words.next().context("a malformed `.loc`");
                let (&(number, name), line, column) = (
                    files
                        .get(next()?)
                        .context("LLVM's PTX has a line in a file that it does not list")?,
                    next()?,
                    next()?,
                );
                writeln!(text, "{LOC}{number} {} {column}", self.locate(name, line.parse()?).1)?;
            } else if let Some((_, rest)) =
                line.starts_with(".extern").then(|| line.split_once(PANIC_PLACE)).flatten()
            {
                let index: usize = rest.split('[').next().unwrap_or(rest).parse()?;
                self.define_panic_place(index, &mut named, &mut text)?;
            } else if !line.starts_with(FILE) {
                text.extend([line, "\n"]);
            }
        }
        Ok(text + &list)
    }

    /// `named` are the files whose names the module has so far.
    fn define_panic_place<'a>(
        &'a self,
        index: usize,
        named: &mut Vec<&'a str>,
        text: &mut String,
    ) -> Result<()> {
        let place = self.panic_places.get(index).context("a panic has no place")?;
        let (file, line) = self.locate(&place.file, place.at.line);
        let number = named.iter().position(|known| *known == file).unwrap_or(named.len());
        if number == named.len() {
            named.push(file);
            let bytes: String = file.bytes().map(|byte| format!("{byte}, ")).collect();
            writeln!(
                text,
                ".global .align 1 .b8 sikl_file_{number}[{}] = {{{bytes}0}};",
                file.len() + 1
            )?;
        }
        let (len, position) = (file.len(), line | (place.at.column + 1) << 32);
        let value = format!("generic(sikl_file_{number}), {len}, {position}");
        Ok(writeln!(text, ".global .align 8 .u64 {PANIC_PLACE}{index}[3] = {{{value}}};")?)
    }
}

/// A path as PTX spells it in a string.
fn escaped(path: &std::path::Path) -> String {
    let spell = |&byte: &u8| match byte {
        b' '..=b'~' if !matches!(byte, b'"' | b'\\') => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    path.as_os_str().as_encoded_bytes().iter().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_and_panics_get_the_users_places_whatever_the_file_is_called() {
        let mut map = SourceMap::default();
        map.add("/sikl-source/f.rs".into(), "é\".rs".into(), vec![0, 40, 44]);
        let place =
            FilePosition { file: "/sikl-source/f.rs".into(), at: Position { line: 3, column: 0 } };
        let origin = Origin {
            map: &map,
            closure: ("é\".rs", 9),
            panic_places: &[place],
            folder: "/p".as_ref(),
        };
        let ptx = ".extern .global .align 8 .b8 sikl_place_0[24];\n\t.loc\t1 1 5\n\t.loc\t2 2 7\n\t.loc\t3 8 1\n\
                   \t.file\t1 \"/sikl-kernel\"\n\t.file\t2 \"/sikl-source/f.rs\"\n\t.file\t3 \"/dep.rs\"\n";
        assert_eq!(
            origin.write_into(ptx).unwrap(),
            ".global .align 1 .b8 sikl_file_0[7] = {195, 169, 34, 46, 114, 115, 0};\n\
             .global .align 8 .u64 sikl_place_0[3] = {generic(sikl_file_0), 6, 4294967340};\n\
             \t.loc\t2 9 5\n\t.loc\t2 40 7\n\t.loc\t3 8 1\n\
             \t.file\t3 \"/dep.rs\"\n\t.file\t2 \"/p/\\303\\251\\042.rs\"\n"
        );
    }

    #[test]
    fn only_the_innermost_of_inlined_calls_stays() {
        let ptx = "\t.loc\t1 2 3\n\t.loc\t4 5 6, function_name $s, inlined_at 1 2 3\n\tret;\n\
                   \t.section\t.debug_str\n\t{\n$s:\n.b8 0\n\t}\nend\n";
        assert_eq!(without_inlined_calls(ptx), "\t.loc\t4 5 6\n\tret;\nend\n");
    }
}
