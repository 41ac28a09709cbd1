//! The project's commands. Run them as `cargo xtask COMMAND`.

mod assemble;
mod build_times;
mod bundle;
mod campaign;
mod chart;
mod optional;
mod process;
mod python;
mod setup;
mod stand_in;
mod upcoming;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use process::{all_programs, cargo, run, with_background};

const USAGE: &str = "usage: cargo xtask COMMAND

  setup          install what is missing: rust-src, NVIDIA's libdevice and ptxas, and Open MPI
  doctor         report what this machine lacks, and how to mend it
  demo           run a vector addition and a tiled matrix product on the best device
  test           run all tests and examples on every device present, and assemble all PTX
  test-python    run only the Python tests
  test-upcoming [all]
                 run some build tests with cargo's new layout and LLVM 23, and compare the variants;
                 `all` has more tests and kernels
  stand-in ARGS  run `cargo test ARGS` on a stand-in GPU that interprets PTX
  campaign [KERNELS [SEED]]
                 put 5,000 generated kernels and a run script in target/campaign
  bench [CASE]   run the benchmarks beside CUDA C++ (needs a GPU and nvcc)
  chart          draw the performance page's chart from its table
  build-times    measure what kernels add to a build
  bundle         put tests, benchmarks and a run script in target/bundle, for a node with no Rust";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let task: fn(&[String]) -> Result<()> =
        match (arguments.first().map(String::as_str), arguments.len()) {
            (Some("setup"), 1) => |_| setup::report(),
            // It reports on the machine as it is, so nothing is installed first.
            (Some("doctor"), 1) => {
                return run(cargo().args(["run", "--quiet", "--package=sikl-doctor"]));
            }
            (Some("demo"), 1) => {
                |_| run(cargo().args(["run", "--release", "--package=sikl-examples", "--bin=demo"]))
            }
            (Some("test"), 1) => |_| test(),
            (Some("test-python"), 1) => |_| python::test(&stand_in::StandIn::build()?),
            (Some("test-upcoming"), 1) => |_| upcoming::test(&upcoming::SAMPLE),
            (Some("test-upcoming"), 2) if arguments[1] == "all" => {
                |_| upcoming::test(&upcoming::ALL)
            }
            (Some("stand-in"), 2..) => stand_in::test,
            (Some("campaign"), 1..=3) => campaign::make,
            (Some("bench"), _) => bench,
            (Some("chart"), 1) => return chart::draw(),
            (Some("build-times"), 1) => |_| build_times::measure(),
            (Some("bundle"), 1) => |_| bundle::make(),
            _ => bail!(USAGE),
        };
    setup::install_missing()?;
    task(&arguments[1..])
}

fn test() -> Result<()> {
    let (features, folder) = (optional::mpi_features(), process::target_folder()?.join("debug"));
    // The benchmarks are among them, so that their PTX is assembled. One build keeps all cores busy.
    let programs = all_programs(features)?;
    let stand_in = stand_in::StandIn::build()?;
    let ptx_files = || assemble::ptx_files(&folder.join("sikl"));
    // Doctests are built as they run, so their PTX has to wait.
    let mut early = ptx_files();
    early.retain(|file| !is_of(file, &["doctest_bundle", "rust_out"]));
    // The build tests wait for each other's locks, and so leave cores idle.
    with_background(
        || run(cargo().args(["test", "--workspace", "--no-fail-fast"]).args(features)),
        || {
            stand_in.run_light_tests(&programs)?;
            stand_in.run_on_several_cards(&programs)?;
            assemble::all(&early)
        },
    )?;
    // Each example checks its own result.
    for program in programs.iter().filter(|program| program.is_example()) {
        println!("example {}", program.name);
        // Some write pictures.
        run(Command::new(&program.path).current_dir(&folder))?;
    }
    let candle = ["run", "--manifest-path=examples/candle/Cargo.toml", "--target-dir"];
    run(cargo().args(candle).arg(process::target_folder()?.join("candle")))?;
    python::test(&stand_in)?;
    assemble::all(&(&ptx_files() - &early))
}

/// Whether a PTX file belongs to one of these crates.
fn is_of(file: &Path, crates: &[&str]) -> bool {
    let unit = file.ancestors().nth(2).and_then(|folder| folder.file_name()?.to_str());
    unit.is_some_and(|unit| crates.iter().any(|name| unit.starts_with(name)))
}

fn bench(cases: &[String]) -> Result<()> {
    let folder = process::target_folder()?.join("bench");
    bundle::add_benchmarks(&folder)?;
    run(Command::new(folder.join("run")).arg("bench").args(cases))
}
