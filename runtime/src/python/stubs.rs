//! A module's type stubs, from the signatures of its functions.

use super::signature::{Function, Overload};

/// What every module has.
const COMMON: &str = include_str!("common.pyi");

pub(super) fn of(functions: &[&Function]) -> String {
    functions.iter().fold(COMMON.into(), |text, function| text + "\n" + &declaration(function))
}

/// The annotations that the overloads have, each once.
fn union(function: &Function, annotation: impl Fn(&Overload) -> String) -> String {
    let mut all: Vec<_> = function.overloads.iter().map(annotation).collect();
    all.sort();
    all.dedup();
    all.join(" | ")
}

fn declaration(function: &Function) -> String {
    let Function { name, doc, parameters, .. } = function;
    let annotations: Vec<_> = (0..parameters.len())
        .map(|index| union(function, |it| (it.wants[index].annotation)()))
        .collect();
    let defaults = annotations.iter().rev().take_while(|it| it.ends_with("| None")).count();
    let mut text = format!("def {name}(\n");
    for (index, (name, annotation)) in parameters.iter().zip(&annotations).enumerate() {
        let default = if index + defaults >= parameters.len() { " = None" } else { "" };
        text += &format!("    {name}: {annotation}{default},\n");
    }
    if parameters.is_empty() {
        text.pop();
    }
    text += &format!(") -> {}:", union(function, |overload| (overload.returns)()));
    text + &body(doc)
}

fn body(doc: &str) -> String {
    let escaped = doc.trim().replace('\\', "\\\\").replace('"', "\\\"");
    let indent = |line: &str| if line.is_empty() { "\n".into() } else { format!("    {line}\n") };
    match escaped.lines().count() {
        0 => " ...\n".into(),
        1 => format!("\n    \"\"\"{escaped}\"\"\"\n"),
        _ => format!("\"\"\"{escaped}\n\"\"\"")
            .lines()
            .map(indent)
            .fold("\n".into(), |all, it| all + &it),
    }
}
