//! A loop that counts its turns down is below its end only if it has a turn to take.

use sikl::prelude::*;

use crate::case::{Case, Numbers, Subject, Trial};
use crate::gpu::{Gpu, MANY_ITEMS};

/// An item that starts at or after `limit` counts down from zero, so it runs off the buffer.
#[kernel]
fn tested_last(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
    let Case { range, a, out, numbers: Numbers { limit, stride, .. }, .. } = case;
    q.parallel_for(range, |i| {
        let (mut k, mut sum) = (i[0], 0u32);
        let mut left = limit.saturating_sub(k).div_ceil(stride);
        loop {
            sum = sum.wrapping_add(a[k]);
            k = k.wrapping_add(stride);
            left = left.wrapping_sub(1);
            if left == 0 {
                break;
            }
        }
        out[i] = sum;
    })
}

#[kernel]
fn tested_first(q: &Queue, case: Case<'_, u32, 1>) -> sikl::Result<Event> {
    let Case { range, a, out, numbers: Numbers { limit, stride, .. }, .. } = case;
    q.parallel_for(range, |i| {
        let mut sum = 0u32;
        for k in (i[0]..limit).step_by(stride) {
            sum = sum.wrapping_add(a[k]);
        }
        out[i] = sum;
    })
}

/// On each GPU, `kernel` takes `variant` for 100 elements in steps of 7, and does what the CPU does.
pub(crate) fn assert_takes(
    kernel: fn(&Queue, Case<'_, u32, 1>) -> sikl::Result<Event>,
    len: usize,
    (variant, panics): (&str, bool),
) {
    let numbers = Numbers { limit: 100, stride: 7, ..Numbers::default() };
    let (range, shape) = (std::iter::once(0..MANY_ITEMS).collect(), vec![MANY_ITEMS]);
    let trial =
        Trial { range, numbers, len, shape, is_aligned: true, is_huge: false, repeats: false };
    let subject = Subject::new(kernel);
    assert_eq!(subject.on_cpu(&trial).is_err(), panics);
    for device in sikl_tests::gpus() {
        let (form, has_panicked) = subject.compare(&mut Gpu::new(device).unwrap(), &trial).unwrap();
        // A batched form is a proven one too.
        let form =
            if form.starts_with("batched") { "proven" } else { form.split(',').next().unwrap() };
        assert_eq!((form, has_panicked), (variant, panics));
    }
}

#[test]
fn a_countdown_from_zero_keeps_its_check() {
    assert_takes(tested_last, 100, ("narrow", true));
}

#[test]
fn a_stepped_range_is_proven_up_to_its_end_and_no_further() {
    assert_takes(tested_first, 100, ("proven", false));
    assert_takes(tested_first, 99, ("narrow", true));
}
