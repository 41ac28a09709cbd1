//! Proves, before a launch, that none of a kernel's index checks can fail in it.
//!
//! The builder writes down the kernel's index arithmetic as [`Step`]s, and compiles a variant with
//! no checks on it. Here the steps are run on intervals, from the launch's own parameters and grid.
//! If no check can fail for any work-item, the launch takes that variant, and otherwise the checked one.
//!
//! Only Sikl's own packages are meant to use this crate, and its interface changes without notice.

#![doc(hidden)]

mod architecture;
mod form;
mod interval;
mod step;

pub use architecture::Architecture;
pub use form::{Batch, Check, Form, Proof, TileMemory, Variant, parse_switch, switch_line};
use interval::Interval;
pub use step::{Operation, Relation, Step};

/// What must hold for a launch to run without its checks.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    /// Each uses only earlier ones, except for the second operand of a [`Step::Loop`].
    pub steps: &'a [Step],
    /// The steps that must have no value at all: each stands for a check's failure.
    pub failures: &'a [u16],
}

/// What a proof reads of a launch.
pub struct Launch<'a> {
    /// Reads this many bits at this offset of the first parameter.
    pub parameter: &'a dyn Fn(u8, u16) -> i64,
    /// The groups in x, y and z.
    pub grid: [u32; 3],
    /// The threads of each.
    pub block: [u32; 3],
}

impl<'a> Claim<'a> {
    /// Whether no check can fail in `launch`.
    pub fn holds(&self, launch: &Launch<'_>) -> bool {
        self.rules_out(launch).all(|is_ruled_out| is_ruled_out)
    }

    /// For each failure, whether it cannot happen in `launch`.
    pub fn rules_out(&self, launch: &Launch<'_>) -> impl Iterator<Item = bool> + use<'a> {
        const NARROWING_PASSES: usize = 2;
        let mut values = vec![Interval::EMPTY; self.steps.len()];
        // This one has not seen what comes round a loop, so it cannot tell that nothing changes.
        self.pass(launch, &mut values, 0, true);
        if let Some(first) = self.steps.iter().position(|step| matches!(step, Step::Loop(..))) {
            // Loop variables grow by jumps until none changes. Each then holds its value on entry
            // and whatever it leads to, and so by induction its value on every trip.
            while self.pass(launch, &mut values, first, true) {}
            // A step that is worked out from such values covers every trip too, so these passes may
            // take back what the jumps overshot.
            for _ in 0..NARROWING_PASSES {
                self.pass(launch, &mut values, first, false);
            }
        }
        self.failures.iter().map(move |&failure| values[usize::from(failure)].is_empty())
    }

    /// Runs the steps from `first` on. Returns whether a loop's variable changed.
    fn pass(
        &self,
        launch: &Launch<'_>,
        values: &mut [Interval],
        first: usize,
        is_growing: bool,
    ) -> bool {
        let mut changed = false;
        for (index, step) in self.steps.iter().enumerate().skip(first) {
            let at = |id: u16| values[usize::from(id)];
            values[index] = match *step {
                Step::Constant(value) => Interval::exactly(value),
                Step::Any(bits) => Interval::any(bits),
                Step::Parameter(bits, offset) => {
                    Interval::exactly((launch.parameter)(bits, offset))
                }
                Step::Register(register) => {
                    let size = i64::from(
                        [launch.block, launch.grid][usize::from(register / 3 % 2)]
                            [usize::from(register % 3)],
                    );
                    if register < 6 { Interval::below(size) } else { Interval::exactly(size) }
                }
                Step::Binary(operation, bits, a, b) => at(a).apply(operation, at(b), bits),
                Step::Unsigned(bits, a) => at(a).unsigned(bits),
                Step::Truncate(bits, a) => at(a).wrapped(bits),
                Step::Where(relation, bits, a, b) => at(a).narrowed(relation, at(b), bits),
                Step::Gate(_, gate) if at(gate).is_empty() => Interval::EMPTY,
                Step::Gate(a, _) => at(a),
                Step::Join(a, b) => at(a).join(at(b)),
                Step::Loop(bits, entry, back) => {
                    let (old, new) = (values[index], at(entry).join(at(back)));
                    let new = if is_growing { old.grown_to(new, bits) } else { new };
                    changed |= new != old;
                    new
                }
            };
        }
        changed
    }
}

#[cfg(test)]
mod tests {
    use super::Operation::*;
    use super::Relation::*;
    use super::Step::*;
    use super::*;

    /// `for k in first..end { check(k * scale + offset < len) }`, in 8 bits so that it wraps.
    const STEPS: &[Step] = &[
        Parameter(8, 0),
        Parameter(8, 1),
        Parameter(8, 2),
        Parameter(8, 3),
        Parameter(8, 4),
        Constant(1),
        Where(Below, 8, 0, 1),
        Loop(8, 6, 9),
        Binary(Add, 8, 7, 5),
        Where(Below, 8, 8, 1),
        Binary(Multiply, 8, 7, 2),
        Binary(Add, 8, 10, 3),
        Where(NotBelow, 8, 11, 4),
    ];

    fn holds(parameters: [u8; 5]) -> bool {
        let parameter = |_, offset: u16| i64::from(parameters[usize::from(offset)] as i8);
        Claim { steps: STEPS, failures: &[12] }.holds(&Launch {
            parameter: &parameter,
            grid: [1; 3],
            block: [1; 3],
        })
    }

    #[test]
    fn a_loop_is_proven_up_to_its_last_index_and_no_further() {
        assert!(holds([0, 10, 3, 2, 30]));
        assert!(!holds([0, 10, 3, 2, 29]));
        // `k - 1`
        assert!(holds([1, 10, 1, 255, 9]));
        assert!(!holds([0, 10, 1, 255, 9]));
    }

    /// A loop with two ways in, of which the launch takes only the one that skips the header.
    #[test]
    fn a_loop_that_is_entered_in_its_middle_is_followed_to_its_end() {
        let steps = &[
            Constant(0),
            Constant(1),
            Constant(50),
            Where(Below, 8, 1, 0),
            Loop(8, 3, 6),
            Join(0, 4),
            Binary(Add, 8, 5, 1),
            Where(NotBelow, 8, 4, 2),
        ];
        let launch = Launch { parameter: &|_, _| 0, grid: [1; 3], block: [1; 3] };
        assert!(!Claim { steps, failures: &[7] }.holds(&launch));
    }

    #[test]
    fn no_loop_that_fails_first_last_in_the_middle_or_by_wrapping_is_proven() {
        let numbers = [0, 1, 2, 3, 17, 63, 64, 100, 127, 128, 200, 254, 255];
        let mut proven = 0;
        for case in 0..numbers.len().pow(5) {
            let parameters = [0, 1, 2, 3, 4]
                .map(|digit| numbers[case / numbers.len().pow(digit) % numbers.len()]);
            let [first, end, scale, offset, len] = parameters;
            if holds(parameters) {
                assert!(
                    (first..end).all(|k| k.wrapping_mul(scale).wrapping_add(offset) < len),
                    "{parameters:?}"
                );
                proven += usize::from(first < end);
            }
        }
        assert!(proven > 1000, "only {proven}");
    }
}
