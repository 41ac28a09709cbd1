//! Follows a group's threads through the blocks of some PTX.
//!
//! What it finds holds only if it sees every way into a block. So nothing is known at a label that any
//! other statement than a plain jump names, and nothing at all if a jump has no one label.

use std::collections::{BTreeSet, HashMap};

use super::known::Known;
use super::statement::{parse, registers, written};

/// How the labels start that only debug information names.
const MARKS: [&str; 2] = ["$L__tmp", "$L__func_"];

pub(super) enum Statement<'ptx> {
    /// Of a function, or of a block that a table or the user's assembly names.
    Start(Option<&'ptx str>),
    Label(&'ptx str),
    /// To a label, or out of the function.
    Jump {
        guard: Option<(&'ptx str, bool)>,
        to: Option<&'ptx str>,
    },
    Plain(&'ptx str),
    /// Part of the user's assembly, which may have scopes and labels of its own.
    Opaque(&'ptx str),
}

/// One for each line.
pub(super) fn statements<'ptx>(lines: &[&'ptx str]) -> Vec<Statement<'ptx>> {
    let code = |line: &'ptx str| line.split("//").next().unwrap_or(line).trim();
    let (mut all, mut named) = (Vec::new(), BTreeSet::new());
    let mut assembly = None;
    for (place, &line) in lines.iter().enumerate() {
        if line.contains("// begin inline asm") {
            assembly =
                Some(lines.get(place + 2).is_some_and(|it| it.contains("// end inline asm")));
        } else if line.contains("// end inline asm") {
            assembly = None;
        }
        let code = code(line);
        let (guard, rest) = match code.strip_prefix('@').and_then(|rest| rest.split_once(' ')) {
            Some((guard, rest)) => {
                (Some((guard.trim_start_matches('!'), !guard.starts_with('!'))), rest)
            }
            None => (None, code),
        };
        let words: Vec<&str> = rest.trim_end_matches([';', ',']).split_whitespace().collect();
        let statement = match (assembly, &words[..]) {
            (Some(true), _) if code.matches(';').count() == 1 => Statement::Plain(code),
            (Some(_), _) => Statement::Opaque(line),
            (_, ["bra" | "bra.uni", to]) => Statement::Jump { guard, to: Some(to) },
            (_, ["ret" | "exit"]) => Statement::Jump { guard, to: None },
            (_, [label])
                if label.ends_with(':') && !MARKS.iter().any(|it| label.starts_with(it)) =>
            {
                Statement::Label(label.trim_end_matches(':'))
            }
            _ if words.iter().any(|word| [".entry", ".func"].contains(word)) => {
                Statement::Start(None)
            }
            _ => Statement::Plain(code),
        };
        if matches!(statement, Statement::Plain(_) | Statement::Opaque(_)) {
            named.extend(code.split([',', ';', ' ', '\t']).filter(|it| it.starts_with('$')));
        }
        all.push(statement);
    }
    for statement in &mut all {
        if let Statement::Label(name) = *statement
            && named.contains(name)
        {
            *statement = Statement::Start(Some(name));
        }
    }
    all
}

/// Takes in a statement that is no jump.
pub(super) fn run<'ptx>(statement: &Statement<'ptx>, place: usize, known: &mut Known<'ptx>) {
    match *statement {
        Statement::Opaque(line) => registers(line).for_each(|it| known.forget(it)),
        // A store's first operand is its address.
        Statement::Plain(code) if code.starts_with("st.") && code.matches(';').count() == 1 => {}
        Statement::Plain(code) => {
            let simple = parse(code).filter(|it| registers(it.1).eq([it.1]) && !it.2.contains(';'));
            if !simple.is_some_and(|parts| known.assign(place, parts)) {
                code.split(';').flat_map(written).for_each(|it| known.forget(it));
            }
        }
        _ => {}
    }
}

/// What is known at the start of each block that a thread may reach, by its place.
pub(super) fn follow<'ptx>(
    statements: &[Statement<'ptx>],
    anywhere: &Known<'ptx>,
) -> Option<HashMap<usize, Known<'ptx>>> {
    let (mut labels, mut starts) = (HashMap::new(), HashMap::from([(0, anywhere.clone())]));
    for (place, statement) in statements.iter().enumerate() {
        if let Statement::Start(_) = statement {
            starts.insert(place, anywhere.clone());
        }
        if let Statement::Start(Some(name)) | Statement::Label(name) = *statement
            && labels.insert(name, place).is_some()
        {
            return None;
        }
    }
    // The earliest is taken first, so a loop has settled before what follows it is looked at.
    let mut waiting: BTreeSet<usize> = starts.keys().copied().collect();
    while let Some(start) = waiting.pop_first() {
        let mut known = starts[&start].clone();
        let mut arrive = |place: usize, known: Known<'ptx>| {
            let has_changed = starts.get_mut(&place).map(|old| old.meet(&known));
            starts.entry(place).or_insert(known);
            waiting.extend(has_changed.unwrap_or(true).then_some(place));
        };
        for (place, statement) in statements.iter().enumerate().skip(start) {
            match *statement {
                Statement::Start(_) if place > start => break,
                Statement::Label(_) if place > start => {
                    arrive(place, known);
                    break;
                }
                Statement::Jump { guard, to } => {
                    let side = |is_taken: bool| match guard {
                        Some((predicate, truth)) => {
                            known.clone().given(predicate, truth == is_taken)
                        }
                        None => is_taken.then(|| known.clone()),
                    };
                    if let Some((to, known)) = to.zip(side(true)) {
                        arrive(*labels.get(to)?, known);
                    }
                    side(false).into_iter().for_each(|known| arrive(place + 1, known));
                    break;
                }
                _ => run(statement, place, &mut known),
            }
        }
    }
    Some(starts)
}
