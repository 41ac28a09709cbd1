//! The feature `cudarc`: loans in both directions, in order with `cudarc`'s own streams.

use cudarc::driver::CudaContext;
use sikl::prelude::*;
use sikl::{ErrorKind, scope, stream_scope};
use sikl_tests::each_gpu;

/// It takes milliseconds, so that anything out of order comes first.
#[kernel]
fn add_slowly(q: &Queue, x: &Buffer<u32>, y: &mut Buffer<u32>) -> sikl::Result<Event> {
    let rounds = 1_000_000u32;
    q.parallel_for(y.len(), |i| {
        let noise = (0..rounds).fold(y[i], |it, k| it.rotate_left(5).wrapping_mul(77) ^ k);
        y[i] += x[i[0] + usize::from(noise == 0x5eed_5eed)];
    })
}

#[test]
fn slices_and_views_are_ordered_with_their_uses_on_other_streams() {
    each_gpu(|_| {
        let context = CudaContext::new(0)?;
        let (ours, theirs) = (context.new_stream()?, context.new_stream()?);
        let q = Queue::on_cudarc_stream(ours)?;
        let mut y = theirs.alloc_zeros::<u32>(4)?;
        for step in 1..=5 {
            let x = theirs.clone_htod(&[9, 1, 2])?;
            let (from, mut to) = (x.slice(1..), y.slice_mut(2..));
            stream_scope(|scope| {
                add_slowly(
                    &q,
                    &*scope.cudarc_buffer(&q, &from)?,
                    &mut scope.cudarc_buffer_mut(&q, &mut to)?,
                )
            })?;
            // The pool gives the same memory to the next slice.
            drop(x);
            let _next = theirs.clone_htod(&[100u32; 3])?;
            assert_eq!(theirs.clone_dtoh(&y)?, [0, 0, step, 2 * step]);
        }
        Ok(q.wait()?)
    });
}

#[test]
fn a_buffer_is_lent_to_cudarc_between_kernels() {
    each_gpu(|other| {
        let context = CudaContext::new(0)?;
        let (ours, theirs) = (context.new_stream()?, context.new_stream()?);
        let (q, ones) = (Queue::on_cudarc_stream(ours)?, Buffer::filled(4, 1)?);
        let (mut from, mut to) = (Buffer::from(vec![1, 2, 3, 4]), Buffer::filled(4, 0)?);
        add_slowly(other, &ones, &mut from)?;
        q.lend_to_cudarc(&from, |from| {
            q.lend_to_cudarc_mut(&mut to, |to| theirs.memcpy_dtod(from, to))
        })???;
        other.fill(&mut from, 0)?;
        add_slowly(other, &ones, &mut to)?;
        assert_eq!(to.to_vec()?, [3, 4, 5, 6]);
        Ok(())
    });
}

#[test]
fn what_could_not_be_ordered_is_refused() {
    each_gpu(|plain| {
        let stream = CudaContext::new(0)?.default_stream();
        let (slice, buffer) = (stream.alloc_zeros::<u32>(2)?, Buffer::filled(4, 0u32)?);
        let mut other = stream.alloc_zeros::<u32>(2)?;
        let (q, apart) = (Queue::on_cudarc_stream(stream)?, CudaContext::new(0)?.new_stream()?);
        let apart = Queue::on_cudarc_stream(apart)?;
        let lent_on =
            scope(|scope| q.lend_to_cudarc(&scope.cudarc_buffer_mut(&q, &mut other)?, |_| ()));
        for (result, cause) in [
            (scope(|scope| scope.cudarc_buffer(plain, &slice).map(drop)), "on_cudarc_stream"),
            (scope(|scope| scope.cudarc_buffer(&apart, &slice).map(drop)), "different"),
            (lent_on, "lent on"),
            (plain.lend_to_cudarc(&buffer, |_| ()), "on_cudarc_stream"),
            (q.lend_to_cudarc(&*buffer.step_by(0, 2)?, |_| ()), "gaps"),
        ] {
            let error = result.unwrap_err();
            assert!(
                error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause),
                "{error}"
            );
        }
        Ok(())
    });
}
