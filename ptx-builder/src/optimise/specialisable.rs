//! Readies a form for the runtime, which may compile it again with constants in it.

use crate::llvm::{Builder, Value, opcode};

/// Has the finished kernel, which will be called `name`, read each whole number of its first
/// parameter by that parameter's name. The runtime can then find the line and put the value in.
///
/// The parameter never changes, so the read may move as freely as the load did. A load that is left
/// alone still gets the launch's value, which is the same one.
pub(crate) fn expose_parameters(kernel: Value, name: &str) {
    for load in kernel.instructions().into_iter().filter(|load| load.is(opcode::LOAD)) {
        let (bits, register) = match load.ty().integer_bits() {
            Some(bits @ 32) => (bits, "=r"),
            Some(bits @ 64) => (bits, "=l"),
            _ => continue,
        };
        let offset = load.operands()[0].offset_in_params(kernel);
        if let Some(offset) = offset.filter(|offset| offset % i64::from(bits / 8) == 0) {
            let text = format!("ld.param.b{bits} $0, [{name}_param_0+{offset}];");
            load.replace_by(Builder::before(load).assembly(load.ty(), &text, register));
            load.erase();
        }
    }
}
