//! Reads a crate's files into a [`Tree`].

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::tree::{Part, PartId, Role, SourceFile, State, Tree};
use crate::cache::digest;
use crate::model::{Position, Recipe};
use crate::source::items::{Item, ItemKind, Items, comma_separated, top_level};
use crate::source::tokens::{Kind, Token, join, lex, skip};
use crate::source::view_struct::ViewStruct;

/// Attributes that mean nothing on the GPU, or that would lead away from the generated files.
const OMITTED_ATTRIBUTES: &[&str] =
    &["doc", "kernel", "path", "export_name", "no_mangle", "link_section", "used", "test"];
/// The inner attributes that a sliced crate keeps.
const KEPT_INNER_ATTRIBUTES: &[&str] = &["cfg", "feature", "macro_use", "recursion_limit"];

impl Tree {
    pub(crate) fn read(recipe: Recipe, is_sliced: bool) -> Result<Self> {
        let root = recipe.root.clone();
        let mut tree = Tree {
            recipe,
            is_sliced,
            files: Vec::new(),
            parts: Vec::new(),
            whole_files: Vec::new(),
            namesakes: HashMap::new(),
            has_hidden_files: false,
            host_types: Vec::new(),
        };
        let folder = root.parent().unwrap_or(Path::new("")).into();
        tree.read_file(
            None,
            &root,
            "lib.rs".into(),
            Folders { source: folder, output: PathBuf::new() },
        )?;
        Ok(tree)
    }

    /// Adds generated items to a block, a module or a file. Their lines are those of `shown`. They
    /// come last, or before the first item after `at`, since a macro counts from its definition on.
    pub(crate) fn attach(
        &mut self,
        scope: PartId,
        at: Option<Position>,
        name: &str,
        shown: &Path,
        text: &str,
    ) -> Result<PartId> {
        let (include, file) = self.include_at(scope, at, name);
        let output = self.files[file].output.with_file_name(name);
        let source = SourceFile {
            shown: shown.into(),
            output,
            tokens: lex(text)?,
            root: self.parts.len(),
            is_generated: true,
        };
        self.add_file(Some(include), source, Folders::default())
    }

    /// Adds the struct that kernels see of one that derives `Capture`. It is sliced as the user's code is.
    fn attach_view(&mut self, derive: PartId) -> Result<()> {
        let owner = self.ancestors(derive).find(|&part| self.parts[part].kind().is_some());
        let Some((owner, scope)) = owner.and_then(|it| Some((it, self.parts[it].parent?))) else {
            return Ok(());
        };
        let (tokens, sikl) = (self.tokens(owner), quote::quote!(::sikl_device));
        // The host's build reports what is wrong with it.
        let Ok(view) = syn::parse_str(&join(tokens)).and_then(|it| ViewStruct::of(&it, &sikl))
        else {
            return Ok(());
        };
        let Part { role: Role::Item { item, .. }, file, label, .. } = &self.parts[owner] else {
            return Ok(());
        };
        let attributes = &self.files[*file].tokens[item.range.start..item.head];
        let attributes =
            syn::parse::Parser::parse_str(syn::Attribute::parse_outer, &join(attributes))?;
        let cfgs: Vec<_> = attributes.iter().filter(|it| it.path().is_ident("cfg")).collect();
        let items = syn::parse2::<syn::File>(view.items)?.items;
        let items: String =
            items.iter().map(|item| quote::quote!(#(#cfgs)* #item).to_string()).collect();
        let (at, name) = (tokens[0].at, format!("sikl-view-{label:016x}.rs"));
        let (include, file) = self.include_at(scope, Some(at), &name);
        let SourceFile { shown, output, .. } = &self.files[file];
        let source = SourceFile {
            shown: shown.clone(),
            output: output.with_file_name(name),
            tokens: lex(&("\n".repeat(at.line - 1) + &items))?,
            root: self.parts.len(),
            is_generated: false,
        };
        self.add_file(Some(include), source, Folders::default()).map(drop)
    }

    /// Makes the part that brings a file in, and gives the file that has that part.
    fn include_at(&mut self, scope: PartId, at: Option<Position>, name: &str) -> (PartId, usize) {
        let Part { file, tokens, role, children, .. } = &self.parts[scope];
        let (file, last) = (*file, tokens.end - usize::from(!matches!(role, Role::File)));
        let is_later = |&child: &PartId| {
            let is_item = self.parts[child].kind().is_some();
            is_item && at.is_some_and(|at| self.tokens(child)[0].at > at)
        };
        let next = children.iter().position(is_later);
        let start = next.map_or(last, |index| self.parts[children[index]].tokens.start);
        let include = self.add(Some(scope), Role::Include, name, file, start..start);
        if let Some(index) = next {
            self.parts[scope].children[index..].rotate_right(1);
        }
        (include, file)
    }

    pub(super) fn read_file(
        &mut self,
        parent: Option<PartId>,
        path: &Path,
        output: PathBuf,
        folders: Folders,
    ) -> Result<PartId> {
        let read = || lex(&fs::read_to_string(path)?);
        let tokens = read().with_context(|| format!("cannot read {}", path.display()))?;
        self.add_file(
            parent,
            SourceFile {
                shown: path.into(),
                output,
                tokens,
                root: self.parts.len(),
                is_generated: false,
            },
            folders,
        )
    }

    fn add_file(
        &mut self,
        parent: Option<PartId>,
        mut source: SourceFile,
        folders: Folders,
    ) -> Result<PartId> {
        let (file, tokens) = (self.files.len(), std::mem::take(&mut source.tokens));
        self.files.push(source);
        let root = self.add(parent, Role::File, "", file, 0..tokens.len());
        Parser { tree: self, file, tokens: &tokens, folders, in_macro: false, inline_depth: 0 }
            .module(0..tokens.len(), root)?;
        self.files[file].tokens = tokens;
        for id in root..self.parts.len() {
            let Part { role, file: home, .. } = &self.parts[id];
            let last_word = || self.tokens(id).iter().rfind(|token| token.is_ident());
            if matches!(role, Role::Derive)
                && *home == file
                && last_word().is_some_and(|it| it.is("Capture"))
            {
                self.attach_view(id)?;
            }
        }
        Ok(root)
    }

    /// `name` tells the part from most of its siblings.
    fn add(
        &mut self,
        parent: Option<PartId>,
        role: Role,
        name: &str,
        file: usize,
        tokens: Range<usize>,
    ) -> PartId {
        let family = digest(&(
            parent.map(|parent| self.parts[parent].label),
            std::mem::discriminant(&role),
            name,
        ));
        let count = self.namesakes.entry(family).or_default();
        *count += 1;
        let label = family.wrapping_add(*count as u64);
        let id = self.parts.len();
        let (children, state, appended) = (Vec::new(), State::Unreached, String::new());
        self.parts.push(Part {
            role,
            label,
            file,
            tokens,
            parent,
            children,
            state,
            in_macro: false,
            is_made_public: false,
            appended,
            lost: Vec::new(),
        });
        if let Some(parent) = parent {
            self.parts[parent].children.push(id);
        }
        id
    }
}

/// Where the files of the current module's submodules are.
#[derive(Clone, Default)]
pub(super) struct Folders {
    pub(super) source: PathBuf,
    pub(super) output: PathBuf,
}

pub(super) struct Parser<'a> {
    pub(super) tree: &'a mut Tree,
    pub(super) file: usize,
    pub(super) tokens: &'a [Token],
    pub(super) folders: Folders,
    in_macro: bool,
    pub(super) inline_depth: usize,
}

impl Parser<'_> {
    pub(super) fn add(&mut self, parent: PartId, role: Role, tokens: Range<usize>) -> PartId {
        let name = match &role {
            Role::Item {
                item: Item { kind: ItemKind::Impl, keyword, body: Some(open), .. },
                ..
            } => join(&self.tokens[*keyword..*open]),
            Role::Item { name, .. } => name.clone(),
            _ => String::new(),
        };
        let id = self.tree.add(Some(parent), role, &name, self.file, tokens);
        self.tree.parts[id].in_macro = self.in_macro;
        id
    }

    fn inside(&self, open: usize) -> Range<usize> {
        open + 1..skip(self.tokens, open) - 1
    }

    /// The folder of the file being read.
    pub(super) fn folder(&self) -> PathBuf {
        self.tree.files[self.file].shown.parent().unwrap_or(Path::new("")).into()
    }

    /// The insides of a module, an impl or a trait.
    fn module(&mut self, range: Range<usize>, parent: PartId) -> Result<()> {
        let mut start = range.start;
        while start + 2 < range.end && self.tokens[start].is("#") && self.tokens[start + 1].is("!")
        {
            let (name, end) = (self.tokens[start + 3].name(), skip(self.tokens, start + 2));
            if name == "doc" || (self.tree.is_sliced && !KEPT_INNER_ATTRIBUTES.contains(&name)) {
                self.add(parent, Role::Replaced(String::new()), start..end);
            }
            start = end;
        }
        Items::among(self.tokens, start..range.end).try_for_each(|item| self.item(item, parent))
    }

    /// Statements and expressions, among which items may stand.
    fn code(&mut self, range: Range<usize>, parent: PartId, may_have_items: bool) -> Result<()> {
        let mut items =
            self.items_in_code(range.clone()).into_iter().filter(|_| may_have_items).peekable();
        let mut index = range.start;
        while index < range.end {
            if let Some(item) = items.next_if(|item| item.range.start == index) {
                index = item.range.end;
                self.item(item, parent)?;
                continue;
            }
            if matches!(self.tokens[index].kind, Kind::Open { .. }) {
                let inside = self.inside(index);
                let is_brace = self.tokens[index].is("{");
                if is_brace && !self.in_macro && !self.items_in_code(inside.clone()).is_empty() {
                    let block = self.add(parent, Role::Block, index..inside.end + 1);
                    self.code(inside, block, true)?;
                } else if !self.included_path(index, parent) {
                    self.code(inside, parent, self.in_macro)?;
                }
            }
            index = skip(self.tokens, index);
        }
        Ok(())
    }

    /// A macro call in code is a statement, which must never be left out alone. One that is given a
    /// static, as `thread_local!` is, only declares it.
    fn items_in_code(&self, range: Range<usize>) -> Vec<Item> {
        let declares_static = |call: &Item| {
            let input = call.body.map_or(0..0, |open| self.inside(open));
            let mut words = top_level(self.tokens, input).map(|index| self.tokens[index].name());
            self.in_macro
                && words.find(|word| !matches!(*word, "#" | "[" | "pub" | "(")) == Some("static")
        };
        let items = Items::among(self.tokens, range);
        items.filter(|item| item.kind != ItemKind::MacroCall || declares_static(item)).collect()
    }

    /// Makes the path in `include_bytes!("..")` and its kin absolute, as the file is moving.
    fn included_path(&mut self, open: usize, parent: PartId) -> bool {
        let is_include = open >= 2
            && matches!(self.tokens[open - 2].name(), "include" | "include_bytes" | "include_str");
        let Some(path) = is_include.then(|| self.tokens[open + 1].string_value()).flatten() else {
            return false;
        };
        let Ok(path) = std::path::absolute(self.folder().join(path)) else { return false };
        self.add(
            parent,
            Role::Replaced(format!("{:?}", path.to_string_lossy())),
            open + 1..open + 2,
        );
        true
    }

    fn item(&mut self, item: Item, parent: PartId) -> Result<()> {
        use ItemKind::*;
        let tokens = self.tokens;
        if item.kind == MacroCall
            && tokens[item.keyword].is("include")
            && self.include(&item, parent)?
        {
            return Ok(());
        }
        let name = item.name(tokens);
        let part = self.add(
            parent,
            Role::Item { item: item.clone(), name: name.into() },
            item.range.clone(),
        );
        if item.kind == Use {
            self.imports(&item, part);
            return Ok(());
        }
        self.attributes(item.range.start..item.head, part);
        match (item.kind, item.body) {
            (Module, None) if self.in_macro => self.tree.has_hidden_files = true,
            (Module, None) => self.module_file(&item, part)?,
            (MacroRules | MacroCall, Some(open)) => {
                let outer = std::mem::replace(&mut self.in_macro, true);
                self.code(self.inside(open), part, true)?;
                self.in_macro = outer;
            }
            (Module | Impl | Trait, Some(open)) if self.in_macro => {
                self.code(self.inside(open), part, true)?
            }
            (Module, Some(open)) => {
                let outer = self.folders.clone();
                self.folders.source.push(self.path_attribute(&item).unwrap_or_else(|| name.into()));
                self.folders.output.push(name);
                self.inline_depth += 1;
                self.module(self.inside(open), part)?;
                self.inline_depth -= 1;
                self.folders = outer;
            }
            (Impl | Trait, Some(open)) => {
                let clause =
                    top_level(tokens, item.keyword..open).find(|&index| tokens[index].is("where"));
                if let Some(clause) = clause.filter(|_| self.tree.files[self.file].is_generated) {
                    for predicate in comma_separated(tokens, clause + 1..open) {
                        self.add(part, Role::Bound, predicate);
                    }
                }
                self.module(self.inside(open), part)?;
            }
            (Function, Some(open)) => {
                let body = self.add(part, Role::Body, open..item.range.end);
                self.code(self.inside(open), body, true)?;
            }
            (Type, _) if !self.in_macro => self.type_definition(&item, part),
            (Constant, _) => self.code(item.keyword..item.range.end, part, false)?,
            _ => {}
        }
        Ok(())
    }

    /// Gives the end of the attributes that `range` starts with.
    fn attributes(&mut self, range: Range<usize>, parent: PartId) -> usize {
        let tokens = self.tokens;
        let mut start = range.start;
        while start + 1 < range.end && tokens[start].is("#") {
            let inside = self.inside(start + 1);
            let whole = start..inside.end + 1;
            start = whole.end;
            let path =
                tokens[inside.clone()].iter().take_while(|token| token.is_ident() || token.is(":"));
            let is_for_python = path.clone().any(|token| token.is("python"));
            let name = match path.last().map_or("", Token::name) {
                // Beside the host's bindings, it expands to this.
                "function" if is_for_python => "kernel",
                "unsafe" => tokens[inside.start + 2].name(),
                name => name,
            };
            // A macro's pattern may ask for the attribute.
            let is_omitted =
                OMITTED_ATTRIBUTES.contains(&name) && (!self.in_macro || name == "kernel");
            if is_omitted && !self.tree.files[self.file].is_generated {
                self.add(parent, Role::Replaced(String::new()), whole);
            } else if name != "cfg" {
                let attribute = self.add(parent, Role::Attribute, whole);
                for open in
                    inside.filter(|&index| tokens[index].is("(") && tokens[index - 1].is("derive"))
                {
                    for entry in comma_separated(tokens, self.inside(open)) {
                        self.add(attribute, Role::Derive, entry);
                    }
                }
            }
        }
        start
    }

    fn imports(&mut self, item: &Item, part: PartId) {
        if !self.in_macro {
            for role in imports_in(&self.tokens[item.keyword..item.range.end]) {
                self.add(part, role, item.keyword..item.keyword);
            }
        }
    }

    fn type_definition(&mut self, item: &Item, part: PartId) {
        let tokens = self.tokens;
        let parameters = parameters(&self.tokens[item.keyword..item.range.end]);
        let tuple =
            top_level(tokens, item.keyword..item.range.end).find(|&index| tokens[index].is("("));
        let Some(open) = item.body.or(tuple) else { return };
        if !tokens[item.keyword].is("enum") {
            return self.fields(open, part, "", &parameters);
        }
        // `<<` in a discriminant would throw off a split at commas.
        let mut index = open + 1;
        while index < item.range.end - 1 {
            index = self.attributes(index..item.range.end, part);
            if matches!(tokens[index].text.as_str(), "(" | "{")
                && tokens[index - 1].is_ident()
                && matches!(tokens[index - 2].text.as_str(), "{" | "," | "]")
            {
                self.fields(index, part, tokens[index - 1].name(), &parameters);
            }
            index = skip(tokens, index);
        }
    }

    fn fields(&mut self, open: usize, parent: PartId, variant: &str, parameters: &str) {
        let tokens = self.tokens;
        for (number, field) in comma_separated(tokens, self.inside(open)).into_iter().enumerate() {
            let mut start = self.attributes(field.clone(), parent);
            if tokens[start].is("pub") {
                let is_restricted = tokens[start + 1].is("(")
                    && matches!(tokens[start + 2].name(), "crate" | "super" | "self" | "in");
                start = if is_restricted { skip(tokens, start + 1) } else { start + 1 };
            }
            let (name, start) = match tokens[open].is("{") {
                true => (tokens[start].name().into(), start + 2),
                false => (number.to_string(), start),
            };
            let end = field.end - usize::from(tokens[field.end - 1].is(","));
            let (variant, parameters) = (variant.into(), parameters.into());
            self.add(parent, Role::FieldType { variant, name, parameters }, start..end);
        }
    }
}

/// Each name and each glob of a `use`.
pub(super) fn imports_in(statement: &[Token]) -> Vec<Role> {
    fn leaves(tree: &syn::UseTree, mut path: Vec<String>, found: &mut Vec<Role>) {
        let (last, rename) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return leaves(&step.tree, path, found);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| leaves(tree, path.clone(), found));
            }
            syn::UseTree::Name(name) => (name.ident.to_string(), None),
            syn::UseTree::Rename(name) => (name.ident.to_string(), Some(name.rename.to_string())),
            syn::UseTree::Glob(_) => ("*".into(), None),
        };
        let rename = match path.last() {
            Some(module) if last == "self" => rename.or_else(|| Some(module.clone())),
            _ => rename,
        };
        path.push(last);
        found.push(Role::Import { path, rename });
    }

    let mut found = Vec::new();
    if let Ok(parsed) = syn::parse_str::<syn::ItemUse>(&join(statement)) {
        leaves(
            &parsed.tree,
            Vec::from_iter(parsed.leading_colon.map(|_| String::new())),
            &mut found,
        );
    }
    found
}

/// A type that uses every generic parameter of the type defined by `tokens`.
fn parameters(tokens: &[Token]) -> String {
    let parsed =
        tokens[2].is("<").then(|| syn::parse_str::<syn::DeriveInput>(&join(tokens)).ok()).flatten();
    let generics = parsed.map(|parsed| parsed.generics).unwrap_or_default();
    let lifetimes = generics.lifetimes().map(|parameter| format!("&{} ()", parameter.lifetime));
    let types = generics.type_params().map(|parameter| format!("*const {}", parameter.ident));
    format!("fn({})", lifetimes.chain(types).collect::<Vec<_>>().join(", "))
}
