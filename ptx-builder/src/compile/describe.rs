//! A second run of rustc on the GPU's finished source, which tells what it made of the types.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};

use crate::cache::{self, Build};
use crate::rustc;

const OUTPUT: &str = "described.ll";

pub(crate) struct Description {
    /// It lacks only its output.
    pub(super) command: Command,
    pub(super) folder: PathBuf,
    /// That of the compiled crate.
    pub(super) key: u64,
}

impl Description {
    /// LLVM IR with debug information.
    pub(crate) fn read(mut self) -> Result<String> {
        cache::get_or_build(&self.folder, self.key, Build::Plain, |staged, _| {
            self.command.arg(format!("--emit=llvm-ir={}", staged.join(OUTPUT).display()));
            match rustc::compile(&mut self.command)?.errors.first() {
                Some(error) => bail!("cannot describe the GPU's types:\n{}", error.rendered),
                None => Ok(()),
            }
        })?;
        Ok(fs::read_to_string(self.folder.join(OUTPUT))?)
    }
}
