//! Decides which parts to keep and which dependencies to build, by following names.
//!
//! Names are matched without their modules and across all sliced crates at once. Keeping too much
//! is harmless, so every doubt is settled that way, except where it would build a dependency that
//! only the host needs. For that, the functions that kernels call are followed first, and only
//! they can ask for a dependency. Their namesakes then keep their signatures and lose their bodies.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::callees::Callees;
use super::clues::{
    MIXED_MODULES, OS_MODULES, defined_names, first_segment, has_opaque_result, implemented,
    is_in_trait, is_keyword, is_launcher, launches, nested_launch,
};
use super::tree::{PartId, Role, State, Tree};
use crate::cargo::Units;
use crate::model::layout::Layout;
use crate::model::{HostCalls, UnitId, Withheld};
use crate::rustc::{Glob, HostCommand};
use crate::source::items::{Item, ItemKind, top_level};
use crate::source::tokens::Token;

/// Where a path leads.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Source {
    /// This crate or another sliced one.
    Sliced,
    Standard,
    Sikl,
    /// A crate that is built whole, if at all.
    Whole(UnitId),
}

pub(crate) struct Slicer<'a> {
    host: &'a HostCommand,
    units: &'a Units,
    pub(crate) trees: BTreeMap<UnitId, Tree>,
    /// The crates to build whatever is kept: those that are not sliced, and those that entries name.
    needed: BTreeSet<UnitId>,
    /// Crates whose imports, derives or impls were left out because nothing names them.
    withheld: BTreeSet<UnitId>,
    /// The glob imports among those, by crate and module.
    globs: BTreeSet<(UnitId, Vec<String>)>,
    /// What kept code names; `called` is the part of it that follows a dot.
    named: HashSet<String>,
    called: HashSet<String>,
    /// The types and the traits that sliced crates define.
    types: HashSet<String>,
    traits: HashSet<String>,
    /// The members of those traits, each after its trait's name.
    trait_members: HashSet<(String, String)>,
    /// For each crate, where the names that it imports from outside come from.
    imported: HashMap<(UnitId, String), Source>,
    is_sliced: BTreeMap<UnitId, bool>,
    /// The names in the root file of the crate that is `sikl` on the GPU.
    sikl_names: HashSet<String>,
    /// `None` once it has turned out that kernels call more than this on the GPU.
    callees: Option<Callees<'a>>,
    /// Whether all that kernels call has been followed, so that what is kept now needs no crate.
    has_all_crates: bool,
}

impl<'a> Slicer<'a> {
    pub(crate) fn new(
        host: &'a HostCommand,
        units: &'a Units,
        own: Tree,
        sikl_names: HashSet<String>,
        calls: &'a HostCalls,
    ) -> Result<Self> {
        let mut slicer = Slicer {
            host,
            globs: BTreeSet::new(),
            units,
            trees: BTreeMap::new(),
            needed: BTreeSet::new(),
            withheld: BTreeSet::new(),
            named: HashSet::new(),
            called: HashSet::new(),
            types: HashSet::new(),
            traits: HashSet::new(),
            trait_members: HashSet::new(),
            imported: HashMap::new(),
            is_sliced: BTreeMap::from([(units.own.clone(), true)]),
            sikl_names,
            callees: Some(Callees::new(calls, &units.own)),
            has_all_crates: false,
        };
        slicer.adopt(&units.own, own)?;
        Ok(slicer)
    }

    /// Makes a crate part of the GPU's build. Returns whether it is sliced.
    pub(crate) fn require(&mut self, id: &UnitId) -> Result<bool> {
        let is_sliced = self.open(id)?;
        if is_sliced {
            self.needed.insert(id.clone());
        } else {
            self.need(id);
        }
        Ok(is_sliced)
    }

    /// Tells each sliced crate how the host lays out those of its types that are in `captures`.
    pub(crate) fn share_layouts<'l>(&mut self, captures: impl Iterator<Item = &'l Arc<Layout>>) {
        let mut all = Vec::new();
        captures.for_each(|layout| layout.collect(&mut all));
        for (id, tree) in &mut self.trees {
            let own = all.iter().filter(|layout| layout.is_from(id.crate_name()));
            tree.host_types = own.cloned().collect();
        }
    }

    /// Whether the GPU's build has this crate.
    pub(crate) fn builds(&self, id: &UnitId) -> bool {
        self.needed.contains(id) || self.trees.get(id).is_some_and(|tree| !tree.is_empty())
    }

    fn need(&mut self, id: &UnitId) {
        if self.needed.insert(id.clone()) {
            self.units.dependencies(id).iter().for_each(|(_, dependency)| self.need(dependency));
        }
    }

    /// Reads a crate if it is one to slice: it uses Sikl, or it is the user's own.
    fn open(&mut self, id: &UnitId) -> Result<bool> {
        if let Some(&known) = self.is_sliced.get(id) {
            return Ok(known);
        }
        self.is_sliced.insert(id.clone(), false);
        if self.units.macro_library(id).is_some() || id.crate_name() == "sikl_device" {
            return Ok(false);
        }
        let recipe = self.units.recipe(id)?;
        let uses_sikl = |id| self.units.find(id, "sikl").is_some();
        let is_whole =
            |id| !uses_sikl(id) && self.units.recipe(id).is_ok_and(|recipe| recipe.is_fetched);
        let serves_whole = |user| {
            self.units.dependencies(user).iter().any(|(_, used)| used == id) && is_whole(user)
        };
        if !uses_sikl(id)
            && (recipe.is_fetched || recipe.edition == "2015" || self.units.ids().any(serves_whole))
        {
            return Ok(false);
        }
        let tree = Tree::read(recipe, true)?;
        if tree.has_hidden_files && !uses_sikl(id) {
            return Ok(false);
        }
        self.is_sliced.insert(id.clone(), true);
        self.adopt(id, tree)?;
        Ok(true)
    }

    fn adopt(&mut self, id: &UnitId, tree: Tree) -> Result<()> {
        for part in &tree.parts {
            match (&part.role, part.kind()) {
                (_, Some(ItemKind::Type)) => self.types.extend([part.name().into()]),
                (_, Some(ItemKind::Trait)) if !part.in_macro => {
                    let member = |&id: &PartId| (part.name().into(), tree.parts[id].name().into());
                    self.trait_members.extend(part.children.iter().map(member));
                    self.traits.extend([part.name().into()])
                }
                (Role::Import { path, .. }, _) => {
                    if let Some(source) = self
                        .crate_named(id, first_segment(path))?
                        .filter(|source| *source != Source::Sliced)
                    {
                        self.imported.insert((id.clone(), part.name().into()), source);
                    }
                }
                _ => {}
            }
        }
        if let Some(callees) = &mut self.callees {
            self.named.extend(callees.meet(id, &tree));
        }
        self.trees.insert(id.clone(), tree);
        Ok(())
    }

    fn crate_named(&mut self, from: &UnitId, name: &str) -> Result<Option<Source>> {
        Ok(match self.units.dependency(from, name) {
            _ if matches!(name, "std" | "core" | "alloc") => Some(Source::Standard),
            Some(id) if *id == self.units.sikl => Some(Source::Sikl),
            Some(id) => {
                Some(if self.open(id)? { Source::Sliced } else { Source::Whole(id.clone()) })
            }
            None => None,
        })
    }

    /// Where the first name of a path comes from.
    fn source(&mut self, from: &UnitId, name: &str) -> Result<Source> {
        let imported = self.imported.get(&(from.clone(), name.into())).cloned();
        Ok(self.crate_named(from, name)?.or(imported).unwrap_or(Source::Sliced))
    }

    /// Whether the source can be used without building a crate that kernels do not call.
    fn is_at_hand(&mut self, source: &Source) -> bool {
        let Source::Whole(id) = source else { return true };
        if self.callees.as_ref().is_some_and(|callees| callees.are_in_crate(id)) {
            self.need(id);
        }
        let is_at_hand = self.needed.contains(id) || self.units.macro_library(id).is_some();
        self.withheld.extend((!is_at_hand).then(|| id.clone()));
        is_at_hand
    }

    /// Takes in what was withheld after all, since a kernel may need it. Returns whether there was any.
    pub(crate) fn stop_withholding(&mut self, withheld: Withheld) -> Result<bool> {
        let crates = self.needed.len();
        let has_more = match withheld {
            Withheld::Bodies => self.callees.take().is_some(),
            Withheld::Crates => {
                std::mem::take(&mut self.withheld).iter().for_each(|id| self.need(id));
                self.needed.len() > crates
            }
        };
        if has_more {
            self.trees.values_mut().for_each(Tree::forget_failures);
            self.keep_named()?;
        }
        Ok(has_more)
    }

    pub(crate) fn want(&mut self, name: &str) {
        self.named.insert(name.into());
    }

    /// Decides what to keep.
    pub(crate) fn reach(&mut self) -> Result<()> {
        self.keep_named()?;
        self.has_all_crates = true;
        self.keep_named()
    }

    /// Keeps parts until kept code names nothing new.
    fn keep_named(&mut self) -> Result<()> {
        loop {
            let progress = |slicer: &Self| {
                let unseen = slicer.callees.as_ref().map(Callees::count_unseen);
                (
                    slicer.named.len(),
                    slicer.called.len(),
                    slicer.needed.len(),
                    slicer.trees.len(),
                    unseen,
                )
            };
            let before = progress(self);
            for id in self.trees.keys().cloned().collect::<Vec<_>>() {
                let Some(mut tree) = self.trees.remove(&id) else { continue };
                for part in 0..tree.parts.len() {
                    if matches!(tree.parts[part].state, State::Unreached)
                        && self.keeps(&id, &tree, part)?
                        && !self.withholds(&id, &tree, part)
                    {
                        if is_launcher(&tree, part) {
                            tree.parts[part].state = State::Failed(nested_launch());
                        } else {
                            tree.parts[part].state = State::Kept;
                            self.follow(&id, &tree, part)?;
                        }
                    }
                }
                self.trees.insert(id, tree);
            }
            if progress(self) == before && !self.need_globs_with_used_names()? {
                return Ok(());
            }
        }
    }

    /// Without its glob a name may still compile, with another meaning: a constant in a pattern
    /// becomes a variable. So a glob stays out only if it has no name that kernels use. Returns
    /// whether another crate is needed.
    fn need_globs_with_used_names(&mut self) -> Result<bool> {
        let crates = self.needed.len();
        if self.has_all_crates && self.callees.is_some() {
            return Ok(false);
        }
        for (id, module) in self.globs.clone() {
            let traits = self.callees.iter().flat_map(Callees::types_and_traits);
            let names: BTreeSet<&str> =
                self.named.iter().map(String::as_str).chain(traits).collect();
            let is_used = match self.units.metadata(&id) {
                _ if self.needed.contains(&id) => continue,
                Some(library) => Glob { library: &library, module: &module }
                    .has_any(names.into_iter(), self.host)?,
                None => true,
            };
            if is_used {
                self.need(&id);
            }
        }
        Ok(self.needed.len() > crates)
    }

    /// Whether the part is, for now or for good, left out with a function that no kernel calls.
    fn withholds(&self, unit: &UnitId, tree: &Tree, id: PartId) -> bool {
        let (Some(callees), part) = (&self.callees, &tree.parts[id]) else { return false };
        let function = match (&part.role, part.parent) {
            (Role::Body, Some(function)) if !has_opaque_result(tree, function) => function,
            _ if part.kind() == Some(ItemKind::Function) && !self.has_all_crates => id,
            _ => return false,
        };
        !callees.may_include(unit, tree, function, is_in_trait(tree, function), &self.types)
    }

    fn is_used(&self, name: &str) -> bool {
        self.named.contains(name) || self.called.contains(name)
    }

    fn keeps(&mut self, unit: &UnitId, tree: &Tree, id: PartId) -> Result<bool> {
        let part = &tree.parts[id];
        let Some(parent_id) = part.parent else { return Ok(true) };
        let parent = &tree.parts[parent_id];
        let file = &tree.files[part.file];
        match &part.role {
            Role::Body => Ok(parent.is_kept() && !launches(tree.tokens(id))),
            Role::Include => Ok(true),
            Role::Derive if parent.is_kept() => {
                let first =
                    tree.tokens(id).iter().find(|token| token.is_ident()).map_or("", Token::name);
                let source = self.source(unit, first)?;
                Ok(self.is_at_hand(&source))
            }
            Role::Import { path, .. } => self.keeps_import(unit, part.name(), path),
            Role::Item { item, name } => {
                let in_trait = is_in_trait(tree, id);
                if is_launcher(tree, id) && !self.is_used(name) {
                    return Ok(false);
                }
                match parent.kind() {
                    _ if part.in_macro => Ok(parent.is_kept()),
                    Some(ItemKind::Impl | ItemKind::Trait) if parent.is_kept() => {
                        // Only a trait that is sliced too can do without some of its methods.
                        let is_fixed = implemented(tree, parent_id).is_some_and(|owner| {
                            !self.trait_members.contains(&(owner.into(), name.clone()))
                        });
                        let is_required = in_trait && (is_fixed || item.kind != ItemKind::Function);
                        Ok(is_required
                            || name == "__run"
                            || item.kind == ItemKind::MacroCall
                            || self.is_used(name))
                    }
                    Some(ItemKind::Impl | ItemKind::Trait) => Ok(false),
                    _ if matches!(parent.role, Role::Body | Role::Block)
                        && parent.is_kept()
                        && !file.is_generated =>
                    {
                        Ok(true)
                    }
                    _ if matches!(parent.role, Role::File) && file.is_generated => Ok(true),
                    _ => self.keeps_item(unit, tree, id, item, name),
                }
            }
            _ => Ok(parent.is_kept()),
        }
    }

    fn keeps_item(
        &mut self,
        unit: &UnitId,
        tree: &Tree,
        id: PartId,
        item: &Item,
        name: &str,
    ) -> Result<bool> {
        let part = &tree.parts[id];
        let tokens = &tree.files[part.file].tokens;
        let has_used_member = |slicer: &Self| {
            part.children.iter().any(|&child| {
                let member = &tree.parts[child];
                member.kind() == Some(ItemKind::MacroCall) || slicer.is_used(member.name())
            })
        };
        Ok(match item.kind {
            ItemKind::Module | ItemKind::Use => true,
            // Every crate here gets its own.
            ItemKind::ExternCrate if name == "std" => false,
            ItemKind::ExternCrate => {
                let source = self.source(unit, tokens[item.keyword + 2].name())?;
                self.named.contains(name)
                    || (item.head > item.range.start && self.is_at_hand(&source))
            }
            ItemKind::Trait => self.named.contains(name) || has_used_member(self),
            ItemKind::ExternBlock => {
                defined_names(tree.tokens(id)).any(|name| self.named.contains(name))
            }
            // Any may define a name or an impl. The guess only decides which can ask for a crate.
            ItemKind::MacroCall => self.has_all_crates || self.may_define_used_name(tree, id, name),
            _ if tree.files[part.file].is_generated && (name == "_" || name.starts_with("__")) => {
                true
            }
            ItemKind::Constant if name == "_" => false,
            ItemKind::Impl if tree.tokens(id).iter().any(|token| token.is("__run")) => true,
            ItemKind::Impl => {
                let open = item.body.unwrap_or(item.range.end);
                let end =
                    top_level(tokens, item.keyword..open).find(|&index| tokens[index].is("where"));
                let header = &tokens[item.keyword..end.unwrap_or(open)];
                let is_wanted =
                    |name: &str| !self.types.contains(name) || self.named.contains(name);
                let is_reached = header.iter().all(|token| is_wanted(token.name()))
                    && match implemented(tree, id) {
                        Some(name) => !self.traits.contains(name) || self.named.contains(name),
                        None => has_used_member(self),
                    };
                let mut at_hand = is_reached;
                for pair in header
                    .windows(2)
                    .filter(|pair| is_reached && pair[1].is_ident() && !pair[0].is(":"))
                {
                    let source = self.source(unit, pair[1].name())?;
                    at_hand &= self.is_at_hand(&source);
                }
                at_hand
            }
            _ => self.named.contains(name),
        })
    }

    /// A guess at what a macro call defines, from its input and from the macro's definition.
    fn may_define_used_name(&self, tree: &Tree, call: PartId, name: &str) -> bool {
        let input = &tree.tokens(call)[2..];
        let is_definition = |&id: &PartId| {
            tree.parts[id].kind() == Some(ItemKind::MacroRules) && tree.parts[id].name() == name
        };
        let definitions: Vec<_> =
            (0..tree.parts.len()).filter(is_definition).map(|id| tree.tokens(id)).collect();
        // `paste!` joins names, which cannot be guessed.
        let pastes =
            |tokens: &[Token]| tokens.windows(2).any(|pair| pair[0].is("[") && pair[1].is("<"));
        let mut in_input = defined_names(input).peekable();
        let has_items = in_input.peek().is_some();
        in_input.any(|name| self.is_used(name))
            || (!has_items
                && input.iter().any(|token| token.is_ident() && self.is_used(token.name())))
            || pastes(input)
            || definitions.iter().any(|tokens| {
                pastes(tokens) || defined_names(tokens).any(|name| self.is_used(name))
            })
    }

    fn keeps_import(&mut self, unit: &UnitId, binding: &str, path: &[String]) -> Result<bool> {
        let original = path.last().map_or("", String::as_str);
        let source = match self.source(unit, first_segment(path))? {
            // It may be a re-export.
            Source::Sliced => self
                .imported
                .get(&(unit.clone(), original.into()))
                .cloned()
                .unwrap_or(Source::Sliced),
            source => source,
        };
        if original == "*" {
            let steps: Vec<_> =
                path.iter().filter(|step| !step.is_empty() && *step != "*").cloned().collect();
            return Ok(match &source {
                Source::Whole(id)
                    if self.units.dependency(unit, first_segment(path)) == Some(id) =>
                {
                    self.globs.insert((id.clone(), steps[1..].into()));
                    self.is_at_hand(&source)
                }
                _ => true,
            });
        }
        if binding != "_" && self.named.contains(binding) {
            let is_enum = |step: &String| {
                step.starts_with(char::is_uppercase) && self.sikl_names.contains(step)
            };
            return Ok(source != Source::Sikl
                || path.iter().any(is_enum)
                || original == "self"
                || path.len() == 1
                || self.sikl_names.contains(original));
        }
        // Nothing names a trait whose methods are called.
        let may_be_trait =
            original.starts_with(char::is_uppercase) && original.contains(char::is_lowercase);
        Ok(match source {
            Source::Sliced => self.traits.contains(original) && self.named.contains(original),
            Source::Standard => {
                let is_hosts = |step: &String| {
                    OS_MODULES.iter().chain(MIXED_MODULES).any(|module| step == module)
                };
                may_be_trait && !path.iter().any(is_hosts)
            }
            Source::Sikl => may_be_trait && self.sikl_names.contains(original),
            Source::Whole(_) => may_be_trait && self.is_at_hand(&source),
        })
    }

    /// Notes the names that a kept part mentions outside its children.
    fn follow(&mut self, unit: &UnitId, tree: &Tree, id: PartId) -> Result<()> {
        let part = &tree.parts[id];
        if let Some(callees) = &mut self.callees {
            callees.follow(unit, tree, id);
        }
        match &part.role {
            Role::Import { path, .. } => {
                self.named.extend(path.iter().map(|step| step.trim_start_matches("r#").into()));
                return self.follow_crate(unit, first_segment(path));
            }
            Role::Replaced(_) | Role::Include => return Ok(()),
            Role::Item { item, name } => match item.kind {
                ItemKind::Use if !part.in_macro => return Ok(()),
                ItemKind::ExternCrate => {
                    self.follow_crate(unit, tree.files[part.file].tokens[item.keyword + 2].name())?
                }
                ItemKind::Trait => self.want(name),
                _ => {}
            },
            _ => {}
        }
        let tokens = &tree.files[part.file].tokens;
        let children = part
            .children
            .iter()
            .map(|&child| &tree.parts[child])
            .filter(|child| child.file == part.file);
        let mut children = children.map(|child| child.tokens.clone()).peekable();
        let text = |index: usize| tokens.get(index).map_or("", |token| token.text.as_str());
        let mut index = part.tokens.start;
        while index < part.tokens.end {
            if let Some(child) = children.next_if(|child| child.start <= index) {
                index = index.max(child.end);
                continue;
            }
            let (token, before, before_that) =
                (&tokens[index], text(index.wrapping_sub(1)), text(index.wrapping_sub(2)));
            index += 1;
            if !token.is_ident() {
                // A format string may name a constant.
                let placeholders =
                    token.text.split('{').skip(1).filter_map(|rest| rest.split(['}', ':']).next());
                self.named.extend(
                    placeholders
                        .filter(|name| name.starts_with(char::is_uppercase))
                        .map(String::from),
                );
            } else if token.is("__private") {
                while text(index) == ":" {
                    index += 3;
                }
            } else if before == "." && before_that != "." {
                self.called.extend(matches!(text(index), "(" | ":").then(|| token.name().into()));
            } else if !matches!(before, "fn" | "mod" | "'") {
                self.want(token.name());
                let starts_path = text(index) == ":" && text(index + 1) == ":";
                if starts_path
                    && !(before_that == ":"
                        && index >= 4
                        && tokens[index - 4].is_ident()
                        && tokens[index - 4].at.line == token.at.line
                        && !is_keyword(text(index - 4)))
                {
                    self.follow_crate(unit, token.name())?;
                }
            }
        }
        Ok(())
    }

    fn follow_crate(&mut self, from: &UnitId, name: &str) -> Result<()> {
        match self.crate_named(from, name)? {
            Some(source) if self.has_all_crates && self.callees.is_some() => {
                _ = self.is_at_hand(&source)
            }
            Some(Source::Whole(id)) => self.need(&id),
            _ => {}
        }
        Ok(())
    }
}
