//! Functions with every kind of parameter, result and failure, for the tests in `tests`.

#![cfg(feature = "python")]

use std::sync::{Mutex, OnceLock};

use anyhow::Context;
use half::{bf16, f16};
use pyo3::prelude::*;
use sikl::prelude::*;
use sikl::python::function;
use sikl::{Result, Strided, StridedMut};

#[function]
fn axpy(q: &Queue, a: f32, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Result<Event> {
    q.parallel_for(y.len(), |i| y[i] += a * x[i])
}

/// The microseconds that `axpy` takes on Sikl's own queue and buffers, for the benchmarks.
#[function]
fn time_axpy_from_rust(len: usize, calls: u32) -> Result<f64> {
    let (q, x, mut y) = (Queue::new()?, Buffer::filled(len, 1.0)?, Buffer::filled(len, 0.0)?);
    let mut time = || {
        let start = std::time::Instant::now();
        (0..calls).try_for_each(|_| axpy(&q, 2.0, &x, &mut y).map(drop))?;
        q.wait().map(|()| 1e6 * start.elapsed().as_secs_f64() / f64::from(calls))
    };
    time().and_then(|_| time())
}

/// Copies through packed buffers, if there are gaps.
#[function(D = [1, 2, 3])]
fn copy<const D: usize>(q: &Queue, x: &Buffer<f32, D>, y: &mut Buffer<f32, D>) -> Result<Event> {
    q.parallel_for(y.shape(), |i| y[i] = x[i])
}

#[function(D = [1, 2, 3])]
fn copy_in_place<'a, const D: usize>(
    q: &Queue,
    x: &Strided<'a, f32, D>,
    y: &mut StridedMut<f32, D>,
) -> Result<Event> {
    q.parallel_for(y.shape(), |i| y[i] = x[i])
}

#[function(D = [1, 2, 6])]
fn shape<const D: usize>(x: &Buffer<f32, D>) -> [usize; D] {
    x.shape()
}

#[function(T = [bool, i8, u16, i32, u64, f16, bf16, f32, f64, [f32; 2], [f64; 2]])]
fn duplicate<T: Element>(q: &Queue, x: &Buffer<T>, y: &mut Buffer<T>) -> Result<Event> {
    q.copy(x, y)
}

/// With no array among its arguments, it runs on the preferred device.
#[function]
fn counting(len: usize) -> Buffer<f32> {
    (0..len).map(|k| k as f32).collect()
}

#[function]
fn listed(x: &Buffer<f32>) -> Result<Vec<f32>> {
    x.to_vec()
}

/// The result starts at one, and a table comes from the host.
#[function]
fn one_more(q: &Queue, x: &Buffer<f32>) -> Result<Buffer<f32>> {
    let (mut y, table) = (Buffer::filled(x.len(), 1.0)?, Buffer::from(vec![0.0, 1.0]));
    q.parallel_for(x.len(), |i| y[i] += table[1] * x[i])?;
    Ok(y)
}

#[function]
fn add_total(q: &Queue, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Result<Event> {
    let mut total = Reduction::<f32>::sum()?;
    let sum = total.accumulator();
    q.parallel_for(x.len(), |i| sum.combine(x[i]))?;
    q.parallel_for(y.len(), |i| y[i] += total[0])
}

#[function]
fn add_kept_table(q: &Queue, y: &mut Buffer<f32>) -> Result<Event> {
    static TABLE: OnceLock<Buffer<f32>> = OnceLock::new();
    let table = TABLE.get_or_init(|| Buffer::from(vec![1.0, 2.0]));
    q.parallel_for(y.len(), |i| y[i] += table[i[0] % 2])
}

/// Copies `x` to `y`, after a chain of `rounds` dependent steps.
#[function]
#[kernel(float = "strict")]
fn copy_slowly(q: &Queue, x: &Buffer<f32>, y: &mut Buffer<f32>, rounds: u32) -> Result<Event> {
    q.parallel_for(y.len(), |i| {
        let noise = (0..rounds).fold(i[0] as u32, |it, k| it.rotate_left(5).wrapping_mul(77) ^ k);
        y[i] = x[i[0] + usize::from(noise == 0x5eed_5eed)];
    })
}

/// Adds `x` to `y` on a queue of its own.
#[function]
fn add_elsewhere(q: &Queue, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Result<()> {
    static OTHERS: Mutex<Vec<Queue>> = Mutex::new(Vec::new());
    let other = Queue::on(q.device())?;
    other.parallel_for(y.len(), |i| y[i] += x[i])?;
    // Dropping it would wait.
    OTHERS.lock().expect("no holder panics").push(other);
    Ok(())
}

/// The same on a queue that it drops.
#[function]
fn add_apart(q: &Queue, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Result<Event> {
    Queue::on(q.device())?.parallel_for(y.len(), |i| y[i] += x[i])
}

#[function]
fn pass(lambda: f64, r#in: f64) -> f64 {
    lambda - r#in
}

#[function]
fn gather(q: &Queue, x: &Buffer<f32>, at: &Buffer<i32>, y: &mut Buffer<f32>) -> Result<Event> {
    q.parallel_for(y.len(), |i| y[i] = x[at[i]]) // The line of a kernel's panic.
}

#[function]
fn race(q: &Queue, y: &mut Buffer<f32>) -> Result<Event> {
    let cells = y.cells();
    q.parallel_for(4, |i| cells[0].set(i[0] as f32))
}

/// Adds one in each step, by way of a second buffer, which it returns.
#[function]
fn step(q: &Queue, u: &mut Buffer<f32>, steps: usize) -> Result<Buffer<f32>> {
    let mut next = Buffer::filled(u.len(), 0.0)?;
    for _ in 0..steps {
        q.parallel_for(u.len(), |i| next[i] = u[i] + 1.0)?;
        std::mem::swap(u, &mut next);
    }
    Ok(next)
}

#[function]
fn exchange(a: &mut Buffer<f32>, b: &mut Buffer<f32>) {
    std::mem::swap(a, b);
}

/// Keeps `y`, and reads what the last call kept.
#[function]
fn steal(y: &mut Buffer<f32>) -> Result<Option<Vec<f32>>> {
    static KEPT: Mutex<Option<Buffer<f32>>> = Mutex::new(None);
    let stolen = std::mem::replace(y, Buffer::filled(y.len(), 7.0)?);
    KEPT.lock().expect("no holder panics").replace(stolen).map(|old| old.to_vec()).transpose()
}

/// Returns a second handle to a buffer that it keeps, and overwrites the one that it kept before.
#[function]
fn share(q: &Queue, _device: &Buffer<f32>) -> Result<Buffer<f32>> {
    let mut whole = Buffer::from(vec![1.0]);
    let part = std::mem::replace(&mut *whole.slice_mut(..)?, Buffer::from(vec![0.0]));
    static KEPT: Mutex<Option<Buffer<f32>>> = Mutex::new(None);
    if let Some(mut old) = KEPT.lock().expect("no holder panics").replace(whole) {
        q.fill(&mut old, 2.0)?;
    }
    Ok(part)
}

/// Has "quotes" and a \ in its text.
///
/// And a second paragraph.
#[function(name = "echo")]
fn echo_values(
    flag: bool,
    text: String,
    pair: [u8; 2],
    r#type: Option<f16>,
    x: Option<&Buffer<f32>>,
) -> (bool, String, [u8; 2], Option<f16>, Option<usize>) {
    (flag, text, pair, r#type, x.map(Buffer::len))
}

#[function]
fn fail(how: String) -> anyhow::Result<()> {
    match &*how {
        "panic" => panic!("as asked"), // The line of the host's panic.
        "memory" => Buffer::filled(usize::MAX / 2, 0u64).map(drop).context("making room"),
        _ => Err(anyhow::anyhow!("the cause").context("the step")),
    }
}

/// Blocks in a host task until the file exists.
#[function]
fn wait_for_file(q: &Queue, y: &mut Buffer<f32>, path: String) -> Result<Event> {
    let (path, mut own) = (std::path::PathBuf::from(path), Buffer::from(vec![0.0; y.len()]));
    q.host_task(&mut own, move |own| {
        std::fs::write(path.with_extension("started"), "").expect("the folder is the test's");
        let start = std::time::Instant::now();
        while !path.exists() && start.elapsed().as_secs() < 20 {
            std::thread::yield_now();
        }
        own.fill(f32::from(path.exists()));
    })?;
    q.copy(&own, y)
}

#[pymodule]
fn probes(module: &Bound<'_, PyModule>) -> PyResult<()> {
    sikl::python::add_functions(module)
}
