//! Structs in cells, and plain updates of them.

use sikl::prelude::*;
use sikl::{Device, ErrorKind, Pod};

use crate::{each_device, zeros};

#[derive(Clone, Copy, Debug, Default, PartialEq, sikl::Pod)]
#[repr(C)]
struct Particle {
    place: Pair<f32>,
    steps: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod)]
#[repr(C)]
struct Pair<T>(T, T);

fn read<T: Pod>(cell: &sikl::Cell<T>) -> T {
    cell.get()
}

#[test]
#[kernel]
fn a_derived_struct_goes_in_cells_and_local_memory() {
    each_device(|q| {
        let (tile, mut particles) = (Local::<[Particle; 8]>::new(), zeros::<Particle>(8));
        let cells = particles.cells();
        q.parallel_for(NdRange::new([8], [8]), |it| {
            let rank = it.group().rank();
            tile[rank].set(Particle { place: Pair(rank as f32, 0.5), steps: 1 });
            it.barrier();
            cells[rank].set(read(&tile[7 - rank]));
            cells[rank].update(|old| Particle { steps: old.steps + 2, ..old });
        })?;
        let expected = (0..8).rev().map(|k| Particle { place: Pair(k as f32, 0.5), steps: 3 });
        assert_eq!(particles.to_vec()?, expected.collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn the_derived_traits_are_bytemucks() {
    let particle = Particle { steps: 9, ..bytemuck::Zeroable::zeroed() };
    assert_eq!(bytemuck::cast::<_, [u64; 2]>(particle), [0, 9]);
}

#[test]
#[kernel]
fn an_update_is_not_atomic() -> anyhow::Result<()> {
    let (q, mut total) = (Queue::on(Device::checker())?, zeros::<f32>(1));
    let cells = total.cells();
    let launch = q.parallel_for(2, |_| cells[0].update(|v| v + 1.0))?;
    let error = launch.wait().expect_err("two items update one cell");
    assert!(error.kind() == ErrorKind::Hazard && error.to_string().contains("cells.rs"), "{error}");
    Ok(())
}
