//! Heat spreading through a square plate whose rim is held at zero, on any number of MPI ranks.
//!
//! `mpirun -n 4 heat [SIDE [STEPS [PICTURE]]]`

mod exact;
mod strip;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use sikl::mpi::Communicator;
use sikl::{Device, DeviceKind, Queue};
use sikl_cluster_example::picture;

use exact::Exact;
use strip::Strip;

/// The diffusivity times the time step, over the square of the spacing. Above 1/4 it is unstable.
const RATE: f64 = 0.2;
const REPORTS: usize = 5;

struct Settings {
    /// The points along each side, without the rim.
    side: usize,
    steps: usize,
    picture: PathBuf,
}

impl Settings {
    fn from_arguments(device: Device) -> Result<Settings> {
        let usage = "usage: heat [SIDE [STEPS [PICTURE]]]";
        let arguments: Vec<_> = std::env::args().skip(1).collect();
        ensure!(arguments.len() <= 3, usage);
        let number = |index: usize, default| {
            arguments.get(index).map_or(Ok(default), |text| text.parse().context(usage))
        };
        let (side, steps) = if device.kind() == DeviceKind::Gpu { (512, 1000) } else { (96, 40) };
        Ok(Settings {
            side: number(0, side)?,
            steps: number(1, steps)?,
            picture: arguments.get(2).map_or("heat.png", String::as_str).into(),
        })
    }
}

fn main() -> Result<()> {
    sikl_cluster_example::on_each_rank(run)
}

fn run(q: &Queue, ranks: &Communicator) -> Result<()> {
    let Settings { side, steps, picture } = Settings::from_arguments(q.device())?;
    let is_first = ranks.rank() == 0;
    if is_first {
        let path = if ranks.is_gpu_aware() { "GPU-aware MPI" } else { "MPI through host memory" };
        println!("{side} x {side} points on {} x {}, {path}", ranks.size(), q.device().name());
    }

    let start = Exact::after(0, side);
    let mut strip = Strip::new(q, ranks, side, |y, x| start.at(y, x))?;
    let clock = Instant::now();
    for step in 1..=steps {
        strip.step()?;
        if step % steps.div_ceil(REPORTS) == 0 || step == steps {
            let (hottest, seconds) = (strip.hottest()?, clock.elapsed().as_secs_f64());
            if is_first {
                println!("step {step:>6} of {steps}: hottest {hottest:.6} after {seconds:.2} s");
            }
        }
    }

    if let Some(plate) = strip.gather()? {
        let error = Exact::after(steps, side).distance_to(&plate);
        ensure!(error < 1e-10, "the result is {error:e} away from the exact answer");
        let checksum = plate.iter().fold(0u64, |sum, value| sum.rotate_left(5) ^ value.to_bits());
        println!("checksum {checksum:016x}, at most {error:.1e} from the exact answer");
        picture::write(&picture, side, &plate)
            .with_context(|| format!("cannot write {}", picture.display()))?;
        println!("wrote {}", picture.display());
    }
    Ok(())
}
