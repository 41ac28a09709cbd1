//! Whichever form and shape a launch takes, it gives the same bits and the same failures.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use sikl::prelude::*;
use sikl::{Device, Grouped};

use crate::gpu::{Gpu, LAUNCHES_FOR_EACH_FORM};

type Grid = Buffer<f32, 2>;
type Kernel = fn(&Queue, &Grid, &mut Grid) -> sikl::Result<Event>;

/// Numbers whose products and sums all round.
fn grid(shape: [usize; 2]) -> sikl::Result<Grid> {
    Buffer::from_vec(
        shape,
        (1..=shape[0] * shape[1]).map(|k| (k % 97) as f32 / 7.3 + 0.1).collect(),
    )
}

#[kernel]
fn stencil(q: &Queue, a: &Grid, out: &mut Grid) -> sikl::Result<Event> {
    let ([h, w], flat) = (a.shape(), a.reshape(a.len())?);
    q.parallel_for(out.shape(), |i| {
        let ([y, x], k) = (i.coords(), i.linear());
        if y == 0 || x == 0 || y + 1 >= h || x + 1 >= w {
            out[i] = a[i];
            return;
        }
        out[i] = a[[y, x - 1]] * a[[y, x + 1]] - flat[k - w] * flat[k + w] + 0.3 * a[i];
    })
}

#[kernel(float = "fast")]
fn product(q: &Queue, a: &Grid, out: &mut Grid) -> sikl::Result<Event> {
    let [h, _] = a.shape();
    q.parallel_for(out.shape(), |i| {
        let terms = a.row(i[0]).iter().zip(a.row(i[1] % h));
        out[i] = terms.map(|(x, y)| x * y / 3.0).sum::<f32>() / a[[0, 0]];
    })
}

#[kernel]
fn line(q: &Queue, a: &Grid, out: &mut Grid) -> sikl::Result<Event> {
    let (a, mut out) = (a.reshape(a.len())?, out.reshape_mut(out.len())?);
    q.parallel_for(3..a.len() - 1, |i| out[i] = a[i[0] - 1] * a[i[0] + 1] + a[a[i] as usize])
}

/// It walks down two columns from a row of its own, and up a third.
#[kernel]
fn triangle(q: &Queue, a: &Grid, out: &mut Grid) -> sikl::Result<Event> {
    let [h, w] = a.shape();
    q.parallel_for(out.shape(), |i| {
        let [y, x] = i.coords();
        let below: f32 = (y + 1..h).map(|k| a[[k, y % w]] * a[[k, x]]).sum();
        out[i] = (0..y).rev().fold(below, |sum, k| 0.5 * sum + a[[k, w - 1 - x]]);
    })
}

/// A check comes between the root and the division in some forms only.
#[kernel(float = "fast")]
fn inverse_root(q: &Queue, a: &Grid, out: &mut Grid) -> sikl::Result<Event> {
    let [h, _] = a.shape();
    q.parallel_for(out.shape(), |i| {
        let root = a[i].sqrt();
        out[i] = a[[h - 1 - i[0], i[1]]] / root + root + a[[0, i[1]]];
    })
}

/// Each step uses the last twice, so an analysis that follows both never ends.
#[kernel]
fn long_chains(q: &Queue, a: &Grid, out: &mut Grid) -> sikl::Result<Event> {
    let flat = a.reshape(a.len())?;
    q.parallel_for(out.shape(), |i| {
        let (mut low, mut power) = (0, i.linear() | (1 << 40) | 1);
        for bit in (0..40).rev() {
            let middle = low + (1 << (bit / 8));
            low = if flat[middle].to_bits() <= a[i].to_bits() { middle } else { low };
            power = power.wrapping_mul(power);
        }
        out[i] = flat[low] + flat[power & 255];
    })
}

/// It reads three buffers, and one of them many times.
#[kernel]
fn wide_stencil(q: &Queue, a: &Grid, out: &mut Grid) -> sikl::Result<Event> {
    let ([h, w], weights, bias) = (a.shape(), grid(a.shape())?, grid(a.shape())?);
    q.parallel_for([3..h - 3, 3..w - 3], |i| {
        let [y, x] = i.coords();
        let ring = |r| a[[y - r, x]] + a[[y + r, x]] + a[[y, x - r]] + a[[y, x + r]];
        out[i] = weights[i] * (ring(1) - ring(2) + ring(3)) + bias[i];
    })
}

/// The forms that the launches took.
fn in_each_form(gpu: &mut Gpu, kernel: Kernel, a: &Grid) -> Result<BTreeSet<String>> {
    let run = |q: &Queue| {
        let mut out = Buffer::filled(a.shape(), 0.0)?;
        kernel(q, a, &mut out)?.wait().and_then(|()| out.to_vec())
    };
    let (expected, first) = (run(&Queue::on(Device::cpu())?)?, gpu.launch(run).1?);
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-4 * b.abs().max(10.0);
    ensure!(first.iter().zip(&expected).all(is_close), "it differs from the CPU");
    let again = |_| {
        let (form, got) = gpu.launch(run);
        ensure!(got? == first, "{form} gives other bits for {:?}", a.shape());
        Ok(form)
    };
    (0..2 * LAUNCHES_FOR_EACH_FORM).map(again).collect()
}

fn has(forms: &BTreeSet<String>, word: &str) -> bool {
    forms.iter().any(|form| form.contains(word))
}

#[test]
fn every_form_gives_the_same_bits() -> Result<()> {
    for device in sikl_tests::gpus() {
        for kernel in [stencil as Kernel, product, line] {
            // A kernel tries its forms once for each size, so no other test has this one.
            let forms = in_each_form(&mut Gpu::new(device)?, kernel, &grid([21, 24])?)?;
            ensure!(["batched", "proven", "narrow"].iter().all(|it| has(&forms, it)), "{forms:?}");
        }
    }
    Ok(())
}

#[test]
fn walks_roots_and_long_chains_give_the_same_bits_in_every_form() -> Result<()> {
    for device in sikl_tests::gpus() {
        for kernel in [triangle as Kernel, inverse_root, long_chains] {
            let forms = in_each_form(&mut Gpu::new(device)?, kernel, &grid([19, 24])?)?;
            ensure!(has(&forms, "proven") && has(&forms, "narrow"), "{forms:?}");
        }
    }
    Ok(())
}

#[test]
fn a_batch_with_many_loads_also_tries_prefetching() -> Result<()> {
    for device in sikl_tests::gpus() {
        let (mut gpu, a) = (Gpu::new(device)?, grid([23, 70])?);
        let mut forms = in_each_form(&mut gpu, wide_stencil, &a)?;
        // These rivals are the last.
        forms.extend(in_each_form(&mut gpu, wide_stencil, &a)?);
        ensure!(has(&forms, "prefetching"), "{forms:?}");
    }
    Ok(())
}

#[test]
fn rows_are_read_in_wide_pieces_only_where_they_are_aligned() -> Result<()> {
    for device in sikl_tests::gpus() {
        let gpu = &mut Gpu::new(device)?;
        ensure!(has(&in_each_form(gpu, product, &grid([9, 20])?)?, "aligned"));
        let (odd, larger) = (grid([9, 21])?, grid([1, 181])?);
        let line = larger.reshape(181)?;
        let shifted = line.slice(1..)?;
        for a in [&odd, &*shifted.reshape([9, 20])?] {
            let forms = in_each_form(gpu, product, a)?;
            ensure!(has(&forms, "proven") && !has(&forms, "aligned"), "{forms:?}");
        }
    }
    Ok(())
}

#[test]
fn a_failure_in_a_batch_names_its_own_work_item() -> Result<()> {
    for device in sikl_tests::gpus() {
        let (gpu, good) = (&mut Gpu::new(device)?, grid([19, 24])?);
        let mut forms = BTreeSet::new();
        for launch in 0..3 * LAUNCHES_FOR_EACH_FORM {
            let (mut a, place) =
                (Buffer::from_vec([19, 24], good.to_vec()?)?, 128 + 37 * launch % 256);
            // A launch that fails is never timed, so the first few pass.
            if launch > 3 {
                a.write()?[place] = 1000.0;
            }
            let (form, result) =
                gpu.launch(|q| line(q, &a, &mut Buffer::filled([19, 24], 0.0)?)?.wait());
            let error = result.err().map(|error| error.to_string());
            let expected =
                format!("[{place}]: index out of bounds: the len is 456 but the index is 1000");
            ensure!(
                error.as_ref().map(|it| it.ends_with(&expected)) == (launch > 3).then_some(true),
                "{error:?}"
            );
            forms.extend(error.map(|_| form));
        }
        ensure!(has(&forms, "batched"), "{forms:?}");
    }
    Ok(())
}

/// The second kernel may leave an element, and the third may fail.
#[kernel]
fn written(q: &Queue, a: &Buffer<u32>, [y, x]: [usize; 2]) -> sikl::Result<Vec<Vec<[f64; 2]>>> {
    let new = || Buffer::filled([7, 40], [1.5, 2.5]);
    let [mut inside, mut some, mut half, mut failed] = [new()?, new()?, new()?, new()?];
    let mut uploaded = Buffer::from_vec([7, 40], vec![[3.5, 4.5]; 280])?;
    q.parallel_for([y..7 - y, x..40 - x], |i| {
        inside[i] = [i[0] as f64, i[1] as f64];
        uploaded[i] = [0.0; 2];
        half[i][1] = 9.0;
    })?;
    q.parallel_for([7, 40], |i| {
        if i[0] != 3 {
            some[i] = [0.0; 2];
        }
    })?;
    let failing = q.parallel_for([7, 40], |i| failed[i] = [a[a[0]].into(); 2])?;
    assert!(failing.wait().is_err());
    failed.clear_error()?;
    [inside, uploaded, some, half, failed].iter().map(Buffer::to_vec).collect()
}

#[test]
fn what_a_launch_does_not_overwrite_keeps_its_first_value() -> Result<()> {
    let a = Buffer::from(vec![5]);
    for device in sikl_tests::gpus() {
        let (cpu, gpu) = (Queue::on(Device::cpu())?, Queue::on(device)?);
        for margins in [[0, 0], [1, 0], [0, 3], [1, 2], [3, 19]] {
            ensure!(written(&gpu, &a, margins)? == written(&cpu, &a, margins)?, "{margins:?}");
        }
    }
    Ok(())
}

#[kernel]
fn numbered(q: &Queue, group: [usize; 3]) -> sikl::Result<Vec<usize>> {
    let mut out = Buffer::filled([18, 5, 300], 0)?;
    q.parallel_for(Grouped::new([1..18, 0..5, 3..299], group), |i| out[i] += i[0] * i[1] + i[2])?;
    out.to_vec()
}

#[test]
fn a_shape_that_the_program_fixes_runs_each_id_once() -> Result<()> {
    let expected = numbered(&Queue::on(Device::cpu())?, [1; 3])?;
    for device in sikl_tests::gpus() {
        for group in [[1, 1, 256], [3, 2, 7], [64, 1, 16]] {
            ensure!(numbered(&Queue::on(device)?, group)? == expected, "{group:?}");
        }
    }
    Ok(())
}
