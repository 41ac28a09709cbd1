//! Kernels of integer and float arithmetic, with branches, loops, structs and enums.

use fastrand::Rng;

const INTEGERS: [&str; 7] = ["u8", "i8", "u16", "i32", "u32", "i64", "u64"];
const FLOATS: [&str; 2] = ["f32", "f64"];

struct Generator {
    random: Rng,
    /// The variables in scope, with their types.
    variables: Vec<(String, &'static str)>,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn any_type(&mut self) -> &'static str {
        if self.random.u8(..3) == 0 { self.pick(&FLOATS) } else { self.pick(&INTEGERS) }
    }

    fn variable(&mut self) -> (String, &'static str) {
        self.variables[self.random.usize(..self.variables.len())].clone()
    }

    fn condition(&mut self, depth: u32) -> String {
        let (ty, comparison) = (self.any_type(), self.pick(&["<", "<=", "==", "!=", ">"]));
        format!("({} {comparison} {})", self.value(ty, depth), self.value(ty, depth))
    }

    /// An expression that cannot panic, and whose value does not depend on a NaN's bits or a zero's sign.
    fn value(&mut self, ty: &'static str, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return match self.random.u8(..4) {
                0 if FLOATS.contains(&ty) => format!("({:?}_{ty})", self.random.f32() * 8.0 - 4.0),
                0 => format!("({}_u64 as {ty})", self.random.u64(..) >> self.random.u32(..64)),
                _ => format!("({} as {ty})", self.variable().0),
            };
        };
        let (a, b) = (self.value(ty, depth), self.value(ty, depth / 2));
        match self.random.u8(..10) {
            0 => format!("(if {} {{ {a} }} else {{ {b} }})", self.condition(depth / 2)),
            1 => {
                format!("Pair {{ tag: {}, first: {a}, second: {b} }}.chosen()", self.value("u8", 0))
            }
            2 => {
                format!("[{a}, {b}, {}][{} as usize % 3]", self.value(ty, 0), self.value("u16", 0))
            }
            3 => {
                let shape = format!(
                    "Shape::of({}, {})",
                    self.value("u64", depth / 2),
                    self.value("f32", 0)
                );
                format!(
                    "(match {shape} {{ Shape::Empty => {a}, Shape::Whole(n) => n as {ty}, Shape::Real {{ x, .. }} if x > 1.0 => x as {ty}, _ => {b} }})"
                )
            }
            4 => {
                let other = self.any_type();
                format!("({} as {ty})", self.value(other, depth))
            }
            _ => self
                .pick(if FLOATS.contains(&ty) { FLOAT_FORMS } else { INTEGER_FORMS })
                .replace('T', ty)
                .replace('A', "\0")
                .replace('B', &b)
                .replace('\0', &a),
        }
    }

    fn block(&mut self, depth: u32) -> String {
        let scope = self.variables.len();
        let statements: String = (0..self.random.u8(2..5)).map(|_| self.statement(depth)).collect();
        let results: String = self
            .variables
            .drain(scope..)
            .map(|(name, _)| format!("digest = {name}.mixed_into(digest);"))
            .collect();
        format!("{{\n{statements}{results}\n}}")
    }

    fn statement(&mut self, depth: u32) -> String {
        match self.random.u8(..if depth == 0 { 2 } else { 5 }) {
            0 => {
                let (name, ty) = (format!("v{}", self.variables.len()), self.any_type());
                let statement = format!("let mut {name} = {};\n", self.value(ty, 2));
                self.variables.push((name, ty));
                statement
            }
            1 => {
                let (name, ty) = self.variable();
                format!("{name} = {};\n", self.value(ty, 3))
            }
            2 => format!(
                "if {} {} else {}\n",
                self.condition(1),
                self.block(depth - 1),
                self.block(0)
            ),
            3 => format!(
                "for step in 0..{} % 7 {{ digest ^= step as u64; {} }}\n",
                self.value("u8", 0),
                self.block(depth - 1)
            ),
            _ => {
                let exit = self.pick(&["break", "continue"]);
                format!(
                    "for _ in (1..=9).step_by(2) {{ if {} {{ {exit} }} {} }}\n",
                    self.condition(1),
                    self.block(depth - 1)
                )
            }
        }
    }
}

/// `A` and `B` are the operands, and `T` their type.
const INTEGER_FORMS: &[&str] = &[
    "A.wrapping_add(B)",
    "A.wrapping_sub(B)",
    "A.wrapping_mul(B)",
    "A.saturating_add(B)",
    "A.saturating_mul(B)",
    "A.checked_div(B).unwrap_or(1)",
    "A.checked_rem_euclid(B).unwrap_or(2)",
    "(A ^ !B)",
    "(A & B)",
    "A.max(B)",
    "A.rotate_left(B as u32)",
    "A.wrapping_shr(B as u32)",
    "(A.abs_diff(B) as T)",
    "(A.leading_zeros() as T | B.swap_bytes())",
];
const FLOAT_FORMS: &[&str] = &[
    "(A + B)",
    "(A - B)",
    "(A * B)",
    "(A / B)",
    "(A * B + 0.1)",
    "(A.abs().sqrt() - B)",
    "A.mul_add(B, 1.5)",
    "(A.floor() * B.round())",
];

/// The kernel's items, among them `check_{seed}`.
pub(crate) fn kernel(seed: u64) -> String {
    let variables = [("a", "u64"), ("b", "i32"), ("x", "f32"), ("y", "f64")];
    let variables = variables.map(|(name, ty)| (name.into(), ty)).into();
    let body = Generator { random: Rng::with_seed(seed), variables }.block(2);
    format!(
        "fn compute_{seed}((mut a, mut b, mut x, mut y): Inputs) -> u64 {{\nlet mut digest = 0;\n{body}\n\
         a.mixed_into(b.mixed_into(x.mixed_into(y.mixed_into(digest))))\n}}\n\
         #[kernel(float = \"strict\")]\nfn check_{seed}(gpu: &mut Gpu) -> anyhow::Result<()> {{\n\
         compare(gpu, compute_{seed}, |q, inputs, out| q.parallel_for(out.len(), |i| out[i] = compute_{seed}(inputs[i])))\n}}\n"
    )
}
