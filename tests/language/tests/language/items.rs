//! What kernels call.

use std::f64::consts::PI;
use std::fmt;
use std::num::Wrapping;
use std::ops::{AddAssign, Neg};

use sikl::prelude::*;
use sikl_language_tests::{Circle, triple};
use sikl_tests::each_device;

use crate::{assert_as_on_host, zeros};

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, serde::Serialize)]
#[serde(rename_all = "UPPERCASE")]
struct Vector {
    #[serde(skip)]
    x: i32,
    y: i32,
}

impl Vector {
    fn new(x: i32, y: i32) -> Self {
        Vector { x, y }
    }

    fn turn(&mut self) {
        *self = Vector::new(-self.y, self.x);
    }

    fn save(&self, path: &std::path::Path) -> anyhow::Result<()> {
        Ok(std::fs::write(path, self.to_string())?)
    }
}

impl Neg for Vector {
    type Output = Self;

    fn neg(self) -> Self {
        Vector::new(-self.x, -self.y)
    }
}

impl AddAssign for Vector {
    fn add_assign(&mut self, other: Self) {
        (self.x, self.y) = (self.x + other.x, self.y + other.y);
    }
}

impl fmt::Display for Vector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", self.x, self.y)
    }
}

impl From<std::time::SystemTime> for Vector {
    fn from(_: std::time::SystemTime) -> Self {
        Vector::default()
    }
}

#[test]
#[kernel]
fn structs_with_operators_and_host_only_methods() {
    each_device(|q| {
        let mut points = Buffer::from(vec![Vector::new(1, 2), Vector::new(3, 4)]);
        q.parallel_for(2, |i| {
            points[i] += -Vector::new(1, 1);
            points[i].x *= 10;
            Vector::turn(&mut points[i]);
        })?;
        assert_eq!(points.to_vec()?, [Vector::new(-1, 0), Vector::new(-3, 20)]);
        assert!(Vector::default().save("".as_ref()).is_err());
        Ok(())
    });
}

#[derive(Clone, Copy)]
enum Shape {
    Point,
    Square(u32),
    Box { width: u32, height: u32 },
}

trait Area {
    fn area(&self) -> u32;

    fn doubled(&self) -> u32 {
        2 * self.area()
    }

    fn describe(&self, to: &mut dyn std::io::Write) -> std::io::Result<()> {
        write!(to, "{}", self.area())
    }
}

impl Area for Shape {
    fn area(&self) -> u32 {
        match *self {
            Shape::Point => 0,
            Shape::Square(side) => side * side,
            Shape::Box { width, height } => width * height,
        }
    }
}

impl Area for u32 {
    fn area(&self) -> u32 {
        *self
    }

    fn doubled(&self) -> u32 {
        1
    }
}

const SHAPES: [Shape; 3] = [Shape::Point, Shape::Square(3), Shape::Box { width: 2, height: 5 }];

#[test]
fn enums_traits_and_trait_objects() {
    assert_as_on_host!(6, |i| {
        let (shape, number) = (SHAPES[i % 3], i as u32);
        let chosen: &dyn Area = if i < 4 { &shape } else { &number };
        (shape.doubled(), chosen.doubled())
    });
    assert!(Shape::Point.describe(&mut std::io::sink()).is_ok());
}

const fn squares() -> [u16; 64] {
    let (mut table, mut k) = ([0; 64], 0);
    while k < 64 {
        table[k] = (k * k) as u16;
        k += 1;
    }
    table
}

const SQUARES: [u16; 64] = squares();
static NAMES: [&str; 3] = ["zero", "one", "three"];

#[test]
fn constant_tables_and_statics() {
    assert_as_on_host!(64, |i| (
        SQUARES[63 - i],
        NAMES[i % 3].len(),
        NAMES[i % 3] == "one",
        PI * i as f64
    ));
}

#[test]
fn iterators_slices_and_options() {
    assert_as_on_host!(40, |i| {
        let mut digits: [usize; 7] = std::array::from_fn(|k| (i * 7919 + k * k * 31) % 10);
        digits.sort_unstable();
        let rising = digits.windows(2).filter(|pair| pair[0] < pair[1]).count();
        let weighted: usize =
            digits.iter().zip(1..).skip(1).step_by(2).map(|(digit, k)| digit * k).sum();
        let [first, .., last] = digits;
        (rising, weighted, digits.iter().position(|&digit| digit > 6), last.checked_sub(first + 8))
    });
}

#[test]
fn wide_and_wrapping_integers() {
    assert_as_on_host!(50, |i| {
        let big = (i as u128 + 3).pow(19) | 1 << 100;
        let signed = -(big as i128) / (i as i128 + 7);
        let wrapped = Wrapping(i as u8) * Wrapping(200);
        (
            big % 1_000_000_007,
            signed,
            big.leading_zeros(),
            big.isqrt(),
            big as f64,
            signed as f32,
            (i as f64 * 1e30) as u128,
            wrapped,
        )
    });
}

fn collatz(n: u64) -> u32 {
    match n {
        1 => 0,
        _ if n.is_multiple_of(2) => 1 + collatz(n / 2),
        _ => 1 + collatz(3 * n + 1),
    }
}

fn fibonacci(n: usize) -> usize {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

#[test]
fn recursion() {
    assert_as_on_host!(8, |i| (collatz(i as u64 + 1), fibonacci(i)));
}

#[test]
fn another_crates_functions_types_and_macros() {
    assert_as_on_host!(3, |i| (Circle { radius: i as f32 }.area(), triple!(i as u32 + 1)));
    assert!(Circle::load("".as_ref()).is_none());
}

fn mean(values: View<f32>, around: usize) -> f32 {
    (values[around - 1] + values[around + 1]) / 2.0
}

fn store(out: &mut ViewMut<f32>, i: Id, value: f32) {
    out[i] = value;
}

#[test]
#[kernel]
fn helpers_that_take_views() {
    each_device(|q| {
        let (values, mut out) = (Buffer::from(vec![1.0, 0.0, 5.0, 4.0]), zeros(4));
        q.parallel_for(1..values.len() - 1, |i| store(&mut out, i, mean(values, i[0])))?;
        assert_eq!(out.to_vec()?, [0.0, 3.0, 2.0, 0.0]);
        Ok(())
    });
}

/// Counts the set bits, with the GPU's own instruction where there is one.
fn population(bits: u32) -> (u32, bool) {
    #[cfg(target_arch = "nvptx64")]
    {
        let count;
        // SAFETY: the instruction only reads and writes these registers.
        unsafe {
            std::arch::asm!("popc.b32 {}, {};", out(reg32) count, in(reg32) bits, options(pure, nomem, nostack))
        };
        (count, true)
    }
    #[cfg(not(target_arch = "nvptx64"))]
    (bits.count_ones(), false)
}

#[test]
#[kernel]
fn inline_ptx_behind_a_cfg() {
    each_device(|q| {
        let mut out = zeros(8);
        q.parallel_for(8, |i| out[i] = population(i[0] as u32))?;
        let on_gpu = q.device().kind() == sikl::DeviceKind::Gpu;
        assert_eq!(out.to_vec()?, [0, 1, 1, 2, 1, 2, 2, 3].map(|count| (count, on_gpu)));
        Ok(())
    });
}

#[test]
fn std_has_what_core_has() {
    assert_as_on_host!(8, |i| {
        let steps = std::range::RangeInclusive::from(0..=i).into_iter().count();
        steps + std::cfg_select! { test => 1, _ => 2 }
    });
}
