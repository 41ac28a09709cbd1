//! Reads types' layouts from the debug information in LLVM IR.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::ir::{Function, Ir, unescape};
use crate::model::layout::{EnumVariant, Field, Layout, Shape};

/// Reads each type once.
pub(crate) struct Layouts<'a> {
    ir: &'a Ir<'a>,
    known: HashMap<&'a str, Arc<Layout>>,
    /// The types whose arguments are being read. A list's node leads back to one.
    pointing: Vec<&'a str>,
}

/// One numbered line, such as `!7 = !DIBasicType(name: "u8", size: 8)`.
#[derive(Clone, Copy)]
struct Node<'a>(&'a str);

impl<'a> Node<'a> {
    /// The text from the start of a value to the end of the line.
    fn after(self, key: &str) -> Option<&'a str> {
        let is_whole = |&(start, _): &(usize, &str)| self.0[..start].ends_with([' ', '(']);
        let mut keys = self.0.match_indices(key).filter(is_whole);
        keys.find_map(|(start, _)| self.0[start + key.len()..].strip_prefix(": "))
    }

    fn value(self, key: &str) -> Option<&'a str> {
        self.after(key)?.split([',', ')']).next()
    }

    fn name(self) -> String {
        let quoted = self.after("name").and_then(|text| text.strip_prefix('"'));
        String::from_utf8_lossy(&unescape(quoted.unwrap_or_default())).into()
    }

    /// LLVM counts in bits, and leaves a zero out.
    fn bytes(self, key: &str) -> Result<u64> {
        Ok(self.value(key).map_or(Ok(0), str::parse::<u64>)? / 8)
    }

    fn is(self, tag: &str) -> bool {
        self.value("tag") == Some(tag)
    }
}

impl<'a> Layouts<'a> {
    pub(crate) fn new(ir: &'a Ir<'a>) -> Self {
        Layouts { ir, known: HashMap::new(), pointing: Vec::new() }
    }

    /// The type `A` of the generic function whose path has this text.
    pub(crate) fn argument_at(&mut self, path: &str) -> Result<Arc<Layout>> {
        let function = self.ir.functions.iter().find(|function| function.path.contains(path));
        self.argument_of(function.with_context(|| format!("there is no `{path}`"))?)
    }

    /// The type `A` of a generic function.
    pub(super) fn argument_of(&mut self, function: &Function<'a>) -> Result<Arc<Layout>> {
        let number =
            function.header.rsplit_once(" !dbg ").context("it has no debug information")?;
        let described = self.node(number.1.trim_end_matches(" {"))?;
        let parameters = self.list(described, "templateParams")?;
        let parameter = parameters.into_iter().find(|parameter| parameter.name() == "A");
        self.layout(self.link(parameter.context("it lacks a type argument")?, "type")?)
    }

    fn node(&self, number: &str) -> Result<Node<'a>> {
        let line = || self.ir.metadata.get(number.strip_prefix('!')?.parse::<usize>().ok()?);
        let is_numbered = |line: &&&str| line.split(' ').next() == Some(number);
        Ok(Node(line().filter(is_numbered).with_context(|| format!("there is no {number}"))?))
    }

    fn link(&self, from: Node<'a>, key: &str) -> Result<Node<'a>> {
        self.node(from.value(key).with_context(|| format!("`{}` has no {key}", from.0))?)
    }

    fn list(&self, from: Node<'a>, key: &str) -> Result<Vec<Node<'a>>> {
        let Some(list) = from.value(key) else { return Ok(Vec::new()) };
        let (_, members) = self.node(list)?.0.split_once('{').context("a list has no braces")?;
        let members = members.split([',', ' ', '}']).filter(|member| !member.is_empty());
        members.map(|member| self.node(member)).collect()
    }

    fn scopes(&self, of: Node<'a>) -> Vec<String> {
        let outer = |inner: &Node<'a>| self.link(*inner, "scope").ok();
        let mut names: Vec<_> = std::iter::successors(outer(&of), outer).map(Node::name).collect();
        names.reverse();
        names
    }

    fn layout(&mut self, node: Node<'a>) -> Result<Arc<Layout>> {
        if let Some(known) = self.known.get(node.0) {
            return Ok(known.clone());
        }
        let (scopes, name, size) = (self.scopes(node), node.name(), node.bytes("size")?);
        let shape = match &scopes[..] {
            [first, second, ..] if first == "core" && second.starts_with("core_") => Shape::Vector,
            _ => self.shape(node)?,
        };
        let mut arguments = Vec::new();
        if scopes.first().is_some_and(|first| first == "sikl_device")
            && !self.pointing.contains(&node.0)
        {
            self.pointing.push(node.0);
            for parameter in self.list(node, "templateParams")? {
                arguments.push(self.layout(self.link(parameter, "type")?)?);
            }
            self.pointing.pop();
        }
        let align = node.bytes("align")?;
        // A scalar states no alignment.
        let align = if align == 0 { size.max(1) } else { align };
        let layout = Arc::new(Layout { scopes, name, size, align, shape, arguments });
        self.known.insert(node.0, layout.clone());
        Ok(layout)
    }

    fn shape(&mut self, node: Node<'a>) -> Result<Shape> {
        let members = self.list(node, "elements")?;
        Ok(match (node.value("tag"), &members[..]) {
            (None, _) if node.value("encoding").is_some() => Shape::Scalar,
            (Some("DW_TAG_pointer_type"), _) => Shape::Pointer,
            (Some("DW_TAG_array_type"), _) => {
                Shape::Array(self.layout(self.link(node, "baseType")?)?)
            }
            (Some("DW_TAG_enumeration_type"), _) => {
                let variant = |member: &Node<'_>| EnumVariant {
                    name: member.name(),
                    tag: member.value("value").map(String::from),
                    fields: Vec::new(),
                };
                let variants = members.iter().map(variant).collect();
                Shape::Enum { tag: Some(self.field(node)?), variants }
            }
            (_, &[part]) if part.is("DW_TAG_variant_part") => self.variants(part)?,
            (Some("DW_TAG_structure_type"), _) => Shape::Struct(self.fields(node)?),
            (Some("DW_TAG_union_type"), _) => Shape::Union(self.fields(node)?),
            _ => bail!("`{}` is no type that Sikl knows", node.0),
        })
    }

    fn variants(&mut self, part: Node<'a>) -> Result<Shape> {
        let tag = part.value("discriminator").map(|tag| self.field(self.node(tag)?)).transpose()?;
        let mut variants = Vec::new();
        for member in self.list(part, "elements")? {
            let tag = member.value("extraData").and_then(|typed| typed.rsplit(' ').next());
            let fields = self.fields(self.link(member, "baseType")?)?;
            variants.push(EnumVariant { name: member.name(), tag: tag.map(String::from), fields });
        }
        Ok(Shape::Enum { tag, variants })
    }

    fn fields(&mut self, of: Node<'a>) -> Result<Vec<Field>> {
        self.list(of, "elements")?.into_iter().map(|member| self.field(member)).collect()
    }

    fn field(&mut self, member: Node<'a>) -> Result<Field> {
        let name = member.name();
        let number = name.strip_prefix("__").filter(|rest| rest.parse::<usize>().is_ok());
        let layout = self.layout(self.link(member, "baseType")?)?;
        Ok(Field { name: number.unwrap_or(&name).into(), offset: member.bytes("offset")?, layout })
    }
}
