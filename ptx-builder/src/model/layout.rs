//! Where a type keeps its data in memory.

use std::sync::Arc;

#[derive(Debug, Hash)]
pub(crate) struct Layout {
    /// Its crate, then the modules and functions around it. Empty for a built-in type.
    pub(crate) scopes: Vec<String>,
    /// With its generic arguments.
    pub(crate) name: String,
    /// In bytes, as are all offsets.
    pub(crate) size: u64,
    pub(crate) align: u64,
    pub(crate) shape: Shape,
    /// For one of Sikl's types, its type arguments, which stand for the data that it points to.
    pub(crate) arguments: Vec<Arc<Layout>>,
}

#[derive(Debug, Hash)]
pub(crate) enum Shape {
    /// A number, a `bool` or a `char`, as the name says.
    Scalar,
    /// A register of the host's vector instructions.
    Vector,
    Pointer,
    Array(Arc<Layout>),
    /// A struct, a tuple or a closure, in the order of declaration.
    Struct(Vec<Field>),
    Union(Vec<Field>),
    /// An enum with one possible variant has no tag.
    Enum {
        tag: Option<Field>,
        variants: Vec<EnumVariant>,
    },
}

#[derive(Debug, Hash)]
pub(crate) struct Field {
    /// In a tuple, its number.
    pub(crate) name: String,
    pub(crate) offset: u64,
    pub(crate) layout: Arc<Layout>,
}

#[derive(Debug, Hash)]
pub(crate) struct EnumVariant {
    pub(crate) name: String,
    /// The tag's value, in decimal. The variant that lends its spare values to the others has none.
    pub(crate) tag: Option<String>,
    pub(crate) fields: Vec<Field>,
}

impl Layout {
    /// The name without generic arguments.
    pub(crate) fn bare_name(&self) -> &str {
        self.name.split('<').next().unwrap_or_default()
    }

    pub(crate) fn is_from(&self, crate_name: &str) -> bool {
        self.scopes.first().is_some_and(|first| first == crate_name)
    }

    /// Those of every variant.
    pub(crate) fn fields(&self) -> Vec<&Field> {
        match &self.shape {
            Shape::Struct(fields) | Shape::Union(fields) => fields.iter().collect(),
            Shape::Enum { variants, .. } => variants.iter().flat_map(|one| &one.fields).collect(),
            _ => Vec::new(),
        }
    }

    /// Adds this type and all within it, each once.
    pub(crate) fn collect(self: &Arc<Self>, all: &mut Vec<Arc<Layout>>) {
        if all.iter().any(|known| Arc::ptr_eq(known, self)) {
            return;
        }
        all.push(self.clone());
        let element = if let Shape::Array(element) = &self.shape { Some(element) } else { None };
        let fields = self.fields().into_iter().map(|field| &field.layout);
        fields.chain(element).chain(&self.arguments).for_each(|inner| inner.collect(all));
    }
}
