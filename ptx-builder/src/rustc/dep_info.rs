//! Reads rustc's list of a compilation's inputs.

use std::path::PathBuf;

/// The files and environment variables that a compilation read, from rustc's `.d` file.
pub(crate) struct DepInfo {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) env: Vec<(String, Option<String>)>,
}

impl DepInfo {
    pub(crate) fn parse(text: &str) -> Self {
        // Each input has an empty rule of its own, in the order in which it was read.
        let files = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.strip_suffix(':'));
        let env =
            text.lines().filter_map(|line| line.strip_prefix("# env-dep:")).map(|line| match line
                .split_once('=')
            {
                Some((name, value)) => {
                    let parts = value
                        .split("\\\\")
                        .map(|part| part.replace("\\n", "\n").replace("\\r", "\r"));
                    (name.into(), Some(parts.collect::<Vec<_>>().join("\\")))
                }
                None => (line.into(), None),
            });
        DepInfo {
            files: files.map(|file| file.replace("\\ ", " ").into()).collect(),
            env: env.collect(),
        }
    }
}
