//! The Arnold-Beltrami-Childress flow. Its vorticity is parallel to its velocity, so it solves the
//! Navier-Stokes equations exactly: it keeps its shape, and only decays.

use std::f32::consts::{LN_2, TAU};

use crate::lattice::{State, VISCOSITY};

#[derive(Clone, Copy)]
pub(crate) struct Beltrami {
    pub(crate) side: usize,
    wave_number: f32,
    amplitude: f32,
}

impl Beltrami {
    /// The Reynolds number is the same at every `side`, so the error falls with its square.
    pub(crate) fn new(side: usize) -> Self {
        Beltrami { side, wave_number: TAU / side as f32, amplitude: 0.4 / side as f32 }
    }

    fn rate(self) -> f32 {
        VISCOSITY * self.wave_number * self.wave_number
    }

    /// The share of the velocity that is left.
    pub(crate) fn decay(self, steps: u32) -> f32 {
        (-self.rate() * steps as f32).exp()
    }

    pub(crate) fn steps_to_halve_energy(self) -> u32 {
        (0.5 * LN_2 / self.rate()).ceil() as u32
    }

    pub(crate) fn at(self, steps: u32, [z, y, x]: [usize; 3]) -> State {
        let [x, y, z] = [x, y, z].map(|at| self.wave_number * at as f32);
        let shape = [z.sin() + y.cos(), x.sin() + z.cos(), y.sin() + x.cos()];
        let moving =
            State { excess: 0.0, velocity: shape.map(|u| u * self.amplitude * self.decay(steps)) };
        // The pressure is lowest where the fluid is fastest, and a third of the density.
        State { excess: -1.5 * moving.speed_squared(), ..moving }
    }

    /// The distance of the velocities from the exact ones, over the size of the first.
    pub(crate) fn error(self, steps: u32, cube: &[State]) -> f64 {
        let side = self.side;
        let squares = cube.iter().enumerate().flat_map(|(site, state)| {
            let exact = self.at(steps, [site / side / side, site / side % side, site % side]);
            (0..3).map(move |axis| f64::from(state.velocity[axis] - exact.velocity[axis]).powi(2))
        });
        (squares.sum::<f64>() / (3 * cube.len()) as f64).sqrt() / f64::from(self.amplitude)
    }

    /// The method is of second order, until the rounding of `f32` shows.
    pub(crate) fn tolerance(self) -> f64 {
        0.1 * f64::from(self.wave_number).powi(2) + 1e-4
    }
}
