//! One launch of a kernel that indexes: its buffers, and its comparison with the CPU device.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use sikl::prelude::*;
use sikl::{Device, ErrorKind};

use crate::gpu::{Gpu, LAUNCHES_FOR_EACH_FORM};

/// What a kernel's loops and indices are made of.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Numbers {
    /// Counts of turns: up to twenty, and up to five.
    pub(crate) few: usize,
    pub(crate) some: usize,
    /// Small, and not zero.
    pub(crate) step: usize,
    /// The range's last extent.
    pub(crate) width: usize,
    /// About the number of work-items.
    pub(crate) limit: usize,
    /// Far from zero, even as a signed number.
    pub(crate) stride: usize,
    /// These may be anything.
    pub(crate) shift: usize,
    pub(crate) scale: usize,
    pub(crate) period: usize,
}

/// What a kernel gets.
pub(crate) struct Case<'a, T, const D: usize> {
    pub(crate) range: [Range<usize>; D],
    pub(crate) numbers: Numbers,
    /// These three have [`Trial::len`] elements, `plane` in each of two rows.
    pub(crate) a: &'a Buffer<u32>,
    pub(crate) plane: &'a Buffer<u32, 2>,
    pub(crate) marks: &'a mut Buffer<u32>,
    /// These two are indexed by the id.
    pub(crate) own: &'a Buffer<T, D>,
    pub(crate) out: &'a mut Buffer<T, D>,
    /// It has no elements, but a long side if [`Trial::is_huge`].
    pub(crate) empty: &'a Buffer<u8, 2>,
}

/// An element of a work-item's own.
pub(crate) trait Item: Element + Pod {
    fn of(number: u32) -> Self;
    fn number(self) -> u32;
}

macro_rules! items {
    ($($ty:ty),*) => {$(
        impl Item for $ty {
            fn of(number: u32) -> Self {
                (u64::from(number) * 0x1_0000_0001 >> 3) as $ty
            }

            fn number(self) -> u32 {
                (self as u64 ^ self as u64 >> 32) as u32
            }
        }
    )*};
}

items!(u8, u16, u32, u64);

impl<T: Item> Item for [T; 3] {
    fn of(number: u32) -> Self {
        [T::of(number), T::of(number >> 8), T::of(number >> 16)]
    }

    fn number(self) -> u32 {
        self[0].number() ^ self[1].number() << 1 ^ self[2].number() << 2
    }
}

/// All that decides a [`Case`].
#[derive(Clone, Debug)]
pub(crate) struct Trial {
    pub(crate) range: Vec<Range<usize>>,
    pub(crate) numbers: Numbers,
    pub(crate) len: usize,
    /// That of the buffers which the id indexes.
    pub(crate) shape: Vec<usize>,
    pub(crate) is_aligned: bool,
    /// If so, only the general variant can run.
    pub(crate) is_huge: bool,
    /// Whether the launch is made again and again, so that it takes each form that it can.
    pub(crate) repeats: bool,
}

/// The bytes that a launch leaves in `out` and in `marks`.
type Outcome = sikl::Result<[Vec<u8>; 2]>;
type Run = dyn Fn(&Queue, &Trial) -> Outcome;

/// A kernel with its types erased.
pub(crate) struct Subject {
    pub(crate) dimensions: usize,
    run: Box<Run>,
}

impl Subject {
    pub(crate) fn new<T: Item, const D: usize>(
        kernel: fn(&Queue, Case<'_, T, D>) -> sikl::Result<Event>,
    ) -> Self {
        let run = move |q: &Queue, trial: &Trial| {
            let Trial { numbers, len, .. } = *trial;
            let shape: [usize; D] = std::array::from_fn(|d| trial.shape[d]);
            let (count, skipped) = (shape.iter().product(), usize::from(!trial.is_aligned));
            // Each is an allocation of its own, so that the stand-in knows where it ends.
            let (a, plane) = (noise(len, 0).into(), Buffer::from_vec([2, len], noise(2 * len, 1))?);
            let own = Buffer::from_vec(shape, noise(count, 2))?;
            let mut marks = Buffer::from(vec![0; len]);
            let mut memory = Buffer::from(noise::<T>(skipped + count, 3));
            let mut rest = memory.slice_mut(skipped..)?;
            let mut out = rest.reshape_mut(shape)?;

            let empty = &Buffer::filled([0, usize::from(trial.is_huge) << 31], 0)?;
            let range = std::array::from_fn(|d| trial.range[d].clone());
            let (a, plane, own) = (&a, &plane, &own);
            kernel(
                q,
                Case { range, numbers, a, plane, marks: &mut marks, own, out: &mut out, empty },
            )?
            .wait()?;
            let (out, marks) = (out.read()?, marks.read()?);
            Ok([bytemuck::cast_slice(&out).into(), bytemuck::cast_slice(&marks).into()])
        };
        Subject { dimensions: D, run: Box::new(run) }
    }

    pub(crate) fn on_cpu(&self, trial: &Trial) -> Outcome {
        (self.run)(&Queue::on(Device::cpu())?, trial)
    }

    /// Fails unless both devices leave the same bytes or both panic. Returns the form that ran last,
    /// and whether it panicked.
    pub(crate) fn compare(&self, gpu: &mut Gpu, trial: &Trial) -> Result<(String, bool)> {
        let expected = self.on_cpu(trial);
        let mut last = String::new();
        for _ in 0..if trial.repeats { LAUNCHES_FOR_EACH_FORM } else { 1 } {
            let (form, got) = gpu.launch(|q| (self.run)(q, trial));
            self.judge(trial, &expected, got).with_context(|| format!("{form}, {trial:?}"))?;
            last = form;
        }
        Ok((last, expected.is_err()))
    }

    fn judge(&self, trial: &Trial, expected: &Outcome, got: Outcome) -> Result<()> {
        match (expected, got) {
            (Ok(expected), Ok(got)) => {
                let mut pairs = expected.iter().flatten().zip(got.iter().flatten());
                ensure!(*expected == got, "byte {:?} differs", pairs.position(|(a, b)| a != b));
            }
            (Err(expected), Ok(_)) => bail!("the GPU went on where the CPU says: {expected}"),
            // Any failing work-item may be the first on either device. So the CPU runs the one that
            // the GPU names alone, which must then fail in the same way.
            (Err(_), Err(got)) if got.kind() == ErrorKind::Panic => {
                let got = got.to_string();
                let (_, id, _) = parts(&got).context("a panic names no work-item")?;
                let is_in_range = id.iter().zip(&trial.range).all(|(at, range)| range.contains(at));
                ensure!(is_in_range, "no such work-item: {got}");
                let range = id.iter().map(|&at| at..at + 1).collect();
                let alone = self.on_cpu(&Trial { range, ..trial.clone() }).err();
                let alone = alone.with_context(|| format!("only the GPU says: {got}"))?.to_string();
                ensure!(is_same_panic(&alone, &got), "the GPU says: {got}; the CPU: {alone}");
            }
            (_, Err(got)) => bail!("only the GPU says: {got}"),
        }
        Ok(())
    }
}

/// The place, the work-item and the message of a panic.
fn parts(panic: &str) -> Option<(&str, Vec<usize>, &str)> {
    let (place, rest) = panic.split_once(" in work-item [")?;
    let (id, message) = rest.split_once("]: ")?;
    Some((place, id.split(", ").map(|at| at.parse().ok()).collect::<Option<_>>()?, message))
}

/// The two builds have the standard library's source at different paths.
fn is_same_panic(on_cpu: &str, on_gpu: &str) -> bool {
    let essence =
        |panic| parts(panic).map(|(place, id, message)| (place.rsplit('/').next(), id, message));
    essence(on_cpu) == essence(on_gpu)
}

/// Elements that seem random, and are the same for any `len`.
fn noise<T: Pod>(len: usize, skipped: usize) -> Vec<T> {
    static BYTES: LazyLock<Vec<u64>> = LazyLock::new(|| {
        let mut random = fastrand::Rng::with_seed(0);
        // Each size of element fits a whole number of times, and no power of two is a period.
        (0..3 * 10_007).map(|_| random.u64(..)).collect()
    });
    let all: &[T] = bytemuck::cast_slice(&BYTES);
    let mut elements = all.repeat((skipped + len).div_ceil(all.len()));
    elements.truncate(skipped + len);
    elements.drain(..skipped);
    elements
}
