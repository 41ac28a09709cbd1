//! A decaying vortex flow in a periodic cube, by the lattice Boltzmann method, on any number of MPI ranks.

mod beltrami;
mod lattice;
mod slab;
mod vtk;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use sikl::mpi::Communicator;
use sikl::{DeviceKind, Queue};
use sikl_cluster_example::picture;

use beltrami::Beltrami;
use lattice::State;
use slab::Slab;

const REPORTS: u32 = 5;

/// Solves a decaying Beltrami flow with the D3Q19 lattice, and compares it with the exact solution.
#[derive(argh::FromArgs)]
struct Arguments {
    /// the sites along each edge of the cube, from 8 on (default: 128 on a GPU, 16 on the CPU)
    #[argh(option)]
    side: Option<u16>,
    /// the time steps (default: as many as halve the energy)
    #[argh(option)]
    steps: Option<u32>,
    /// the file for ParaView, beside which goes a PNG picture of the speed in one plane (default: flow.vtk)
    #[argh(option, default = "\"flow.vtk\".into()")]
    output: PathBuf,
}

fn main() -> Result<()> {
    let arguments = argh::from_env();
    sikl_cluster_example::on_each_rank(|q, ranks| run(q, ranks, &arguments))
}

fn run(q: &Queue, ranks: &Communicator, arguments: &Arguments) -> Result<()> {
    let is_gpu = q.device().kind() == DeviceKind::Gpu;
    let side = arguments.side.map_or(if is_gpu { 128 } else { 16 }, usize::from);
    ensure!(side >= 8, "a side of {side} cannot resolve the flow: the least is 8");
    let (flow, is_first) = (Beltrami::new(side), ranks.rank() == 0);
    let steps = arguments.steps.unwrap_or(flow.steps_to_halve_energy());
    if is_first {
        check_output(&arguments.output)?;
        println!("{side} x {side} x {side} sites on {} x {}", ranks.size(), q.device().name());
    }

    let mut slab = Slab::new(q, ranks, flow)?;
    let (first_energy, clock) = (slab.energy()?, Instant::now());
    for step in 1..=steps {
        slab.step()?;
        if step % steps.div_ceil(REPORTS) == 0 || step == steps {
            let (energy, exact) = (slab.energy()? / first_energy, flow.decay(step).powi(2));
            let rate = side.pow(3) as f64 * f64::from(step) / clock.elapsed().as_secs_f64() / 1e6;
            if is_first {
                println!(
                    "step {step:>6} of {steps}: energy {energy:.4}, exactly {exact:.4}; {rate:.0} million sites a second"
                );
            }
        }
    }

    let Some(cube) = slab.gather()? else { return Ok(()) };
    save(&arguments.output, side, &cube)?;
    let (error, most) = (flow.error(steps, &cube), flow.tolerance());
    ensure!(
        error < most,
        "the velocity is {error:.1e} away from the exact flow, more than {most:.1e}"
    );
    println!("the velocity is within {error:.1e} of the exact flow, relative to the first");
    Ok(())
}

/// A long run must not end in a file that cannot be made.
fn check_output(path: &Path) -> Result<()> {
    ensure!(
        path.extension().is_some_and(|it| it == "vtk"),
        "ParaView needs a name that ends in .vtk, not {}",
        path.display()
    );
    let folder = std::path::absolute(path)?.with_file_name("");
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    Ok(())
}

fn save(path: &Path, side: usize, cube: &[State]) -> Result<()> {
    let (picture, failed) =
        (path.with_extension("png"), |it: &Path| format!("cannot write {}", it.display()));
    vtk::write(path, side, cube).with_context(|| failed(path))?;
    let plane = cube[side / 8 * side * side..].iter().take(side * side);
    let speeds: Vec<_> = plane.map(|state| f64::from(state.speed_squared().sqrt())).collect();
    picture::write(&picture, side, &speeds).with_context(|| failed(&picture))?;
    println!("wrote {} and {}", path.display(), picture.display());
    Ok(())
}
