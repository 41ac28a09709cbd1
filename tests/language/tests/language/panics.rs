//! Panics and printing with formatted values.

use std::process::Command;

use sikl::prelude::*;
use sikl_tests::each_device;

use crate::zeros;

/// The text of the error that a launch ends with.
fn failure(launch: sikl::Result<Event>) -> String {
    launch.expect("the launch starts").wait().expect_err("the kernel panics").to_string()
}

#[track_caller]
fn assert_names(text: &str, line: u32, parts: &[&str]) {
    let place = format!("{}:{line}", file!());
    assert!(
        parts.iter().chain([&place.as_str()]).all(|part| text.contains(part)),
        "{place} and {parts:?} in: {text}"
    );
}

#[derive(Debug)]
#[allow(dead_code, reason = "it is only printed")]
struct Reading {
    sensor: &'static str,
    value: f64,
}

#[test]
#[kernel]
fn messages_are_formatted_as_on_the_host() {
    each_device(|q| {
        let (limit, values) = (2.5f32, Buffer::from(vec![1.0f32, 7.25]));
        let line = line!() + 2;
        let text = failure(q.parallel_for(2, |i| {
            assert!(
                values[i] < limit,
                "{:.1} is over {limit:e} in {:?}",
                values[i] + 1.0,
                Reading { sensor: "é", value: 0.1 }
            );
        }));
        assert_names(
            &text,
            line,
            &["[1]", r#"8.2 is over 2.5e0 in Reading { sensor: "é", value: 0.1 }"#],
        );
        Ok(())
    });
}

const HELPER_LINE: u32 = line!() + 3;
#[inline(never)]
fn pick(table: [u8; 3], index: usize) -> u8 {
    table[index]
}

#[test]
#[kernel]
fn the_standard_panics_name_their_lines() {
    each_device(|q| {
        let (zero, none) = (0, None::<u8>);
        let text = failure(q.parallel_for(4, |i| assert_eq!(pick([1; 3], i[0]), 1)));
        assert_names(&text, HELPER_LINE, &["[3]", "the len is 3 but the index is 3"]);
        let (text, line) = (failure(q.parallel_for(1, |i| assert!(i[0] / zero < 1))), line!());
        assert_names(&text, line, &["attempt to divide by zero"]);
        let (text, line) = (failure(q.parallel_for(1, |_| _ = none.expect("a value"))), line!());
        assert_names(&text, line, &["a value"]);
        let (low, high) = (2.0f32, 1.0);
        let text = failure(q.parallel_for(1, |_| _ = 0f32.clamp(low, high)));
        assert!(text.contains("min > max"), "{text}");
        Ok(())
    });
}

#[test]
#[kernel]
fn overflow_follows_the_profile() {
    each_device(|q| {
        let mut out = Buffer::from(vec![255u8]);
        let result = q.parallel_for(1, |i| out[i] += 1)?.wait();
        assert_eq!(result.is_err(), cfg!(debug_assertions), "{result:?}");
        Ok(())
    });
}

#[test]
#[kernel]
fn a_coarsened_kernel_names_the_item_that_failed() {
    each_device(|q| {
        let len = if q.device().kind() == sikl::DeviceKind::Gpu { 3 << 20 } else { 1 << 10 };
        let mut divisors = vec![1u16; len];
        divisors[1003] = 0;
        let (divisors, mut out) = (Buffer::from(divisors), zeros::<u16>(len));
        let (text, line) = (failure(q.parallel_for(len, |i| out[i] = 9 / divisors[i])), line!());
        assert_names(&text, line, &["[1003]"]);
        Ok(())
    });
}

#[test]
#[kernel]
fn kernels_print() -> anyhow::Result<()> {
    if std::env::var_os("PRINT_FROM_KERNEL").is_some() {
        each_device(|q| {
            let long = 300;
            q.parallel_for(2, |i| {
                println!("item {:?} has {:5.2}% {:>long$}", i, 0.5 * i[0] as f32, "|")
            })?;
            Ok(())
        });
        return Ok(());
    }
    let mut child = Command::new(std::env::current_exe()?);
    let output = child
        .args(["--exact", "panics::kernels_print", "--nocapture"])
        .env("PRINT_FROM_KERNEL", "1")
        .output()?;
    let text = String::from_utf8(output.stdout)?;
    for line in ["item [0] has  0.00%", "item [1] has  0.50%"] {
        assert_eq!(
            text.matches(line).count(),
            sikl_tests::devices().len(),
            "{text}{}",
            output.stderr.escape_ascii()
        );
    }
    Ok(())
}

#[test]
#[kernel]
fn a_bad_range_of_a_slice_is_named_as_on_the_host() {
    each_device(|q| {
        let values = zeros::<u8>(4);
        for (start, end, message) in [
            (5, 6, "range start index 5 out of range for slice of length 4"),
            (1, 5, "range end index 5 out of range for slice of length 4"),
            (3, 2, "slice index starts at 3 but ends at 2"),
        ] {
            let launch = q.parallel_for(1, |_| _ = &values.as_slice()[start..end]);
            assert_names(&failure(launch), line!() - 1, &[message]);
        }
        Ok(())
    });
}

#[inline(never)]
fn divide(divisor: u32) -> u32 {
    9 / divisor
}

#[test]
#[kernel]
fn a_panic_in_a_call_names_its_item_among_a_threads_many() {
    each_device(|q| {
        let len = if q.device().kind() == sikl::DeviceKind::Gpu { 3 << 20 } else { 1 << 10 };
        let mut divisors = vec![1; len];
        divisors[len - 6] = 0;
        let (divisors, mut out) = (Buffer::from(divisors), zeros::<u32>(len));
        let item = format!("in work-item [{}]: attempt to divide by zero", len - 6);

        let mut total = Reduction::<u32>::sum()?;
        let sum = total.reducer();
        let text = failure(q.parallel_for(len, |i| sum.combine(divide(divisors[i]))));
        assert!(text.contains(&item), "{text}");

        // This call goes only once LLVM has seen through the pointer.
        let text = failure(q.parallel_for(len, |i| {
            let through: &dyn Fn(u32) -> u32 = &|divisor| 9 / divisor;
            out[i] = through(divisors[i]);
        }));
        assert!(text.contains(&item), "{text}");
        Ok(())
    });
}

#[test]
#[kernel]
fn a_panic_between_totals_blames_no_item() {
    each_device(|q| {
        // The two ones are too far apart to be in one thread's total.
        let len = 1000;
        let mut total = Reduction::new(
            0u32,
            #[kernel]
            |a: u32, b: u32| {
                assert!(a + b < 2, "two ones");
                a + b
            },
        )?;
        let sum = total.reducer();
        let text = failure(q.parallel_for(len, |i| sum.combine((i[0] % 900 == 1).into())));
        assert!(text.contains("while combining a reduction's totals: two ones"), "{text}");
        Ok(())
    });
}
