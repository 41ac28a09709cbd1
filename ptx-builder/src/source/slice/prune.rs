//! Leaves out the parts that rustc refuses for the GPU, and remembers why.
//!
//! A failed body keeps its signature and a failed item its name, so other code means what it did,
//! or fails in turn.

use std::collections::HashSet;
use std::path::Path;

use super::clues::{OS_MODULES, implemented, is_launcher, launches, nested_launch};
use super::poison;
use super::render::{Rendered, RenderedFile};
use super::tree::{PartId, Role, State, Tree};
use crate::model::{Failure, FilePosition, HOST_ONLY_PREFIX, Position, Withheld};
use crate::rustc::RustcError;
use crate::source::items::ItemKind;
use crate::source::tokens::words;

const COPYING_DERIVES: [&str; 2] = ["Clone", "Copy"];
const OTHER_CORE_DERIVES: [&str; 7] =
    ["Debug", "Default", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"];

/// What became of one error.
pub(crate) enum Pruned {
    /// A part was left out.
    Part,
    /// The error is in the generated file of this name, of which nothing can be left out.
    Generated(String, Failure),
    /// Nothing can be left out for it.
    Nothing,
}

/// The part to leave out, which a file that is never cut does not have, the file's name, and why.
type Target = (Option<PartId>, String, Failure);

/// A rendering as rustc was given it.
pub(crate) struct Attempt<'a> {
    pub(crate) rendered: &'a Rendered,
    /// Where it was written.
    pub(crate) folder: &'a Path,
    /// What line information calls each file.
    pub(crate) name: &'a dyn Fn(&RenderedFile) -> String,
}

impl Attempt<'_> {
    fn file_of(&self, path: &Path) -> Option<&RenderedFile> {
        let output = path.strip_prefix(self.folder).ok()?;
        self.rendered.files.iter().find(|file| file.output == output)
    }

    pub(super) fn part_at_position(&self, path: &Path, at: Position) -> Option<PartId> {
        let file = self.file_of(path)?;
        let line: usize =
            file.text.split_inclusive('\n').take(at.line.checked_sub(1)?).map(str::len).sum();
        part_at(file, line + file.text[line..].char_indices().nth(at.column)?.0)
    }

    /// A place in a file of the attempt, under the name that leads back to the user's.
    pub(super) fn as_line_information(&self, place: &FilePosition) -> Option<FilePosition> {
        Some(FilePosition {
            file: (self.name)(self.file_of(Path::new(&place.file))?),
            at: place.at,
        })
    }
}

/// What an error's text shows. A crate may have thousands of errors and of failed parts to match.
struct Shown<'a> {
    error: &'a RustcError,
    words: HashSet<&'a str>,
    quoted: Option<&'a str>,
    has_poison: bool,
}

impl<'a> Shown<'a> {
    fn by(error: &'a RustcError) -> Self {
        let (words, quoted) = (words(&error.rendered).collect(), error.message.split('`').nth(1));
        Shown { error, words, quoted, has_poison: poison::is_shown_in(&error.rendered) }
    }
}

/// The innermost part at a byte.
fn part_at(file: &RenderedFile, byte: usize) -> Option<PartId> {
    file.spans.iter().find(|(bytes, _)| bytes.contains(&byte)).map(|&(_, id)| id)
}

impl Tree {
    /// Leaves out the smallest part around each error.
    pub(crate) fn prune(&mut self, attempt: &Attempt<'_>, errors: &[RustcError]) -> Vec<Pruned> {
        // All targets are chosen first: a second error in a body must not also take its function.
        let targets: Vec<_> = errors.iter().map(|error| self.target(attempt, error)).collect();
        let prune = |(target, error): (Option<Target>, &RustcError)| match target {
            None => Pruned::Nothing,
            // Poison would not be a member of the trait either.
            Some((Some(id), ..)) if error.is_not_in_trait() && !self.is_vital(id) => {
                if self.parts[id].is_kept() {
                    self.parts[id].state = State::Unreached;
                }
                Pruned::Part
            }
            Some((Some(id), file, failure)) => self.fail(id, file, failure),
            Some((None, file, failure)) => Pruned::Generated(file, failure),
        };
        targets.into_iter().zip(errors).map(prune).collect()
    }

    /// `file` is the name of the part's.
    pub(super) fn fail(&mut self, id: PartId, file: String, failure: Failure) -> Pruned {
        if self.is_vital(id) {
            return Pruned::Generated(file, failure);
        }
        // A macro may have given an impl a member for which the trait has one of its own.
        let part = &self.parts[id];
        let is_macro =
            part.kind() == Some(ItemKind::MacroCall) || matches!(part.role, Role::Attribute);
        let id = part
            .parent
            .filter(|&owner| is_macro && implemented(self, owner).is_some())
            .unwrap_or(id);
        if self.parts[id].is_kept() {
            self.parts[id].state = State::Failed(failure);
        }
        Pruned::Part
    }

    fn is_vital(&self, id: PartId) -> bool {
        let part = &self.parts[id];
        let has_generated_name = || {
            let whole = part.parent.filter(|_| part.kind().is_none()).unwrap_or(id);
            self.tokens(whole).iter().any(|token| token.text.starts_with("__"))
        };
        let is_code = matches!(part.role, Role::Body) || part.kind() == Some(ItemKind::Impl);
        self.files[part.file].is_generated
            && (part.name() == "_"
                || part.name().starts_with("__")
                || is_code && has_generated_name())
    }

    fn target(&self, attempt: &Attempt<'_>, error: &RustcError) -> Option<Target> {
        let parts = error
            .places
            .iter()
            .filter_map(|place| part_at(attempt.file_of(&place.file)?, place.bytes.start));
        let parts: Vec<_> = parts.collect();
        error.places.iter().find_map(|place| {
            let file = attempt.file_of(&place.file)?;
            let failure = || {
                let path = file
                    .text
                    .get(..place.bytes.end)
                    .filter(|_| error.is_missing_name())
                    .map(last_path);
                let place = Some(FilePosition { file: (attempt.name)(file), at: place.at });
                Failure { place, ..self.explain(error, path) }
            };
            let name = file.output.file_name()?.to_string_lossy().into_owned();
            if file.shown.is_none() {
                return Some((None, name, failure()));
            }
            let innermost = part_at(file, place.bytes.start)?;
            let can_go = |&id: &PartId| {
                self.parts[id].is_kept()
                    && !matches!(self.parts[id].role, Role::Block | Role::Replaced(_))
            };
            let id = [innermost].into_iter().chain(self.ancestors(innermost)).find(can_go)?;
            let derive = match self.parts[id].role {
                // A derive's code about a field of a tuple has the place of the field's type.
                Role::FieldType { .. } if !error.is_missing_name() => {
                    parts.iter().copied().find(|&id| self.is_optional_derive(id))
                }
                _ if self.parts[id].kind() == Some(ItemKind::Type) => {
                    self.derive_to_blame(id, &parts)
                }
                _ => None,
            };
            let id = derive.unwrap_or(id);
            let part = &self.parts[id];
            // An error in a macro's definition belongs to the call, which is the next place.
            let is_shared = part.kind() == Some(ItemKind::MacroRules)
                || matches!(part.role, Role::File | Role::Include);
            (!is_shared).then(|| (Some(id), name, failure()))
        })
    }

    /// A derive's code has the places of the fields that it is about. So before a whole type goes,
    /// its derives do: the one that the error shows, or else another crate's. Those of `core` fail
    /// only for a stand-in, which can be copied and no more.
    fn derive_to_blame(&self, owner: PartId, among: &[PartId]) -> Option<PartId> {
        let attributes = self.parts[owner].children.iter().map(|&child| &self.parts[child]);
        let derives = attributes.filter(|part| part.is_kept()).flat_map(|part| &part.children);
        let is_kept_derive =
            |&id: &PartId| matches!(self.parts[id].role, Role::Derive) && self.parts[id].is_kept();
        let derives: Vec<_> = derives.copied().filter(is_kept_derive).collect();
        let has_stand_in = self.failed_fields(owner).next().is_some();
        let mut suspects = derives.iter().copied().filter(|&id| self.is_optional_derive(id));
        (derives.iter().copied().find(|id| among.contains(id)))
            .or_else(|| suspects.clone().rfind(|&id| !self.names_one_of(id, &OTHER_CORE_DERIVES)))
            .or_else(|| suspects.next_back().filter(|_| has_stand_in))
    }

    /// Whether the part is a derive that its type can cross to the GPU without.
    fn is_optional_derive(&self, id: PartId) -> bool {
        matches!(self.parts[id].role, Role::Derive) && !self.names_one_of(id, &COPYING_DERIVES)
    }

    fn names_one_of(&self, id: PartId, names: &[&str]) -> bool {
        self.tokens(id).iter().any(|token| names.contains(&token.name()))
    }

    /// Traces an error about a name that was left out back to why it was. `path` is that name as
    /// the source has it.
    fn explain(&self, error: &RustcError, path: Option<Vec<&str>>) -> Failure {
        if let Some(path) = path.and_then(|path| self.in_std(&path)) {
            return Failure::needs_host(format!("`{path}` needs an operating system"), None);
        }
        let shown = &Shown::by(error);
        let causes = self.parts.iter().enumerate().filter_map(|(id, part)| match &part.state {
            State::Failed(failure) => Some((self.link_to(id, shown)?, failure)),
            _ => None,
        });
        // A name that merely stands on the error's line has no words, and is the weakest clue.
        let cause = causes
            .min_by_key(|(link, _)| link.is_empty())
            .map(|(link, failure)| Failure { message: link + &failure.message, ..failure.clone() });
        cause.unwrap_or_else(|| Failure::needs_host(&error.message, Some(Withheld::Crates)))
    }

    /// If the error follows from this part's failure, the words that lead up to its reason.
    fn link_to(&self, id: PartId, shown: &Shown<'_>) -> Option<String> {
        let (part, &Shown { error, quoted, has_poison, .. }) = (&self.parts[id], shown);
        let shows = |text: &&str| shown.words.contains(text);
        match &part.role {
            // rustc knows a field that was left out only by what stands in for its type.
            Role::FieldType { variant, name, .. } => {
                let owner = self.parts[part.parent?].name();
                let field = if variant.is_empty() { name } else { variant };
                shows(&&*format!("{HOST_ONLY_PREFIX}{:016x}", part.label))
                    .then(|| format!("it needs `{owner}::{field}`, and "))
            }
            _ if part.kind() == Some(ItemKind::MacroCall) => {
                let is_given =
                    |name: &&str| error.is_missing_name() && self.names_one_of(id, &[name]);
                let lost = part
                    .lost
                    .iter()
                    .map(|lost| lost.name.as_str())
                    .filter(|_| has_poison)
                    .find(shows);
                let name = lost.or(quoted.filter(is_given))?;
                Some(format!(
                    "`{name}` comes from a call of `{}!` that needs the host: ",
                    part.name()
                ))
            }
            _ if has_poison => shows(&part.name()).then(String::new),
            _ => (Some(part.name()) == quoted).then(String::new),
        }
    }

    /// What to call the part of `std` that a path leads into, directly or through an import.
    fn in_std(&self, path: &[&str]) -> Option<String> {
        let imported = self.parts.iter().find_map(|part| match &part.role {
            Role::Import { path: full, .. } if part.name() == *path.first()? && part.is_kept() => {
                Some(full)
            }
            _ => None,
        });
        let start = imported.filter(|_| path.len() > 1).into_iter().flatten().map(String::as_str);
        let start: Vec<&str> = start.filter(|step| !matches!(*step, "" | "self")).collect();
        let path = if start.is_empty() { path.to_vec() } else { [&start, &path[1..]].concat() };
        match path[..] {
            ["std", module, ..] if OS_MODULES.contains(&module) => Some(format!("std::{module}")),
            ["std", _, ..] => Some(path.join("::")),
            _ => None,
        }
    }

    /// Why each stubbed body is not on the GPU.
    pub(crate) fn stubs(&self) -> impl Iterator<Item = (PartId, Failure)> {
        let unreached = |id| match launches(self.tokens(id)) {
            true => nested_launch(),
            false => Failure::needs_host("no kernel calls it on the host", Some(Withheld::Bodies)),
        };
        let bodies =
            self.parts.iter().enumerate().filter(|(_, part)| matches!(part.role, Role::Body));
        bodies
            .filter(|(_, part)| part.parent.is_some_and(|function| self.parts[function].is_kept()))
            .filter_map(move |(id, part)| match &part.state {
                State::Kept => None,
                State::Failed(failure) => Some((id, failure.clone())),
                State::Unreached => Some((id, unreached(id))),
            })
    }

    /// Keeps every part, for a crate that is not sliced.
    pub(crate) fn keep_all(&mut self) {
        self.parts.iter_mut().for_each(|part| part.state = State::Kept);
    }

    /// Forgets all failures, so that the crate can be compiled again with more dependencies.
    pub(crate) fn forget_failures(&mut self) {
        for id in 0..self.parts.len() {
            if matches!(self.parts[id].state, State::Failed(_)) && !is_launcher(self, id) {
                self.parts[id].state = State::Kept;
                self.parts[id].lost.clear();
            }
        }
    }
}

/// The steps of the path that `text` ends with.
fn last_path(text: &str) -> Vec<&str> {
    let path = text.rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != ':').next();
    path.unwrap_or_default().split(':').filter(|step| !step.is_empty()).collect()
}
