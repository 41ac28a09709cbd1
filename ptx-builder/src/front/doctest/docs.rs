//! Gathers each item's documentation from a source file, and places it as rustdoc does.
//!
//! rustdoc joins an item's comments and `doc` attributes into one text, and counts its lines from
//! a single position. After an `include_str!`, the lines that it reports are not the file's own.

use std::path::{Path, PathBuf};
use std::{env, fs};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use crate::front::find::condition::{Condition, split_at_commas};

/// The documentation of one item.
pub(super) struct Docs {
    pub(super) text: String,
    /// The file in which rustdoc takes it to start, and the line.
    pub(super) file: PathBuf,
    pub(super) line: usize,
}

/// One comment or attribute.
struct Fragment {
    text: String,
    /// Where the attribute starts, and where its value does.
    file: PathBuf,
    line: usize,
    value_line: usize,
    /// The file that is its whole value.
    included: Option<PathBuf>,
}

/// The attributes of one item.
#[derive(Default)]
struct Attributes {
    fragments: Vec<Fragment>,
    is_removed: bool,
}

pub(super) struct Reader {
    /// As `rustc --print cfg` lists them.
    pub(super) cfgs: Vec<String>,
    /// From edition 2024, documentation that is all included starts in the included file.
    pub(super) follows_includes: bool,
}

impl Reader {
    /// The documentation in a Rust file, in source order.
    pub(super) fn read(&self, file: &Path) -> Vec<Docs> {
        let mut all = Vec::new();
        self.walk(&trees_in(file), file, Attributes::default(), &mut all);
        all
    }

    /// `owner` has the outer attributes of the item that `trees` are the inside of.
    fn walk(&self, trees: &[TokenTree], file: &Path, mut owner: Attributes, all: &mut Vec<Docs>) {
        let mut rest = self.take_attributes(trees, "#!", file, &mut owner);
        let is_removed = owner.is_removed;
        all.extend(self.join(owner));
        while !rest.is_empty() && !is_removed {
            let mut attributes = Attributes::default();
            rest = self.take_attributes(rest, "#", file, &mut attributes);
            if let Some((name, body, after)) = module(rest) {
                rest = after;
                if let TokenTree::Group(body) = body {
                    self.walk(&trees_of(body.stream()), file, attributes, all);
                    continue;
                }
                if let Some(inner) =
                    module_file(file, &name).filter(|_| !attributes.fragments.is_empty())
                {
                    self.take_attributes(&trees_in(&inner), "#!", &inner, &mut attributes);
                }
                all.extend(self.join(attributes));
            } else if let [first, after @ ..] = rest {
                rest = after;
                all.extend(self.join(attributes));
                if let TokenTree::Group(group) = first {
                    self.walk(&trees_of(group.stream()), file, Attributes::default(), all);
                }
            }
        }
    }

    /// Adds the leading attributes that start with `marks`, and returns what follows them.
    fn take_attributes<'a>(
        &self,
        mut trees: &'a [TokenTree],
        marks: &str,
        file: &Path,
        attributes: &mut Attributes,
    ) -> &'a [TokenTree] {
        while let Some((start, [TokenTree::Group(body), rest @ ..])) =
            trees.split_at_checked(marks.len())
            && start.iter().zip(marks.chars()).all(|(tree, mark)| is_punct(tree, mark))
        {
            self.add(body.stream(), file, attributes);
            trees = rest;
        }
        trees
    }

    fn add(&self, attribute: TokenStream, file: &Path, attributes: &mut Attributes) {
        match &trees_of(attribute)[..] {
            [TokenTree::Ident(name), TokenTree::Group(arguments)] if name == "cfg" => {
                attributes.is_removed |= !self.holds(arguments.stream());
            }
            [TokenTree::Ident(name), TokenTree::Group(arguments)] if name == "cfg_attr" => {
                let mut arguments = split_at_commas(arguments.stream()).into_iter();
                if arguments.next().is_some_and(|predicate| self.holds(predicate)) {
                    arguments.for_each(|attribute| self.add(attribute, file, attributes));
                }
            }
            [TokenTree::Ident(name), _, value @ ..] if name == "doc" && !value.is_empty() => {
                // The tokens of a comment all span the whole of it.
                let is_block = name.span().source_text().is_some_and(|text| text.starts_with("/*"));
                attributes.fragments.push(Fragment {
                    text: undecorated(string(value, file).unwrap_or_default(), is_block),
                    file: file.into(),
                    line: name.span().start().line,
                    value_line: value[0].span().start().line,
                    included: included_file(value, file),
                });
            }
            _ => {}
        }
    }

    fn holds(&self, predicate: TokenStream) -> bool {
        Condition::parse(predicate).is_none_or(|condition| {
            condition.given(&|setting| Some(self.cfgs.contains(&setting.printed()))).is_always()
        })
    }

    fn join(&self, Attributes { fragments, is_removed }: Attributes) -> Option<Docs> {
        let (first, last) = (fragments.first().filter(|_| !is_removed)?, fragments.last()?);
        let (file, line) = match (&first.included, &last.included) {
            _ if !self.follows_includes => (&first.file, first.line),
            (Some(included), Some(_)) => (included, 1),
            (Some(_), None) => (&last.file, last.value_line),
            (None, _) => (&first.file, first.value_line),
        };
        let mut text = String::new();
        for fragment in &fragments {
            text += fragment.text.strip_suffix('\n').unwrap_or(&fragment.text);
            text += "\n";
        }
        Some(Docs { text, file: file.clone(), line })
    }
}

fn trees_of(tokens: TokenStream) -> Vec<TokenTree> {
    tokens.into_iter().collect()
}

/// There are none in a file that is not Rust.
fn trees_in(file: &Path) -> Vec<TokenTree> {
    let text = fs::read_to_string(file).unwrap_or_default().replace("\r\n", "\n");
    trees_of(text.parse().unwrap_or_default())
}

fn is_punct(tree: &TokenTree, mark: char) -> bool {
    matches!(tree, TokenTree::Punct(punct) if punct.as_char() == mark)
}

/// If `trees` start with a module: its name, its braces or semicolon, and what follows.
fn module(trees: &[TokenTree]) -> Option<(String, &TokenTree, &[TokenTree])> {
    let is_visibility = |tree: &&TokenTree| match tree {
        TokenTree::Ident(word) => word == "pub",
        TokenTree::Group(group) => group.delimiter() == Delimiter::Parenthesis,
        _ => false,
    };
    match &trees[trees.iter().take_while(is_visibility).count()..] {
        [TokenTree::Ident(word), TokenTree::Ident(name), body, rest @ ..] if word == "mod" => {
            Some((name.to_string(), body, rest))
        }
        _ => None,
    }
}

fn module_file(parent: &Path, name: &str) -> Option<PathBuf> {
    let folders = [parent.with_extension(""), parent.with_file_name("")];
    let names = [format!("{name}.rs"), format!("{name}/mod.rs")];
    let mut files = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    files.find(|file| file.is_file())
}

/// The name and the arguments of a macro's call.
fn call(value: &[TokenTree]) -> Option<(String, &Group)> {
    let [.., TokenTree::Ident(name), _, TokenTree::Group(arguments)] = value else { return None };
    Some((name.to_string(), arguments))
}

fn included_file(value: &[TokenTree], file: &Path) -> Option<PathBuf> {
    let (_, arguments) = call(value).filter(|(name, _)| name == "include_str")?;
    let path = split_at_commas(arguments.stream()).into_iter().next()?;
    Some(file.parent()?.join(string(&trees_of(path), file)?))
}

/// The value of a literal, or of one of the compiler's macros that make strings.
fn string(value: &[TokenTree], file: &Path) -> Option<String> {
    if let [TokenTree::Literal(literal)] = value {
        return Some(match syn::Lit::new(literal.clone()) {
            syn::Lit::Str(text) => text.value(),
            syn::Lit::Char(character) => character.value().into(),
            _ => literal.to_string(),
        });
    }
    let (name, arguments) = call(value)?;
    let parts = split_at_commas(arguments.stream()).into_iter();
    let mut parts = parts.map(|part| string(&trees_of(part), file));
    match name.as_str() {
        "include_str" => fs::read_to_string(included_file(value, file)?).ok(),
        "concat" => Some(parts.flatten().collect()),
        "env" => env::var(parts.next()??).ok(),
        _ => None,
    }
}

/// Drops what rustdoc drops: a first line that is empty or all stars, a last line of stars, and the
/// stars down the side of a block comment.
fn undecorated(text: String, is_block: bool) -> String {
    if !text.contains('\n') {
        return text;
    }
    let is_stars = |line: &str| line.chars().all(|c| c == '*');
    let mut lines: Vec<&str> = text.lines().collect();
    let count = lines.len();
    if lines.first().is_some_and(|line| is_stars(line)) {
        lines.remove(0);
    }
    lines.pop_if(|line| !line.is_empty() && is_stars(line));
    let has_star = |line: &&str| line.trim_start().starts_with('*');
    if is_block && lines.iter().skip(1).filter(|line| !line.trim().is_empty()).all(has_star) {
        lines
            .iter_mut()
            .for_each(|line| *line = line.trim_start().strip_prefix('*').unwrap_or(line));
    } else if lines.len() == count {
        return text;
    }
    lines.join("\n")
}
