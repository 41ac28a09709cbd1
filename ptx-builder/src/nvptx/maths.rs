//! Floating point: which rounding changes are allowed, and which library computes functions.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use crate::llvm::fast_math::{APPROXIMATE, CONTRACT, NO_SIGNED_ZEROS, REASSOCIATE, RECIPROCAL};
use crate::llvm::{Builder, Context, Module, Value, opcode};
use crate::model::MATHS_FUNCTIONS;
use crate::model::site::FloatMode;

/// Those that libdevice also has as the hardware's approximation, for `f32`.
const APPROXIMATED: &[&str] = &["cos", "exp", "exp10", "log", "log10", "log2", "sin", "tan"];

/// Not `nnan` or `ninf`, with which a NaN would be undefined behaviour.
const FAST: u32 = REASSOCIATE | NO_SIGNED_ZEROS | RECIPROCAL | CONTRACT | APPROXIMATE;

/// A maths library, ready to be linked lazily.
pub(crate) struct Library {
    bitcode: Vec<u8>,
}

impl Library {
    pub(crate) fn read(files: &[PathBuf], like: &Module<'_>) -> Result<Self> {
        let context = Context::new();
        let library = context.parse("")?;
        library.retarget(like);
        for file in files {
            let read = || library.link(context.read(&std::fs::read(file)?)?);
            read().with_context(|| format!("cannot read the maths library {}", file.display()))?;
        }
        library.internalise(|name| name.starts_with("__nv_"));
        for function in library.functions() {
            function.untie_from_target();
            if function.is_exported() {
                function.make_optional();
            }
        }
        Ok(Library { bitcode: library.bitcode() })
    }

    /// Links what the module calls. This comes after [`allow_rounding_changes`], which a maths
    /// library's exact arithmetic would not survive.
    pub(crate) fn link_into(&self, module: &Module<'_>, context: &Context) -> Result<()> {
        module.link(context.read_lazily(&self.bitcode)?)
    }
}

pub(crate) fn allow_rounding_changes(module: &Module<'_>, mode: FloatMode) {
    let flags = match mode {
        FloatMode::Strict => return,
        FloatMode::Contract => CONTRACT,
        FloatMode::Fast => FAST,
    };
    for instruction in module.instructions() {
        let applies = match instruction.opcode() {
            opcode::FADD | opcode::FSUB | opcode::FMUL => true,
            opcode::FDIV => mode == FloatMode::Fast,
            _ => {
                mode == FloatMode::Fast
                    && instruction
                        .callee()
                        .is_some_and(|callee| callee.name().starts_with("llvm.sqrt."))
            }
        };
        // A kernel may bring its own copy of the `libm` crate, some of which rustc has inlined.
        let is_in_libm = || instruction.locations().any(|at| is_of_libm(&at.symbol()));
        if applies && !is_in_libm() {
            instruction.allow_float_changes(flags);
        }
    }
}

/// Whether the `libm` crate defines the function, whatever its file and its modules are called.
fn is_of_libm(symbol: &str) -> bool {
    // Demangling every name would be slow.
    if !symbol.contains("4libm") {
        return false;
    }
    let path = format!("{:#}", rustc_demangle::demangle(symbol));
    // A method's path starts `<Type as Trait>`, and the crate may own either.
    let owners = path.strip_prefix('<').and_then(|method| method.split(">::").next());
    match owners {
        Some(owners) => owners.split(" as ").any(|owner| owner.starts_with("libm::")),
        None => path.starts_with("libm::"),
    }
}

/// Sends the functions that the GPU has no instruction for to the maths library, since LLVM would
/// abort on them. Returns whether there are any.
pub(crate) fn call_library(module: &Module<'_>, approximate: bool) -> bool {
    for remainder in
        module.instructions().into_iter().filter(|instruction| instruction.opcode() == opcode::FREM)
    {
        // LLVM's own expansion is not exact.
        let ty = remainder.ty();
        if ty.is_f32() || ty.is_f64() {
            let function = module.declare(
                if ty.is_f32() { "__nv_fmodf" } else { "__nv_fmod" },
                ty.function(&[ty, ty]),
            );
            remainder.replace_by(Builder::before(remainder).call(function, &remainder.operands()));
            remainder.erase();
        }
    }
    for function in module.functions().into_iter().filter(|function| function.is_declaration()) {
        if let Some(name) = library_name(function, approximate) {
            function.replace_by(module.declare(&name, function.held_type()));
        }
    }
    module
        .functions()
        .into_iter()
        .any(|function| function.is_declaration() && function.name().starts_with("__nv_"))
}

/// Sends calls to the `libm` crate, which is where stable Rust gets `erf` and its kin, to libdevice.
pub(crate) fn replace_libm_crate(module: &Module<'_>) {
    for function in
        module.functions().into_iter().filter(|function| function.name().contains("4libm4math"))
    {
        let path = function.path();
        if let ["libm", "math", _, name] = path.split("::").collect::<Vec<_>>()[..]
            && MATHS_FUNCTIONS
                .iter()
                .any(|(known, _)| *known == name || Some(*known) == name.strip_suffix('f'))
        {
            function.replace_by(module.declare(name, function.held_type()));
        }
    }
}

fn library_name(function: Value, approximate: bool) -> Option<String> {
    let name = function.name();
    let is_known = |name: &str| MATHS_FUNCTIONS.iter().any(|(known, _)| *known == name);
    let (name, is_f32) = match name.split('.').collect::<Vec<_>>()[..] {
        ["llvm", "powi", float @ ("f32" | "f64"), "i32"] => {
            return Some(format!("sikl_soft_powi_{float}"));
        }
        ["llvm", cast @ ("fptoui" | "fptosi"), "sat", "i128", float @ ("f32" | "f64")] => {
            return Some(format!("sikl_soft_{cast}_{float}"));
        }
        ["llvm", name, float @ ("f32" | "f64")] => (name, float == "f32"),
        [name] if is_known(name) => (name, false),
        [name] => (name.strip_suffix('f')?, true),
        _ => return None,
    };
    if approximate && is_f32 && name == "exp2" {
        // libdevice has no such form, and spends three more instructions on subnormal results.
        return Some("llvm.nvvm.ex2.approx.ftz.f32".into());
    }
    let fast = if approximate && is_f32 && APPROXIMATED.contains(&name) { "fast_" } else { "" };
    is_known(name).then(|| format!("__nv_{fast}{name}{}", if is_f32 { "f" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libm_is_known_by_its_crate() {
        // `libm::math::exp`, and `<f64 as libm::Float>::fma`.
        assert!(is_of_libm("_RNvNtCs1_4libm4math3exp"));
        assert!(is_of_libm("_RNvXCs1_4libmdNtB2_5Float3fma"));
        // `app::libm::exp`, `libmine::exp`, and `app::run::<libm::Libm>`.
        assert!(!is_of_libm("_RNvNtCs1_3app4libm3exp"));
        assert!(!is_of_libm("_RNvCs1_7libmine3exp"));
        assert!(!is_of_libm("_RINvCs1_3app3runNtCs2_4libm4LibmE"));
    }
}
