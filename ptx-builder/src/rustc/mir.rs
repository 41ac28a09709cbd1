//! Reads closures' types from rustc's MIR dump, the one output that prints them still generic.

use std::collections::BTreeMap;

use super::printed::split_list;
use crate::model::site::{Signature, captures_variable};

pub(crate) fn signatures<'a>(
    mir: &str,
    sites: impl Iterator<Item = &'a String>,
) -> BTreeMap<String, Signature> {
    let by_variable: BTreeMap<String, &String> =
        sites.map(|id| (captures_variable(id), id)).collect();
    let mut signatures = BTreeMap::new();
    let mut header = "";
    for line in mir.lines() {
        if line.starts_with("fn ") {
            header = line;
        } else if let Some((variable, place)) =
            line.strip_prefix("    debug ").and_then(|rest| rest.split_once(" => "))
            && let Some(&id) = by_variable.get(variable)
            && let Some(signature) = signature(header, place)
        {
            signatures.entry(id.clone()).or_insert(signature);
        }
    }
    signatures
}

/// `header` is like `fn f::{closure#0}(_1: &{closure@..}, _2: A, _3: B) -> R {`. `place` is `_2;` where
/// the captures are an argument, and like `((*_1).0: A);` where a marked closure holds them.
fn signature(header: &str, place: &str) -> Option<Signature> {
    let (_, list) = header.split_once("}(_1: ")?;
    let list = list.strip_suffix(" {")?;
    let balanced = |&(index, _): &(usize, &str)| {
        list[..index].matches('(').count() == list[..index].matches(')').count()
    };
    let (end, arrow) = list.match_indices(") -> ").find(balanced)?;
    let mut parameters = split_list(&list[..end]).into_iter();
    let closure = parameters.next()?.trim_start_matches("&mut ").trim_start_matches('&').into();
    let mut inputs: Vec<String> =
        parameters.filter_map(|parameter| Some(parameter.split_once(": ")?.1.into())).collect();
    let captures = match place.split_once(".0: ") {
        Some((_, held)) => held.strip_suffix(");")?.into(),
        None if !inputs.is_empty() => inputs.remove(0),
        None => return None,
    };
    Some(Signature { closure, captures, inputs, output: list[end + arrow.len()..].into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_takes_its_captures_and_a_marked_closure_holds_them() {
        let header = "fn f::{closure#0}(_1: &{closure@a.rs:1:2: 1:9}, _2: (V<impl Fn(u8) -> u8>, ()), _3: Id<'_, 2>) -> () {";
        let launch = signature(header, "_2;").unwrap();
        assert_eq!(launch.captures, "(V<impl Fn(u8) -> u8>, ())");
        assert_eq!((launch.inputs, launch.output), (vec!["Id<'_, 2>".into()], "()".into()));

        let marked = signature(
            "fn f::{closure#1}(_1: &{closure@a}, _2: T) -> (T, u8) {",
            "((*_1).0: (T, ()));",
        )
        .unwrap();
        assert_eq!(
            (marked.captures, marked.inputs, marked.output),
            ("(T, ())".into(), vec!["T".into()], "(T, u8)".into())
        );
    }
}
