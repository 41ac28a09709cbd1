//! Whether the bytes of a value mean the same on both sides.

use std::ops::Range;

use crate::model::HOST_ONLY_PREFIX;
use crate::model::layout::{EnumVariant, Field, Layout, Shape};

/// The first capture that differs, by its number, and how. Captures are nested pairs.
pub(crate) fn of_captures(host: &Layout, gpu: &Layout) -> Option<(usize, String)> {
    let mut pairs = captures(host).zip(captures(gpu)).enumerate();
    pairs.find_map(|(index, (host, gpu))| Some((index, Use::Read.types(host, gpu).err()?)))
}

fn captures(all: &Layout) -> impl Iterator<Item = &Layout> {
    fn part(pair: &Layout, index: usize) -> Option<&Layout> {
        Some(&pair.fields().get(index)?.layout)
    }
    std::iter::successors(Some(all), |pair| part(pair, 1)).filter_map(|pair| part(pair, 0))
}

/// The error words the difference.
type Agreement = Result<(), String>;

fn differ(what: String, host: impl ToString, gpu: impl ToString) -> Agreement {
    let (host, gpu) = (host.to_string(), gpu.to_string());
    if host == gpu {
        Ok(())
    } else {
        Err(format!("{what} {host} on the host and {gpu} on the GPU"))
    }
}

/// What a kernel may do with a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Read,
    Write,
}

impl Use {
    /// The insides come first, since they are the cause of a difference in size.
    fn types(self, host: &Layout, gpu: &Layout) -> Agreement {
        let name = format!("`{}`", host.name);
        if !gpu.name.starts_with(HOST_ONLY_PREFIX) {
            self.insides(&name, host, gpu)?;
        }
        differ(format!("the size of {name} is"), host.size, gpu.size)?;
        differ(format!("the alignment of {name} is"), host.align, gpu.align)
    }

    fn insides(self, name: &str, host: &Layout, gpu: &Layout) -> Agreement {
        let is_written = match host.bare_name() {
            "WriteArg" | "SharedArg" | "ReduceArg" => true,
            "UndecidedArg" => host.arguments.get(1).is_some_and(|mode| mode.name == "u8"),
            _ => false,
        };
        let this = if is_written && host.is_from("sikl_device") { Use::Write } else { self };
        // A derived view is put together on each side, from the captures that come before it.
        let is_derived = host.bare_name() == "StructArg" && host.is_from("sikl_device");
        let passed = if is_derived { 1 } else { usize::MAX };
        for (host, gpu) in host.arguments.iter().zip(&gpu.arguments).take(passed) {
            this.types(host, gpu)?;
        }
        match (&host.shape, &gpu.shape) {
            // Both hold the closure's captures and nothing else.
            (Shape::Struct(on_host), Shape::Struct(on_gpu)) if host.name.starts_with('{') => {
                on_host.iter().zip(on_gpu).try_for_each(|(a, b)| this.types(&a.layout, &b.layout))
            }
            (Shape::Struct(host), Shape::Struct(gpu)) | (Shape::Union(host), Shape::Union(gpu)) => {
                this.fields(name, host, gpu)
            }
            (Shape::Array(host), Shape::Array(gpu)) => this.types(host, gpu),
            (Shape::Enum { tag, variants }, Shape::Enum { tag: on_gpu, variants: others }) => {
                this.variants(name, variants, others)?;
                let place = |tag: &Option<Field>| match tag {
                    Some(tag) => format!("in the bytes {:?}", bytes(tag.offset, &tag.layout)),
                    None => "absent".into(),
                };
                differ(format!("the tag of {name} is"), place(tag), place(on_gpu))
            }
            (Shape::Vector, _) if is_plain(gpu) => Ok(()),
            // A target's `c_char` may have either sign.
            _ if is_integer(host) && is_integer(gpu) => Ok(()),
            _ if host.name == gpu.name && host.fields().len() == gpu.fields().len() => Ok(()),
            _ => Err(format!("{name} on the host is `{}` on the GPU", gpu.name)),
        }
    }

    fn variants(self, name: &str, host: &[EnumVariant], gpu: &[EnumVariant]) -> Agreement {
        for (side, own, others) in [("host", host, gpu), ("GPU", gpu, host)] {
            let is_alone = |one: &&EnumVariant| others.iter().all(|other| other.name != one.name);
            if let Some(EnumVariant { name: alone, .. }) = own.iter().find(is_alone) {
                return Err(format!("{name} has the variant `{alone}` only on the {side}"));
            }
        }
        for one in host {
            for other in gpu.iter().filter(|other| other.name == one.name) {
                let name = format!("the variant `{}` of {name}", one.name);
                self.fields(&name, &one.fields, &other.fields)?;
                let [host, gpu] = [one, other].map(|one| one.tag.as_deref().unwrap_or("absent"));
                differ(format!("the tag of {name} is"), host, gpu)?;
            }
        }
        Ok(())
    }

    /// Fields of one name must agree. Where the host has a vector register, the GPU may have other
    /// fields that hold the same bytes.
    fn fields(self, name: &str, host: &[Field], gpu: &[Field]) -> Agreement {
        let is_numbered = |field: &Field| field.name.starts_with(|c: char| c.is_ascii_digit());
        let [on_host, on_gpu] =
            [host, gpu].map(|all| all.iter().filter(|field| field.layout.size > 0).count());
        let are_twins =
            |a: &Field, b: &Field| a.name == b.name && (on_host == on_gpu || !is_numbered(a));
        let twins = || {
            let of_host = |a| Some((a, gpu.iter().find(|b| are_twins(a, b))?));
            host.iter().filter_map(of_host)
        };
        for (host, gpu) in twins() {
            self.types(&host.layout, &gpu.layout).map_err(|inside| {
                match gpu.layout.name.starts_with(HOST_ONLY_PREFIX) {
                    true => format!(
                        "the field `{}` of {name} has a type that only the host has",
                        host.name
                    ),
                    false => inside,
                }
            })?;
        }

        let [host_only, gpu_only] = [(host, gpu), (gpu, host)].map(|(own, others)| {
            let is_alone = |a: &&Field| !others.iter().any(|b| are_twins(a, b));
            own.iter().filter(|field| field.layout.size > 0).filter(is_alone).collect::<Vec<_>>()
        });
        let only = |field: &Field, side| match is_numbered(field) && on_host != on_gpu {
            true => format!("{name} has {on_host} fields on the host and {on_gpu} on the GPU"),
            false => format!("{name} has the field `{}` only on the {side}", field.name),
        };
        let vectors: Vec<_> =
            host_only.iter().copied().filter(|field| is_vector(&field.layout)).collect();
        let is_filled = |field: &Field| field.name.starts_with('_') || covers(&vectors, field);
        if let Some(field) = gpu_only.iter().find(|one| !is_plain(&one.layout) || !is_filled(one)) {
            return Err(only(field, "GPU"));
        }
        let missing = host_only.iter().find(|field| !covers(&gpu_only, field));
        let moved = twins().filter(|(host, _)| host.layout.size > 0).try_for_each(|(host, gpu)| {
            differ(
                format!("the field `{}` of {name} is at byte", host.name),
                host.offset,
                gpu.offset,
            )
        });
        match (missing, moved) {
            (Some(field), Err(moved)) => Err(format!("{}, so {moved}", only(field, "host"))),
            (Some(field), Ok(())) if self == Use::Write => {
                Err(only(field, "host") + ", and a kernel that writes the value would lose it")
            }
            (_, moved) => moved,
        }
    }
}

fn bytes(offset: u64, layout: &Layout) -> Range<u64> {
    offset..offset + layout.size
}

/// Whether `others` lie on both ends of the field. A vector's last lane may be spare.
fn covers(others: &[&Field], field: &Field) -> bool {
    let has = |byte| others.iter().any(|other| bytes(other.offset, &other.layout).contains(&byte));
    has(field.offset) && (is_vector(&field.layout) || has(field.offset + field.layout.size - 1))
}

fn is_vector(layout: &Layout) -> bool {
    match &layout.shape {
        Shape::Vector => true,
        Shape::Array(element) => is_vector(element),
        Shape::Struct(fields) => {
            !fields.is_empty() && fields.iter().all(|field| is_vector(&field.layout))
        }
        Shape::Union(fields) => fields.iter().any(|field| is_vector(&field.layout)),
        _ => false,
    }
}

fn is_integer(layout: &Layout) -> bool {
    matches!(layout.shape, Shape::Scalar) && layout.name.starts_with(['i', 'u'])
}

/// Whether all bits are a value of it.
fn is_plain(layout: &Layout) -> bool {
    match &layout.shape {
        Shape::Scalar => !matches!(layout.name.as_str(), "bool" | "char"),
        Shape::Array(element) => is_plain(element),
        Shape::Struct(fields) => fields.iter().all(|field| is_plain(&field.layout)),
        Shape::Vector | Shape::Union(_) => true,
        Shape::Pointer | Shape::Enum { .. } => false,
    }
}
