//! Views of buffers, on every device present.

mod calls;
mod checking;
mod indices;
mod lists;
mod ordering;
mod ownership;
mod strided;
mod structs;

use std::fmt::Debug;

use sikl::prelude::*;
use sikl::{BufferShape, ErrorKind};
use sikl_tests::each_device_and_checker as each_device;

/// 0, 1, 2 and so on, in row-major order.
fn counting<const D: usize>(shape: [usize; D]) -> Buffer<u32, D>
where
    [usize; D]: BufferShape<D>,
{
    Buffer::from_vec(shape, (0..shape.iter().product::<usize>() as u32).collect()).unwrap()
}

#[track_caller]
fn assert_error<T: Debug>(result: sikl::Result<T>, kind: ErrorKind, part: &str) {
    let error = result.expect_err(part);
    assert!(error.kind() == kind && error.to_string().contains(part), "{error:?}");
}

#[track_caller]
fn assert_refused<T: Debug>(result: sikl::Result<T>, part: &str) {
    assert_error(result, ErrorKind::InvalidInput, part);
}

/// `launch` must fail with a kernel's panic.
#[track_caller]
fn assert_panics(launch: sikl::Result<Event>, part: &str) {
    assert_error(launch.and_then(|event| event.wait()), ErrorKind::Panic, part);
}
