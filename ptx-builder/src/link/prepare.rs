//! Gathers the code that one kernel reaches.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use crate::llvm::{Context, Module, Target, Value};
use crate::model::KernelJob;
use crate::nvptx::intrinsics;
use crate::nvptx::panics::{CLAMP_STAND_IN, spare_clamp_its_formatting, use_stand_ins};
use crate::optimise::batch;

/// Calls to these are made late, so they must outlive the first removal of unused code.
fn is_called_late(name: &str) -> bool {
    name.starts_with("sikl_soft_")
}

fn is_entry(name: &str) -> bool {
    name.starts_with("__sikl_entry_")
}

fn join<'a>(context: &'a Context, files: &[PathBuf]) -> Result<Module<'a>> {
    let read = |file: &PathBuf| {
        context
            .read(&std::fs::read(file)?)
            .with_context(|| format!("cannot read {}", file.display()))
    };
    let (first, rest) = files.split_first().context("nothing to link")?;
    let module = read(first)?;
    for file in rest {
        module.link(read(file)?)?;
    }
    use_stand_ins(&module);
    Ok(module)
}

/// What every kernel may need: Sikl's device crate, the standard crates and the intrinsics. It is
/// larger than most kernels, so only one that has to be compiled is linked with it.
pub(super) struct Support {
    bitcode: Vec<u8>,
}

impl Support {
    pub(super) fn read(files: &[PathBuf]) -> Result<Self> {
        let context = Context::new();
        let module = join(&context, files)?;
        module.link(context.parse(&(intrinsics::definitions()? + batch::DECLARATIONS))?)?;
        for global in module.globals().filter(|global| global.is_exported()) {
            let name = global.name();
            if !is_called_late(&name) && name != CLAMP_STAND_IN && !name.starts_with("llvm.") {
                global.make_optional();
            }
        }
        Ok(Support { bitcode: module.bitcode() })
    }

    /// Makes a whole module of what [`Shared::code_of`] gave.
    pub(super) fn complete(
        &self,
        module: &Module<'_>,
        context: &Context,
        target: &Target,
    ) -> Result<()> {
        module.link(context.read_lazily(&self.bitcode)?)?;
        spare_clamp_its_formatting(module);
        module.internalise(|name| is_entry(name) || is_called_late(name));
        module.run("globaldce", target)?;

        for function in module.functions() {
            function.untie_from_target();
            if function.is_declaration() {
                // LLVM would otherwise remove some allocations, and whether a kernel builds would depend on it.
                ["allockind", "allocsize", "alloc-family", "alloc-variant-zeroed"]
                    .into_iter()
                    .for_each(|name| function.remove_attribute(name));
            } else {
                // Whatever wraps a barrier must not be cloned into branches. LLVM takes the mark off again
                // where it can prove that there is none.
                function.add_attribute("convergent");
            }
        }
        for variable in module.variables() {
            // The host may change it, and the GPU would not see that. A use is refused after optimisation.
            if !variable.is_constant() && !variable.name().starts_with("sikl_") {
                variable.undefine();
            }
        }
        Ok(())
    }
}

/// What the kernels of a crate share, ready to be linked lazily.
pub(super) struct Shared {
    bitcode: Option<Vec<u8>>,
}

impl Shared {
    pub(super) fn read(files: &[PathBuf]) -> Result<Self> {
        if files.is_empty() {
            return Ok(Shared { bitcode: None });
        }
        let context = Context::new();
        let module = join(&context, files)?;
        let is_llvms = |global: &Value| global.name().starts_with("llvm.");
        module
            .globals()
            .filter(|global| global.is_exported() && !is_llvms(global))
            .for_each(Value::make_optional);
        Ok(Shared { bitcode: Some(module.bitcode()) })
    }

    /// The bitcode of all that the kernel reaches in the user's crates, and nothing else.
    pub(super) fn code_of(&self, kernel: &KernelJob, target: &Target) -> Result<Vec<u8>> {
        let context = Context::new();
        let module = join(&context, std::slice::from_ref(&kernel.bitcode))?;
        if let Some(shared) = &self.bitcode {
            module.link(context.read_lazily(shared)?)?;
        }
        module.internalise(|name| is_entry(name) && name.contains(&kernel.symbol));
        module.run("globaldce", target)?;
        // Numbered names would change the bitcode of one kernel whenever another changes.
        module
            .variables()
            .into_iter()
            .filter(|variable| variable.is_private())
            .for_each(|variable| variable.rename(""));
        Ok(module.bitcode())
    }
}
