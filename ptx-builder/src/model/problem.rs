//! What keeps a kernel off the GPU.

use serde::{Deserialize, Serialize};

use super::Architecture;
use super::position::Position;
use super::site::Site;
use super::source_map::FilePosition;

/// An error for the macro to report.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The site that it concerns, if it concerns one.
    pub(crate) site: Option<String>,
    pub(crate) file: String,
    /// Where in that site's file.
    pub at: Position,
    /// The text.
    pub message: String,
}

/// Several problems as one error.
#[derive(Debug)]
pub(crate) struct Problems(pub(crate) Vec<Problem>);

impl std::fmt::Display for Problems {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|problem| writeln!(f, "{}", problem.message))
    }
}

impl std::error::Error for Problems {}

impl From<Problem> for anyhow::Error {
    fn from(problem: Problem) -> Self {
        Problems(vec![problem]).into()
    }
}

impl Problem {
    pub(crate) fn general(message: String) -> Self {
        Problem { site: None, file: String::new(), at: Position::default(), message }
    }

    pub(crate) fn at_site(site: &Site, message: String) -> Self {
        Problem {
            site: Some(site.written.id.clone()),
            file: site.written.file.clone(),
            at: site.written.at,
            message,
        }
    }
}

/// Why a part is not on the GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) fault: Fault,
    pub(crate) message: String,
    /// In the GPU's source.
    pub(crate) place: Option<FilePosition>,
    pub(crate) cure: Option<Withheld>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Fault {
    NeedsHost,
    /// It compiles, to other code than on the host.
    Differs,
    /// It asks for the size of a type that is not whole on the GPU.
    Measures,
}

impl Failure {
    pub(crate) fn needs_host(message: impl Into<String>, cure: Option<Withheld>) -> Self {
        Failure { fault: Fault::NeedsHost, message: message.into(), place: None, cure }
    }
}

/// What the slicer leaves out at first, since kernels seem not to need it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Withheld {
    /// The bodies of functions that no kernel calls on the host.
    Bodies,
    /// Dependencies that only imports, derives and host code name.
    Crates,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Need {
    Allocation,
    /// A body that was left out, by its stub's symbol.
    Stub(String),
    /// A static that can change, by its path.
    Static(String),
    /// A function that has no Rust source.
    Foreign(String),
    /// A block of `asm!` that the assembler refuses.
    Assembly {
        architecture: Architecture,
        /// The assembler's own words, with the lines that they are about.
        errors: String,
    },
    /// Clusters, which this target lacks.
    Clusters(Architecture),
    /// An atomic operation in a tile kernel.
    Atomic,
    /// A tile operation whose place in local memory is not known, or is too deep.
    TileMemory,
}

/// One step of a chain of calls: a place in a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub(crate) function: String,
    pub(crate) place: FilePosition,
    pub(crate) is_users: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(crate) need: Need,
    /// From the kernel inwards.
    pub(crate) chain: Vec<Frame>,
}

/// Why a tile kernel is slower than it could be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Slowdown {
    Formatting,
    TileInMemory,
}

impl std::fmt::Display for Slowdown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Slowdown::Formatting => {
                "formats text, which slows its products on an H100; take out `println!`, and give each panic a plain message"
            }
            Slowdown::TileInMemory => {
                "keeps a tile or a large array in memory, which is several times slower than registers; \
                 index none by a variable, and pass none to a function that is `#[inline(never)]`"
            }
        })
    }
}
