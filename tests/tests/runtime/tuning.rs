//! A GPU finds faster ways to run a launch that recurs. Nothing but speed may change.

use std::time::Instant;

use sikl::ErrorKind::InvalidInput;
use sikl::Grouped;
use sikl::prelude::*;
use sikl_tests::{each_device, each_gpu, gpus};

use crate::support::{Child, PATIENCE, assert_error, counting};

const ITEMS: usize = 1 << 22;

/// `taps` makes indices, and `scale` does not.
#[kernel]
fn window(q: &Queue, input: &Buffer<u32>, taps: usize, scale: u32) -> sikl::Result<Buffer<u32>> {
    let mut out = Buffer::filled(ITEMS, 0)?;
    q.parallel_for(ITEMS, |i| out[i] = scale * (0..taps).map(|k| input[i[0] + k]).sum::<u32>())?
        .wait()?;
    Ok(out)
}

/// The threads that had the driver compile a kernel, by their names in the log. The first module is
/// the runtime's own.
fn compilers(log: &str) -> Vec<&str> {
    let loads = log.lines().filter(|line| line.contains("cuLibraryLoadData(")).skip(1);
    loads.filter_map(|line| line.split_whitespace().nth(1)).collect()
}

#[test]
fn a_launch_compiles_one_module_and_waits_for_no_other() {
    let name = "tuning::a_launch_compiles_one_module_and_waits_for_no_other";
    let test = Child::of(name, || {
        let (q, input) = (Queue::new()?, counting(ITEMS as u32 + 4));
        let is_compiling = || {
            let mut threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
            threads.any(|it| {
                std::fs::read(it.path().join("comm"))
                    .is_ok_and(|it| it.starts_with(b"sikl-compiler"))
            })
        };
        let start = Instant::now();
        // Two sizes take turns.
        for (launch, taps) in [3, 5].into_iter().cycle().enumerate() {
            let scale = launch as u32 % 7;
            let sum = |first: u32| scale * (first * taps + taps * (taps - 1) / 2);
            let got = window(&q, &input, taps as usize, scale)?.to_vec()?;
            assert!(
                got.into_iter().step_by(101).eq((0..ITEMS as u32).step_by(101).map(sum)),
                "launch {launch}"
            );
            if launch > 30 && !is_compiling() || start.elapsed() > PATIENCE {
                break;
            }
        }
        Ok(())
    });
    let Some(test) = test else { return };
    for gpu in gpus() {
        let log = test.on(gpu).env("SIKL_LOG", "1").stderr();
        let (later, waited): (Vec<_>, Vec<_>) =
            compilers(&log).into_iter().partition(|&it| it == "sikl-compiler");
        assert!(waited.len() == 1 && later.len() >= 2, "{waited:?} {later:?}");
        let plain = test.on(gpu).env("SIKL_NO_SPECIALISE", "1").env("SIKL_NO_TUNE", "1");
        assert_eq!(compilers(&plain.env("SIKL_LOG", "1").stderr()).len(), 1);
    }
}

#[test]
fn a_process_may_end_while_a_form_is_being_compiled() {
    let test = Child::of("tuning::a_process_may_end_while_a_form_is_being_compiled", || {
        let (q, input) = (Queue::new()?, counting(ITEMS as u32 + 40));
        (0..4).try_for_each(|_| window(&q, &input, 40, 1).map(drop))?;
        Ok(())
    });
    let Some(test) = test else { return };
    for gpu in gpus() {
        assert!(!test.on(gpu).env("CUDA_CACHE_DISABLE", "1").stderr().contains("sikl:"));
    }
}

/// Adds `taps` to each element of `sums`, slowly.
#[kernel]
fn count_taps(
    q: &Queue,
    ones: &Buffer<u32>,
    taps: usize,
    sums: &mut Buffer<u32>,
) -> sikl::Result<Event> {
    q.parallel_for(ITEMS, |i| sums[i] += (0..taps).map(|k| ones[i[0] + k]).sum::<u32>())
}

#[test]
fn launches_that_are_submitted_far_ahead_or_recorded_get_faster_too() {
    const TAPS: usize = 2000;
    let name = "tuning::launches_that_are_submitted_far_ahead_or_recorded_get_faster_too";
    let test = Child::of(name, || {
        let (q, ones) = (Queue::new()?, Buffer::filled(ITEMS + TAPS, 1)?);
        let mut sums = Buffer::filled(ITEMS, 0)?;
        let mut submit = |q: &Queue, times| {
            (0..times).try_for_each(|_| count_taps(q, &ones, TAPS, &mut sums).map(drop))
        };
        if std::env::var_os("RECORD").is_some() {
            let graph = q.record(|q| submit(q, 8))?;
            (0..100).try_for_each(|_| q.replay(&graph).map(drop))?;
        } else {
            submit(&q, 800)?;
        }
        assert!(sums.to_vec()?.iter().all(|&sum| sum as usize == 800 * TAPS));
        Ok(())
    });
    let Some(test) = test else { return };
    for gpu in gpus() {
        let report = test.on(gpu).env("SIKL_REPORT", "1").stderr();
        assert!(report.contains("800 launches") && report.contains("specialised"), "{report}");
        let report = test.on(gpu).env("SIKL_REPORT", "1").env("RECORD", "1").stderr();
        assert!(report.contains("specialised"), "{report}");
    }
}

#[kernel]
fn three_checks(q: &Queue, a: &Buffer<u32>, out: &mut Buffer<u32, 2>) -> sikl::Result<Event> {
    q.parallel_for(Grouped::new(out.shape(), [2, 16]), |i| {
        let proven = a[i[1]];
        let from_data = a[proven as usize];
        // The remainders always add up to 3, which a proof does not see.
        out[i] = from_data ^ a[15 * (i[1] % 3 + (i[1] + 1) % 3 + (i[1] + 2) % 3)];
    })
}

#[test]
fn the_report_names_the_form_and_each_check_that_stayed() {
    let test = Child::of("tuning::the_report_names_the_form_and_each_check_that_stayed", || {
        Ok(three_checks(&Queue::new()?, &counting(64), &mut Buffer::filled([8, 64], 0)?)?.wait()?)
    });
    let Some(test) = test else { return };
    let check_at = |code: &str| {
        let line = include_str!("tuning.rs").lines().position(|line| line.contains(code)).unwrap();
        format!("check at {}:{}: ", file!(), line + 1)
    };
    let [proven, from_data, unproven] =
        ["let proven", "let from_data", "out[i] = from_data"].map(check_at);
    for gpu in gpus() {
        let report = test.on(gpu).env("SIKL_REPORT", "1").stderr();
        let parts = [
            "three_checks over [8, 64], 1 launch",
            "form: narrow; groups of [2, 16]",
            "registers",
            "occupancy",
        ];
        assert!(parts.iter().all(|part| report.contains(part)), "{report}");
        assert!(report.contains(&(from_data.clone() + "it depends on data")), "{report}");
        assert!(
            report.contains(&(unproven.clone() + "these sizes")) && !report.contains(&proven),
            "{report}"
        );
        let report = test.on(gpu).env("SIKL_REPORT", "1").env("SIKL_NO_PROOFS", "1").stderr();
        assert!(report.contains(&(proven.clone() + "SIKL_NO_PROOFS")), "{report}");
    }
}

#[kernel]
fn guarded_by_data(q: &Queue, a: &Buffer<u32>, out: &mut Buffer<u32>) -> sikl::Result<Event> {
    q.parallel_for(out.len(), |i| out[i] = if a[i] < 9 { a[i + 40] } else { 0 })
}

#[test]
fn a_check_under_a_branch_on_data_is_reported() {
    let test = Child::of("tuning::a_check_under_a_branch_on_data_is_reported", || {
        let mut out = Buffer::filled(64, 0)?;
        guarded_by_data(&Queue::new()?, &counting(64), &mut out)?;
        assert_eq!(out.to_vec()?[8..10], [48, 0]);
        Ok(())
    });
    let Some(test) = test else { return };
    for gpu in gpus() {
        let report = test.on(gpu).env("SIKL_REPORT", "1").stderr();
        assert_eq!(report.matches("check at").count(), 1, "{report}");
        assert!(report.contains("it depends on data"), "{report}");
    }
}

#[test]
#[kernel]
fn the_report_takes_any_dimensions_and_names_packed_views() {
    let test = Child::of("tuning::the_report_takes_any_dimensions_and_names_packed_views", || {
        let (q, mut values) = (Queue::new()?, counting(64));
        q.parallel_for([2; 5], |_| {})?;
        Ok(crate::support::add(&q, &mut *values.step_by_mut(0, 2)?, 1)?.wait()?)
    });
    let Some(test) = test else { return };
    for gpu in gpus() {
        let report = test.on(gpu).env("SIKL_REPORT", "1").stderr();
        let parts = ["over [2, 2, 2, 2, 2]", "groups of [32]", "got a packed copy"];
        assert!(parts.iter().all(|part| report.contains(part)), "{report}");
    }
}

#[kernel]
fn grouped(q: &Queue, group: [usize; 3]) -> sikl::Result<Event> {
    q.parallel_for(Grouped::new([4, 4, 4], group), |_| {})
}

#[test]
fn a_group_that_no_device_allows_is_refused() {
    each_device(|q| {
        assert_error(grouped(q, [1, 0, 4]), InvalidInput, &["[1, 0, 4] is empty"]);
        assert_error(grouped(q, [65, 1, 1]), InvalidInput, &["at most 64"]);
        assert_error(grouped(q, [2, 2, 512]), InvalidInput, &["2048 work-items", "1024"]);
        assert_error(grouped(q, [2, usize::MAX, 2]), InvalidInput, &["1024"]);
        Ok(())
    });
}

#[kernel]
fn shift(q: &Queue, from: &Buffer<u32>, to: &mut Buffer<u32>) -> sikl::Result<Event> {
    let n = from.len();
    q.parallel_for(n, |i| to[i] = from[n - 1 - i[0]] + 1)
}

/// A kernel may be made ready while the one before it still runs.
#[test]
fn each_kernel_of_a_long_chain_sees_what_the_last_one_wrote() {
    each_gpu(|q| {
        for n in [64, 40_000, 1 << 20] {
            let (mut a, mut b) = (counting(n), counting(n));
            for _ in 0..2000 {
                shift(q, &a, &mut b)?;
                shift(q, &b, &mut a)?;
            }
            assert!(a.to_vec()?.into_iter().eq(4000..n + 4000));
        }
        Ok(())
    });
}
