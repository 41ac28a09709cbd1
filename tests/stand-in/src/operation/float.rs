//! Floats. An `f32` is worked on as an `f64`, which is wide enough that rounding a sum, a product,
//! a quotient or a root a second time changes nothing.
//!
//! No product is fused unless the instruction says so, and approximations are exact.

use super::Operation;
use crate::scalar::Type;

pub(super) fn operation(words: &[&str], ty: Type) -> Option<Operation> {
    let plain: fn(f64, f64, f64) -> f64 = match words {
        ["add"] | ["add", "rn"] => |a, b, _| a + b,
        ["sub"] | ["sub", "rn"] => |a, b, _| a - b,
        ["mul"] | ["mul", "rn"] => |a, b, _| a * b,
        ["div", "rn" | "full" | "approx"] => |a, b, _| a / b,
        ["fma", "rn"] if ty.bits == 32 => |a, b, c| (a as f32).mul_add(b as f32, c as f32).into(),
        // For 16 bits this rounds twice, which changes nothing where it is only a sum or a product.
        ["fma", "rn"] => f64::mul_add,
        ["sqrt", "rn" | "approx"] => |a, _, _| a.sqrt(),
        ["rcp", "rn" | "approx"] => |a, _, _| a.recip(),
        ["rsqrt", "approx"] => |a, _, _| a.sqrt().recip(),
        ["ex2", "approx"] => |a, _, _| a.exp2(),
        ["lg2", "approx"] => |a, _, _| a.log2(),
        ["sin", "approx"] => |a, _, _| a.sin(),
        ["cos", "approx"] => |a, _, _| a.cos(),
        ["tanh", "approx"] => |a, _, _| a.tanh(),
        ["neg"] => |a, _, _| -a,
        ["abs"] => |a, _, _| a.abs(),
        // A negative zero is the smaller one.
        ["min"] => {
            |a, b, _| if a == b && a.is_sign_negative() || a < b || b.is_nan() { a } else { b }
        }
        ["max"] => {
            |a, b, _| if a == b && a.is_sign_positive() || a > b || b.is_nan() { a } else { b }
        }
        ["copysign"] => {
            let sign = 1 << (ty.bits - 1);
            return Some(Box::new(move |[a, b, ..]| a & sign | b & (sign - 1)));
        }
        ["add", mode] => return directed(mode, ty, |a, b, _| (a, b)),
        // The product of two `f32`s is exact in an `f64`.
        ["fma", mode] if ty.bits == 32 => return directed(mode, ty, |a, b, c| (a * b, c)),
        _ => return None,
    };
    Some(Box::new(move |[a, b, c, _]| ty.bits_of(plain(ty.float(a), ty.float(b), ty.float(c)))))
}

/// The sum of two `terms`, rounded towards zero or an infinity.
fn directed(mode: &str, ty: Type, terms: fn(f64, f64, f64) -> (f64, f64)) -> Option<Operation> {
    let goes_up: fn(f64) -> bool = match mode {
        "rz" => |sum| sum < 0.0,
        "rm" => |_| false,
        "rp" => |_| true,
        _ => return None,
    };
    Some(Box::new(move |[a, b, c, _]| {
        let (a, b) = terms(ty.float(a), ty.float(b), ty.float(c));
        let (sum, nearest) = (a + b, ty.bits_of(a + b));
        // Knuth's two-sum gives what the addition lost.
        let lost = match sum.is_infinite() && a.is_finite() && b.is_finite() {
            true => -1f64.copysign(sum),
            false => (a - (sum - (sum - a))) + (b - (sum - a)),
        };
        let rounded = ty.float(nearest);
        let missing = if sum == rounded { lost } else { sum - rounded };
        let is_short = if goes_up(sum) { missing > 0.0 } else { missing < 0.0 };
        // Floats of one sign are in the order of their bits.
        match (is_short, goes_up(sum) == rounded.is_sign_positive()) {
            (false, _) => nearest,
            (true, true) => nearest + 1,
            (true, false) => nearest - 1,
        }
    }))
}
