//! Kernels that fold the elements at random indices into each work-item's own.

use fastrand::Rng;

use crate::forms::{ACCESSES, CONDITIONS, COUNTS, LOOPS, ODD_INDICES, PLAIN_INDICES, SHORT_COUNTS};

#[derive(Clone, Copy)]
pub(crate) enum Family {
    /// With no loop, so that most get the wide variant.
    Straight,
    /// The outer loops take the forms in turn.
    Loops { form: usize },
}

/// Each with the number of them that a wide thread runs.
const ELEMENTS: [(&str, usize); 6] =
    [("u8", 16), ("u16", 8), ("u32", 4), ("u64", 2), ("[u8; 3]", 16), ("[u32; 3]", 4)];

struct Generator {
    random: Rng,
    /// The coordinates, and then the counters of the loops around.
    positions: Vec<String>,
    loops: usize,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn position(&mut self) -> String {
        self.positions[self.random.usize(..self.positions.len())].clone()
    }

    /// It depends on the innermost counter.
    fn index(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.positions[self.positions.len() - 1].clone();
        };
        let forms = if self.random.bool() { PLAIN_INDICES } else { ODD_INDICES };
        self.filled_in(forms, depth)
    }

    fn filled_in(&mut self, forms: &[&str], depth: u32) -> String {
        let simple = match self.random.u8(..4) {
            0 => self.pick(&["few", "shift", "2usize"]).into(),
            _ => self.position(),
        };
        self.pick(forms).replace("$a", &self.index(depth)).replace("$b", &simple)
    }

    fn access(&mut self) -> String {
        let depth = self.pick(&[0, 1, 1, 1, 2, 2, 3]);
        format!("sum = sum.rotate_left(5) ^ {};\n", self.filled_in(ACCESSES, depth))
    }

    fn any_loop(&mut self, counts: &[&str]) -> String {
        let form = self.pick(LOOPS);
        self.repetition(form, false, counts)
    }

    fn repetition(&mut self, form: &str, is_nest: bool, counts: &[&str]) -> String {
        let counter = format!("k{}", self.loops);
        let (start, count) = (self.position(), self.pick(counts));
        self.loops += 1;
        self.positions.push(counter.clone());
        let mut body = String::from("\n");
        if self.random.u8(..6) == 0 {
            // Only a `for` takes its step before the next turn.
            let exit =
                if form.starts_with("for") && self.random.bool() { "continue" } else { "break" };
            let depth = self.random.u32(..2);
            body += &format!("if {} {{ {exit}; }}\n", self.filled_in(CONDITIONS, depth));
        }
        body += &if is_nest { self.any_loop(SHORT_COUNTS) } else { self.access() };
        if self.random.u8(..4) == 0 {
            body += &self.access();
        }
        self.positions.pop();
        let form = form.replace("$n", count).replace("$s", &start).replace("$k", &counter);
        form.replace("$body", &body) + "\n"
    }
}

/// The kernel's items, among them `check_{seed}`.
pub(crate) fn kernel(seed: u64, family: Family) -> String {
    let mut random = Rng::with_seed(seed);
    let dimensions = [1, 1, 1, 2, 2, 3][random.usize(..6)];
    let mut positions: Vec<_> = (0..dimensions).map(|d| format!("i[{d}]")).collect();
    if dimensions > 1 {
        positions.push(format!("(i[{}] * width + i[{}])", dimensions - 2, dimensions - 1));
    }
    let mut generator = Generator { random, positions, loops: 0 };

    let (element, lanes, body) = match family {
        Family::Straight => {
            let (element, lanes) = generator.pick(&ELEMENTS);
            (element, lanes, format!("sum ^= own[i].number();\n{}", generator.access()))
        }
        Family::Loops { form } => {
            let is_nest = generator.random.u8(..3) == 0;
            let mut body = generator.repetition(LOOPS[form % LOOPS.len()], is_nest, COUNTS);
            match generator.random.u8(..8) {
                0 => body += &generator.access(),
                1 => body += &generator.any_loop(COUNTS),
                _ => {}
            }
            ("u32", 1, body)
        }
    };
    format!(
        "#[kernel]\nfn kernel_{seed}(q: &Queue, case: Case<'_, {element}, {dimensions}>) -> sikl::Result<Event> {{\n\
         let Case {{ range, numbers, a, plane, own, out, marks, empty }} = case;\n\
         let Numbers {{ few, some, step, width, limit, stride, shift, scale, period }} = numbers;\n\
         let marks = marks.cells();\n\
         q.parallel_for(range, |i| {{\nlet mut sum = 1u32 + empty.len() as u32;\n{body}out[i] = Item::of(sum);\n}})\n}}\n\
         fn check_{seed}(gpu: &mut Gpu) -> anyhow::Result<()> {{\n\
         explore(gpu, &Subject::new(kernel_{seed}), {seed}, {lanes})\n}}\n"
    )
}
