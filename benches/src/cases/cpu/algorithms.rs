//! The algorithms on the CPU device, and their usual forms in rayon. Sikl's times include its
//! scratch memory, and rayon's any that it allocates.

use anyhow::{Result, ensure};
use rayon::prelude::*;
use sikl::Device;
use sikl::prelude::*;
use sikl_algorithms::{RadixKey, filter, histogram, inclusive_scan, sort_into};

use super::host::{time, values};
use crate::cases::Measured;
use crate::inputs::{Input, RandomU32, SignedF64};
use crate::timing::{SAMPLES, on_host};

const LEN: usize = 1 << 24;
const BINS: usize = 1024;

fn input() -> Vec<u32> {
    values(LEN, RandomU32(1))
}

fn result<T: PartialEq>(us: f64, out: &[T], expected: impl Iterator<Item = T>) -> Result<Measured> {
    ensure!(out == Vec::from_iter(expected), "the output differs from a serial loop's");
    Measured::new(us, 0, 0)
}

fn scanned(us: f64, out: &[u32]) -> Result<Measured> {
    let step = |total: &mut u32, value| {
        *total = total.wrapping_add(value);
        Some(*total)
    };
    result(us, out, input().into_iter().scan(0, step))
}

#[kernel]
pub(super) fn scan_u32(device: Device) -> Result<Measured> {
    let (q, input, mut out) = (Queue::on(device)?, input().into(), Buffer::filled(LEN, 0)?);
    let add = #[kernel]
    |a: u32, b: u32| a.wrapping_add(b);
    scanned(on_host(&q, SAMPLES, || inclusive_scan(&q, &input, &mut out, 0, add))?, &out.read()?)
}

pub(super) fn scan_u32_serial() -> Result<Measured> {
    let (input, mut out) = (input(), vec![0; LEN]);
    let us = time(|| {
        let mut total = 0u32;
        for (out, &value) in out.iter_mut().zip(&input) {
            total = total.wrapping_add(value);
            *out = total;
        }
    })?;
    scanned(us, &out)
}

fn is_kept(value: u32) -> bool {
    value % 2 == 1
}

fn filtered(us: f64, out: &[u32]) -> Result<Measured> {
    result(us, out, input().into_iter().filter(|&value| is_kept(value)))
}

#[kernel]
pub(super) fn filter_u32(device: Device) -> Result<Measured> {
    let (q, input, mut out) = (Queue::on(device)?, input().into(), Buffer::filled(LEN, 0)?);
    let keep = #[kernel]
    |value: u32| is_kept(value);
    let mut kept = 0;
    let us = on_host(&q, SAMPLES, || filter(&q, &input, &mut out, keep).map(|it| kept = it))?;
    filtered(us, &out.read()?[..kept])
}

pub(super) fn filter_u32_rayon() -> Result<Measured> {
    let (input, mut out) = (input(), Vec::new());
    let us = time(|| {
        out.clear();
        out.par_extend(input.par_iter().copied().filter(|&value| is_kept(value)));
    })?;
    filtered(us, &out)
}

fn counted(us: f64, counts: &[u64]) -> Result<Measured> {
    let mut expected = [0; BINS];
    input().into_iter().for_each(|value| expected[value as usize % BINS] += 1);
    result(us, counts, expected.into_iter())
}

#[kernel]
pub(super) fn histogram_u32(device: Device) -> Result<Measured> {
    let (q, input, mut counts) = (Queue::on(device)?, input().into(), Buffer::filled(BINS, 0)?);
    let bin = #[kernel]
    |value: u32| value as usize % BINS;
    counted(on_host(&q, SAMPLES, || histogram(&q, &input, &mut counts, bin))?, &counts.read()?)
}

pub(super) fn histogram_u32_rayon() -> Result<Measured> {
    let (input, mut counts) = (input(), Vec::new());
    let count = |values: &[u32]| {
        let mut counts = vec![0; BINS];
        values.iter().for_each(|&value| counts[value as usize % BINS] += 1);
        counts
    };
    let add = |a: Vec<u64>, b: Vec<u64>| a.iter().zip(b).map(|(a, b)| a + b).collect();
    let us = time(|| counts = input.par_chunks(1 << 16).map(count).reduce(|| vec![0; BINS], add))?;
    counted(us, &counts)
}

/// A key, and how rayon sorts it.
trait Key: RadixKey + PartialEq {
    fn sort(keys: &mut [Self]);
}

impl Key for u32 {
    fn sort(keys: &mut [u32]) {
        keys.par_sort_unstable();
    }
}

impl Key for f64 {
    fn sort(keys: &mut [f64]) {
        keys.par_sort_unstable_by(f64::total_cmp);
    }
}

fn sorted<K: Key>(us: f64, out: &[K], mut input: Vec<K>) -> Result<Measured> {
    K::sort(&mut input);
    result(us, out, input.into_iter())
}

fn sort(device: Device, keys: impl Input<Value: Key>) -> Result<Measured> {
    let (q, input) = (Queue::on(device)?, Buffer::from(values(LEN, keys)));
    let mut out = Buffer::filled(LEN, Default::default())?;
    let us = on_host(&q, SAMPLES, || sort_into(&q, &input, &mut out))?;
    sorted(us, &out.read()?, input.to_vec()?)
}

fn sort_in_rayon(keys: impl Input<Value: Key>) -> Result<Measured> {
    let (input, mut out) = (values(LEN, keys), Vec::new());
    let us = time(|| {
        input.par_iter().copied().collect_into_vec(&mut out);
        Key::sort(&mut out);
    })?;
    sorted(us, &out, input)
}

pub(super) fn sort_u32(device: Device) -> Result<Measured> {
    sort(device, RandomU32(1))
}

pub(super) fn sort_u32_rayon() -> Result<Measured> {
    sort_in_rayon(RandomU32(1))
}

pub(super) fn sort_f64(device: Device) -> Result<Measured> {
    sort(device, SignedF64(1))
}

pub(super) fn sort_f64_rayon() -> Result<Measured> {
    sort_in_rayon(SignedF64(1))
}
