//! Leaves out the parts that rustc refuses for the GPU, and remembers why.
//!
//! This cannot change what a kernel computes. A failed body keeps its signature, so calls resolve
//! as before, and other parts fail only where they name something that the GPU lacks.

use std::path::Path;

use super::render::Rendered;
use super::tree::{PartId, Role, State, Tree};
use crate::model::Failure;
use crate::rustc::RustcError;
use crate::source::items::ItemKind;

/// What became of one error.
pub(crate) enum Pruned {
    /// A part was left out.
    Part,
    /// The error is in the generated file of this name, of which nothing can be left out.
    Generated(String, Failure),
    /// Nothing can be left out for it.
    Nothing,
}

impl Tree {
    /// Leaves out the smallest part around each error. `folder` is where `rendered` was written.
    pub(crate) fn prune(
        &mut self,
        rendered: &Rendered,
        folder: &Path,
        errors: &[RustcError],
    ) -> Vec<Pruned> {
        // All targets are chosen first: a second error in a body must not also take its function.
        let targets: Vec<_> =
            errors.iter().map(|error| self.target(rendered, folder, error)).collect();
        let prune = |target: Option<(PartId, Failure)>| {
            let Some((id, failure)) = target else { return Pruned::Nothing };
            let part = &self.parts[id];
            let file = &self.files[part.file];
            let is_vital = part.name() == "_"
                || part.name().starts_with("__")
                || matches!(part.role, Role::File)
                || (matches!(part.role, Role::Body) || part.kind() == Some(ItemKind::Impl))
                    && self
                        .tokens(part.parent.filter(|_| part.kind().is_none()).unwrap_or(id))
                        .iter()
                        .any(|token| token.text.starts_with("__"));
            if file.is_generated && is_vital {
                return Pruned::Generated(
                    file.output.file_name().unwrap_or_default().to_string_lossy().into(),
                    failure,
                );
            }
            if part.is_kept() {
                self.fail(id, failure);
            }
            Pruned::Part
        };
        targets.into_iter().map(prune).collect()
    }

    fn target(
        &self,
        rendered: &Rendered,
        folder: &Path,
        error: &RustcError,
    ) -> Option<(PartId, Failure)> {
        error.places.iter().find_map(|place| {
            let file =
                rendered.files.iter().position(|file| folder.join(&file.output) == place.file)?;
            let (_, innermost) =
                rendered.spans[file].iter().find(|(bytes, _)| bytes.contains(&place.byte))?;
            let can_go = |&id: &PartId| {
                self.parts[id].is_kept()
                    && !matches!(self.parts[id].role, Role::Block | Role::Replaced(_))
            };
            let id = [*innermost].into_iter().chain(self.ancestors(*innermost)).find(can_go)?;
            let part = &self.parts[id];
            // An error in a macro's definition belongs to the call, which is the next place.
            let is_shared = part.kind() == Some(ItemKind::MacroRules)
                || matches!(part.role, Role::File | Role::Include);
            let failure = Failure {
                message: self.explain(&error.message),
                file: rendered.files[file].shown.clone(),
                at: place.at,
            };
            (!is_shared).then_some((id, failure))
        })
    }

    fn fail(&mut self, id: PartId, failure: Failure) {
        let name = self.parts[id].name().to_string();
        let is_constant = self.parts[id].kind() == Some(ItemKind::Constant)
            || name.chars().all(|c| !c.is_lowercase());
        if is_constant && name.contains(char::is_alphabetic) {
            // Without the constant, a pattern that names it would bind a variable and compile.
            for user in 0..self.parts.len() {
                let part = &self.parts[user];
                if matches!(part.role, Role::Body)
                    && part.is_kept()
                    && self.tokens(user).iter().any(|token| token.is(&name))
                {
                    self.parts[user].state = State::Failed(failure.clone());
                }
            }
        }
        self.parts[id].state = State::Failed(failure);
    }

    /// Traces an error about a name that was left out back to why it was.
    fn explain(&self, message: &str) -> String {
        let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        let missing_module = match quoted[..] {
            [module, "std"] => Some(module),
            [path] if message.starts_with("unresolved import") => path.strip_prefix("std::"),
            _ => None,
        };
        if let Some(path) = missing_module {
            return format!("`std::{path}` needs an operating system");
        }
        let cause = |name: &&str| {
            self.parts.iter().filter(|part| part.name() == *name).find_map(|part| {
                match &part.state {
                    State::Failed(failure) => Some(failure.message.clone()),
                    _ => None,
                }
            })
        };
        quoted.first().and_then(cause).unwrap_or_else(|| message.into())
    }

    /// Why each stubbed body is not on the GPU.
    pub(crate) fn stubs(&self) -> impl Iterator<Item = (PartId, Failure)> {
        let bodies =
            self.parts.iter().enumerate().filter(|(_, part)| matches!(part.role, Role::Body));
        bodies
            .filter(|(_, part)| part.parent.is_some_and(|function| self.parts[function].is_kept()))
            .filter_map(|(id, part)| match &part.state {
                State::Kept => None,
                State::Failed(failure) => Some((id, failure.clone())),
                State::Unreached => {
                    let (file, at) = (self.files[part.file].shown.clone(), self.tokens(id)[0].at);
                    Some((
                        id,
                        Failure {
                            message: "a kernel cannot launch another kernel".into(),
                            file,
                            at,
                        },
                    ))
                }
            })
    }

    /// Keeps every part, for a crate that is not sliced.
    pub(crate) fn keep_all(&mut self) {
        self.parts.iter_mut().for_each(|part| part.state = State::Kept);
    }

    /// Forgets all failures, so that the crate can be compiled again with more dependencies.
    pub(crate) fn forget_failures(&mut self) {
        for part in self.parts.iter_mut().filter(|part| matches!(part.state, State::Failed(_))) {
            part.state = State::Kept;
        }
    }
}
