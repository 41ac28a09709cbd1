//! Tells the values that are the same in all of a launch. A wrong answer costs only precision.

use std::collections::HashMap;

use super::meaning::{checked, intrinsic, is_never_poison, register};
use crate::llvm::{Value, opcode};

#[derive(Default)]
pub(super) struct Uniformity(HashMap<Value, bool>);

impl Uniformity {
    pub(super) fn is_uniform(&mut self, value: Value) -> bool {
        if !value.is_instruction() {
            return value.constant().is_some();
        }
        if let Some(&known) = self.0.get(&value) {
            return known;
        }
        let operands = value.operands();
        let mut all = |operands: &[Value]| operands.iter().all(|&value| self.is_uniform(value));
        let is_uniform = match value.opcode() {
            _ if value.ty().integer_bits().is_none() => false,
            opcode::PHI => false,
            opcode::FREEZE if !is_never_poison(operands[0]) => false,
            opcode::EXTRACT => checked(value).is_some_and(|(_, a, b)| all(&[a, b])),
            opcode::LOAD => operands[0].offset_in_params(value.function()).is_some(),
            opcode::CALL => match register(value) {
                Some(register) => register >= 6,
                None => intrinsic(value, false).is_some() && all(&operands[..2]),
            },
            _ => all(&operands),
        };
        self.0.insert(value, is_uniform);
        is_uniform
    }
}
