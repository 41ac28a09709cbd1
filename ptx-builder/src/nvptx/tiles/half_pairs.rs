//! Rounds two `f32`s to 16 bits in one instruction, where their results make one word. For `bf16` that
//! is also a faster kind of instruction.

use std::collections::{BTreeMap, HashMap};

use crate::llvm::{Builder, Module, Value, opcode};
use crate::model::Architecture;
use crate::nvptx::halves::INSTRUCTION_PREFIX;

/// This follows the last pass.
pub(crate) fn narrow_in_pairs(module: &Module<'_>, architecture: Architecture) {
    if architecture >= Architecture::SM_80 {
        ["f16", "bf16"].into_iter().for_each(|half| pair(module, half));
    }
}

fn pair(module: &Module<'_>, half: &str) {
    let Some(narrow) = module.function(&format!("{INSTRUCTION_PREFIX}narrow.{half}")) else {
        return;
    };
    let widened = |word: Value| {
        let narrowed = *word.is(opcode::ZERO_EXTEND).then(|| word.operands())?.first()?;
        (narrowed.is_instruction() && narrowed.callee() == Some(narrow)).then_some(narrowed)
    };
    let shifted = |word: Value| match word.is(opcode::SHIFT_LEFT).then(|| word.operands())?[..] {
        [value, bits] if bits.constant() == Some(16) => widened(value),
        _ => None,
    };
    let instructions = module.instructions();
    let order: HashMap<Value, usize> = instructions.iter().copied().zip(0..).collect();
    let mut pairs = BTreeMap::new();
    for &word in instructions.iter().filter(|it| it.is(opcode::OR) && it.ty().width() == Some(32)) {
        let (first, second) = (word.operands()[0], word.operands()[1]);
        let halves = shifted(first).zip(widened(second)).or(shifted(second).zip(widened(first)));
        let Some((high, low)) = halves.filter(|(high, low)| high.block() == low.block()) else {
            continue;
        };
        word.replace_by(*pairs.entry((order[&high], order[&low])).or_insert_with(|| {
            let (text, floats) = (
                format!("cvt.rn.{half}x2.f32 $0, $1, $2;"),
                [high, low].map(|it| it.operands()[0]),
            );
            let later = instructions[order[&high].max(order[&low])];
            Builder::before(later).pure_assembly(word.ty(), &text, "=r,f,f", &floats)
        }));
    }
    // Another branch takes a half out of the word, so that the floats need not be kept for it.
    for ((high, low), pair) in pairs {
        for (single, shift) in [(instructions[high], 16), (instructions[low], 0)] {
            for user in single
                .users()
                .into_iter()
                .filter(|it| !it.is(opcode::PHI) && it.block() != single.block())
            {
                let builder = Builder::before(user);
                let moved = builder.binary(opcode::SHIFT_RIGHT, pair, pair.ty().integer(shift));
                let half = builder.cast(opcode::TRUNCATE, moved, single.ty());
                let places =
                    user.operands().into_iter().enumerate().filter(|(_, it)| *it == single);
                places.for_each(|(at, _)| user.set_operand(at, half));
            }
        }
    }
}
