//! The shapes of loops, indices and accesses. The names in them are those of the test's `Case`.
//!
//! Every loop must end soon for any `Numbers`, even where arithmetic wraps. So its bounds use only
//! positions, counts, `step`, `limit` and `stride`, and one that may miss its end reads `a[$k]`.

/// `$k` is the counter, `$s` a position to start at, and `$n` a count.
pub(crate) const LOOPS: &[&str] = &[
    "for $k in 0..$n { $body }",
    "for $k in $s..$s + $n { $body }",
    "for $k in 1..$n { $body }",
    "for $k in 0..=$n { $body }",
    "for $k in $s..=$s + $n { $body }",
    "for $k in (0..$n).rev() { $body }",
    "for $k in ($s..=$s + $n).rev() { $body }",
    "for $k in $s.saturating_sub($n)..($s + $n).min(limit) { $body }",
    // Steps.
    "for $k in (0..$n).step_by(step) { $body }",
    "for $k in ($s..$s + $n).step_by(3) { $body }",
    "for $k in (0..=$n).step_by(2) { $body }",
    "for $k in ($s..$s + $n).rev().step_by(step) { $body }",
    "for $k in ($s..$s + $n).step_by(step).rev() { $body }",
    "for $k in ($s..limit).step_by(stride) { $body }",
    "for $k in ($s..=limit).step_by(stride) { $body }",
    "for $k in ($s..limit).step_by(1024) { $body }",
    "for $k in ($s..limit).step_by(1000) { $body }",
    "for $k in ($s..limit).step_by(stride).take($n) { $body }",
    // Other types of counter.
    "for $k in $s as u32..($s + $n) as u32 { let $k = $k as usize; $body }",
    "for $k in ($s as u32..limit as u32).step_by(stride) { let $k = $k as usize; $body }",
    "for $k in 0..$n as u8 { let $k = usize::from($k); $body }",
    "for $k in -($n as i32) / 2..=$n as i32 / 2 { let $k = ($s as i32 + $k).max(0) as usize; $body }",
    "for $k in -1isize..=1 { let Some($k) = $s.checked_add_signed($k) else { continue }; $body }",
    "let mut $k_low = $s as u8; while $k_low != ($s + $n) as u8 { let $k = usize::from($k_low); $body $k_low = $k_low.wrapping_add(1); }",
    // Written out by hand.
    "let mut $k = $s; while $k < $s + $n { $body $k += step; }",
    "let mut $k = $s; while $k < limit { $body $k += stride; }",
    "let mut $k = $s; while $k <= limit { $body $k = $k.saturating_add(stride); }",
    "let mut $k = $s; while $k != $s + $n { $body $k += 1; }",
    "let mut $k = $s; loop { $body $k += step; if $k >= $s + $n { break; } }",
    "let mut $k = 0; loop { if $k == $n { break; } $body $k += 1; }",
    "let mut $k = 1usize; while $k <= $n { $body $k *= 2; }",
    "let mut $k = $s; while $k > 0 { $body $k /= 4; }",
    "let (mut $k, mut $k_end) = ($s, $s + $n); while $k < $k_end { $body $k += 1; $k_end -= 1; }",
    "let (mut $k, mut $k_next) = (0usize, 1usize); while $k < $n { $body ($k, $k_next) = ($k_next, $k + $k_next); }",
    // Countdowns. Those that test only at the end wrap round if they start at zero.
    "let mut $k = $n; while $k > 0 { $k -= 1; $body }",
    "let mut $k = $n; while $k != usize::MAX { $body $k = $k.wrapping_sub(1); }",
    "let mut $k_signed = $n as i32 - 1; while $k_signed >= 0 { let $k = $k_signed as usize; $body $k_signed -= step as i32; }",
    "let (mut $k, mut $k_left) = ($s, $n); while $k_left != 0 { $body $k += step; $k_left -= 1; }",
    "let (mut $k, mut $k_left) = ($s, $n); loop { sum ^= a[$k]; $body $k = $k.wrapping_add(stride); $k_left = $k_left.wrapping_sub(1); if $k_left == 0 { break; } }",
    "let (mut $k, mut $k_left) = ($s, limit.saturating_sub($s).div_ceil(stride)); loop { sum ^= a[$k]; $body $k = $k.wrapping_add(stride); $k_left = $k_left.wrapping_sub(1); if $k_left == 0 { break; } }",
    "let (mut $k, mut $k_left) = ($s, limit.saturating_sub($s).div_ceil(512)); loop { sum ^= a[$k]; $body $k = $k.wrapping_add(512); $k_left = $k_left.wrapping_sub(1); if $k_left == 0 { break; } }",
    "let (mut $k, mut $k_left) = ($s, limit.saturating_sub($s).div_ceil(stride)); while $k_left != 0 { $body $k = $k.wrapping_add(stride); $k_left -= 1; }",
    // Iterators and slices.
    "for ($k, &item) in a.as_slice()[$s..$s + $n].iter().enumerate() { sum ^= item; $body }",
    "for ($k, &item) in a.as_slice()[$s..][..$n].iter().enumerate().rev() { sum ^= item; $body }",
    "for ($k, pair) in a.as_slice()[$s..=$s + $n].windows(2).enumerate() { sum ^= pair[1]; $body }",
    "for ($k, part) in a.as_slice()[$s..$s + $n].chunks(step).enumerate() { sum ^= part[part.len() - 1]; $body }",
    "for ($k, &item) in ($s..$s + $n).zip(plane.row(1)) { sum ^= item; $body }",
    "for ($k, &item) in a.iter().enumerate().skip($s).take($n) { sum ^= item; $body }",
    "for $k in (0..$n).chain($s..$s + 2) { $body }",
    "for $k in (0..$n).map(|k| $s + 2 * k).filter(|k| k % 3 != 0) { $body }",
    // Led by data.
    "for $k in (a[$s] >> 29) as usize..(a[$s + 1] >> 27) as usize { $body }",
    "let mut $k = $s; for _ in 0..$n { $k = (a[$k] >> 20) as usize; $body }",
    "let mut $k = $s; while $k < $s + $n && a[$k] % 16 != 0 { $body $k += 1; }",
    "let (mut $k_low, mut $k_high) = (0, limit); while $k_low < $k_high { let $k = ($k_low + $k_high) / 2; $body if a[$k] < sum { $k_low = $k + 1 } else { $k_high = $k } }",
];

/// At most about twenty. `$s` is a position.
pub(crate) const COUNTS: &[&str] = &[
    "few",
    "few",
    "few",
    "11usize",
    "($s % 13)",
    "few.min($s)",
    "(own[i].number() as usize % 19)",
];
/// For inner loops.
pub(crate) const SHORT_COUNTS: &[&str] = &["some", "some", "3usize", "($s % 4)"];

/// `$a` is an index, and `$b` a simpler one or a number.
pub(crate) const PLAIN_INDICES: &[&str] = &[
    "($a + $b)",
    "($a + $b)",
    "($a + 1)",
    "($a + shift)",
    "($a * scale + $b)",
    "($a * 2 + $b)",
    "$a.wrapping_add(shift)",
    "$a.wrapping_mul(scale)",
    "$a.saturating_sub($b)",
    "$a.min(limit)",
    "($a / period)",
    "($a % period)",
];
pub(crate) const ODD_INDICES: &[&str] = &[
    "($a - 1)",
    "($a + few - $b)",
    "(limit - $a)",
    "$a.wrapping_sub($b)",
    "$a.wrapping_sub(shift).min(limit)",
    "$a.wrapping_neg().wrapping_add(2 * limit)",
    "$a.saturating_add(shift)",
    "$a.saturating_mul(scale)",
    "$a.checked_sub($b).unwrap_or(limit)",
    "$a.checked_mul(scale).map_or(0, |product| product / 2)",
    "$a.abs_diff($b)",
    "$a.max($b)",
    "$a.clamp(some, limit + 5)",
    "$a.div_ceil(period)",
    "$a.next_multiple_of(8)",
    "($a / 3 + $b % 5)",
    "($a.wrapping_add(shift) % (limit + 1))",
    "($a << 1)",
    "($a >> 2)",
    "($a >> some)",
    "$a.wrapping_shl(scale as u32)",
    "(($a << 20) >> 19)",
    "($a & 1023)",
    "($a & !7)",
    "($a & limit)",
    "($a | 3)",
    "($a * 2 | 1)",
    "($a ^ $b)",
    "(if $a < limit { $a } else { $b })",
    "(if $a % 2 == 0 || $b > few { $b } else { $a + 2 })",
    "(if $a >= shift && $b != 0 { $a - shift } else { $b })",
    "($a + usize::from($b > some))",
    // Narrower and signed types.
    "($a as u8 as usize + $b)",
    "(($a as u16).wrapping_add(shift as u16) as usize)",
    "(($a as u32 + $b as u32) as usize)",
    "(($a as u32).wrapping_mul(scale as u32) as usize)",
    "(($a as u32).wrapping_sub(shift as u32).min(limit as u32) as usize)",
    "(($a as i32 + shift as i32) as usize)",
    "(($a as i32 - $b as i32).max(0) as usize)",
    "(($a as i32 - few as i32).unsigned_abs() as usize)",
    "(($a as i8 as isize + 128) as usize)",
    "(($a as isize - $b as isize).clamp(0, limit as isize) as usize)",
    "(($a as isize - shift as isize).rem_euclid(period as isize) as usize)",
    "((($a as i64 - 9) / 2 + 4) as usize)",
    "((($a as i64 - 8 >> 1) + 4) as usize)",
    "(if ($a as isize) < shift as isize { $b } else { $a })",
    // From data.
    "((a[$a] >> 20) as usize)",
    "((a[$a] >> 28) as usize + $b)",
    "(a[$a] as usize % period)",
    "(own[i].number() as usize % 64 + $a)",
];

/// Each is a `u32`. `$a` is an index, and `$b` a simpler one or a number.
pub(crate) const ACCESSES: &[&str] = &[
    "a[$a]",
    "a[$a]",
    "a[$a]",
    "a[$a]",
    "a[$a]",
    "a[$a as u32]",
    "a[$a as i32]",
    "a.as_slice()[$a]",
    "a.as_slice()[$b..][$a]",
    "a.as_slice().get($a).map_or(7, |&item| item)",
    "(if $a < limit { a[$a] } else { 1 })",
    "(if $a <= a.len() { a[$a] } else { 2 })",
    "(if $a != limit && $b < few { a[$a] } else { 3 })",
    "(if a[$b] % 3 != 0 { a[a[$a] as usize % limit.max(1) + $b] } else { 4 })",
    "(if $b % 2 == 0 || $a < few { a[$a] } else { plane[[1, $b]] })",
    "{ let at = |k: i8| a[(k as isize + 128) as usize]; at($a as i8) ^ at(($a as i8).wrapping_add($b as i8)) << 1 }",
    "plane[[$b % 2, $a]]",
    "plane[[$b / 4096, $a]]",
    "plane.row($b & 1)[$a]",
    "(plane[[1, $a]] ^ plane[[0, $a]] << 1 ^ a[($a).wrapping_add(some)] << 2 ^ a[$a] << 3)",
    "((7.0 / (a[$b] as f32 + 1.0)).to_bits() ^ a[$a])",
    "[3u32, 5, 7, sum, 13, 17, 19, 23][$a % (some + 4)]",
    "{ marks[$a].fetch_max(sum); 5 }",
];

/// Ways to leave a loop or skip a step. `$a` is an index.
pub(crate) const CONDITIONS: &[&str] =
    &["$a >= limit", "$a == limit", "$a % 7 == 3", "$a < some", "sum % 16 == 0", "a[$a] % 8 == 0"];
