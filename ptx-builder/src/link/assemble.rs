//! Has NVIDIA's assembler turn a finished module into machine code, or check the user's assembly.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::model::Architecture;
use crate::nvptx::assembly::users_line;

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

/// The number of the first of the user's blocks in `ptx` that the assembler refuses, and its errors.
/// `scratch` is a file that this may write and remove.
pub(super) fn find_mistake(
    ptxas: &Path,
    ptx: &str,
    target: Architecture,
    scratch: &Path,
) -> Result<Option<(usize, String)>> {
    let complaint = |ptx: &str| {
        // The places of panics are defined only once the user's lines are known.
        fs::write(scratch, ptx.replace("\n.extern .global", "\n.global"))?;
        let mut command = Command::new(ptxas);
        command.args(["--opt-level=0", "--output-file=/dev/null", &format!("--gpu-name={target}")]);
        let failed = command.arg(scratch).output().ok().filter(|output| !output.status.success());
        fs::remove_file(scratch)?;
        anyhow::Ok(failed.map(|output| String::from_utf8_lossy(&output.stderr).into_owned()))
    };
    let Some(log) = complaint(ptx)? else { return Ok(None) };
    // An assembler that is too old for the target refuses the rest too, and says nothing of the blocks.
    let rest: String = ptx.split_inclusive('\n').filter(|it| users_line(it).is_none()).collect();
    Ok(complaint(&rest)?.is_none().then(|| blame(ptx, &log)))
}

/// An error in `log` is like `ptxas k.ptx, line 57; error   : Unknown modifier '.x'`.
fn blame(ptx: &str, log: &str) -> (usize, String) {
    let lines: Vec<_> = ptx.lines().collect();
    let located = |error: &str| {
        let (number, rest) = error.split_once(", line ")?.1.split_once(';')?;
        let (kind, words) = rest.split_once(':')?;
        // A missing `;` or `}` shows only after its block.
        let before = lines.iter().take(number.parse().ok()?);
        let (line, block) = before.rev().find_map(|line| users_line(line))?;
        matches!(kind.trim(), "error" | "fatal").then(|| (block, line, words.trim().to_string()))
    };
    let errors: Vec<_> = log.lines().filter_map(located).collect();
    let Some(&(first, ..)) = errors.first() else {
        return (0, log.lines().map(|line| format!("\n    {line}")).collect());
    };
    let mut text = String::new();
    for same_line in errors.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter(|it| it[0].0 == first)
    {
        text += &format!("\n    {}", same_line[0].1);
        text.extend(same_line.iter().map(|(.., words)| format!("\n      {words}")));
    }
    (first, text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mistake(version: &str, block: &str) -> Option<Option<(usize, String)>> {
        let ptxas = crate::settings::ptxas()?;
        let ptx = format!(
            ".version {version}\n.target sm_80\n.address_size 64\n.entry k()\n{{\n\
             membar.gl; // asm! 0\n{block} // asm! 1\nret;\n}}\n"
        );
        let folder = tempfile::tempdir().unwrap();
        let scratch = folder.path().join("k.ptx");
        Some(find_mistake(&ptxas, &ptx, Architecture::SM_80, &scratch).unwrap())
    }

    #[test]
    fn a_mistake_is_put_down_to_its_block_unless_the_assembler_is_too_old() {
        let Some(sound) = mistake("7.8", "membar.cta;") else {
            return eprintln!("skipped: ptxas is not installed");
        };
        assert_eq!(sound, None);
        for wrong in ["membar.far;", "membar.cta", "{ membar.cta;", "bra nowhere;"] {
            let (block, errors) = mistake("7.8", wrong).flatten().expect(wrong);
            assert!(block == 1 && errors.contains(wrong), "{errors}");
        }
        assert_eq!(mistake("99.9", "membar.far;"), Some(None));
    }
}
