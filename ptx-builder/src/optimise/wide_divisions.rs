//! Gives a division back the width that LLVM took from it, so that a proof finds its operands.
//!
//! LLVM divides in fewer bits where it knows that both operands fit, and does so again later. A cast
//! that says it loses nothing is poison otherwise, so the wide division has the same result wherever there was one.

use anyhow::Result;

use super::meaning::{EQUAL, NOT_EQUAL};
use crate::llvm::{Builder, Value, opcode};

pub(crate) fn restore(kernel: Value) -> Result<()> {
    let mut has_changed = false;
    for narrow in kernel.instructions() {
        let Some(wide) = widened(narrow) else { continue };
        for user in narrow.users() {
            if user.is(opcode::ZERO_EXTEND) {
                user.replace_by(wide);
            } else {
                user.set_operand(0, wide);
                user.set_operand(1, wide.ty().zero());
            }
        }
        has_changed = true;
    }
    // A divisor that was extended again becomes the value that the kernel had.
    if has_changed { kernel.run("early-cse") } else { Ok(()) }
}

/// `None` unless the result is only extended to 64 bits, or compared with zero.
fn widened(narrow: Value) -> Option<Value> {
    let is_wide = |value: &Value| value.ty().integer_bits() == Some(64);
    let takes_wide = |user: &Value| match user.opcode() {
        opcode::ZERO_EXTEND => is_wide(user),
        opcode::COMPARE => {
            matches!(user.predicate(), EQUAL | NOT_EQUAL)
                && user.operands()[1].constant() == Some(0)
        }
        _ => false,
    };
    let is_division = narrow.is(opcode::DIVIDE) || narrow.is(opcode::REMAINDER);
    (is_division && narrow.users().iter().all(takes_wide)).then_some(())?;
    let whole = |cast: Value| {
        let is_exact = cast.is(opcode::TRUNCATE) && cast.never_wraps_unsigned();
        is_exact.then(|| cast.operands()[0]).filter(is_wide)
    };
    let (dividend, divisor) = (whole(narrow.operands()[0])?, narrow.operands()[1]);
    let builder = Builder::before(narrow);
    let divisor =
        whole(divisor).unwrap_or_else(|| builder.cast(opcode::ZERO_EXTEND, divisor, dividend.ty()));
    Some(builder.binary(narrow.opcode(), dividend, divisor))
}
