//! One convolution, from naive to tiled. Beyond the picture's edge, its last pixel repeats.

use std::ops::{Add, Mul};

use sikl::Part;
use sikl::prelude::*;

/// Red, green and blue, each multiplied by alpha, and alpha. Aligned so, it moves in one access.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub(crate) struct Pixel(pub(crate) [f32; 4]);

impl Add for Pixel {
    type Output = Pixel;

    fn add(self, Pixel([r, g, b, a]): Pixel) -> Pixel {
        Pixel([self.0[0] + r, self.0[1] + g, self.0[2] + b, self.0[3] + a])
    }
}

impl Mul<f32> for Pixel {
    type Output = Pixel;

    fn mul(self, weight: f32) -> Pixel {
        Pixel([self.0[0] * weight, self.0[1] * weight, self.0[2] * weight, self.0[3] * weight])
    }
}

pub(crate) type Pixels = Buffer<Pixel, 2>;

pub(crate) struct Convolution {
    pub(crate) input: Pixels,
    /// A square with an odd side.
    pub(crate) weights: Buffer<f32, 2>,
}

pub(crate) type Method = fn(&Convolution, &Queue, &mut Pixels) -> sikl::Result<Event>;

pub(crate) const METHODS: [(&str, Method); 5] = [
    ("naive", Convolution::naive),
    ("coalesced", Convolution::coalesced),
    ("whole pixels", Convolution::whole_pixels),
    ("tiles of 8 x 8", |job, q, output| job.tiled(q, output, 8)),
    ("tiles of 16 x 16", |job, q, output| job.tiled(q, output, 16)),
];

/// `padded` counts from `radius` before the picture's start.
fn inside(padded: usize, radius: usize, len: usize) -> usize {
    padded.saturating_sub(radius).min(len - 1)
}

fn weighted_sum<T>(weights: View<f32, 2>, value: impl Fn(usize, usize) -> T) -> T
where
    T: Default + Add<Output = T> + Mul<f32, Output = T>,
{
    let ([side, _], mut sum) = (weights.shape(), T::default());
    for dy in 0..side {
        for dx in 0..side {
            sum = sum + value(dy, dx) * weights[[dy, dx]];
        }
    }
    sum
}

/// Filters the pixel at `[y, x]` one number at a time.
fn by_channel(
    input: View<f32, 2>,
    weights: View<f32, 2>,
    output: &mut Part<f32>,
    [y, x]: [usize; 2],
) {
    let ([height, numbers], radius) = (input.shape(), weights.shape()[0] / 2);
    for channel in 0..4 {
        let sum = weighted_sum(weights, |dy, dx| {
            input[[
                inside(y + dy, radius, height),
                4 * inside(x + dx, radius, numbers / 4) + channel,
            ]]
        });
        output[channel] = sum;
    }
}

#[kernel]
impl Convolution {
    /// Ids are `[x, y]`. The last one varies fastest, so neighbouring items are a whole row apart.
    fn naive(&self, q: &Queue, output: &mut Pixels) -> sikl::Result<Event> {
        let [height, width] = output.shape();
        let (input, mut output) =
            (self.input.reinterpret::<f32>()?, output.reinterpret_mut::<f32>()?);
        let mut channels = output.strided_mut(0, [width, height, 4], [4, 4 * width, 1])?;
        let mut pixel = channels.lines(2)?;
        q.parallel_for([width, height], |i| {
            by_channel(input, self.weights, &mut pixel[i], [i[1], i[0]])
        })
    }

    /// Ids are `[y, x]`, so neighbouring items read neighbouring memory.
    fn coalesced(&self, q: &Queue, output: &mut Pixels) -> sikl::Result<Event> {
        let [height, width] = output.shape();
        let (input, mut output) =
            (self.input.reinterpret::<f32>()?, output.reinterpret_mut::<f32>()?);
        let mut channels = output.reshape_mut([height, width, 4])?;
        let mut pixel = channels.lines(2)?;
        q.parallel_for([height, width], |i| {
            by_channel(input, self.weights, &mut pixel[i], i.coords())
        })
    }

    /// All four channels move at once.
    fn whole_pixels(&self, q: &Queue, output: &mut Pixels) -> sikl::Result<Event> {
        let ([height, width], radius) = (output.shape(), self.weights.shape()[0] / 2);
        q.parallel_for([height, width], |i| {
            output[i] = weighted_sum(self.weights, |dy, dx| {
                self.input[[inside(i[0] + dy, radius, height), inside(i[1] + dx, radius, width)]]
            });
        })
    }

    /// A group copies its square and the rim around it to local memory, and filters from there.
    fn tiled(&self, q: &Queue, output: &mut Pixels, side: usize) -> sikl::Result<Event> {
        let ([height, width], radius) = (output.shape(), self.weights.shape()[0] / 2);
        let span = side + 2 * radius;
        let tile = Local::<[Pixel]>::with_len(span * span);
        q.parallel_for(NdRange::covering([height, width], [side, side]), |it| {
            let (i, [y, x], [top, left]) =
                (it.id(), it.local_id(), it.group_id().map(|g| g * side));
            for row in (y..span).step_by(side) {
                for column in (x..span).step_by(side) {
                    let from =
                        [inside(top + row, radius, height), inside(left + column, radius, width)];
                    tile[row * span + column].set(self.input[from]);
                }
            }
            it.barrier();
            if i[0] < height && i[1] < width {
                output[i] =
                    weighted_sum(self.weights, |dy, dx| tile[(y + dy) * span + x + dx].get());
            }
        })
    }
}
