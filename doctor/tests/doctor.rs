//! The doctor on this machine, and on mock machines with one thing wrong each.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

/// A folder with a mock driver, a mock rustc, and a sysroot that has the library's source.
static MOCKS: LazyLock<&Path> = LazyLock::new(|| {
    let folder = Path::new(concat!(env!("CARGO_TARGET_TMPDIR"), "/doctor"));
    let core = folder.join("sysroot/lib/rustlib/src/rust/library/core/src");
    fs::create_dir_all(&core).unwrap();
    fs::write(core.join("lib.rs"), "").unwrap();
    fs::write(folder.join("libdevice.bc"), b"BC\xC0\xDE").unwrap();
    compile_driver(&folder.join("libcuda.so.1"), &[]);
    // A toolkit has its stub under the linker's name, and containers add the driver's.
    compile_driver(&folder.join("libcuda.so"), &["-DSTUB"]);
    compile_driver(&folder.join("toolkit/libcuda.so"), &["-DSTUB"]);
    compile_driver(&folder.join("stubs/libcuda.so.1"), &["-DSTUB"]);
    compile_driver(&folder.join("partial/libcuda.so.1"), &["-DcuDeviceGetCount=other"]);
    compile_driver(&folder.join("foreign/libcuda.so.1"), &["-DcuInit=other"]);
    fs::create_dir_all(folder.join("empty")).unwrap();
    fs::write(folder.join("empty/libcuda.so.1"), "").unwrap();
    folder
});

fn compile_driver(file: &Path, options: &[&str]) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let mut compile = Command::new("cc");
    compile.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "tests/driver.c"]).args(options);
    assert!(compile.arg("-o").arg(file).status().unwrap().success());
}

struct Report {
    text: String,
    status: Option<i32>,
}

impl Report {
    fn of(doctor: &mut Command) -> Report {
        let output = doctor.output().unwrap();
        Report { text: String::from_utf8(output.stdout).unwrap(), status: output.status.code() }
    }

    /// On a sound machine whose driver sees no GPU, but for these variables.
    fn with(changes: &[(&str, &str)]) -> Report {
        let mut doctor = doctor();
        doctor.env_clear().current_dir(*MOCKS).env("LD_LIBRARY_PATH", *MOCKS).envs([
            ("RUSTC", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rustc.sh")),
            ("MOCK_RELEASE", "1.95.0"),
            ("MOCK_SYSROOT", "sysroot"),
            ("SIKL_HOME", "nowhere"),
            ("SIKL_LIBDEVICE", "libdevice.bc"),
            ("MOCK_INIT", "100"),
            ("MOCK_VERSION", "12040"),
            ("MOCK_CARD", "80"),
        ]);
        Report::of(doctor.envs(changes.iter().copied()))
    }

    /// Asserts the verdict on a subject, some words of that entry, and the exit status.
    #[track_caller]
    fn says(&self, verdict: &str, subject: &str, words: &str) {
        let entries = self.text.replace("\n ", " ");
        let entry = entries.lines().find(|line| line.split_whitespace().nth(1) == Some(subject));
        let is_right =
            entry.is_some_and(|entry| entry.starts_with(verdict) && entry.contains(words));
        assert!(is_right, "no `{verdict} {subject} .. {words}` in:\n{}", self.text);
        assert_eq!(self.status, Some(self.text.contains("PROBLEM").into()), "{}", self.text);
    }
}

fn doctor() -> Command {
    Command::new(env!("CARGO_BIN_EXE_sikl-doctor"))
}

#[test]
fn the_machine_that_builds_the_tests_is_sound() {
    let report = Report::of(&mut doctor());
    report.says("ok", "rust-src", "library");
    report.says("ok", "cpu", "GiB free");
    assert_eq!(report.status, Some(0), "{}", report.text);
}

#[test]
fn toolchains() {
    Report::with(&[]).says("ok", "toolchain", "Rust 1.95.0");
    Report::with(&[("MOCK_RELEASE", "1.80.1")]).says("PROBLEM", "toolchain", "rustup update");
    Report::with(&[("MOCK_RELEASE", "1.120.0-nightly")]).says(
        "ok",
        "toolchain",
        "the next build runs the self-check",
    );
    let cpu_only = Report::with(&[("MOCK_SYSROOT", "bare"), ("SIKL_CPU_ONLY", "1")]);
    cpu_only.says("note", "target", "no code for a GPU");
    assert_eq!(cpu_only.status, Some(0));

    let report = Report::with(&[("MOCK_SYSROOT", "bare")]);
    report.says("PROBLEM", "rust-src", "rustup component add rust-src");

    let report = Report::with(&[("RUSTC", "./missing")]);
    report.says("PROBLEM", "toolchain", "cannot run ./missing");
    report.says("ok", "cpu", "threads");
}

#[test]
fn libdevice() {
    let with = |path| Report::with(&[("SIKL_LIBDEVICE", path)]);
    with("libdevice.bc").says("ok", "libdevice", "libdevice.bc");
    with("none").says("note", "libdevice", "slower `libm`");
    with("missing.bc").says("PROBLEM", "libdevice", "not a file");
    with("libcuda.so").says("PROBLEM", "libdevice", "cannot be read as LLVM bitcode");
}

#[test]
fn drivers() {
    let no_gpu = Report::with(&[]);
    no_gpu.says("note", "driver", "CUDA 12.4 sees no GPU");
    assert_eq!(no_gpu.status, Some(0));
    Report::with(&[("CUDA_VISIBLE_DEVICES", "")]).says("note", "driver", "CUDA_VISIBLE_DEVICES");
    Report::with(&[("MOCK_INIT", "999")]).says("PROBLEM", "driver", "nvidia-smi");
    Report::with(&[("MOCK_INIT", "803")]).says("PROBLEM", "driver", "kernel module differ");
    let old = Report::with(&[("MOCK_INIT", "0"), ("MOCK_VERSION", "11080")]);
    old.says("PROBLEM", "driver", "CUDA 11.8 is too old");
}

#[test]
fn a_driver_that_is_not_as_expected_gives_an_error() {
    Report::with(&[("MOCK_INIT", "123456")]).says("PROBLEM", "driver", "CUDA error 123456");
    let with = |folder| Report::with(&[("MOCK_INIT", "0"), ("LD_LIBRARY_PATH", folder)]);
    with("partial").says("PROBLEM", "default", "lacks cuDeviceGetCount");
    with("foreign").says("PROBLEM", "driver", "lacks cuInit");
}

#[test]
fn a_stub_does_not_hide_the_driver() {
    let with = |folders, loaded| {
        Report::with(&[("MOCK_INIT", "0"), ("LD_LIBRARY_PATH", folders), ("LD_PRELOAD", loaded)])
    };
    for folders in ["toolkit:.", "stubs:.", "empty:.", "stubs:missing:empty:stubs:."] {
        with(folders, "").says("PROBLEM", "cuda:0", "Mock card");
    }
    with("stubs:.", "").says("ok", "driver", "stubs/libcuda.so.1");

    // As in a program that links the library, and has it before `main`.
    let linked_stub = with(".", "toolkit/libcuda.so");
    linked_stub.says("ok", "driver", "toolkit/libcuda.so");
    linked_stub.says("PROBLEM", "cuda:0", "Mock card");
    with("partial", "./libcuda.so.1").says("PROBLEM", "cuda:0", "Mock card");
}

#[test]
fn a_stub_alone_leads_to_the_systems_driver_or_to_the_cpu() {
    let with = |folder| Report::with(&[("LD_LIBRARY_PATH", folder)]);
    let (plain, stubbed) = (with("missing"), with("stubs"));
    if plain.text.contains("none was found") {
        stubbed.says("note", "driver", "only the toolkit's stub");
        stubbed.says("ok", "default", "takes cpu");
    } else {
        assert!(stubbed.text.contains("passes over the toolkit's stub"), "{}", stubbed.text);
    }
}

#[test]
fn devices() {
    let with = |card, target| {
        Report::with(&[("MOCK_INIT", "0"), ("MOCK_CARD", card), ("SIKL_CUDA_ARCH", target)])
    };
    with("75", "").says("PROBLEM", "cuda:0", "build with SIKL_CUDA_ARCH=sm_75");
    with("100", "sm_90a").says("PROBLEM", "cuda:0", "built for sm_90 alone");
    with("61", "").says("PROBLEM", "cuda:0", "needs sm_70 or later");
    with("80", "ampere").says("PROBLEM", "target", "`ampere`");

    let busy = with("75", "sm_90, sm_75");
    busy.says("ok", "driver", "CUDA 12.4");
    busy.says("ok", "target", "sm_75 and later");
    busy.says("PROBLEM", "cuda:0", "Mock card takes no work");

    Report::with(&[("SIKL_DEVICE", "check")]).says("ok", "default", "takes check");
    Report::with(&[("SIKL_DEVICE", "cuda:3")]).says("PROBLEM", "default", "has 0 GPUs");
}

#[test]
fn arguments() {
    let help = Report::of(doctor().arg("--help"));
    assert!(help.status == Some(0) && help.text.starts_with("usage"));
    assert_eq!(Report::of(doctor().arg("--mend")).status, Some(2));
}

#[test]
fn libdevice_is_fetched_once_and_builds_are_told() {
    let home = MOCKS.join("home");
    // There may be none yet.
    let _ = fs::remove_dir_all(&home);
    let fetch = |path: &str| {
        let mut doctor = doctor();
        doctor
            .arg("fetch-libdevice")
            .env_clear()
            .env("SIKL_HOME", &home)
            .env("PATH", path)
            .output()
            .unwrap()
    };
    let without_pip = fetch("/nonexistent");
    if without_pip.status.success() {
        return eprintln!("skipped: this machine has a CUDA toolkit");
    }
    assert!(String::from_utf8(without_pip.stderr).unwrap().contains("needs pip or conda"));

    let printed = fetch(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pip:/usr/bin:/bin")).stdout;
    let file = home.join("libdevice/nvvm/libdevice/libdevice.10.bc");
    assert!(String::from_utf8(printed).unwrap().contains(file.to_str().unwrap()));
    assert_eq!(fs::read(file).unwrap(), b"from the wheel\n");
    assert!(home.join("libdevice-notice").is_file());
    assert!(fetch("/nonexistent").status.success());
}
