//! Which functions may call which, by name or through a pointer.

use std::collections::{HashMap, HashSet};

use crate::llvm::{Module, Value, opcode};

/// A thread that panics again while this formats its message exits, so it starts no recursion.
const FORMATTED_REPORT: &str = "sikl_report_formatted";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Callee {
    Named(Value),
    /// A call through a pointer, which may reach any function that is pointed at.
    Pointer,
}

/// Each caller's callees, once for each call.
pub(crate) struct CallGraph(HashMap<Callee, Vec<Callee>>);

impl CallGraph {
    pub(crate) fn of(module: &Module<'_>) -> Self {
        let mut functions = module.functions();
        functions.retain(|function| !function.is_declaration());
        let target = |instruction: Value| match instruction.callee() {
            Some(callee) if callee.is_declaration() => None,
            Some(callee) if callee.name().starts_with(FORMATTED_REPORT) => None,
            Some(callee) => Some(Callee::Named(callee)),
            None => is_indirect_call(instruction).then_some(Callee::Pointer),
        };
        let mut graph = HashMap::from([(Callee::Pointer, Vec::new())]);
        for function in functions {
            let caller = Callee::Named(function);
            graph.insert(caller, function.instructions().into_iter().filter_map(target).collect());
            if is_pointed_at(function) {
                graph.entry(Callee::Pointer).or_default().push(caller);
            }
        }
        CallGraph(graph)
    }

    pub(super) fn callees(&self, caller: Callee) -> &[Callee] {
        &self.0[&caller]
    }

    /// `start` and all that it may come to call.
    pub(super) fn reached_from(&self, start: Callee) -> HashSet<Callee> {
        let (mut reached, mut waiting) = (HashSet::new(), vec![start]);
        while let Some(caller) = waiting.pop() {
            if reached.insert(caller) {
                waiting.extend(self.callees(caller));
            }
        }
        reached
    }

    /// The functions that may come to call themselves, by name alone or also `through_pointers`.
    pub(crate) fn recursive(&self, through_pointers: bool) -> HashSet<Value> {
        let mut search =
            Cycles { graph: self, ranks: HashMap::new(), open: Vec::new(), found: HashSet::new() };
        if !through_pointers {
            search.ranks.insert(Callee::Pointer, CLOSED);
        }
        self.0.keys().for_each(|&caller| _ = search.visit(caller));
        search.found
    }
}

/// The rank of a function whose cycles are all known.
const CLOSED: usize = usize::MAX;

/// Tarjan's search for strongly connected components.
struct Cycles<'a> {
    graph: &'a CallGraph,
    /// Each visited function's place in `open`.
    ranks: HashMap<Callee, usize>,
    open: Vec<Callee>,
    found: HashSet<Value>,
}

impl Cycles<'_> {
    /// Returns the lowest rank that `caller` leads back to.
    fn visit(&mut self, caller: Callee) -> usize {
        if let Some(&rank) = self.ranks.get(&caller) {
            return rank;
        }
        let rank = self.open.len();
        self.ranks.insert(caller, rank);
        self.open.push(caller);
        let callees = self.graph.callees(caller).iter();
        let lowest = callees.map(|&callee| self.visit(callee)).min().unwrap_or(CLOSED);
        if lowest < rank {
            return lowest;
        }
        for member in self.open.split_off(rank) {
            self.ranks.insert(member, CLOSED);
            if let Callee::Named(function) = member
                && lowest == rank
            {
                self.found.insert(function);
            }
        }
        CLOSED
    }
}

pub(super) fn is_indirect_call(instruction: Value) -> bool {
    instruction.opcode() == opcode::CALL
        && instruction.callee().is_none()
        && instruction.operands().last().is_some_and(|called| !called.is_assembly())
}

pub(super) fn is_pointed_at(function: Value) -> bool {
    // A function may be passed to itself.
    let only_calls = |user: &Value| {
        user.is_instruction()
            && user.callee() == Some(function)
            && user.operands().into_iter().filter(|&operand| operand == function).count() == 1
    };
    !function.users().iter().all(only_calls)
}
