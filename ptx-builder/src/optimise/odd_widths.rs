//! rustc moves a three-byte pixel as one 24-bit integer. LLVM joins neighbouring accesses only if
//! their width is a power of two, so these are first cut into equal pieces that are.

use anyhow::Result;

use crate::llvm::{Builder, Module, Target, Value, opcode};
use crate::nvptx::wrapper;

pub(crate) fn split_accesses(module: &Module<'_>, target: &Target) -> Result<()> {
    let moved =
        |access: Value| if access.is(opcode::STORE) { access.operands()[0] } else { access };
    let mut has_changed = false;
    for access in wrapper::kernel(module)?.instructions() {
        let bits = access.is_plain_access().then(|| access.moved_type().integer_bits()).flatten();
        if let Some(bits) = bits.filter(|bits| bits % 8 == 0 && !bits.is_power_of_two()) {
            split(access, moved(access), bits);
            has_changed = true;
        }
    }
    if has_changed {
        module.run("function(instcombine<no-verify-fixpoint>,infer-alignment)", target)?;
    }
    Ok(())
}

fn split(access: Value, whole: Value, bits: u32) {
    let (builder, ty, operands) = (Builder::before(access), whole.ty(), access.operands());
    let piece_bits = 1 << bits.trailing_zeros();
    let (piece, alignment) = (ty.of_width(piece_bits), access.alignment().min(piece_bits / 8));
    let mut joined = ty.zero();
    for start in (0..i64::from(bits)).step_by(piece_bits as usize) {
        let address =
            builder.offset(operands[operands.len() - 1], ty.of_width(64).integer(start / 8));
        if access.is(opcode::STORE) {
            let shifted = builder.binary(opcode::SHIFT_RIGHT, whole, ty.integer(start));
            builder
                .store(builder.cast(opcode::TRUNCATE, shifted, piece), address)
                .aligned_to(alignment);
        } else {
            let read = builder.load(piece, address).aligned_to(alignment);
            let extended = builder.cast(opcode::ZERO_EXTEND, read, ty);
            let shifted = builder.binary(opcode::SHIFT_LEFT, extended, ty.integer(start));
            joined = builder.binary(opcode::OR, joined, shifted);
        }
    }
    if access.is(opcode::LOAD) {
        access.replace_by(joined);
    }
    access.erase();
}
