//! `cvt`, between any two types.

use super::Operation;
use crate::scalar::{Kind, Type};

pub(super) fn operation(modifiers: &[&str], to: Type, from: Type) -> Option<Operation> {
    Some(match (to.kind == Kind::Float, from.kind == Kind::Float, modifiers) {
        (false, false, []) => Box::new(move |[a, ..]| to.extended(from.extended(a))),
        (false, false, ["sat"]) => Box::new(move |[a, ..]| to.saturated(from.integer(a)) as u64),
        // Through an `f64`, a long integer would be rounded twice.
        (true, false, ["rn"]) if to.bits == 32 => {
            Box::new(move |[a, ..]| (from.integer(a) as f32).to_bits().into())
        }
        (true, false, ["rn"]) if to.bits == 64 => {
            Box::new(move |[a, ..]| (from.integer(a) as f64).to_bits())
        }
        (false, true, [mode] | [mode, "sat"]) => {
            let round = to_whole(mode)?;
            let for_nan = if from.bits == 64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
            Box::new(move |[a, ..]| match from.float(a) {
                value if value.is_nan() => to.extended(for_nan),
                value => to.saturated(round(value) as i128) as u64,
            })
        }
        (true, true, _) => {
            let change: fn(f64) -> f64 = match modifiers {
                [] | ["rn"] => |value| value,
                ["sat"] => |value| if value > 0.0 { value.min(1.0) } else { 0.0 },
                [mode] => to_whole(mode)?,
                _ => return None,
            };
            Box::new(move |[a, ..]| to.bits_of(change(from.float(a))))
        }
        _ => return None,
    })
}

fn to_whole(mode: &str) -> Option<fn(f64) -> f64> {
    match mode {
        "rni" => Some(f64::round_ties_even),
        "rzi" => Some(f64::trunc),
        "rmi" => Some(f64::floor),
        "rpi" => Some(f64::ceil),
        _ => None,
    }
}
