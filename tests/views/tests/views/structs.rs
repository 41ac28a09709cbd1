//! Structs of buffers, with methods that kernels call.

use std::ops::Mul;
use std::sync::Arc;

use sikl::prelude::*;
use sikl::{Capture, Cells, Lines, Scatter};

use crate::{counting, each_device};

mod geometry {
    use sikl::prelude::*;

    #[derive(sikl::Capture)]
    pub(super) struct Nodes<T> {
        pub(super) x: Buffer<T>,
        pub(super) scale: T,
    }

    impl<T: Copy + super::Mul<Output = T>> NodesView<'_, T> {
        pub(super) fn at(&self, node: u32) -> T {
            self.x[node] * self.scale
        }
    }
}

#[derive(Capture)]
struct Mesh {
    #[capture(nested)]
    nodes: geometry::Nodes<f32>,
    /// The two ends of each edge.
    edges: Arc<Buffer<u32, 2>>,
    weights: [Buffer<u32>; 2],
    extra: Vec<Buffer<u32>>,
    #[capture(skip)]
    name: String,
}

impl MeshView<'_> {
    fn length(&self, edge: usize) -> f32 {
        self.nodes.at(self.edges[[edge, 1]]) - self.nodes.at(self.edges[[edge, 0]])
    }
}

fn weight(mesh: &MeshView, edge: usize) -> f32 {
    (mesh.weights[1][edge] + mesh.extra[0][edge]) as f32
}

#[test]
#[kernel]
fn a_kernel_calls_the_methods_of_a_struct() {
    each_device(|q| {
        let nodes = geometry::Nodes { x: Buffer::from(vec![0.0, 1.0, 4.0, 9.0]), scale: 0.5 };
        let (edges, weights) = (Arc::new(counting([2, 2])), [counting([1]), counting([2])]);
        let mesh = Mesh { nodes, edges, weights, extra: vec![counting([2])], name: "bar".into() };
        let mut out = Buffer::filled(2, 0.0)?;
        q.parallel_for(2, |i| {
            out[i] = mesh.length(i[0]) + 10.0 * weight(mesh, i[0]) + mesh.nodes.scale
        })?;
        assert_eq!((out.to_vec()?, &*mesh.name), (vec![1.0, 23.0], "bar"));
        Ok(())
    });
}

#[derive(Capture)]
struct Particles {
    #[capture(write)]
    x: Buffer<u32>,
    v: Buffer<u32>,
}

impl ParticlesView<'_> {
    fn push(&mut self, i: Id, steps: u32) {
        self.x[i] += steps * self.v[i];
    }

    fn shove(&self, i: Id) -> u32 {
        100 * self.v[i]
    }
}

#[derive(Capture)]
struct Outputs<'a> {
    doubled: &'a mut Buffer<u32>,
    pairs: Lines<'a, u32>,
    count: Cells<'a, u32>,
    total: Scatter<'a, u32>,
}

impl OutputsView<'_> {
    fn store(&mut self, i: Id, value: u32) {
        (self.doubled[i], self.pairs[i][1]) = (2 * value, value);
        self.count[0].fetch_add(1);
        self.total.combine(0, value);
    }
}

#[test]
#[kernel]
fn methods_write_a_work_items_own_elements() {
    each_device(|q| {
        let mut owned = Particles { x: counting([3]), v: counting([3]) };
        let particles = &mut owned;
        q.parallel_for(3, |i| particles.push(i, 10))?;
        q.parallel_for(3, |i| owned.x[i] += owned.shove(i))?;
        assert_eq!(owned.x.to_vec()?, [0, 111, 222]);

        let (mut doubled, mut pairs, mut count) = (counting([3]), counting([2, 3]), counting([1]));
        let mut sum = counting([1]);
        let (count_cells, total) = (count.cells(), sum.scatter(sikl::op::Sum));
        let outputs =
            Outputs { doubled: &mut doubled, pairs: pairs.lines(0)?, count: count_cells, total };
        q.parallel_for(3, |i| outputs.store(i, owned.x[i]))?;
        assert_eq!((doubled.to_vec()?, count.to_vec()?), (vec![0, 222, 444], vec![3]));
        assert_eq!(pairs.to_vec()?, [0, 1, 2, 0, 111, 222]);
        assert_eq!(sum.to_vec()?, [333]);
        Ok(())
    });
}

#[derive(Capture)]
struct Simulation {
    #[capture(nested)]
    particles: Particles,
    #[capture(nested)]
    nodes: Arc<geometry::Nodes<u32>>,
    #[capture(write)]
    fields: [Buffer<u32>; 2],
    table: sikl::Constant<[u32; 3]>,
}

impl SimulationView<'_> {
    fn advance(&mut self, i: Id) {
        self.particles.push(i, self.table[i[0]]);
        self.fields[1][i] = self.nodes.at(i[0] as u32);
    }

    fn energy(&self, i: Id) -> u32 {
        self.particles.x[i] + self.fields[1][i]
    }
}

#[kernel]
impl Simulation {
    fn step(&mut self, q: &Queue) -> sikl::Result<Event> {
        q.parallel_for(3, |i| self.advance(i))
    }

    fn energies(&self, q: &Queue) -> sikl::Result<Vec<u32>> {
        let mut out = Buffer::filled(3, 0)?;
        q.parallel_for(3, |i| out[i] = self.energy(i))?;
        out.to_vec()
    }
}

#[test]
fn one_struct_is_written_through_mut_self_and_read_through_self() {
    each_device(|q| {
        let mut simulation = Simulation {
            particles: Particles { x: counting([3]), v: counting([3]) },
            nodes: Arc::new(geometry::Nodes { x: counting([3]), scale: 100 }),
            fields: [counting([3]), counting([3])],
            table: sikl::Constant::new([7, 8, 9]),
        };
        simulation.step(q)?;
        // A launch that wrote would be refused now.
        let positions = simulation.particles.x.read()?;
        assert_eq!((simulation.energies(q)?, &*positions), (vec![0, 109, 220], &[0, 9, 20][..]));
        Ok(())
    });
}

#[test]
fn types_with_lifetimes_may_be_declared_in_a_function() {
    #[derive(Capture)]
    struct Counters {
        #[capture(write)]
        counts: Buffer<u32>,
    }

    #[derive(Clone, Copy)]
    struct Step<'a, T>(T, std::marker::PhantomData<&'a T>);

    impl CountersView<'_> {
        fn advance(&mut self, i: Id, step: Step<'_, u32>) {
            self.counts[i] += step.0;
        }
    }

    #[kernel]
    fn advance(q: &Queue, counters: &mut Counters) -> sikl::Result<Event> {
        let step = Step(10, std::marker::PhantomData);
        q.parallel_for(3, |i| counters.advance(i, step))
    }

    each_device(|q| {
        let mut counters = Counters { counts: counting([3]) };
        advance(q, &mut counters)?;
        assert_eq!(counters.counts.to_vec()?, [10, 11, 12]);
        Ok(())
    });
}
