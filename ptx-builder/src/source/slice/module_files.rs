//! Finds the files that a crate's modules and `include!`s name, and gives each a place in the
//! generated crate.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::parse::{Folders, Parser};
use super::tree::{Part, PartId, Role};
use crate::source::items::Item;

impl Parser<'_> {
    pub(super) fn path_attribute(&self, item: &Item) -> Option<PathBuf> {
        let attributes = self.tokens[item.range.start..item.head].windows(4);
        attributes
            .filter(|window| window[0].is("[") && window[1].is("path"))
            .find_map(|window| window[3].string_value())
            .map(PathBuf::from)
    }

    pub(super) fn module_file(&mut self, item: &Item, part: PartId) -> Result<()> {
        // rustc chooses among the paths under `cfg_attr`, so each is read and gets a place.
        for attribute in self.tree.parts[part].children.clone() {
            let Part { role: Role::Attribute, tokens, .. } = &self.tree.parts[attribute] else {
                continue;
            };
            for index in tokens.clone().skip(2) {
                let is_path = self.tokens[index - 2].is("path") && self.tokens[index - 1].is("=");
                if let Some(path) = self.tokens[index].string_value().filter(|_| is_path) {
                    let (file, folder) = self.named_file(path.as_ref());
                    if let Some(place) = self.read_module_apart(part, &file, folder)? {
                        self.add(attribute, Role::Replaced(format!("{place:?}")), index..index + 1);
                    }
                }
            }
        }

        let name = self.tokens[item.keyword + 1].name();
        let owns_folder = self.folders.source.join(name);
        let beside = owns_folder.with_added_extension("rs");
        let (path, source) = match self.path_attribute(item) {
            None if beside.is_file() => (beside, owns_folder),
            None => (owns_folder.join("mod.rs"), owns_folder),
            Some(path) => self.named_file(&path),
        };
        let folder = self.folders.output.join(name);
        let output = folder.with_added_extension("rs");
        // Of two modules of one name, `cfg` picks one.
        if name == "lib"
            || !name.is_ascii()
            || self.tree.files.iter().any(|file| file.output == output)
        {
            if let Some(place) = self.read_module_apart(part, &path, source)? {
                self.add(
                    part,
                    Role::Replaced(format!("#[path = {place:?}]")),
                    item.head..item.head,
                );
            }
        } else if self.is_readable(part, &path) {
            self.tree.read_file(Some(part), &path, output, Folders { source, output: folder })?;
        }
        Ok(())
    }

    /// The file that a `path` attribute names, and the folder of its submodules.
    fn named_file(&self, path: &Path) -> (PathBuf, PathBuf) {
        let base = if self.inline_depth == 0 { self.folder() } else { self.folders.source.clone() };
        let file = base.join(path);
        let folder = file.parent().unwrap_or(Path::new("")).into();
        (file, folder)
    }

    /// `cfg` may hide a module that has no file, or that holds itself. If it does not, rustc says so.
    fn is_readable(&self, module: PartId, path: &Path) -> bool {
        let is_inside = |id: PartId| self.tree.files[self.tree.parts[id].file].shown == path;
        path.is_file() && !self.tree.ancestors(module).any(is_inside)
    }

    /// Reads a module's file into a folder of its own. Gives the `path` that leads there.
    fn read_module_apart(
        &mut self,
        module: PartId,
        path: &Path,
        source: PathBuf,
    ) -> Result<Option<String>> {
        if !self.is_readable(module, path) {
            return Ok(None);
        }
        let Part { label, children, .. } = &self.tree.parts[module];
        let unique = format!("module-{label:016x}-{}", children.len());
        let folder = match self.inline_depth {
            0 => self.tree.files[self.file].output.with_file_name(&unique),
            _ => self.folders.output.join(&unique),
        };
        let output = folder.join("mod.rs");
        self.tree.read_file(Some(module), path, output, Folders { source, output: folder })?;
        Ok(Some(format!("{unique}/mod.rs")))
    }

    /// Follows `include!("..")` and `include!(concat!(env!(".."), ".."))`.
    pub(super) fn include(&mut self, item: &Item, parent: PartId) -> Result<bool> {
        let mut path = String::new();
        for index in item.keyword + 2..item.range.end {
            let Some(text) = self.tokens[index].string_value() else { continue };
            let recorded = || {
                self.tree
                    .recipe
                    .env
                    .iter()
                    .find(|(name, _)| *name == text)
                    .map(|(_, value)| value.clone())
            };
            path += &match self.tokens[index - 3].name() {
                "env" => recorded().or_else(|| std::env::var(&text).ok()).unwrap_or_default(),
                _ => text,
            };
        }
        let path = self.folder().join(path);
        if !path.is_file() {
            return Ok(false);
        }
        let include = self.add(parent, Role::Include, item.head..item.range.end);
        let output = self.tree.files[self.file]
            .output
            .with_file_name(format!("included-{:016x}.rs", self.tree.parts[include].label));
        self.tree.read_file(Some(include), &path, output, self.folders.clone())?;
        Ok(true)
    }
}
