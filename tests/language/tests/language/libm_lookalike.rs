//! The `libm` crate's arithmetic is never fused. This file only has a name like it.

use sikl::prelude::*;
use sikl_tests::each_gpu;

use crate::zeros;

fn square_plus(a: f32, c: f32) -> f32 {
    a * a + c
}

#[test]
#[kernel]
fn its_products_are_fused() {
    each_gpu(|q| {
        let (a, c, mut out) = (1.0 + 2f32.powi(-12), -(1.0 + 2f32.powi(-11)), zeros(1));
        q.parallel_for(1, |i| out[i] = square_plus(a, c))?;
        assert_eq!(out.to_vec()?, [2f32.powi(-24)]);
        Ok(())
    });
}
