//! Reports whether this machine can build and run Sikl's kernels, and how to mend what it cannot.
//!
//! The program has no kernel of its own, so it builds where kernels do not.

mod building;
mod devices;
mod driver;
mod finding;

use std::io::{Write, stdout};
use std::process::ExitCode;

use finding::Finding;

const USAGE: &str = "usage: sikl-doctor [fetch-libdevice]

Checks the toolchain, rust-src, libdevice, the NVIDIA driver and the devices, and says how to mend
each. Run it in your project's folder, which may choose the toolchain. It installs nothing.
The exit status is 1 if it finds a problem; a note is not one.

  fetch-libdevice   install NVIDIA's maths library for this user, by pip or conda, if there is none";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    match &arguments[..] {
        [] => examine(),
        [only] if only == "--help" || only == "-h" => {
            println!("{USAGE}");
            ExitCode::SUCCESS
        }
        [only] if only == "fetch-libdevice" => match building::fetch_libdevice() {
            Ok(text) => {
                println!("{text}");
                ExitCode::SUCCESS
            }
            Err(error) => {
                eprintln!("{error:#}");
                ExitCode::FAILURE
            }
        },
        [.., last] => {
            eprintln!("`{}` is not an option\n{USAGE}", last.display());
            ExitCode::from(2)
        }
    }
}

fn examine() -> ExitCode {
    let mut problems = 0;
    // Each line appears at once, since a broken driver can hang the next check. If nothing reads
    // the lines any more, the exit status still counts.
    let mut report = |finding: Finding| {
        problems += usize::from(finding.is_problem());
        let _ = writeln!(stdout(), "{finding}");
    };
    building::examine(&mut report);
    report(driver::examine());
    devices::examine(&mut report);

    let _ = writeln!(stdout(), "\nproblems: {problems}");
    if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
