//! The two 16-bit floats. They owe nothing to the `half` crate, with which tests compare them.

const SIGN: u16 = 0x8000;

#[derive(Clone, Copy)]
pub(crate) struct ShortFloat {
    fraction_bits: i32,
    /// That of the least normal number.
    least_exponent: i32,
    infinity: u16,
}

impl ShortFloat {
    pub(crate) const F16: Self = Self { fraction_bits: 10, least_exponent: -14, infinity: 0x7c00 };
    pub(crate) const BF16: Self = Self { fraction_bits: 7, least_exponent: -126, infinity: 0x7f80 };

    /// The distance between neighbours, `octaves` above the least normal number.
    fn spacing(self, octaves: i32) -> f64 {
        2f64.powi(self.least_exponent + octaves - self.fraction_bits)
    }

    pub(crate) fn value(self, bits: u16) -> f64 {
        let size = match bits & !SIGN {
            size if size > self.infinity => f64::NAN,
            size if size == self.infinity => f64::INFINITY,
            size => {
                let octaves = (i32::from(size) >> self.fraction_bits).max(1) - 1;
                f64::from(i32::from(size) - (octaves << self.fraction_bits)) * self.spacing(octaves)
            }
        };
        if bits & SIGN == 0 { size } else { -size }
    }

    /// As on a GPU, every NaN becomes the same one.
    pub(crate) fn nearest(self, value: f64) -> u16 {
        if value.is_nan() {
            return !SIGN;
        }
        let size = value.abs().min(2f64.powi(128));
        let octaves = ((size.to_bits() >> 52) as i32 - 1023 - self.least_exponent).max(0);
        let steps = (size / self.spacing(octaves)).round_ties_even() as i32;
        let bits = (steps + (octaves << self.fraction_bits)).min(self.infinity.into()) as u16;
        if value.is_sign_negative() { bits | SIGN } else { bits }
    }
}
