//! The general product.

use half::bf16;
use sikl::prelude::*;
use sikl::{Device, ErrorKind};
use sikl_algorithms::{Matmul, matmul};
use sikl_tests::{each_device_and_checker, each_gpu};

use crate::support::{Expected, Number, assert_close, cut_to_tf32, product, random, wide};

#[test]
#[kernel]
fn every_option_applies_to_each_product_of_a_batch() {
    // The second has one work-item for each element, and the third splits its terms.
    let shapes = [[3, 70, 45, 52], [1100, 7, 5, 6], [1, 9, 20, 2100]];
    let orders = [[false, false], [false, true], [true, false], [true, true]];
    each_device_and_checker(|q| {
        for (case @ [batch, m, n, k], transposed) in
            shapes.into_iter().flat_map(|it| orders.map(|order| (it, order)))
        {
            let stored = |batch, [rows, columns]: [usize; 2], n: usize| match transposed[n] {
                true => ([batch, columns, rows], [0, 2, 1]),
                false => ([batch, rows, columns], [0, 1, 2]),
            };
            let ((a, a_axes), (b, b_axes)) = (stored(batch, [m, k], 0), stored(1, [k, n], 1));
            let (a, b) = (random::<f32, 3>(a, 1)?, random(b, 2)?);
            let (mut c, bias) = (random::<f32, 3>([batch, m, n], 3)?, random([n], 4)?);
            let (old, floor) = (wide(&c)?, -1.5f32);
            let mut call = Matmul::new(&a, &b).tf32().alpha(0.5).beta(-2.0).bias(&bias);
            call = if transposed[0] { call.transpose_a() } else { call };
            call = if transposed[1] { call.transpose_b() } else { call };
            call.map(
                #[kernel]
                move |v: f32| {
                    assert!(v != 0.0, "only what lies beyond the edges is zero");
                    v.max(floor)
                },
            )
            .run(q, &mut c)?;

            let (a, b) = (a.permuted_axes(a_axes)?, b.permuted_axes(b_axes)?);
            let ([a, b], bias) = ([wide(&a)?, wide(&b)?].map(cut_to_tf32), wide(&bias)?);
            let finish = |(at, sum): (usize, Expected)| Expected {
                value: (0.5 * sum.value - 2.0 * old[at] + bias[at % n]).max(floor.into()),
                error: sum.error + 8.0 * f32::ROUNDING,
            };
            let expected =
                product::<f32>(&a, &b, [batch * m, n, k]).into_iter().enumerate().map(finish);
            assert_close(&wide(&c)?, &Vec::from_iter(expected), (case, transposed));
        }
        Ok(())
    });
}

fn check_bf16(q: &Queue, shape @ [m, n, k]: [usize; 3]) -> anyhow::Result<()> {
    let (a, b) = (random::<bf16, 2>([m, k], 1)?, random([k, n], 2)?);
    let (mut c, bias) = (Buffer::filled([m, n], bf16::NAN)?, random([n], 3)?);
    Matmul::new(&a, &b).beta(0.0).bias(&bias).run(q, &mut c)?;
    let ([a, b, c], bias) = ([wide(&a)?, wide(&b)?, wide(&c)?], wide(&bias)?);
    // A debug build takes long to check all rows of a large one.
    for row in (0..m).rev().step_by(m / 16 + 1) {
        let rounded = |(sum, bias): (Expected, &f64)| {
            let value = sum.value + bias;
            Expected {
                value,
                error: 2.0 * sum.error + f32::ROUNDING + bf16::ROUNDING * value.abs(),
            }
        };
        let expected =
            product::<f32>(&a[row * k..], &b, [1, n, k]).into_iter().zip(&bias).map(rounded);
        assert_close(&c[row * n..][..n], &Vec::from_iter(expected), (shape, row));
    }
    Ok(())
}

#[test]
fn small_and_empty_products_are_right() {
    let shapes = [[1, 1, 1], [65, 3, 130], [0, 5, 5], [5, 0, 5], [5, 5, 0], [9, 20, 4100]];
    each_device_and_checker(|q| shapes.into_iter().try_for_each(|shape| check_bf16(q, shape)));
}

#[test]
fn the_cpus_blocks_meet_at_their_edges() -> anyhow::Result<()> {
    let q = Queue::on(Device::cpu())?;
    [[197, 259, 3], [25, 33, 257]].into_iter().try_for_each(|shape| check_bf16(&q, shape))
}

#[test]
fn a_matrix_shorter_than_a_tile_sees_nothing_of_earlier_launches() {
    each_gpu(|q| {
        let (nans, bias) = (Buffer::filled([2048; 2], bf16::NAN)?, random([2048], 1)?);
        let mut c = Buffer::filled([2048; 2], bf16::ZERO)?;
        [[3, 200, 5], [70, 64, 17], [7, 8448, 1200]].into_iter().try_for_each(|shape| {
            Matmul::new(&nans, &nans).beta(0.0).bias(&bias).run(q, &mut c)?;
            check_bf16(q, shape)
        })
    });
}

#[test]
fn each_size_of_tile_is_right() {
    let shapes = [[2047, 2040, 1100], [1300, 1408, 200], [600, 504, 333], [130, 250, 9000]];
    each_gpu(|q| shapes.into_iter().try_for_each(|shape| check_bf16(q, shape)));
}

#[test]
fn shapes_that_do_not_match_are_named() -> anyhow::Result<()> {
    let (q, of) =
        (Queue::on(Device::cpu())?, |shape: [usize; 2]| Buffer::filled(shape, bf16::ZERO));
    let (a, mut c) = (of([4, 3])?, of([4, 5])?);
    let error = matmul(&q, &a, &of([2, 5])?, &mut c).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains("the left has 3 columns, and the right 2 rows"), "{error}");
    let error = matmul(&q, &a, &of([3, 6])?, &mut c).unwrap_err();
    assert!(error.to_string().contains("has 4 rows and 6 columns"), "{error}");
    let error = Matmul::new(&a, &of([3, 5])?)
        .bias(&Buffer::filled(4, bf16::ZERO)?)
        .run(&q, &mut c)
        .unwrap_err();
    assert!(error.to_string().contains("the bias has 4 elements"), "{error}");
    Ok(())
}
