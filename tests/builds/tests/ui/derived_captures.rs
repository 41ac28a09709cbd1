use sikl::prelude::*;

#[derive(sikl::Capture)]
pub struct Named {
    pub name: String,
}

#[derive(sikl::Capture)]
pub struct Numbered(pub Buffer<f32>);

#[derive(sikl::Capture)]
pub struct Borrowed<'a> {
    #[capture(write)]
    pub x: &'a Buffer<f32>,
}

#[derive(sikl::Capture)]
pub struct Particles {
    #[capture(write)]
    pub x: Buffer<f32>,
}

impl ParticlesView<'_> {
    fn clear(&mut self, i: Id) {
        self.x[i] = 0.0;
    }
}

#[kernel]
pub fn shared(q: &Queue, particles: &Particles) -> sikl::Result<Event> {
    q.parallel_for(4, |i| particles.clear(i))
}

fn main() {}
