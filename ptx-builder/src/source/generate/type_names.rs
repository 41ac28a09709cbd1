//! Turns a type as rustc prints it into one that the generated crates can compile.

use std::cmp::Reverse;

use anyhow::{Context, Result, anyhow, bail, ensure};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{PathArguments, Type, TypePath};

use super::generator::{Generator, SUPPORT};
use super::local_types::name_local_type;
use crate::model::UnitId;
use crate::model::site::Site;
use crate::source::items::ItemKind;
use crate::source::slice::PartId;

const MARKED: &str = "__sikl_marked_";
const UNNAMED: &str = "__sikl_unnamed";
const MARK_IT: &str = "a closure reaches this kernel as a value, but the GPU does not have its code\n\
                       mark it where it is written, in a `#[kernel]` function: `#[kernel] move |x| ..`";

/// Where a printed type comes from, and where its name will stand.
pub(super) struct Origin {
    /// The crate in which the name will stand.
    unit: UnitId,
    /// The site's scope, in its crate. It settles which of two local types of one name is meant.
    near: (UnitId, PartId),
    /// For a signature from MIR, the id of its site.
    site: String,
    /// For a signature from MIR, the generic parameters. `None` for a type from a symbol.
    parameters: Option<Vec<String>>,
    /// The items of the scopes that macros made around the site, where types go by their bare names.
    local_items: String,
    /// Parameters that were added for types with no name, such as `impl Trait`.
    pub(super) anonymous: Vec<String>,
}

impl Origin {
    pub(super) fn signature(
        unit: &UnitId,
        scope: PartId,
        site: &Site,
        parameters: Vec<String>,
    ) -> Self {
        let local_items = [&site.surroundings.block_items[..], &site.surroundings.module_items]
            .concat()
            .join(" ");
        Origin {
            unit: unit.clone(),
            near: (unit.clone(), scope),
            site: site.written.id.clone(),
            parameters: Some(parameters),
            local_items,
            anonymous: Vec::new(),
        }
    }

    pub(super) fn symbol(own: &UnitId, near: (UnitId, PartId)) -> Self {
        Origin {
            unit: own.clone(),
            near,
            site: String::new(),
            parameters: None,
            local_items: String::new(),
            anonymous: Vec::new(),
        }
    }

    /// Whether nothing around it gives a name another meaning.
    fn is_plain(&self) -> bool {
        self.local_items.is_empty() && self.parameters.as_ref().is_none_or(Vec::is_empty)
    }

    fn add_anonymous(&mut self, bounds: &str) -> String {
        let name = format!("__Anonymous{}", self.anonymous.len());
        self.anonymous.push(format!("{name}: {bounds}"));
        name
    }
}

impl Generator<'_, '_> {
    pub(super) fn type_name(&mut self, printed: &str, origin: &mut Origin) -> Result<String> {
        let key = (origin.unit.clone(), printed.to_string());
        if let Some(name) = self.known_types.get(&key).filter(|_| origin.is_plain()) {
            return Ok(name.clone());
        }
        let mut parsed = self.parse_type(printed, origin)?;
        self.rename(&mut parsed, origin)?;
        let name = parsed.into_token_stream().to_string();
        let is_sikls = |path: &str| path.starts_with("sikl::") || path.starts_with("sikl_device::");
        let mut paths = printed.split(['<', '>', '(', ')', '[', ']', ',', ';', ' ']);
        let is_fixed = |path: &str| {
            path.is_empty()
                || is_sikls(path)
                || is_primitive(path)
                || matches!(path, "'_" | "true" | "false")
                || path.starts_with(|c: char| c.is_ascii_digit())
        };
        if origin.is_plain() && paths.all(is_fixed) {
            self.known_types.insert(key, name.clone());
        }
        Ok(name)
    }

    /// The name of a site's marker type, from the host's marker as a symbol prints it.
    pub(super) fn marker_name(&mut self, site: &str, printed: &str) -> Result<(String, Origin)> {
        let placed = self.place(site)?;
        let mut origin = Origin::symbol(&self.units.own, (placed.unit.clone(), placed.scope));
        let (_, arguments) = printed.split_once(site).context("a marker lacks its site")?;
        let all = crate::rustc::split_list(
            arguments.get(1..arguments.len().saturating_sub(1)).unwrap_or_default(),
        );
        let mut names = Vec::new();
        for &index in &placed.arguments {
            let argument = all.get(index).context("a marker lacks an argument")?;
            let is_constant = matches!(*argument, "true" | "false")
                || argument.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '-' | '\''));
            names.push(if is_constant {
                argument.to_string()
            } else {
                self.type_name(argument, &mut origin)?
            });
        }
        let home = self.crate_path(&placed.unit, &origin)?;
        Ok((
            format!("{home}::__sikl::Site_{}<{}>", self.sites[site].label, names.join(", ")),
            origin,
        ))
    }

    /// Replaces what is not Rust syntax by placeholders, and parses the rest.
    fn parse_type(&self, printed: &str, origin: &Origin) -> Result<Type> {
        let mut marked: Vec<(usize, &str)> = match origin.parameters {
            _ if !printed.contains('{') => Vec::new(),
            Some(_) => {
                // A macro's closure has one name in all of its expansions. The one that a site
                // captures is the last before it, and of equal names the first here is taken.
                let order = |site: &Site| (site.written.id.len(), site.written.id.clone());
                let own = self.sites.get(&origin.site).map(order);
                let mut sites: Vec<_> = self.sites.values().enumerate().collect();
                sites.sort_by_cached_key(|(_, site)| {
                    (Some(order(site)) > own, Reverse(order(site)))
                });
                sites
                    .into_iter()
                    .map(|(index, site)| (index, site.signature.closure.as_str()))
                    .collect()
            }
            None => self
                .instances
                .closures
                .iter()
                .map(|marked| marked.closure.as_str())
                .enumerate()
                .collect(),
        };
        // One closure's name may hold another's.
        marked.sort_by_key(|(_, name)| Reverse(name.len()));
        let mut text = printed.to_string();
        for (index, name) in marked {
            let starts: Vec<usize> = text.match_indices(name).map(|(start, _)| start).collect();
            for start in starts.into_iter().rev() {
                if !text[start + name.len()..].starts_with("::") {
                    text.replace_range(start..start + name.len(), &format!("{MARKED}{index}"));
                }
            }
        }
        for (open, close) in [("{closure", '}'), ("{constant", '}'), ("::<impl ", '>')] {
            while let Some(start) = text.find(open) {
                let end =
                    closing(&text, start + open.len(), close).context("unbalanced brackets")?;
                text.replace_range(
                    start..=end,
                    &format!("{}{UNNAMED}", if open.starts_with("::") { "::" } else { "" }),
                );
            }
        }
        syn::parse_str(&text).map_err(|_| anyhow!("a kernel cannot use the type `{printed}`"))
    }

    fn rename(&mut self, ty: &mut Type, origin: &mut Origin) -> Result<()> {
        struct Renamer<'g, 'a, 'b> {
            generator: &'g mut Generator<'a, 'b>,
            origin: &'g mut Origin,
            result: Result<()>,
        }
        impl Renamer<'_, '_, '_> {
            fn replace<T: syn::parse::Parse>(&mut self, old: &mut T, new: Result<String>) {
                match new.and_then(|text| Ok(syn::parse_str(&text)?)) {
                    Ok(new) => *old = new,
                    Err(error) => self.result = Err(error),
                }
            }

            fn arguments(&mut self, path: &mut syn::Path) -> String {
                let Some(last) = path.segments.last_mut() else { return String::new() };
                self.visit_path_arguments_mut(&mut last.arguments);
                last.arguments.to_token_stream().to_string()
            }
        }
        impl VisitMut for Renamer<'_, '_, '_> {
            fn visit_type_mut(&mut self, ty: &mut Type) {
                let name = match ty {
                    // `<T as Trait>::Name`
                    Type::Path(TypePath { qself: Some(subject), path })
                        if subject.position > 0 && subject.position + 1 == path.segments.len() =>
                    {
                        self.visit_type_mut(&mut subject.ty);
                        let (subject, arguments) = (&subject.ty, self.arguments(path));
                        let member = path.segments.pop().map(|pair| pair.into_value().ident);
                        path.segments.pop_punct();
                        let implemented = self.arguments(path);
                        let implemented =
                            self.generator.path_name(path, false, &implemented, self.origin);
                        implemented.map(|implemented| {
                            format!(
                                "<{} as {implemented}>::{}{arguments}",
                                quote!(#subject),
                                quote!(#member)
                            )
                        })
                    }
                    Type::Path(TypePath { qself, path }) => {
                        let arguments = self.arguments(path);
                        self.generator.path_name(path, qself.is_some(), &arguments, self.origin)
                    }
                    // Its bounds are printed as the user wrote them, and will stand in the same scope.
                    Type::ImplTrait(anonymous) => Ok(self
                        .origin
                        .add_anonymous(&anonymous.bounds.to_token_stream().to_string())),
                    _ => return visit_mut::visit_type_mut(self, ty),
                };
                self.replace(ty, name);
            }

            fn visit_trait_bound_mut(&mut self, bound: &mut syn::TraitBound) {
                let arguments = self.arguments(&mut bound.path);
                let name = self.generator.path_name(&bound.path, false, &arguments, self.origin);
                self.replace(bound, name);
            }
        }

        let mut renamer = Renamer { generator: self, origin, result: Ok(()) };
        renamer.visit_type_mut(ty);
        renamer.result
    }

    /// `in_method` says that the path goes on from `<Type>::`.
    fn path_name(
        &mut self,
        path: &syn::Path,
        in_method: bool,
        arguments: &str,
        origin: &mut Origin,
    ) -> Result<String> {
        let mut steps: Vec<String> =
            path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        let name = steps.last().cloned().unwrap_or_default();
        if let Some(index) = name.strip_prefix(MARKED) {
            return self.marked_closure(index.parse()?, origin);
        }
        ensure!(name != UNNAMED, MARK_IT);
        let is_parameter = origin.parameters.iter().flatten().any(|parameter| *parameter == name)
            || name == "Self";
        let is_in_scope = ["struct", "enum", "union"]
            .iter()
            .any(|keyword| origin.local_items.contains(&format!("{keyword} {name} ")));
        if is_in_scope || (steps.len() == 1 && !in_method && (is_parameter || is_primitive(&name)))
        {
            return Ok(name + arguments);
        }

        if let Some(unit) = self.version_at(&steps[0], origin) {
            steps[0] = unit.unique_name();
        }

        // MIR leaves out the name of its own crate.
        let is_generic_owner = path
            .segments
            .iter()
            .rev()
            .skip(1)
            .any(|segment| !matches!(segment.arguments, PathArguments::None));
        let own = &self.slicer.trees[&origin.unit];
        let is_own_item = |name: &str| {
            own.parts
                .iter()
                .any(|part| part.name() == name && part.kind().is_some() && part.parent == Some(0))
        };
        let is_own = origin.parameters.is_some() && (steps.len() == 1 || is_own_item(&steps[0]));
        let unit = match steps[0].as_str() {
            _ if in_method => None,
            "crate" => Some(origin.unit.clone()),
            first
                if !is_own
                    && (is_standard(first) || self.units.find(&origin.unit, first).is_some()) =>
            {
                match self.units.find(&origin.unit, first).filter(|_| {
                    !is_standard(first) && !first.starts_with("sikl_device") && first != "sikl"
                }) {
                    Some(unit) if self.slicer.require(unit)? => Some(unit.clone()),
                    _ => return Ok(self.public_path(&steps, origin)? + arguments),
                }
            }
            _ => {
                steps.insert(0, "crate".into());
                Some(origin.unit.clone())
            }
        };
        let within = &steps[usize::from(!in_method)..];

        let Some((unit, part)) = self.definition(unit.as_ref(), within, origin)? else {
            let unit = unit
                .filter(|_| !is_generic_owner)
                .with_context(|| format!("cannot find the definition of `{name}`"))?;
            // A macro defines it, or this is a re-export.
            let tree = self.slicer.trees.get_mut(&unit).context("the crate was just read")?;
            let (module, _) = tree.module_on(within);
            tree.make_public(module);
            return Ok(format!(
                "{}::{}{arguments}",
                self.crate_path(&unit, origin)?,
                within.join("::")
            ));
        };
        let home = self.crate_path(&unit, origin)?;
        self.slicer.want(name.trim_start_matches("r#"));
        let tree = self.slicer.trees.get_mut(&unit).context("the crate was just read")?;
        if tree.parts[part].kind() == Some(ItemKind::Function) {
            bail!(
                "the function `{name}` reaches this kernel as a value\nwrap it in a marked closure: `#[kernel] |x| {name}(x)`"
            );
        }
        tree.make_public(part);
        if !tree.is_in_block(part) {
            return Ok(format!("{home}::{}{arguments}", within.join("::")));
        }
        let label = tree.parts[part].label;
        if tree.parts[part].appended.is_empty() {
            let marker = name_local_type(tree, part)?;
            self.modules.entry(unit).or_default().push(marker);
        }
        Ok(format!(
            "<{home}::__sikl::Type_{label:016x}{arguments} as {SUPPORT}::gpu_site::Names>::Type"
        ))
    }

    /// MIR prints crates of one name alike. A site means the one that its instantiations have.
    fn version_at(&self, name: &str, origin: &Origin) -> Option<&UnitId> {
        let at_site = || self.instances.launches.iter().filter(|one| one.site == origin.site);
        let is_used = |id: &&UnitId| {
            let unique = id.unique_name();
            at_site().any(|one| one.captures.contains(&unique) && !one.marker.contains(&unique))
        };
        let id = self.units.called(name).find(is_used)?;
        self.units.find(&origin.unit, &id.unique_name())
    }

    /// The part that defines the item at `path` within a sliced crate. With no crate, the path starts
    /// at a method, in any of them.
    fn definition(
        &self,
        unit: Option<&UnitId>,
        path: &[String],
        origin: &Origin,
    ) -> Result<Option<(UnitId, PartId)>> {
        let path: Vec<&str> = path
            .iter()
            .map(|step| step.trim_start_matches("r#"))
            .filter(|step| *step != UNNAMED && *step != "_")
            .collect();
        let Some((name, outer)) = path.split_last() else { return Ok(None) };
        let mut found = Vec::new();
        for (id, tree) in
            self.slicer.trees.iter().filter(|(id, _)| unit.is_none_or(|unit| unit == *id))
        {
            for (index, part) in tree.parts.iter().enumerate() {
                if part.name() != *name
                    || part.in_macro
                    || !matches!(
                        part.kind(),
                        Some(ItemKind::Type | ItemKind::Trait | ItemKind::Function)
                    )
                {
                    continue;
                }
                let (modules, functions) = (
                    tree.enclosing(index, ItemKind::Module),
                    tree.enclosing(index, ItemKind::Function),
                );
                let is_near = *id == origin.near.0
                    && (tree
                        .ancestors(index)
                        .any(|scope| scope == origin.near.1 && tree.files[part.file].is_generated)
                        || part.parent.is_some_and(|scope| {
                            scope == origin.near.1
                                || tree.ancestors(origin.near.1).any(|outer| outer == scope)
                        }));
                let fits = match functions.last() {
                    _ if tree.files[part.file].is_generated => is_near,
                    Some(function) => {
                        outer.last() == Some(function)
                            && (unit.is_none() || outer.starts_with(&modules))
                    }
                    None => unit.is_some() && outer == modules,
                };
                found.extend(fits.then_some((is_near, id, index, !functions.is_empty())));
            }
        }
        if found.iter().any(|(is_near, ..)| *is_near) {
            found.retain(|(is_near, ..)| *is_near);
        } else if found.iter().filter(|(.., is_local)| *is_local).count() > 1 {
            bail!(
                "two types in functions of one name are called `{name}`, and the compiler prints them alike\nrename one of them"
            );
        }
        // Of two that `cfg` chooses between, either gives the same path.
        Ok(found.last().map(|&(_, unit, part, _)| (unit.clone(), part)))
    }

    /// A path into a crate that is built whole. A symbol gives the module that defines the type,
    /// which may be private, or missing on the GPU; the probe's listing has a public path.
    fn public_path(&mut self, steps: &[String], origin: &Origin) -> Result<String> {
        let is_crate =
            |name: &str| is_standard(name) || self.units.find(&origin.unit, name).is_some();
        let defining = self.units.find(&origin.unit, &steps[0]);
        let is_defining = |name: &str| defining.is_some_and(|unit| unit.crate_name() == name);
        let score = |candidate: &[&str]| {
            let same_crate = candidate[0] == steps[0]
                || is_defining(candidate[0])
                || (is_standard(candidate[0]) && is_standard(&steps[0]))
                || (candidate[0] == "sikl" && steps[0] == "sikl_device");
            let shared =
                candidate.iter().filter(|step| steps.iter().any(|own| own == *step)).count();
            (same_crate, shared as isize - (candidate.len() - shared) as isize)
        };
        let listed = self.instances.public_paths.iter().filter(|_| origin.parameters.is_none());
        let mut candidates: Vec<Vec<&str>> =
            listed.map(|path| path.split("::").collect()).collect();
        candidates.retain(|candidate| {
            candidate.last() == steps.last().map(String::as_str).as_ref() && is_crate(candidate[0])
        });
        candidates.sort_by_key(|candidate| score(candidate));
        let path: Vec<String> = match &candidates[..] {
            [.., second, best] if score(second) == score(best) => {
                bail!(
                    "cannot tell whether `{}` is `{}` or `{}`\nwrap one of them in a struct of your own",
                    steps.join("::"),
                    best.join("::"),
                    second.join("::")
                )
            }
            [.., best] => best.iter().map(ToString::to_string).collect(),
            [] => steps.to_vec(),
        };
        let start = if is_defining(&path[0]) { &steps[0] } else { &path[0] };
        let home = match self.units.find(&origin.unit, start) {
            _ if path[0] == "sikl" || path[0] == "sikl_device" => "::sikl_device".into(),
            Some(unit) if !is_standard(&path[0]) => self.crate_path(unit, origin)?,
            _ => format!("::{}", path[0].replace("alloc", "std")),
        };
        Ok(format!("{home}::{}", path[1..].join("::")))
    }

    /// How code at `origin` names a crate.
    fn crate_path(&mut self, unit: &UnitId, origin: &Origin) -> Result<String> {
        if *unit == origin.unit {
            return Ok("crate".into());
        }
        self.slicer.require(unit)?;
        let direct = self.units.dependencies(&origin.unit).iter().find(|(_, id)| id == unit);
        let name = direct.map_or_else(|| unit.unique_name(), |(name, _)| name.clone());
        self.extra_externs
            .entry(origin.unit.clone())
            .or_default()
            .insert(name.clone(), unit.clone());
        Ok(format!("::{name}"))
    }

    fn marked_closure(&mut self, index: usize, origin: &mut Origin) -> Result<String> {
        if origin.parameters.is_some() {
            // A site that captures a closure is generic over it.
            let signature = &self.sites.values().nth(index).context("no such closure")?.signature;
            let inputs = signature
                .inputs
                .iter()
                .map(|input| self.type_name(input, origin))
                .collect::<Result<Vec<_>>>()?;
            let output = self.type_name(&signature.output, origin)?;
            return Ok(origin.add_anonymous(&format!(
                "::sikl_device::Element + Fn({}) -> {output}",
                inputs.join(", ")
            )));
        }
        let marked = &self.instances.closures[index];
        let (marker, mut origin) = self.marker_name(&marked.site, &marked.marker)?;
        Ok(format!(
            "{SUPPORT}::gpu_site::Closure<{marker}, {}>",
            self.type_name(&marked.captures, &mut origin)?
        ))
    }
}

/// The index of the `close` that ends a bracket opened before `from`.
fn closing(text: &str, from: usize, close: char) -> Option<usize> {
    let open = if close == '}' { '{' } else { '<' };
    let mut depth = 0;
    text[from..].char_indices().find_map(|(offset, c)| {
        depth +=
            i32::from(c == open) - i32::from(c == close && !text[..from + offset].ends_with('-'));
        (depth < 0).then_some(from + offset)
    })
}

fn is_standard(name: &str) -> bool {
    matches!(name, "std" | "core" | "alloc")
}

fn is_primitive(name: &str) -> bool {
    let is_number = name.starts_with(['i', 'u', 'f'])
        && (name[1..].parse::<u8>().is_ok() || &name[1..] == "size");
    is_number || matches!(name, "bool" | "char" | "str")
}
