//! `cfg` predicates. A macro gets its input with the `cfg`s inside still undecided, so it passes
//! them on to rustc.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, Meta, Pat};

/// When something is part of the program.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// Such as `unix` or `feature = "x"`.
    Setting(Setting),
    /// `not(..)`.
    Not(Box<Condition>),
    /// `all(..)`.
    All(Vec<Condition>),
    /// `any(..)`.
    Any(Vec<Condition>),
}

/// One name that `cfg` tests, with its value if it has one.
#[derive(Clone, Debug)]
pub struct Setting {
    name: String,
    value: Option<String>,
    /// The user's own, so that rustc does not warn twice of an unknown name.
    tokens: TokenStream,
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.value == other.value
    }
}

/// What a setting is in the GPU's build.
enum OnGpu {
    AsOnHost,
    Is(bool),
    Unknown,
}

impl Setting {
    /// As `rustc --print cfg` lists it.
    pub(crate) fn printed(&self) -> String {
        let value = self.value.as_ref().map(|value| format!("=\"{value}\""));
        self.name.clone() + &value.unwrap_or_default()
    }

    /// The GPU's build also has the host's `target_os` and `target_family`.
    fn on_gpu(&self) -> OnGpu {
        let Some(value) = self.value.as_deref() else { return OnGpu::AsOnHost };
        match self.name.as_str() {
            "target_arch" => OnGpu::Is(value == "nvptx64"),
            "target_vendor" => OnGpu::Is(value == "nvidia"),
            "target_env" | "target_abi" => OnGpu::Is(value.is_empty()),
            "target_os" if value == "cuda" => OnGpu::Is(true),
            "panic" => OnGpu::Is(value == "abort"),
            "target_feature" if value.starts_with("sm_") || value.starts_with("ptx") => {
                OnGpu::Unknown
            }
            "target_feature" => OnGpu::Is(false),
            "target_has_atomic" => OnGpu::Unknown,
            _ => OnGpu::AsOnHost,
        }
    }
}

impl Condition {
    pub(crate) const ALWAYS: Self = Condition::All(Vec::new());
    pub(crate) const NEVER: Self = Condition::Any(Vec::new());

    /// Whether it holds in every build, as far as its form shows.
    pub fn is_always(&self) -> bool {
        matches!(self, Condition::All(parts) if parts.is_empty())
    }

    /// Whether it holds in no build, as far as its form shows.
    pub fn is_never(&self) -> bool {
        matches!(self, Condition::Any(parts) if parts.is_empty())
    }

    /// Both.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (kept, other) | (other, kept) if other.is_always() || kept.is_never() => kept,
            (first, second) if first == second => first,
            (first, second) => Condition::All(vec![first, second]),
        }
    }

    /// Either.
    pub(super) fn or(self, other: Self) -> Self {
        match (self, other) {
            (kept, other) | (other, kept) if kept.covers(&other) => kept,
            (first, second) => Condition::Any(vec![first, second]),
        }
    }

    /// The opposite.
    pub fn negated(&self) -> Self {
        match self {
            _ if self.is_always() => Self::NEVER,
            _ if self.is_never() => Self::ALWAYS,
            Condition::Not(opposite) => (**opposite).clone(),
            _ => Condition::Not(Box::new(self.clone())),
        }
    }

    /// Whether their forms show that this holds wherever `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.is_always()
            || self == other
            || matches!(other, Condition::Any(parts) if parts.iter().all(|part| self.covers(part)))
            || matches!(other, Condition::All(parts) if parts.iter().any(|part| self.covers(part)))
            || matches!(self, Condition::Any(parts) if parts.iter().any(|part| part.covers(other)))
    }

    /// What is left of it once `value` has settled some settings.
    pub(crate) fn given(&self, value: &dyn Fn(&Setting) -> Option<bool>) -> Self {
        let given = |part: &Self| part.given(value);
        match self {
            Condition::Setting(setting) => match value(setting) {
                Some(true) => Self::ALWAYS,
                Some(false) => Self::NEVER,
                None => self.clone(),
            },
            Condition::Not(opposite) => given(opposite).negated(),
            Condition::All(parts) => parts.iter().map(given).fold(Self::ALWAYS, Self::and),
            Condition::Any(parts) => parts.iter().map(given).fold(Self::NEVER, Self::or),
        }
    }

    /// A condition for the host's build, which holds if this one does there or in the GPU's.
    pub(super) fn on_either_device(&self) -> Self {
        self.clone().or(self.on_gpu())
    }

    pub(super) fn depends_on_device(&self) -> bool {
        self.device_setting().is_some()
    }

    fn on_gpu(&self) -> Self {
        let Some(setting) = self.device_setting() else { return self.clone() };
        let with = |value| self.given(&|other| (other == setting).then_some(value)).on_gpu();
        match setting.on_gpu() {
            OnGpu::Is(value) => with(value),
            _ => with(true).or(with(false)),
        }
    }

    /// The first setting that may differ between the two builds.
    fn device_setting(&self) -> Option<&Setting> {
        match self {
            Condition::Setting(setting) => {
                (!matches!(setting.on_gpu(), OnGpu::AsOnHost)).then_some(setting)
            }
            Condition::Not(opposite) => opposite.device_setting(),
            Condition::All(parts) | Condition::Any(parts) => {
                parts.iter().find_map(Self::device_setting)
            }
        }
    }

    /// The attribute that keeps what follows it only under this condition.
    pub fn attribute(&self) -> Option<TokenStream> {
        (!self.is_always()).then(|| quote!(#[cfg(#self)]))
    }

    /// When whatever has these attributes is kept.
    pub(super) fn of(attributes: &[Attribute]) -> Self {
        let conditions = attributes.iter().map(|attribute| Self::of_attribute(&attribute.meta));
        conditions.fold(Self::ALWAYS, Self::and)
    }

    /// A malformed attribute is left for rustc to report.
    fn of_attribute(attribute: &Meta) -> Self {
        let Meta::List(list) = attribute else { return Self::ALWAYS };
        let is_indirect = list.path.is_ident("cfg_attr");
        if !is_indirect && !list.path.is_ident("cfg") {
            return Self::ALWAYS;
        }
        let mut arguments = split_at_commas(list.tokens.clone()).into_iter();
        let Some(first) = arguments.next().and_then(Self::parse) else { return Self::ALWAYS };
        if !is_indirect {
            return first;
        }
        let yielded = arguments.filter_map(|tokens| syn::parse2(tokens).ok());
        let kept = yielded.map(|meta| Self::of_attribute(&meta)).fold(Self::ALWAYS, Self::and);
        first.negated().or(kept)
    }

    pub(crate) fn parse(predicate: TokenStream) -> Option<Self> {
        let trees = visible_trees(predicate.clone());
        let Some(TokenTree::Ident(name)) = trees.first() else { return None };
        let name = name.to_string();
        let value = match &trees[1..] {
            [] if name == "true" => return Some(Self::ALWAYS),
            [] if name == "false" => return Some(Self::NEVER),
            [] => None,
            [TokenTree::Group(list)] => {
                let parts = split_at_commas(list.stream()).into_iter().map(Self::parse);
                let parts = parts.collect::<Option<Vec<_>>>()?.into_iter();
                return match name.as_str() {
                    "all" => Some(parts.fold(Self::ALWAYS, Self::and)),
                    "any" => Some(parts.fold(Self::NEVER, Self::or)),
                    "not" => Some(parts.fold(Self::ALWAYS, Self::and).negated()),
                    _ => None,
                };
            }
            [_, value] => Some(syn::parse2::<syn::LitStr>(value.clone().into()).ok()?.value()),
            _ => return None,
        };
        Some(Condition::Setting(Setting { name, value, tokens: predicate }))
    }
}

impl ToTokens for Condition {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Condition::Setting(setting) => setting.tokens.clone(),
            Condition::Not(opposite) => quote!(not(#opposite)),
            Condition::All(parts) => quote!(all(#(#parts),*)),
            Condition::Any(parts) => quote!(any(#(#parts),*)),
        });
    }
}

/// Opens the invisible groups that hold a macro's `$fragment`s.
fn visible_trees(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |tree| match tree {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            visible_trees(group.stream())
        }
        tree => vec![tree],
    };
    tokens.into_iter().flat_map(open).collect()
}

/// The parts of a list, which may end with a comma.
pub(crate) fn split_at_commas(list: TokenStream) -> Vec<TokenStream> {
    let trees: Vec<TokenTree> = list.into_iter().collect();
    let parts = trees.split(|tree| matches!(tree, TokenTree::Punct(p) if p.as_char() == ','));
    parts.filter(|part| !part.is_empty()).map(|part| part.iter().cloned().collect()).collect()
}

/// The attributes in front of an expression, which syn gives to an operator's left operand.
pub(super) fn expression_attributes(expr: &Expr) -> &[Attribute] {
    macro_rules! own {
        ($($kind:ident)*) => {
            match expr {
                Expr::Assign(syn::ExprAssign { attrs, left, .. })
                | Expr::Binary(syn::ExprBinary { attrs, left, .. })
                | Expr::Cast(syn::ExprCast { attrs, expr: left, .. }) => {
                    if attrs.is_empty() { expression_attributes(left) } else { attrs }
                }
                $(Expr::$kind(expr) => &expr.attrs,)*
                _ => &[],
            }
        };
    }
    own!(
        Array Async Await Block Break Call Closure Const Continue Field ForLoop Group If Index Let
        Lit Loop Macro Match MethodCall Paren Path Range RawAddr Reference Repeat Return Struct Try
        Tuple Unary Unsafe While
    )
}

/// The attributes of a closure's parameter.
pub(super) fn parameter_attributes(parameter: &Pat) -> &[Attribute] {
    macro_rules! own {
        ($($kind:ident)*) => {
            match parameter {
                $(Pat::$kind(pattern) => &pattern.attrs,)*
                _ => &[],
            }
        };
    }
    own!(Ident Macro Paren Path Reference Slice Struct Tuple TupleStruct Type Wild)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(predicate: &str) -> Condition {
        Condition::parse(predicate.parse().unwrap()).unwrap()
    }

    #[test]
    fn the_host_decides_for_both_devices() {
        for (written, expected) in [
            ("feature = \"a\"", "feature = \"a\""),
            ("target_arch = \"nvptx64\"", "true"),
            ("target_arch = \"x86_64\"", "target_arch = \"x86_64\""),
            ("not(target_feature = \"avx2\")", "true"),
            ("all(a, target_os = \"cuda\")", "a"),
            ("target_feature = \"sm_90\"", "true"),
        ] {
            assert_eq!(parse(written).on_either_device(), parse(expected), "{written}");
        }
    }

    #[test]
    fn cfg_attr_counts_where_it_yields_cfg() {
        let of = |attribute| Condition::of_attribute(&syn::parse_str(attribute).unwrap());
        assert_eq!(of("cfg_attr(a, allow(b), cfg(c))"), parse("any(not(a), c)"));
        assert!(of("cfg_attr(a, allow(b))").is_always());
    }
}
