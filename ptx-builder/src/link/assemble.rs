//! Has NVIDIA's assembler turn a finished module into machine code.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::model::Architecture;

/// Where the code of `ptx` for `card` is kept.
pub(super) fn machine_code_file(ptx: &Path, card: u32) -> PathBuf {
    ptx.with_extension(format!("for_sm_{card}.cubin"))
}

/// `ptx` is written for `built`, which `card` runs.
pub(super) fn assemble(ptxas: &Path, ptx: &Path, built: Architecture, card: u32) -> Result<()> {
    let gpu = Architecture { number: card, ..built };
    let mut command = Command::new(ptxas);
    command.arg(format!("--gpu-name={gpu}")).arg("--output-file");
    let output = command.arg(machine_code_file(ptx, card)).arg(ptx).output();
    let output = output.with_context(|| format!("cannot run {}", ptxas.display()))?;
    ensure!(
        output.status.success(),
        "{} cannot assemble for sm_{card}, which SIKL_MACHINE_CODE names: {}",
        ptxas.display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
