//! A kernel or marked closure as plain data, from the macro to the generated crate.

use serde::{Deserialize, Serialize};

use super::Architecture;
use super::position::Position;

/// How a kernel's floating-point arithmetic may differ from the CPU's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum FloatMode {
    /// `a * b + c` may round once.
    #[default]
    Contract,
    /// Arithmetic and square root round as on the CPU.
    Strict,
    /// Reassociation, and the hardware's approximate functions.
    Fast,
}

/// The arguments of `#[kernel(..)]`.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Options {
    pub(crate) name: Option<String>,
    pub(crate) float: FloatMode,
    pub(crate) max_group_size: Option<u32>,
    pub(crate) min_resident_groups: Option<u32>,
    /// The kernel's own targets, oldest first.
    pub(crate) architectures: Option<Vec<Architecture>>,
    /// Times ten.
    pub(crate) ptx_version: Option<u32>,
    pub(crate) cluster: Option<u32>,
}

impl Options {
    /// The name that the user chose for the kernel.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The launch bound.
    pub fn max_group_size(&self) -> Option<usize> {
        self.max_group_size.map(|size| size as usize)
    }

    /// The work-groups in a cluster.
    pub fn cluster(&self) -> Option<usize> {
        self.cluster.map(|groups| groups as usize)
    }
}

/// What the macro knows about a site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Written {
    /// Unique among all crates. It is also the name of the site's marker type.
    pub(crate) id: String,
    pub(crate) is_launch: bool,
    pub(crate) file: String,
    /// Where the closure starts.
    pub(crate) at: Position,
    pub(crate) captures: Vec<WrittenCapture>,
    /// The patterns of the closure's parameters.
    pub(crate) patterns: Vec<String>,
    /// Statements that turn the variable `__captures` into one variable for each capture.
    pub(crate) prologue: String,
    /// The body, to stand at the start of the closure's line.
    pub(crate) body: String,
    pub(crate) options: Options,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct WrittenCapture {
    /// As the user wrote it, such as `self.u`.
    pub(crate) place: String,
    pub(crate) at: Position,
}

impl Written {
    /// Its place among the sites of its crate.
    pub(crate) fn number(&self) -> Option<usize> {
        self.id.rsplit('_').next()?.parse().ok()
    }
}

/// What surrounds a site, from the crate with its macros expanded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Surroundings {
    pub(crate) module: Vec<String>,
    pub(crate) function: String,
    /// The generic parameters of the enclosing impl and function, each with its bounds.
    pub(crate) generics: Vec<String>,
    /// Their `where` clauses, one predicate each.
    pub(crate) predicates: Vec<String>,
    /// Whether it has type or const parameters, `impl Trait` arguments included.
    pub(crate) is_generic: bool,
    pub(crate) owner: Option<Owner>,
    /// The items of each enclosing block, outermost first. They serve if a macro made the function.
    pub(crate) block_items: Vec<String>,
    /// The items of the innermost modules of `module`, as far as macros made those.
    pub(crate) module_items: Vec<String>,
}

/// The impl or trait that a method belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub(crate) self_type: String,
    pub(crate) implemented: Option<String>,
    pub(crate) associated_types: Vec<String>,
}

/// The closure's types as rustc inferred them, still generic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Signature {
    /// The closure's own type, like `{closure@src/main.rs:3:5: 3:8}`.
    pub(crate) closure: String,
    pub(crate) captures: String,
    pub(crate) inputs: Vec<String>,
    pub(crate) output: String,
}

/// Everything that the generated crate needs of a site.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Site {
    /// The compilation unit that the site is in.
    pub(crate) unit: String,
    /// Its name on the GPU. Unlike its id, it stays the same when other sites come and go.
    pub(crate) label: String,
    pub(crate) written: Written,
    pub(crate) surroundings: Surroundings,
    pub(crate) signature: Signature,
}

/// The declarations that a marker type needs to list the values of these generic parameters.
pub(crate) fn marker_parameters(generics: &[String]) -> Vec<String> {
    let declaration = |parameter: &String| match syn::parse_str(parameter).ok()? {
        syn::GenericParam::Type(parameter) => Some(format!("{}: ?Sized", parameter.ident)),
        syn::GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
            Some(format!("const {ident}: {}", quote::quote!(#ty)))
        }
        syn::GenericParam::Lifetime(_) => None,
    };
    generics.iter().filter_map(declaration).collect()
}

/// The start of a marker type's name.
pub(crate) const MARKER_PREFIX: &str = "__SiklSite_";
/// The start of a string constant that carries a [`Site`] to other crates.
pub(crate) const CARRIED_PREFIX: &str = "sikl-site:";
/// The start of the variable through which a closure takes its captures.
pub(crate) const CAPTURES_PREFIX: &str = "__sikl_captures_";
/// A function that the macro adds for the probe, whose symbol shows what rustc calls this crate.
pub const OWN_CRATE_FUNCTION: &str = "__sikl_own_crate";
/// The generic parameter that stands for `Self` in a trait's provided method.
pub(crate) const SELF_PARAMETER: &str = "__Self";
/// Stands for the `n`th `$crate` of a body until the expanded crate tells which crate that is.
pub(crate) fn macro_home(n: usize) -> String {
    format!("__sikl_home_{n}_")
}

/// The variable through which a closure takes its captures. The probe finds the closure by it.
pub(crate) fn captures_variable(id: &str) -> String {
    format!("{CAPTURES_PREFIX}{}", id.trim_start_matches(MARKER_PREFIX))
}
