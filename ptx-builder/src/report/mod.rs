//! Finds the site and the line that a stage's error is due to.

mod wording;

use std::collections::BTreeMap;

use anyhow::{Error, Result};

use crate::compare;
use crate::compile::{Crates, GeneratedErrors};
use crate::front::probe::HostErrors;
use crate::link::{Aborted, Linked};
use crate::model::site::{Site, Written};
use crate::model::{Failure, Need, Problem, Problems, Withheld};
use crate::rustc::{Ir, Layouts};
use crate::source::generate::{Entry, site_file};

/// Marks errors that may go away if the slicer takes in more.
#[derive(Debug)]
pub(crate) struct Curable(pub(crate) Withheld);

impl std::fmt::Display for Curable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a kernel does not compile for the GPU")
    }
}

/// rustc's words for a write that the macro did not see say nothing of what to do.
pub(crate) fn advise<'a>(error: Error, sites: impl Iterator<Item = &'a Written> + Clone) -> Error {
    let lines = error.downcast_ref::<HostErrors>().into_iter().flat_map(|errors| errors.0.lines());
    let problems: Vec<_> =
        lines.filter_map(|line| Problem::unseen_write(line, sites.clone())).collect();
    if problems.is_empty() { error } else { Problems(problems).into() }
}

pub(crate) struct Blame<'a> {
    pub(crate) sites: &'a BTreeMap<String, Site>,
    pub(crate) entries: &'a [Entry],
    pub(crate) crates: &'a Crates,
}

impl Blame<'_> {
    fn site(&self, entry: usize) -> &Site {
        &self.sites[&self.entries[entry].site]
    }

    /// For an error from compiling the crates.
    pub(crate) fn compiling(&self, error: Error) -> Error {
        let Some(GeneratedErrors(failures)) = error.downcast_ref() else { return error };
        let (mut problems, cures): (Vec<_>, Vec<_>) =
            failures.iter().map(|(file, failure)| self.in_generated_code(file, failure)).unzip();
        // One mistake is often several errors on one line.
        problems.dedup_by_key(|problem| (problem.site.clone(), problem.at.line));
        with_cure(problems, cures)
    }

    fn in_generated_code(&self, file: &str, failure: &Failure) -> (Problem, Option<Withheld>) {
        let (line, message) =
            (failure.place.as_ref().map_or(0, |place| place.at.line), &failure.message);
        let refused = self.refused_crates(message);
        if let Some(index) = self.entries.iter().position(|entry| file.starts_with(&entry.symbol)) {
            let site = self.site(index);
            return match self.entries[index].capture_on_line(line).filter(|_| is_address(message)) {
                Some(capture) => (Problem::host_address(site, capture, message), None),
                None => {
                    let message =
                        format!("this kernel's types do not exist on the GPU: {message}{refused}");
                    (Problem::at_site(site, message), failure.cure)
                }
            };
        }
        let problem = match self.sites.values().find(|site| site_file(site) == file) {
            Some(site) => Problem::in_body(site, failure, &self.crates.map, &refused),
            None => Problem::general(format!("cannot compile a kernel for the GPU: {message}")),
        };
        (problem, failure.cure)
    }

    /// For an error from the link step.
    pub(crate) fn linking(&self, error: Error) -> Error {
        match error.downcast_ref::<Aborted>() {
            Some(Aborted { kernels, reason }) if !kernels.is_empty() => {
                let reason = reason.rsplit("ERROR: ").next().unwrap_or(reason);
                let message = format!(
                    "this kernel uses an operation that cannot be compiled for the GPU: {reason}"
                );
                let problem = |&index: &usize| Problem::at_site(self.site(index), message.clone());
                Problems(kernels.iter().map(problem).collect()).into()
            }
            _ => error,
        }
    }

    /// Fails if a kernel still needs the host, or sees its captures otherwise than the host.
    /// `described` is the LLVM IR with the GPU's layouts.
    pub(crate) fn check(&self, linked: &[Linked], described: &str) -> Result<()> {
        let described = Ir::parse(described);
        let mut layouts = Layouts::new(&described);
        let stub = |symbol: &String| {
            self.crates.built.values().find_map(|built| built.findings.stubs.get(symbol))
        };
        let (mut problems, mut cures) = (Vec::new(), Vec::new());
        for (index, (entry, kernel)) in self.entries.iter().zip(linked).enumerate() {
            let mut difference = None;
            if !entry.whole_layouts.is_empty() {
                let gpu = layouts.argument_at(&entry.describing_function())?;
                let mut hosts = entry.whole_layouts.iter();
                difference = hosts.find_map(|host| compare::layouts::of_captures(host, &gpu));
            }
            if let Some((capture, how)) = difference {
                problems.push(Problem::layout_differs(self.site(index), capture, &how));
            } else if kernel.facts.layout != entry.layout {
                problems.push(Problem::sizes_differ(self.site(index)));
            }
            for refusal in &kernel.refusals {
                let failure =
                    if let Need::Stub(symbol) = &refusal.need { stub(symbol) } else { None };
                let refused = self.refused_crates(failure.map_or("", |failure| &failure.message));
                problems.push(Problem::refused(
                    self.site(index),
                    refusal,
                    failure,
                    &self.crates.map,
                    &refused,
                ));
                cures.push(failure.and_then(|failure| failure.cure));
            }
        }
        if problems.is_empty() { Ok(()) } else { Err(with_cure(problems, cures)) }
    }

    /// Why the crates that `message` names are not on the GPU.
    fn refused_crates(&self, message: &str) -> String {
        let named = self
            .crates
            .refused
            .iter()
            .filter(|(id, _)| message.contains(&format!("`{}", id.crate_name())));
        named
            .map(|(id, why)| {
                format!("\nthe crate `{}` does not build for the GPU: {why}", id.crate_name())
            })
            .collect()
    }
}

fn with_cure(problems: Vec<Problem>, cures: Vec<Option<Withheld>>) -> Error {
    let error = Error::new(Problems(problems));
    match cures.into_iter().flatten().min() {
        Some(cure) => error.context(Curable(cure)),
        None => error,
    }
}

/// Whether an error is the device crate's `HoldsNoAddress`, whose whole message is the type.
fn is_address(message: &str) -> bool {
    !message.contains('`') && (message.starts_with(['&', '*']) || message.contains("fn("))
}
