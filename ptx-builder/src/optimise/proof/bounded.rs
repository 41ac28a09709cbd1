//! Guesses which steps a launch bounds.
//!
//! One that data decides would fail most proofs, and take the other checks' removal with it. So a
//! step counts only if there is a reason, and a loop's variable is no reason for itself. A wrong
//! answer costs only speed, since the host still proves whatever is removed.

use sikl_proof::Operation::*;
use sikl_proof::Relation::*;

use super::steps::{Id, Step};

/// A larger constant is a hash's factor, a mask for a type or a sentinel, and no bound.
const LARGEST_BOUND: u64 = 1 << 30;
/// How many steps a loop's variable is followed through.
const DEPTH: usize = 16;

/// Which ends of a step's interval are bounded.
#[derive(Clone, Copy, Default, PartialEq)]
struct Ends {
    low: bool,
    high: bool,
}

impl Ends {
    fn both(are_bounded: bool) -> Self {
        Ends { low: are_bounded, high: are_bounded }
    }
}

/// For each step, whether both of its ends are bounded.
pub(super) fn bounded(steps: &[Step]) -> Vec<bool> {
    let mut guess = Guess { steps, ends: vec![Ends::default(); steps.len()] };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for id in 0..steps.len() {
            let ends = guess.ends_of(id);
            changed |= std::mem::replace(&mut guess.ends[id], ends) != ends;
        }
    }
    (0..steps.len()).map(|id| guess.is_bounded(id)).collect()
}

struct Guess<'a> {
    steps: &'a [Step],
    /// These only ever gain.
    ends: Vec<Ends>,
}

impl Guess<'_> {
    fn is_bounded(&self, id: Id) -> bool {
        self.ends[id] == Ends::both(true)
    }

    fn is_negative(&self, id: Id) -> bool {
        matches!(self.steps[id], Step::Constant(..0))
    }

    /// Whether it is bounded when read as unsigned.
    fn is_cap(&self, id: Id) -> bool {
        self.is_bounded(id) && !self.is_negative(id)
    }

    fn ends_of(&self, id: Id) -> Ends {
        let at = |id: Id| self.ends[id];
        match self.steps[id] {
            Step::Constant(value) => Ends::both(value.unsigned_abs() <= LARGEST_BOUND),
            Step::Parameter(..) | Step::Register(_) => Ends::both(true),
            Step::Any(_) => Ends::both(false),
            Step::Unsigned(_, a) | Step::Truncate(_, a) => Ends::both(self.is_bounded(a)),
            Step::Binary(_, _, a, b) if self.is_bounded(a) && self.is_bounded(b) => {
                Ends::both(true)
            }
            // An open end would wrap round, were the values to move towards it.
            Step::Binary(Add, _, a, b) if self.is_bounded(b) => Ends {
                low: at(a).low && self.is_negative(b),
                high: at(a).high && !self.is_negative(b),
            },
            Step::Binary(Min | And, _, a, b) => Ends::both(self.is_cap(a) || self.is_cap(b)),
            Step::Binary(Remainder, _, _, b) => Ends::both(self.is_cap(b)),
            Step::Binary(ShiftRight | Divide, ..) => Ends { low: true, high: false },
            Step::Binary(SignedMin, _, a, b) => {
                Ends { low: at(a).low && at(b).low, high: at(a).high || at(b).high }
            }
            Step::Binary(SignedMax, _, a, b) => {
                Ends { low: at(a).low || at(b).low, high: at(a).high && at(b).high }
            }
            Step::Binary(..) => Ends::both(false),
            Step::Where(Below | NotAbove, _, _, b) if self.is_cap(b) => Ends::both(true),
            Step::Where(relation, _, a, b) => Ends {
                low: at(a).low || (at(b).low && matches!(relation, Equal | Greater | NotLess)),
                high: at(a).high || (at(b).high && matches!(relation, Equal | Less | NotGreater)),
            },
            Step::Gate(a, gate) if self.is_bounded(gate) => at(a),
            Step::Gate(..) => Ends::both(false),
            Step::Join(a, b) => {
                Ends { low: at(a).low && at(b).low, high: at(a).high && at(b).high }
            }
            // A variable that moves one way, and is stopped there, keeps the other end of its start.
            Step::Loop(_, entry, back) => {
                let Ends { low, high } = at(back);
                Ends {
                    low: at(entry).low && (low || (high && self.moves(back, id, true, DEPTH))),
                    high: at(entry).high && (high || (low && self.moves(back, id, false, DEPTH))),
                }
            }
        }
    }

    /// Whether `id` seems never to be below `variable`, or else never above it.
    fn moves(&self, id: Id, variable: Id, is_upwards: bool, depth: usize) -> bool {
        let moves = |id| depth > 0 && self.moves(id, variable, is_upwards, depth - 1);
        let is_step = |id| self.is_bounded(id) && self.is_negative(id) != is_upwards;
        match self.steps[id] {
            _ if id == variable => true,
            Step::Where(_, _, a, _) => moves(a),
            Step::Join(a, b) => moves(a) && moves(b),
            Step::Binary(Add, _, a, b) => (is_step(b) && moves(a)) || (is_step(a) && moves(b)),
            Step::Binary(
                Subtract | ShiftRight | Divide | SignedDivide | SignedShiftRight,
                _,
                a,
                b,
            ) => !is_upwards && self.is_cap(b) && moves(a),
            _ => false,
        }
    }
}
