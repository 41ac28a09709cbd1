//! Generic kernels, functors and marked closures, instantiated from use.

use std::fmt::Debug;
use std::ops::Add;

use kernel_library::{axpy, map};
use sikl::prelude::*;
use sikl_language_tests::{Circle, adder, repeat};
use sikl_tests::each_device;

use crate::zeros;

mod metres {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub(super) struct Length(pub(super) f32);
}

mod microns {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    pub(super) struct Length(pub(super) u64);
}

#[test]
fn another_crates_kernel_with_types_of_this_one() {
    fn check<T: Element + Debug + PartialEq>(q: &Queue, blank: T, value: T) -> anyhow::Result<()> {
        let mut out = Buffer::filled(2, [blank; 3])?;
        repeat(q, value, &mut out)?;
        assert_eq!(out.to_vec()?, [[value; 3]; 2]);
        Ok(())
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Local<T>(T, u8);

    each_device(|q| {
        check(q, metres::Length(0.0), metres::Length(1.5))?;
        check(q, microns::Length(0), microns::Length(1 << 50))?;
        check(q, Local(0.0, 0), Local(2.5, 7))?;
        check(q, None, std::num::NonZeroU16::new(9))?;
        let mut y = Buffer::from(vec![1u8, 2]);
        axpy(q, 3, &Buffer::from(vec![10, 20]), &mut y)?;
        assert_eq!(y.to_vec()?, [31, 62]);
        Ok(())
    });
}

/// A method with the name of one that `f32` has too.
trait Signum: Element {
    fn signum(self) -> Self;
}

impl Signum for f32 {
    fn signum(self) -> f32 {
        42.0
    }
}

#[kernel]
fn signs<T: Signum + serde::Serialize, W: std::io::Write>(
    q: &Queue,
    values: &mut Buffer<T>,
    _log: W,
    plain: f32,
) -> sikl::Result<Buffer<f32>> {
    let mut out = zeros(1);
    q.parallel_for(1, |i| (values[i], out[i]) = (values[i].signum(), plain.signum()))?;
    Ok(out)
}

#[test]
fn methods_resolve_by_the_bounds_and_unused_parameters_may_be_the_hosts() {
    each_device(|q| {
        let mut values = Buffer::from(vec![-3.0f32]);
        assert_eq!(signs(q, &mut values, std::io::sink(), -3.0)?.to_vec()?, [-1.0]);
        signs(q, &mut values, std::io::stderr(), 0.0)?;
        assert_eq!(values.to_vec()?, [42.0]);
        Ok(())
    });
}

#[kernel]
fn constants<const SHIFT: i32, const NEGATE: bool, const MARK: char>(
    q: &Queue,
) -> sikl::Result<Vec<(i32, char)>> {
    let mut out = zeros(1);
    q.parallel_for(1, |i| out[i] = (if NEGATE { -SHIFT } else { SHIFT }, MARK))?;
    out.to_vec()
}

#[test]
fn const_parameters_of_several_types() {
    each_device(|q| {
        assert_eq!(constants::<-3, true, ','>(q)?, [(3, ',')]);
        assert_eq!(constants::<5, false, 'é'>(q)?, [(5, 'é')]);
        Ok(())
    });
}

struct Sum<'a, T, const N: usize> {
    terms: [&'a Buffer<T>; N],
    start: T,
    outputs: [Buffer<T>; 2],
}

impl<T: Element + Add<Output = T>, const N: usize> Sum<'_, T, N> {
    #[kernel]
    fn run(&mut self, q: &Queue) -> sikl::Result<Event> {
        q.parallel_for(self.terms[0].len(), |i| {
            self.outputs[0][i] = self.terms.iter().fold(self.start, |sum, term| sum + term[i]);
            self.outputs[1][i] = self.terms[N - 1][i];
        })
    }
}

#[test]
fn a_functor_with_arrays_of_buffers() {
    each_device(|q| {
        let (a, b) = (Buffer::from(vec![1, 2]), Buffer::from(vec![10, 20]));
        let mut sum = Sum { terms: [&a, &b, &b], start: 100i16, outputs: [zeros(2), zeros(2)] };
        sum.run(q)?;
        assert_eq!([sum.outputs[0].to_vec()?, sum.outputs[1].to_vec()?], [[121, 142], [10, 20]]);
        Ok(())
    });
}

#[kernel]
fn shifted<T: Element + Add<Output = T>>(
    q: &Queue,
    input: &Buffer<T>,
    by: T,
    out: &mut Buffer<T>,
) -> sikl::Result<Event> {
    map(
        q,
        input,
        out,
        #[kernel]
        move |x| x + by,
    )
}

#[test]
#[kernel]
fn marked_closures_go_into_another_crates_kernel() {
    each_device(|q| {
        let (input, mut out) = (Buffer::from(vec![1.0f32, -2.0]), zeros(2));
        let (circle, flag) = (Circle { radius: 1.5 }, 1u8);
        map(
            q,
            &input,
            &mut out,
            #[kernel]
            |x| x.abs() * circle.area() + f32::from(flag),
        )?;
        assert_eq!(out.to_vec()?, [10.0, 19.0]);
        map(
            q,
            &input,
            &mut out,
            #[kernel]
            |x| -x,
        )?;
        assert_eq!(out.to_vec()?, [-1.0, 2.0]);
        shifted(q, &input, 0.5, &mut out)?;
        assert_eq!(out.to_vec()?, [1.5, -1.5]);
        map(q, &input, &mut out, adder(10.0))?;
        assert_eq!(out.to_vec()?, [11.0, 8.0]);
        Ok(())
    });
}

#[test]
#[kernel]
fn marked_closures_are_captured_by_kernels_and_by_each_other() {
    each_device(|q| {
        let step = 3;
        let add = #[kernel]
        move |x: &u32| x + step;
        let twice = #[kernel]
        move |x: u32, y: u32| add(&x) * add(&y);
        let mut out = zeros(2);
        q.parallel_for(2, |i| out[i] = twice(i[0] as u32, 1))?;
        assert_eq!(out.to_vec()?, [12, 16]);
        assert_eq!(twice(0, 0), 9);
        Ok(())
    });
}

#[test]
fn each_expansion_of_a_macro_has_its_own_marked_closure() {
    macro_rules! doubler {
        ($name:ident: $number:ty) => {
            #[kernel]
            fn $name(q: &Queue, value: $number) -> anyhow::Result<$number> {
                let double = #[kernel]
                |x: $number| x + x;
                let mut out = Buffer::from(vec![value]);
                q.parallel_for(1, |i| out[i] = double(out[i]))?;
                Ok(out.to_vec()?[0])
            }
        };
    }
    doubler!(bytes: u8);
    doubler!(floats: f64);
    each_device(|q| {
        assert_eq!((bytes(q, 3)?, floats(q, 0.25)?), (6, 0.5));
        Ok(())
    });
}
