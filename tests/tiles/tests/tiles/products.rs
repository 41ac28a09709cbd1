//! Products of each type of factor, in each layout.

use anyhow::Result;
use half::{bf16, f16};
use sikl::prelude::*;
use sikl::{Staged, Tile};
use sikl_tests::{each_device, each_device_and_checker};

use crate::support::Layout::{self, *};
use crate::support::{Number, assert_close, cut_to_tf32, product, random, wide};

/// A way to multiply tiles of `T`s.
trait Way<T: Number> {
    fn add<const R: usize, const K: usize, const C: usize>(
        sum: &mut Tile<'_, T::Sum, R, C>,
        x: Staged<'_, T, R, K>,
        y: Staged<'_, T, K, C>,
    ) {
        sum.add_product(x, y);
    }

    fn as_taken(factors: Vec<f64>) -> Vec<f64> {
        factors
    }
}

struct Exact;
struct Tf32;

impl<T: Number> Way<T> for Exact {}

impl Way<f32> for Tf32 {
    fn add<const R: usize, const K: usize, const C: usize>(
        sum: &mut Tile<'_, f32, R, C>,
        x: Staged<'_, f32, R, K>,
        y: Staged<'_, f32, K, C>,
    ) {
        sum.add_product_tf32(x, y);
    }

    fn as_taken(factors: Vec<f64>) -> Vec<f64> {
        cut_to_tf32(factors)
    }
}

#[kernel]
fn multiply<T: Number, W: Way<T>, const R: usize, const K: usize, const C: usize>(
    q: &Queue,
    a: &Buffer<T, 2>,
    b: &Buffer<T, 2>,
    c: &mut Buffer<T::Sum, 2>,
) -> sikl::Result<Event> {
    let (a, b, mut c) = (a.tiles::<R, K>(), b.tiles::<K, C>(), c.tiles_mut::<R, C>());
    q.parallel_for(c.range(), |t| {
        let [m, n] = t.coords();
        let mut sum = Tile::<T::Sum, R, C>::zero(t);
        t.stream(a.row(m), b.column(n), |x, y| W::add(&mut sum, x, y));
        c[t].store(sum);
    })
}

fn check<T: Number<Sum: Number>, W: Way<T>, const R: usize, const K: usize, const C: usize>() {
    let ragged = [R + 5, C + 9, 2 * K + 3];
    let cases = [
        (ragged, [Rows, Rows, Rows]),
        ([R + 5, C + 16, K], [Rows, Rows, Rows]),
        (ragged, [Rows, Columns, Columns]),
        (ragged, [Columns, Rows, Unaligned]),
        (ragged, [Columns, Columns, Spread]),
        (ragged, [Unaligned, Spread, Rows]),
        // Both factors have few stored rows, and what the last launch left in the others must not count.
        ([R, C, 3], [Columns, Rows, Rows]),
        // More steps than there are stages, twice over.
        ([3, 2, 19 * K], [Rows, Columns, Rows]),
        ([3, 2, 19 * K], [Rows, Rows, Rows]),
        ([1, 1, 1], [Spread, Unaligned, Rows]),
        ([2, 3, 0], [Rows, Rows, Rows]),
    ];
    each_device(|q| {
        for case @ ([m, n, k], [left, right, result]) in cases {
            let rooms = [Layout::room::<T>([m, k], 1)?, Layout::room([k, n], 2)?];
            let (a, b) = (left.view(&rooms[0], [m, k])?, right.view(&rooms[1], [k, n])?);
            let mut room = Layout::room::<T::Sum>([m, n], 3)?;
            let (mut outside, (offset, strides)) =
                (wide(&room)?, result.offset_and_strides([m, n]));
            let mut c = room.strided_mut(offset, [m, n], strides)?;
            multiply::<T, W, R, K, C>(q, &a, &b, &mut c)?;

            let [a, b] = [wide(&a)?, wide(&b)?].map(W::as_taken);
            let found = wide(&c)?;
            assert_close(&found, &product::<T::Sum>(&a, &b, [m, n, k]), case);
            for (at, found) in found.into_iter().enumerate() {
                outside[offset + at / n * strides[0] + at % n * strides[1]] = found;
            }
            assert!(wide(&room)? == outside, "{case:?} wrote beyond its matrix");
        }
        Ok(())
    });
}

// Between them, these have each number of rows, and each width of a staged row for each size of factor.
macro_rules! products {
    ($($name:ident: $type:ty, $way:ty, $rows:literal, $depth:literal, $columns:literal;)*) => {$(
        #[test]
        fn $name() {
            check::<$type, $way, $rows, $depth, $columns>();
        }
    )*};
}

products! {
    of_f16s: f16, Exact, 64, 16, 16;
    of_bf16s_in_two_blocks: bf16, Exact, 256, 32, 32;
    of_bf16s_in_several_panels: bf16, Exact, 128, 128, 128;
    of_f32s: f32, Exact, 64, 16, 16;
    of_tf32s: f32, Tf32, 128, 16, 64;
    of_f64s: f64, Exact, 256, 32, 16;
    of_i8s: i8, Exact, 128, 64, 32;
}

/// `transpose(a * b) * (a * b) * b`, where `a * b` is computed in the kernel.
#[kernel]
fn chain<T: Number>(
    q: &Queue,
    a: &Buffer<T, 2>,
    b: &Buffer<T, 2>,
    c: &mut Buffer<T::Sum, 2>,
) -> sikl::Result<Event> {
    let (a, b, mut c) = (a.tiles::<64, 64>(), b.tiles::<64, 64>(), c.tiles_mut::<64, 64>());
    q.parallel_for(c.range(), |t| {
        let [mut first, mut second, mut third] = [(); 3].map(|()| Tile::<T::Sum, 64, 64>::zero(t));
        b.stage(t, [0, 0], |b| {
            t.for_each(a.row(0), |a| first.add_product(a, b));
            first.map(T::from_sum).stage(|ab| second.add_product(ab.transposed(), ab));
            third.add_product(&second.map(T::from_sum), b);
        });
        c[t].store(third);
    })
}

fn check_chain<T: Number<Sum: Number>>() {
    each_device_and_checker(|q| {
        // With few terms that are -1, 0 or 1, all is exact.
        let sparse = |seed| -> Result<Buffer<T, 2>> {
            let values = wide(&random::<f64, 2>([64, 64], seed)?)?;
            Ok(Buffer::from_vec(
                [64, 64],
                values.iter().map(|it| T::of((it * 1.1).trunc())).collect(),
            )?)
        };
        let (a, b, mut c) = (sparse(1)?, sparse(2)?, random([64, 64], 3)?);
        chain(q, &a, &b, &mut c)?;

        let times = |x: &[f64], y: &[f64]| -> Vec<f64> {
            product::<f64>(x, y, [64; 3]).iter().map(|it| it.value).collect()
        };
        let (b, ab) = (wide(&b)?, times(&wide(&a)?, &wide(&b)?));
        let transposed: Vec<_> = (0..64 * 64).map(|at| ab[at % 64 * 64 + at / 64]).collect();
        assert!(wide(&c)? == times(&times(&transposed, &ab), &b));
        Ok(())
    });
}

#[test]
fn a_computed_tile_of_f16s_is_a_factor() {
    check_chain::<f16>();
}

#[test]
fn a_computed_tile_of_f64s_is_a_factor() {
    check_chain::<f64>();
}

#[test]
#[kernel]
fn a_stream_goes_on_after_steps_that_multiply_nothing_or_open_another() {
    const STEPS: usize = 30;
    let of_step = |step: usize| f16::from_f32((step + 1) as f32);
    each_device(|q| {
        let a = Buffer::from_vec(
            [64, 16 * STEPS],
            Vec::from_iter((0..1024 * STEPS).map(|at| of_step(at / 16 % STEPS))),
        )?;
        let (b, mut c) =
            (Buffer::filled([16 * STEPS, 16], f16::ONE)?, Buffer::filled([64, 16], 0.0)?);
        let (a, b, mut out) = (a.tiles::<64, 16>(), b.tiles::<16, 16>(), c.tiles_mut::<64, 16>());
        q.parallel_for(out.range(), |t| {
            let mut sum = Tile::<f32, 64, 16>::zero(t);
            t.stream(a.row(0), b.column(0), |x, y| match x.coords()[1] % 4 {
                0 | 2 => sum.add_product(x, y),
                1 => t.for_each(a.row(0), |x| sum.add_product(x, y)),
                _ => {}
            });
            out[t].store(sum);
        })?;
        let terms = |step: usize| [step + 1, STEPS * (STEPS + 1) / 2, step + 1, 0][step % 4];
        assert_eq!(c.to_vec()?, [16.0 * (0..STEPS).map(terms).sum::<usize>() as f32; 1024]);
        Ok(())
    });
}

#[test]
fn a_graph_streams_the_new_contents_of_a_matrix_that_needs_a_copy() {
    each_device(|q| {
        let (mut a, b) = (Buffer::filled([70, 33], 1.0f32)?, Buffer::filled([33, 5], 2.0)?);
        let mut c = Buffer::filled([70, 5], 0.0)?;
        let graph =
            q.record(|q| multiply::<f32, Exact, 64, 16, 16>(q, &a, &b, &mut c).map(drop))?;
        for value in [1.0, 3.0] {
            q.fill(&mut a, value)?;
            q.replay(&graph)?;
            assert_eq!(c.to_vec()?, [66.0 * value; 350]);
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_strip_may_be_chosen_at_run_time() {
    each_device(|q| {
        let (ones, twos) =
            (Buffer::filled([16, 16], f16::ONE)?, Buffer::filled([16, 16], f16::from_f32(2.0))?);
        let (scales, mut result) =
            (Buffer::filled([128, 1], [3u8; 3])?, Buffer::filled([128, 16], 0.0)?);
        let (ones, twos, scales) =
            (ones.tiles::<16, 16>(), twos.tiles::<16, 16>(), scales.tiles::<64, 1>());
        let mut out = result.tiles_mut::<64, 16>();
        q.parallel_for(out.range(), |t| {
            let (left, mut sum) =
                (Tile::<f16, 64, 16>::filled(t, f16::ONE), Tile::<f32, 64, 16>::zero(t));
            t.for_each(if t[0] == 0 { ones.row(0) } else { twos.row(0) }, |y| {
                sum.add_product(&left, y)
            });
            out[t].store(sum.zip(&scales.load(t, t.coords()), |v, scale| v * f32::from(scale[2])));
        })?;
        assert_eq!(result.to_vec()?, [[48.0; 1024], [96.0; 1024]].as_flattened());
        Ok(())
    });
}

#[test]
#[kernel]
fn one_stream_feeds_two_products() {
    each_device(|q| {
        let [a, b, gate] = [([70, 300], 1), ([300, 20], 2), ([300, 20], 3)]
            .map(|(shape, seed)| random::<i8, 2>(shape, seed));
        let (a, b, gate, mut result) = (a?, b?, gate?, Buffer::filled([70, 20], [0; 2])?);
        let (x, y, z) = (a.tiles::<64, 32>(), b.tiles::<32, 32>(), gate.tiles::<32, 32>());
        let mut out = result.tiles_mut::<64, 32>();
        q.parallel_for(out.range(), |t| {
            let (mut first, mut second) =
                (Tile::<i32, 64, 32>::zero(t), Tile::<i32, 64, 32>::zero(t));
            t.stream3(x.row(t[0]), y.column(0), z.column(0), |x, y, z| {
                first.add_product(x, y);
                second.add_product(x, z);
            });
            out[t].store(first.zip(&second, |first, second| [first, second]));
        })?;
        for (index, right) in [b, gate].iter().enumerate() {
            let found: Vec<_> = result.to_vec()?.iter().map(|pair| pair[index].wide()).collect();
            assert_close(&found, &product::<i32>(&wide(&a)?, &wide(right)?, [70, 20, 300]), index);
        }
        Ok(())
    });
}
