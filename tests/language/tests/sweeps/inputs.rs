//! The operands of the sweeps, as bit patterns that a table cuts down to its own type.

/// Each bit of a word, evenly mixed.
fn scattered(count: u128) -> impl Iterator<Item = u128> {
    let mix =
        |bits: u128| (bits ^ bits >> 67).wrapping_mul(0x2360_ED05_1FC6_5DA4_4385_DF64_9FCC_F645);
    (1..=count).map(move |index| mix(mix(mix(index))))
}

fn distinct(bits: u32, values: impl Iterator<Item = u128>) -> Vec<u128> {
    let mut values: Vec<_> = values.map(|value| value & u128::MAX >> (128 - bits)).collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// Each of `centres`, its two neighbours, and the negations of all three.
fn around(centres: impl Iterator<Item = u128>) -> impl Iterator<Item = u128> {
    let near = centres.flat_map(|centre| [centre.wrapping_sub(1), centre, centre + 1]);
    near.flat_map(|value| [value, value.wrapping_neg()])
}

/// The ends of each width's range, and the amounts at which a shift changes.
fn few_edges(bits: u32) -> Vec<u128> {
    let ends = [7, 8, 15, 16, 31, 32, 63, 64, 127].map(|power| 1 << power);
    distinct(bits, around(ends.into_iter().chain([1, bits.into()])).chain([10, (1 << 32) + 3]))
}

/// Every value of up to 16 bits. Above that, the powers of two and ten, and a scatter of every size.
pub(crate) fn integers(bits: u32) -> Vec<u128> {
    if bits <= 16 {
        return (0..1 << bits).collect();
    }
    let powers = (0..bits).map(|power| 1 << power).chain((0..39).map(|power| 10u128.pow(power)));
    // Halfway between two `f32`s or two `f64`s, where a conversion must round to even.
    let ties = [(1 << 24) + 1, (1 << 24) + 3, (1 << 53) + 1, (1 << 53) + 3];
    let ties = ties.into_iter().flat_map(|tie| [0, 7, 10, 39, 74].map(|shift| tie << shift));
    let sizes = scattered(256).zip(0..).map(|(value, index)| value >> (128 - bits + index % bits));
    distinct(bits, around(powers.chain(ties)).chain(sizes).chain(few_edges(bits)))
}

/// Every pair of bytes. For wider types, each of [`integers`] with each edge, both ways round.
pub(crate) fn integer_pairs(bits: u32) -> Vec<(u128, u128)> {
    let (all, edges) = (integers(bits), few_edges(bits));
    match bits {
        8 => product(&all, &all).collect(),
        _ => product(&all, &edges)
            .chain(product(&edges, &all))
            .chain(scattered(4096).zip(scattered(8192).skip(4096)))
            .collect(),
    }
}

/// Zeros, subnormals, infinities, NaNs of both kinds, halves, and the ends of each integer type.
pub(crate) fn floats(bits: u32) -> Vec<u128> {
    let encode = |value: f64| match bits {
        32 => u128::from((value as f32).to_bits()),
        _ => u128::from(value.to_bits()),
    };
    let powers = [-1, 0, 7, 8, 15, 16, 22, 23, 24, 31, 32, 51, 52, 53, 63, 64, 127, 128];
    let plain = [0.1, 1.5, 2.5, 3.0, 10.0, 127.5, 255.5, 1e-20, 1e20, std::f64::consts::PI];
    let numbers = powers.map(|power| 2f64.powi(power)).into_iter().chain(plain).map(encode);
    let infinity = encode(f64::INFINITY);
    let least_normal = 1 << infinity.trailing_zeros();
    let special = [1, least_normal, infinity, (infinity | least_normal >> 1) + 0x123];
    let near = numbers.chain(special).flat_map(|centre| [centre - 1, centre, centre + 1]);
    let signed = near.flat_map(|value| [value, value | 1 << (bits - 1)]);
    distinct(bits, signed.chain(scattered(100)))
}

pub(crate) fn float_pairs(bits: u32) -> Vec<(u128, u128)> {
    let all = floats(bits);
    product(&all, &all).collect()
}

fn product<'a>(left: &'a [u128], right: &'a [u128]) -> impl Iterator<Item = (u128, u128)> + 'a {
    left.iter().flat_map(move |&x| right.iter().map(move |&y| (x, y)))
}
