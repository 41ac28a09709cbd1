//! PTX's types. A value of any of them lies in the low bits of a `u64`.

use crate::short_float::ShortFloat;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Also plain bits, and a predicate.
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Type {
    pub(crate) kind: Kind,
    pub(crate) bits: u32,
    /// Whether it is `bf16`, and not `f16`.
    pub(crate) is_brain: bool,
}

impl Type {
    /// `name` has no dot.
    pub(crate) fn named(name: &str) -> Option<Type> {
        let (kind, bits) = match name.split_at_checked(1)? {
            ("p", "red") => (Kind::Unsigned, "1"),
            ("b" | "u", bits @ ("8" | "16" | "32" | "64")) => (Kind::Unsigned, bits),
            ("s", bits @ ("8" | "16" | "32" | "64")) => (Kind::Signed, bits),
            ("f", bits @ ("16" | "32" | "64")) => (Kind::Float, bits),
            ("b", "f16") => (Kind::Float, "16"),
            _ => return None,
        };
        Some(Type { kind, bits: bits.parse().ok()?, is_brain: name == "bf16" })
    }

    pub(crate) fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub(crate) fn cut(self, raw: u64) -> u64 {
        raw & (u64::MAX >> (64 - self.bits))
    }

    pub(crate) fn integer(self, raw: u64) -> i128 {
        match self.kind {
            Kind::Signed => ((raw as i64) << (64 - self.bits) >> (64 - self.bits)).into(),
            _ => self.cut(raw).into(),
        }
    }

    /// What a load or a conversion leaves in a register, which may be wider than the type.
    pub(crate) fn extended(self, raw: u64) -> u64 {
        self.integer(raw) as u64
    }

    /// The integer of this type that is nearest to `value`.
    pub(crate) fn saturated(self, value: i128) -> i128 {
        let least = if self.kind == Kind::Signed { -1 << (self.bits - 1) } else { 0 };
        value.clamp(least, least + (1 << self.bits) - 1)
    }

    pub(crate) fn float(self, raw: u64) -> f64 {
        match self.bits {
            16 => self.short().value(raw as u16),
            32 => f32::from_bits(raw as u32).into(),
            _ => f64::from_bits(raw),
        }
    }

    fn short(self) -> ShortFloat {
        if self.is_brain { ShortFloat::BF16 } else { ShortFloat::F16 }
    }

    /// Rounds to the nearest. As on a GPU, every `f32` that is not a number is the same one.
    pub(crate) fn bits_of(self, value: f64) -> u64 {
        match self.bits {
            16 => self.short().nearest(value).into(),
            32 if value.is_nan() => 0x7fff_ffff,
            32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    /// `raw`, with zero in place of a subnormal `f32`.
    pub(crate) fn flushed(self, raw: u64) -> u64 {
        let is_tiny = self.kind == Kind::Float && self.bits == 32 && raw & 0x7f80_0000 == 0;
        if is_tiny { raw & 0x8000_0000 } else { raw }
    }
}
