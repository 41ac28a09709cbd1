//! The D3Q19 lattice, with collisions by one relaxation time. Vectors are `[x, y, z]`.

use std::array::from_fn;
use std::ops::Range;

pub(crate) const DIRECTIONS: usize = 19;
/// The directions that lead to the next plane, and to the one before.
pub(crate) const UP: Range<usize> = 9..14;
pub(crate) const DOWN: Range<usize> = 14..19;

#[rustfmt::skip]
pub(crate) const VELOCITIES: [[i32; 3]; DIRECTIONS] = [
    [0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0],
    [0, 0, 1], [1, 0, 1], [-1, 0, 1], [0, 1, 1], [0, -1, 1],
    [0, 0, -1], [1, 0, -1], [-1, 0, -1], [0, 1, -1], [0, -1, -1],
];

const RELAXATION_TIME: f32 = 0.8;
pub(crate) const VISCOSITY: f32 = (RELAXATION_TIME - 0.5) / 3.0;

/// For each direction, how much more fluid moves that way than in a fluid at rest. Storing only
/// that difference keeps a slow flow's digits.
pub(crate) type Populations = [f32; DIRECTIONS];

/// The fluid at one site.
#[derive(Clone, Copy, Default, sikl::Pod)]
#[repr(C)]
pub(crate) struct State {
    /// The density, less 1.
    pub(crate) excess: f32,
    pub(crate) velocity: [f32; 3],
}

/// The sum of those `values` whose `signs` are 1, less those whose are -1.
fn signed_sum<const N: usize>(signs: [i32; N], values: [f32; N]) -> f32 {
    let terms = signs.into_iter().zip(values).filter(|&(sign, _)| sign != 0);
    terms.map(|(sign, value)| sign as f32 * value).sum()
}

impl State {
    pub(crate) fn of(populations: Populations) -> State {
        let excess: f32 = populations.iter().sum();
        let momentum = |axis: usize| signed_sum(VELOCITIES.map(|c| c[axis]), populations);
        let volume = 1.0 / (1.0 + excess);
        State { excess, velocity: from_fn(|axis| momentum(axis) * volume) }
    }

    pub(crate) fn speed_squared(self) -> f32 {
        self.velocity.iter().map(|u| u * u).sum()
    }

    pub(crate) fn equilibrium(self) -> Populations {
        VELOCITIES.map(|c| {
            let weight =
                [1.0 / 3.0, 1.0 / 18.0, 1.0 / 36.0][c.iter().filter(|&&it| it != 0).count()];
            let along = 3.0 * signed_sum(c, self.velocity);
            let moving = along + 0.5 * along * along - 1.5 * self.speed_squared();
            weight * (self.excess + (1.0 + self.excess) * moving)
        })
    }
}

pub(crate) fn collide(arrived: Populations) -> Populations {
    let equilibrium = State::of(arrived).equilibrium();
    from_fn(|k| arrived[k] + (equilibrium[k] - arrived[k]) * (1.0 / RELAXATION_TIME))
}
