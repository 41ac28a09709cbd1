//! The checking device finds races through the views that allow any.

use sikl::ErrorKind::Hazard;
use sikl::prelude::*;
use sikl::{Capture, Cells, Device};

use crate::{assert_error, counting};

#[derive(Capture)]
struct Shared<'a> {
    cells: Cells<'a, u32>,
}

impl SharedView<'_> {
    fn put(&self, at: usize) {
        self.cells[at].set(1);
    }
}

#[test]
#[kernel]
fn races_are_found_in_strided_listed_and_held_cells() -> sikl::Result<()> {
    let q = Queue::on(Device::checker())?;
    let assert_race = |launch: sikl::Result<Event>, place| {
        assert_error(launch.and_then(|it| it.wait()), Hazard, place)
    };

    let mut grid = counting([4, 4]);
    let mut column = grid.index_axis_mut(1, 2)?;
    let cells = column.cells();
    q.parallel_for(4, |i| cells[3 - i].set(1))?.wait()?;
    assert_race(q.parallel_for(2, |_| cells[1].set(1)), "byte 16 of a buffer");

    let mut patches = [counting([2]), counting([3])];
    let list: Vec<_> = patches.iter_mut().map(Buffer::cells).collect();
    q.parallel_for(2, |i| list[i[0]][0].set(1))?.wait()?;
    assert_race(q.parallel_for(2, |_| list[1][2].set(1)), "byte 8 of a buffer");

    let mut line = counting([4]);
    let shared = Shared { cells: line.cells() };
    assert_race(q.parallel_for(4, |i| shared.put(i / 2 + 1)), "byte 4 of a buffer");
    Ok(())
}
