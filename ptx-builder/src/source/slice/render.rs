//! Writes the kept parts of a [`Tree`] as source files, each part on the lines that it had.

use std::ops::Range;
use std::path::PathBuf;

use super::tree::{PartId, Role, State, Tree};
use crate::model::STUB_PREFIX;
use crate::source::items::{Item, ItemKind};
use crate::source::tokens::{Printer, join, skip};

const ROOT_ATTRIBUTES: &str =
    "#![no_std] #![feature(asm_experimental_arch, prelude_import, stdarch_nvptx)]";

#[derive(Hash)]
pub(crate) struct RenderedFile {
    pub(crate) shown: PathBuf,
    pub(crate) output: PathBuf,
    pub(crate) text: String,
}

pub(crate) struct Rendered {
    pub(crate) files: Vec<RenderedFile>,
    /// For each file, the bytes that each part became. Inner parts come first.
    pub(super) spans: Vec<Vec<(Range<usize>, PartId)>>,
}

impl Tree {
    /// `tag` tells this crate's stubs from those of others.
    pub(crate) fn render(&self, tag: &str) -> Rendered {
        // Whether a part holds something kept, other than imports that nothing there uses.
        let mut holds_kept = vec![false; self.parts.len()];
        for (id, part) in self.parts.iter().enumerate().rev() {
            let counts = part.is_kept()
                && part.kind() != Some(ItemKind::Use)
                && !matches!(part.role, Role::Import { .. });
            if let Some(parent) =
                part.parent.filter(|_| (counts || holds_kept[id]) && !part.in_macro)
            {
                holds_kept[parent] = true;
            }
        }
        let mut rendered = Rendered { files: Vec::new(), spans: Vec::new() };
        for (id, part) in self
            .parts
            .iter()
            .enumerate()
            .filter(|(_, part)| matches!(part.role, Role::File) && part.is_kept())
        {
            let mut writer = Writer {
                tree: self,
                tag,
                holds_kept: &holds_kept,
                printer: Printer::default(),
                spans: Vec::new(),
            };
            let is_root = id == 0 && self.is_sliced;
            if is_root {
                writer.printer.insert(ROOT_ATTRIBUTES);
            }
            // In a block, `include!` takes only an expression.
            let (open, close) = if self.is_in_block(id) { ("{", " }\n") } else { ("", "\n") };
            writer.printer.insert(open);
            writer.part(id);
            let mut text = writer.printer.finish() + close;
            if is_root {
                text += &format!(
                    "extern crate std;\n#[prelude_import]\nuse std::prelude::rust_{}::*;\n",
                    self.recipe.edition
                );
            }
            let file = &self.files[part.file];
            rendered.files.push(RenderedFile {
                shown: file.shown.clone(),
                output: file.output.clone(),
                text,
            });
            rendered.spans.push(writer.spans);
        }
        rendered
    }
}

struct Writer<'a> {
    tree: &'a Tree,
    tag: &'a str,
    holds_kept: &'a [bool],
    printer: Printer,
    spans: Vec<(Range<usize>, PartId)>,
}

impl Writer<'_> {
    fn part(&mut self, id: PartId) {
        let tree = self.tree;
        let part = &tree.parts[id];
        let start = self.printer.len();
        match (&part.role, &part.state) {
            (Role::Replaced(text), _) if text.is_empty() => {}
            (Role::Replaced(text), _) => self.printer.insert(text),
            (Role::Item { item, .. }, State::Kept)
                if item.kind == ItemKind::Use && !part.in_macro =>
            {
                self.imports(id, item)
            }
            (Role::Include, _) => {
                let file = &tree.files[tree.parts[part.children[0]].file];
                let call = format!("include!({:?});", file.output.file_name().unwrap_or_default());
                self.printer.insert(&if tree.is_in_block(id) {
                    format!("const _: () = {call}")
                } else {
                    call
                });
            }
            (_, State::Kept) => self.kept(id),
            (Role::Body, _) => {
                let symbol = format!("{STUB_PREFIX}{}_{id}", self.tag);
                self.printer.insert("{");
                self.items_within(id);
                self.disabled(id);
                self.printer.insert(&format!(
                    "unsafe extern \"C\" {{ safe fn {symbol}() -> !; }} {symbol}() }}"
                ));
            }
            (Role::FieldType { placeholder }, _) => self.printer.insert(placeholder),
            (Role::Item { .. }, _) if part.in_macro => self.disabled(id),
            _ => self.shell(id),
        }
        self.spans.push((start..self.printer.len(), id));
        if part.is_kept() && !part.appended.is_empty() {
            self.printer.insert(&part.appended);
        }
    }

    fn kept(&mut self, id: PartId) {
        let tree = self.tree;
        let part = &tree.parts[id];
        let tokens = &tree.files[part.file].tokens;
        let item = if let Role::Item { item, .. } = &part.role { Some(item) } else { None };
        let has_members = matches!(part.kind(), Some(ItemKind::Impl | ItemKind::Trait));
        let is_stubbed = part.children.iter().any(|&child| {
            matches!(tree.parts[child].role, Role::Body) && !tree.parts[child].is_kept()
        });

        let mut children = part
            .children
            .iter()
            .copied()
            .filter(|&child| tree.parts[child].file == part.file)
            .peekable();
        let mut left_out = Vec::new();
        let mut index = part.tokens.start;
        loop {
            while let Some(child) =
                children.next_if(|&child| tree.parts[child].tokens.start <= index)
            {
                if has_members && !part.in_macro && !tree.parts[child].is_kept() {
                    left_out.push(child);
                } else {
                    self.part(child);
                }
                index = index.max(tree.parts[child].tokens.end);
            }
            if index >= part.tokens.end {
                break;
            }
            let token = &tokens[index];
            if part.is_made_public && item.is_some_and(|item| item.head == index) {
                self.printer.write("pub", token.kind, Some(token.at));
                if token.is("pub") {
                    index =
                        if tokens[index + 1].is("(") { skip(tokens, index + 1) } else { index + 1 };
                    continue;
                }
            }
            // A stub cannot be `const`.
            if !(is_stubbed && token.is("const") && item.is_some_and(|item| index < item.keyword)) {
                // The end of a list of items stays out of the way of edits to what was left out.
                let is_loose = index + 1 == part.tokens.end
                    && (has_members || part.kind() == Some(ItemKind::Module));
                self.printer.write(&token.text, token.kind, Some(token.at).filter(|_| !is_loose));
            }
            index += 1;
        }
        for member in left_out {
            self.scope(&(self.conditions(id) + &self.conditions(member)), member);
        }
    }

    /// A macro's definition must keep its tokens, since a repetition may count on their variables.
    fn disabled(&mut self, id: PartId) {
        if self.tree.parts[id].in_macro {
            self.printer.insert(&format!("#[cfg(any())] {}", join(self.tree.tokens(id))));
        }
    }

    /// A function that only the host needs may still hold kernels, and items that they use.
    fn shell(&mut self, id: PartId) {
        self.scope(&self.conditions(id), id);
    }

    fn scope(&mut self, conditions: &str, id: PartId) {
        if self.holds_kept[id] {
            self.printer.insert(&format!("{conditions}const _: () = {{"));
            self.items_within(id);
            self.printer.insert("};");
        }
    }

    fn items_within(&mut self, id: PartId) {
        let tree = self.tree;
        let has_members = matches!(tree.parts[id].kind(), Some(ItemKind::Impl | ItemKind::Trait));
        for &child in &tree.parts[id].children {
            match tree.parts[child].role {
                _ if tree.parts[child].in_macro => {}
                Role::Body => self.items_within(child),
                Role::Block => self.shell(child),
                Role::Item { .. } if has_members => self.shell(child),
                Role::Item { .. } | Role::Include => self.part(child),
                _ => {}
            }
        }
    }

    /// An item's `cfg` attributes.
    fn conditions(&self, id: PartId) -> String {
        let part = &self.tree.parts[id];
        let Role::Item { item, .. } = &part.role else { return String::new() };
        let tokens = &self.tree.files[part.file].tokens;
        let starts = (item.range.start..item.head)
            .filter(|&index| tokens[index].is("#") && tokens[index + 2].is("cfg"));
        starts.map(|start| join(&tokens[start..skip(tokens, start + 1)]) + " ").collect()
    }

    /// Writes each kept import as a `use` of its own, so that one can fail without the others.
    fn imports(&mut self, id: PartId, item: &Item) {
        let tree = self.tree;
        let tokens = &tree.files[tree.parts[id].file].tokens;
        for &child in tree.parts[id].children.iter().filter(|&&child| tree.parts[child].is_kept()) {
            let Role::Import { path, rename } = &tree.parts[child].role else { continue };
            let rename = rename.as_ref().map_or(String::new(), |name| format!(" as {name}"));
            let path = match path.split_last() {
                Some((last, module @ [_, ..])) if last == "self" => {
                    format!("{}::{{self{rename}}}", module.join("::"))
                }
                _ => path.join("::") + &rename,
            };
            let (conditions, visibility) =
                (self.conditions(id), join(&tokens[item.head..=item.keyword]));
            let start = self.printer.len();
            let first = &tokens[item.head];
            self.printer.write(
                &format!("{conditions}{visibility} {path};"),
                first.kind,
                Some(first.at),
            );
            self.spans.push((start..self.printer.len(), child));
        }
    }
}
