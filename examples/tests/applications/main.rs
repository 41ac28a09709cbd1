//! The applications as a user meets them: with arguments and files, good and bad.
//!
//! `cargo xtask test` also runs each with no arguments.

mod convolution;
mod matrices;

use std::path::Path;
use std::process::Command;

/// What the program printed: its output if it succeeded, and else its complaint.
fn run(program: &str, folder: &Path, arguments: &str) -> Result<String, String> {
    let output =
        Command::new(program).current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    match output.status.code() {
        Some(0) => Ok(out),
        Some(1) => Err(error),
        _ => panic!("`{arguments}` ended with {}: {error}", output.status),
    }
}

#[track_caller]
fn assert_refused(result: Result<String, String>, reason: &str) {
    let error = result.expect_err(reason);
    assert!(error.contains(reason), "`{reason}` is not in: {error}");
}

#[test]
fn bad_arguments_are_named() {
    for (program, arguments, reason) in [
        (env!("CARGO_BIN_EXE_babelstream"), "-n 1", "--numtimes must be 2 or more"),
        (env!("CARGO_BIN_EXE_babelstream"), "-s 0", "-s"),
        (env!("CARGO_BIN_EXE_babelstream"), "-s 100000000000000000", "cannot allocate"),
        (env!("CARGO_BIN_EXE_conjugate_gradient"), "--side 0", "--side is 0"),
        (env!("CARGO_BIN_EXE_conjugate_gradient"), "--tolerance nan", "--tolerance must"),
        (env!("CARGO_BIN_EXE_conjugate_gradient"), "--side 9 --max-iterations 2", "after 2 iter"),
        (env!("CARGO_BIN_EXE_convolution"), "--radius 17", "at most 16"),
        (env!("CARGO_BIN_EXE_convolution"), "one.png", "give two files"),
        (env!("CARGO_BIN_EXE_nbody"), "--bodies 1", "--bodies is 1"),
        (env!("CARGO_BIN_EXE_nbody"), "--dt inf", "--dt is inf"),
        (env!("CARGO_BIN_EXE_tutorial"), "99", "there is no step 99"),
    ] {
        assert_refused(run(program, &std::env::temp_dir(), arguments), reason);
    }
}

#[test]
fn the_tutorial_runs_one_step_alone() {
    let output = run(env!("CARGO_BIN_EXE_tutorial"), &std::env::temp_dir(), "8").unwrap();
    let titles: Vec<_> = output.lines().filter(|line| !line.starts_with(' ')).collect();
    assert_eq!(titles, ["8. Local memory"]);
}

#[test]
fn babelstream_rates_follow_from_bytes_and_best_times() {
    let arguments = "--float --csv -s 1001 -n 3";
    let table = run(env!("CARGO_BIN_EXE_babelstream"), &std::env::temp_dir(), arguments).unwrap();
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split(',').collect()).collect();
    let expected = [("Copy", 2.0), ("Mul", 2.0), ("Add", 3.0), ("Triad", 3.0), ("Dot", 2.0)];
    assert_eq!(rows.len(), expected.len());
    for (row, (name, arrays)) in rows.iter().zip(expected) {
        assert_eq!(row[..4], [name, "3", "1001", "4"]);
        let [rate, min, max] = [4, 5, 6].map(|column| row[column].parse::<f64>().unwrap());
        assert!((rate * 1e6 * min - arrays * 4004.0).abs() < 1e-6 && min <= max, "{row:?}");
    }
}
