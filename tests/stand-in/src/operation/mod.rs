//! What each instruction computes from its operands, as NVIDIA's manual of PTX defines it.
//!
//! An instruction is given as its `words` between dots and, apart from them, its `types`. `None`
//! means that it is unknown, if only in one word.

mod convert;
mod float;
mod integer;

use std::cmp::Ordering;

pub(crate) use integer::with_carry;

use crate::memory::Space;
use crate::scalar::{Kind, Type};

/// Operands that the instruction lacks are zero.
pub(crate) type Operation = Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>;

pub(crate) fn named(words: &[&str], types: &[Type]) -> Option<Operation> {
    if let Some(at) = words.iter().position(|&word| word == "ftz") {
        let plain = named(&[&words[..at], &words[at + 1..]].concat(), types)?;
        let (to, from) = (*types.first()?, *types.last()?);
        let gives_number = words[0] != "setp";
        return Some(Box::new(move |operands| {
            let result = plain(operands.map(|operand| from.flushed(operand)));
            if gives_number { to.flushed(result) } else { result }
        }));
    }
    Some(match (words, types) {
        (["mov"] | ["cvta", _] | ["cvta", "to", _], &[ty]) => Box::new(move |[a, ..]| ty.cut(a)),
        (["selp"], &[ty]) => Box::new(move |[a, b, c, _]| ty.cut(if c & 1 == 1 { a } else { b })),
        (["isspacep", name], []) => {
            let space = Space::named(name)?;
            Box::new(move |[address, ..]| (Space::of(address) == space).into())
        }
        (["setp", relation], &[ty]) => comparison(relation, ty)?,
        (["cvt", modifiers @ ..], &[to, from]) => convert::operation(modifiers, to, from)?,
        (_, &[ty]) if ty.kind == Kind::Float => float::operation(words, ty)?,
        (_, &[ty]) => integer::operation(words, ty)?,
        _ => return None,
    })
}

fn comparison(relation: &str, ty: Type) -> Option<Operation> {
    let (relation, if_unordered) = match relation {
        "nan" => ("never", true),
        _ => relation.strip_suffix('u').map_or((relation, false), |ordered| (ordered, true)),
    };
    let holds: fn(Ordering) -> bool = match relation {
        "eq" => Ordering::is_eq,
        "ne" => Ordering::is_ne,
        "lt" | "lo" => Ordering::is_lt,
        "le" | "ls" => Ordering::is_le,
        "gt" | "hi" => Ordering::is_gt,
        "ge" | "hs" => Ordering::is_ge,
        "num" => |_| true,
        "never" => |_| false,
        _ => return None,
    };
    Some(match ty.kind {
        Kind::Float => Box::new(move |[a, b, ..]| {
            ty.float(a).partial_cmp(&ty.float(b)).map_or(if_unordered, holds).into()
        }),
        _ => Box::new(move |[a, b, ..]| holds(ty.integer(a).cmp(&ty.integer(b))).into()),
    })
}

/// Joins operands of the type `part`, the first in the lowest bits.
pub(crate) fn packing(part: Type) -> Operation {
    Box::new(move |parts| {
        let placed = parts.into_iter().zip((0..64).step_by(part.bits as usize));
        placed.map(|(value, shift)| part.cut(value) << shift).sum()
    })
}

/// The value that an atomic instruction leaves, from the old one and its operands.
pub(crate) fn atomic(name: &str, ty: Type, space: Option<Space>) -> Option<Operation> {
    match name {
        "exch" => Some(Box::new(|[_, new, ..]| new)),
        "cas" => Some(Box::new(
            move |[old, expected, new, _]| if ty.cut(old ^ expected) == 0 { new } else { old },
        )),
        "add" if ty.kind == Kind::Float && ty.bits > 16 && space != Some(Space::Shared) => {
            named(&["add", "ftz"], &[ty])
        }
        "add" | "min" | "max" | "and" | "or" | "xor" => named(&[name], &[ty]),
        _ => None,
    }
}
