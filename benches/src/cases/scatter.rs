//! Deposits through a scatter, beside plain atomics. The weights are small whole numbers, so every
//! order of combining them gives the same grid.

use std::fmt::Debug;

use anyhow::Result;
use sikl::op::{Max, Operator, Sum};
use sikl::prelude::*;
use sikl::{AtomicNumber, Device};

use super::Measured;
use crate::inputs::{Input, RandomU8, generate, hash};
use crate::timing::{SAMPLES, on_device, on_host, timed_queue};
use crate::verify::all_equal;

const ITEMS: usize = 1 << 25;
const CPU_ITEMS: usize = 1 << 22;

/// Each item's cell among `len`: the next after each `run` of items, or with 0 any.
#[derive(Clone, Copy)]
struct Places {
    len: usize,
    run: usize,
}

const RANDOM: Places = Places { len: 1 << 24, run: 0 };
const SORTED: Places = Places { len: 1 << 19, run: 100 };
const HOT: Places = Places { len: 16, run: 0 };

impl Input for Places {
    type Value = u32;

    fn at(self, index: usize) -> u32 {
        (index.checked_div(self.run).unwrap_or(hash(index, 1) as usize) % self.len) as u32
    }
}

trait Weight: Element + AtomicNumber + Default + From<u8> + PartialEq + Debug {}

impl<T: Element + AtomicNumber + Default + From<u8> + PartialEq + Debug> Weight for T {}

struct Deposit<T> {
    places: Places,
    cells: Buffer<u32>,
    weights: Buffer<T>,
    grid: Buffer<T>,
}

impl<T: Weight> Deposit<T> {
    fn new(q: &Queue, items: usize, places: Places) -> Result<Self> {
        let weights = (0..items).map(|i| T::from(RandomU8(2).at(i))).collect();
        let grid = Buffer::filled(places.len, T::from(1))?;
        Ok(Deposit { places, cells: generate(q, items, places)?, weights, grid })
    }

    fn result(self, us: f64, operator: impl Operator<T>) -> Result<Measured> {
        let (items, mut expected) = (self.cells.len(), vec![T::default(); self.places.len]);
        for i in 0..items {
            let cell = &mut expected[self.places.at(i) as usize];
            *cell = operator.apply(*cell, T::from(RandomU8(2).at(i)));
        }
        all_equal(&self.grid, |cell| expected[cell])?;
        Measured::new(us, (4 + size_of::<T>()) * items + size_of::<T>() * self.places.len, 0)
    }
}

#[kernel]
fn scattered<T: Weight, Op: Operator<T>>(
    q: &Queue,
    deposit: &mut Deposit<T>,
    operator: Op,
) -> sikl::Result<Event> {
    let Deposit { cells, weights, grid, .. } = deposit;
    q.fill(grid, T::default())?;
    let grid = grid.scatter(operator);
    q.parallel_for(cells.len(), |i| grid.combine(cells[i], weights[i]))
}

#[kernel]
fn added(q: &Queue, deposit: &mut Deposit<f64>) -> sikl::Result<Event> {
    let Deposit { cells, weights, grid, .. } = deposit;
    q.fill(grid, 0.0)?;
    let grid = grid.cells();
    q.parallel_for(cells.len(), |i| _ = grid[cells[i]].fetch_add(weights[i]))
}

fn on_gpu<T: Weight>(
    device: Device,
    places: Places,
    operator: impl Operator<T>,
) -> Result<Measured> {
    let q = timed_queue(device)?;
    let mut deposit = Deposit::<T>::new(&q, ITEMS, places)?;
    let us = on_device(|| scattered(&q, &mut deposit, operator))?;
    deposit.result(us, operator)
}

fn on_cpu(places: Places, uses_cells: bool) -> Result<Measured> {
    let q = Queue::on(Device::cpu())?;
    let mut deposit = Deposit::new(&q, CPU_ITEMS, places)?;
    let us = on_host(&q, SAMPLES, || match uses_cells {
        true => added(&q, &mut deposit),
        false => scattered(&q, &mut deposit, Sum),
    })?;
    deposit.result(us, Sum)
}

macro_rules! cases {
    ($($name:ident: |$device:pat_param| $run:expr;)*) => {$(
        pub(super) fn $name($device: Device) -> Result<Measured> {
            $run
        }
    )*};
}

cases! {
    scatter_random_f32: |device| on_gpu::<f32>(device, RANDOM, Sum);
    scatter_cached_f32: |device| on_gpu::<f32>(device, Places { len: 1 << 20, run: 0 }, Sum);
    scatter_distinct_f32: |device| on_gpu::<f32>(device, Places { len: ITEMS, run: 1 }, Sum);
    scatter_sorted_f64: |device| on_gpu::<f64>(device, SORTED, Sum);
    scatter_hot_f64: |device| on_gpu::<f64>(device, HOT, Sum);
    scatter_max_random_u32: |device| on_gpu::<u32>(device, RANDOM, Max);
    scatter_max_hot_u32: |device| on_gpu::<u32>(device, HOT, Max);
    cpu_scatter_random_f64: |_| on_cpu(RANDOM, false);
    cpu_scatter_random_f64_cells: |_| on_cpu(RANDOM, true);
    cpu_scatter_distinct_f64: |_| on_cpu(Places { len: CPU_ITEMS, run: 1 }, false);
    cpu_scatter_distinct_f64_cells: |_| on_cpu(Places { len: CPU_ITEMS, run: 1 }, true);
    cpu_scatter_sorted_f64: |_| on_cpu(SORTED, false);
    cpu_scatter_sorted_f64_cells: |_| on_cpu(SORTED, true);
    cpu_scatter_hot_f64: |_| on_cpu(HOT, false);
    cpu_scatter_hot_f64_cells: |_| on_cpu(HOT, true);
}
