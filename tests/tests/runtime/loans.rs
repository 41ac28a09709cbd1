//! Queues on the program's streams, and buffers over its pointers.

use std::ptr::{null, null_mut};

use cudarc::driver::{CudaContext, CudaStream, DevicePtrMut, sys};
use sikl::ErrorKind::{InvalidInput, Panic};
use sikl::prelude::*;
use sikl::usm::DeviceArray;
use sikl::{Device, scope, stream_scope};
use sikl_tests::{each_device, each_gpu};

use crate::support::{Gate, add, assert_error, set_slowly};

/// The stream must outlive the queue.
fn queue_on(stream: &CudaStream) -> sikl::Result<Queue> {
    // SAFETY: each test drops the queue first.
    unsafe { Queue::on_cuda_stream(Device::gpu(0)?, stream.cu_stream().cast()) }
}

#[kernel]
fn read_beyond(q: &Queue, x: &Buffer<u32>, y: &mut Buffer<u32>) -> sikl::Result<Event> {
    q.parallel_for(y.len(), |i| y[i] = x[i[0] + x.len()])
}

#[test]
fn lent_memory_is_an_ordinary_checked_buffer() {
    each_device(|q| {
        let memory = DeviceArray::from_slice(q, &[1u32, 2, 3, 4])?;
        let start = memory.device_ptr().as_ptr();
        let escaped = stream_scope(|scope| {
            // SAFETY: these are the array's last two elements, which nothing else uses meanwhile.
            let mut tail = unsafe { scope.device_buffer_mut(q, start.wrapping_add(2), 2) }?;
            set_slowly(q, &mut tail, 7)?;
            add(q, &mut *tail.slice_mut(1..)?, 1)?;
            Ok(tail)
        })?;
        assert_eq!(memory.to_vec()?, [1, 2, 7, 8]);
        assert_error(escaped.to_vec(), InvalidInput, &["end of its scope"]);

        let failed = scope(|scope| {
            // SAFETY: they are the two halves of the array.
            let (head, mut tail) = unsafe {
                (
                    scope.device_buffer(q, start, 2)?,
                    scope.device_buffer_mut(q, start.wrapping_add(2), 2)?,
                )
            };
            assert_eq!(head.to_vec()?, [1, 2]);
            read_beyond(q, &head, &mut tail)
        });
        assert_error(failed, Panic, &["the len is 2"]);
        Ok(())
    });
}

#[test]
fn pointers_that_cannot_be_right_are_refused() {
    each_device(|q| {
        let memory = DeviceArray::filled(q, 4, 0u32)?;
        // SAFETY: no buffer is made of an element.
        let lend =
            |start, len| scope(|it| unsafe { it.device_buffer::<u32>(q, start, len) }.map(drop));
        lend(null(), 0)?;
        assert_error(lend(null(), 1), InvalidInput, &["null"]);
        assert_error(
            lend(memory.device_ptr().as_ptr().wrapping_byte_add(2), 1),
            InvalidInput,
            &["aligned"],
        );
        if q.device() != Device::cpu() {
            assert_error(lend([1, 2].as_ptr(), 2), InvalidInput, &["not in the primary context"]);
        }
        Ok(())
    });
    // SAFETY: it is refused.
    assert_error(
        unsafe { Queue::on_cuda_stream(Device::cpu(), null_mut()) },
        InvalidInput,
        &["needs a GPU"],
    );
}

#[test]
fn commands_stand_between_the_programs_own_work() {
    each_gpu(|_| {
        let context = CudaContext::new(0)?;
        for stream in [context.default_stream(), context.per_thread_stream(), context.new_stream()?]
        {
            let (q, mut memory) = (queue_on(&stream)?, stream.alloc_zeros::<u32>(1000)?);
            let start = memory.device_ptr_mut(&stream).0 as *mut u32;
            for (value, worker) in (1..).zip([q.clone(), Queue::on(q.device())?, q.clone()]) {
                stream_scope(|scope| {
                    // SAFETY: only work on the queue's stream uses the memory.
                    let mut lent = unsafe { scope.device_buffer_mut(&q, start, 1000) }?;
                    // This sends the next commands by way of another thread.
                    worker.host_task((), |()| std::thread::yield_now())?;
                    set_slowly(&worker, &mut lent, value)
                })?;
                assert_eq!(stream.clone_dtoh(&memory)?, [value; 1000]);
            }
            q.native_command((), |stream, ()| stream.map(drop).ok_or("a GPU has a stream".into()))?
                .wait()?;
        }
        Ok(())
    });
}

#[test]
fn a_later_scope_reports_a_panic() {
    each_gpu(|_| {
        let stream = CudaContext::new(0)?.new_stream()?;
        let (q, mut memory) = (queue_on(&stream)?, stream.alloc_zeros::<u32>(2)?);
        let start = memory.device_ptr_mut(&stream).0 as *mut u32;
        let with_lent = |body: &dyn Fn(&mut Buffer<u32>) -> sikl::Result<Event>| {
            // SAFETY: only work on the queue's stream uses the memory.
            stream_scope(|scope| body(&mut unsafe { scope.device_buffer_mut(&q, start, 2) }?))
        };
        let first = with_lent(&|lent| read_beyond(&q, &Buffer::filled(1, 0)?, lent));
        stream.synchronize()?;
        assert_error(
            first.and_then(|_| with_lent(&|lent| add(&q, lent, 1))),
            Panic,
            &["the len is 1"],
        );
        Ok(q.wait()?)
    });
}

#[test]
fn a_captured_stream_gets_no_commands() {
    each_gpu(|_| {
        let stream = CudaContext::new(0)?.new_stream()?;
        let (q, mut values) = (queue_on(&stream)?, Buffer::from(vec![1u32]));
        add(&q, &mut values, 1)?;
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let launch = add(&q, &mut values, 1);
        stream.end_capture(
            sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH,
        )?;
        assert_error(launch, InvalidInput, &["being captured"]);
        assert_eq!(values.to_vec()?, [2]);
        Ok(())
    });
}

#[test]
fn a_scope_does_not_wait_for_host_work_that_follows_its_commands() {
    each_gpu(|_| {
        let stream = CudaContext::new(0)?.new_stream()?;
        let (q, mut memory) = (queue_on(&stream)?, stream.alloc_zeros::<u32>(2)?);
        let (start, mut other) =
            (memory.device_ptr_mut(&stream).0 as *mut u32, Buffer::from(vec![0]));
        let body = |scope: &sikl::Scope<'_>, other: &mut Buffer<u32>| {
            // SAFETY: only work on the queue's stream uses the memory.
            add(&q, &mut unsafe { scope.device_buffer_mut(&q, start, 2) }?, 1)?;
            Gate::on(&q, other)
        };
        drop(scope(|scope| body(scope, &mut other))?);
        drop(stream_scope(|scope| body(scope, &mut other))?);
        assert_eq!(stream.clone_dtoh(&memory)?, [2, 2]);
        Ok(())
    });
}
