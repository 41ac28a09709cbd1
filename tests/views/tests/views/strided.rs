//! Strided views in kernels, fills and copies, beside `ndarray`'s.

use fastrand::Rng;
use ndarray::{Array3, ArrayViewMut3, Axis, Slice};
use sikl::prelude::*;
use sikl::{Strided, StridedMut};

use crate::{assert_panics, assert_refused, counting, each_device};

/// A window, then a step along one axis, then another order of the axes.
#[derive(Clone, Debug)]
pub(crate) struct Cut {
    ranges: [std::ops::Range<usize>; 3],
    step: (usize, usize),
    axes: [usize; 3],
}

impl Cut {
    pub(crate) fn random(random: &mut Rng, shape: [usize; 3]) -> Cut {
        let ranges = shape.map(|len| match random.usize(..len) {
            _ if random.usize(..3) == 0 => 0..len,
            start => start..random.usize(start + 1..=len),
        });
        let mut axes = [0, 1, 2];
        if random.bool() {
            random.shuffle(&mut axes);
        }
        Cut { ranges, step: (random.usize(..3), random.usize(1..4)), axes }
    }

    pub(crate) fn with<T: Element, R>(
        &self,
        buffer: &mut Buffer<T, 3>,
        body: impl FnOnce(&mut StridedMut<'_, T, 3>) -> sikl::Result<R>,
    ) -> sikl::Result<R> {
        let mut window = buffer.window_mut(self.ranges.clone())?;
        body(&mut window.step_by_mut(self.step.0, self.step.1)?.permuted_axes_mut(self.axes)?)
    }

    pub(crate) fn of<'a, T>(&self, array: &'a mut Array3<T>) -> ArrayViewMut3<'a, T> {
        let mut view = array.slice_each_axis_mut(|it| self.ranges[it.axis.index()].clone().into());
        view.slice_axis_inplace(Axis(self.step.0), Slice::new(0, None, self.step.1 as isize));
        view.permuted_axes(self.axes)
    }
}

#[kernel]
pub(crate) fn scramble(
    q: &Queue,
    view: &mut StridedMut<'_, u32, 3>,
    key: u32,
) -> sikl::Result<Event> {
    q.parallel_for(view.shape(), |i| view[i] = view[i].wrapping_mul(3) ^ (key + i.linear() as u32))
}

pub(crate) fn scramble_on_host(mut view: ArrayViewMut3<'_, u32>, key: u32) {
    view.iter_mut().zip(key..).for_each(|(value, key)| *value = value.wrapping_mul(3) ^ key);
}

#[kernel]
fn total(q: &Queue, view: &Strided<'_, u32, 3>) -> sikl::Result<u64> {
    let mut total = Reduction::<u64>::sum()?;
    let sum = total.reducer();
    q.parallel_for(view.shape(), |i| sum.combine(u64::from(view[i])))?;
    total.get()
}

#[test]
fn kernels_read_and_write_just_a_view() {
    each_device(|q| {
        let mut random = Rng::with_seed(1);
        // The long rows let a GPU take its wide form.
        for shape in [[5, 6, 7], [3, 4, 1], [6, 16, 128]] {
            let mut buffer = counting(shape);
            let mut expected = buffer.to_ndarray()?;
            for key in 0..20 {
                let cut = Cut::random(&mut random, shape);
                cut.with(&mut buffer, |view| scramble(q, view, key))?;
                scramble_on_host(cut.of(&mut expected), key);
                let sum = cut.with(&mut buffer, |view| total(q, &view.window([.., .., ..])?))?;
                assert_eq!(sum, cut.of(&mut expected).iter().map(|&it| u64::from(it)).sum::<u64>());
                assert_eq!(buffer.to_ndarray()?, expected, "{cut:?}");
            }
        }
        Ok(())
    });
}

fn fills_and_copies<T: Element + PartialEq + std::fmt::Debug>(element: fn(u32) -> T) {
    each_device(|q| {
        let (mut random, shape) = (Rng::with_seed(2), [4, 8, 32]);
        let mut expected = counting(shape).to_ndarray()?.mapv(element);
        let mut buffer = Buffer::from(expected.clone());
        for round in 0..60 {
            let cut = Cut::random(&mut random, shape);
            let mut model = cut.of(&mut expected);
            let len = model.len();
            assert_eq!(cut.with(&mut buffer, |view| view.to_ndarray())?, model, "{cut:?}");
            let mut packed = Buffer::filled(len, element(0))?;
            cut.with(&mut buffer, |view| q.copy(view, &mut packed))?;
            assert!(packed.to_vec()?.iter().eq(&model), "{cut:?}");

            let new: Vec<T> = (0..len as u32).map(|k| element(k * 7 + round)).collect();
            if round % 4 == 0 {
                cut.with(&mut buffer, |view| q.fill(view, element(round * 0x0101)))?;
                model.fill(element(round * 0x0101));
                continue;
            }
            cut.with(&mut buffer, |view| match round % 4 {
                1 => q.copy_from_slice(&new, view),
                2 => q.copy_from_slice(&new, &mut packed).and_then(|_| q.copy(&packed, view)),
                // A strided source of another shape.
                _ => {
                    let doubled = new.iter().flat_map(|&it| [it, it]).collect::<Buffer<T>>();
                    q.prefetch(&doubled)?;
                    q.copy(&doubled.step_by(0, 2)?, view)
                }
            })?;
            model.iter_mut().zip(new).for_each(|(old, new)| *old = new);
        }
        assert_eq!(buffer.to_ndarray()?, expected);
        Ok(())
    });
}

#[test]
fn fills_and_copies_take_elements_of_any_size() {
    fills_and_copies(|k| k as u8);
    fills_and_copies(|k| k as u16);
    fills_and_copies(|k| k);
    fills_and_copies(f64::from);
    fills_and_copies(|k| [k as u8, 1, 2]);
    fills_and_copies(|k| [k, k + 1, k + 2]);
    fills_and_copies(|k| [u64::from(k), 5, 6, 7]);
}

#[test]
#[kernel]
fn faces_are_copied_within_one_buffer() {
    each_device(|q| {
        let mut grid = counting([2, 4]);
        let [mut ghost, face] = grid.windows_mut([[0..2, 0..1], [0..2, 2..3]])?;
        q.copy(&face, &mut ghost)?;
        let [face, mut ghost] = grid.windows_mut([[0..2, 1..2], [0..2, 3..4]])?;
        q.parallel_for(ghost.shape(), |i| ghost[i] = 10 * face[i])?;
        assert_eq!(grid.to_vec()?, [2, 1, 2, 10, 6, 5, 6, 50]);
        Ok(())
    });
}

fn corner(view: View<u32, 2>) -> u32 {
    view[[0, 0]] + view.row(1).iter().sum::<u32>()
}

#[test]
#[kernel]
fn broadcasts_axes_and_helpers_see_the_right_elements() {
    each_device(|q| {
        let (row, column, cube) = (counting([3]), counting([2, 1]), counting([2, 2, 3]));
        let (rows, columns) = (row.broadcast([2, 3])?, column.broadcast([2, 3])?);
        let (plane, mut out) = (cube.index_axis(1, 1)?, Buffer::filled([2, 3], 0)?);
        q.parallel_for([2, 3], |i| out[i] = rows[i] + 10 * columns[i] + 100 * corner(plane))?;
        assert_eq!(out.to_vec()?, [3300, 3301, 3302, 3310, 3311, 3312]);
        assert_eq!(columns.to_vec()?, [0, 0, 0, 1, 1, 1]);
        assert_eq!(row.strided(0, [2, 2], [1, 1])?.to_vec()?, [0, 1, 1, 2]);

        let mut diagonal = out.strided_mut(0, 2, [4])?;
        let cells = diagonal.cells();
        q.parallel_for(6, |i| _ = cells[i % 2].fetch_add(1))?;
        assert_eq!(out.to_vec()?, [3303, 3301, 3302, 3310, 3314, 3312]);

        assert_panics(q.single_task(|| _ = plane.as_slice()), "are no slice");
        assert_panics(q.single_task(|| _ = plane[[0, 3]]), "dimension 1 is 3 but the index is 3");
        Ok(())
    });
}

#[kernel]
fn reverse_rows(q: &Queue, buffer: &mut Buffer<u32, 2>) -> sikl::Result<Event> {
    let mut row = buffer.rows();
    q.parallel_for(row.len(), |i| row[i].reverse())
}

#[test]
fn a_function_of_buffers_takes_a_view() {
    each_device(|q| {
        let mut grid = counting([2, 5]);
        let mut middle = grid.window_mut([0..2, 1..4])?;
        reverse_rows(q, &mut middle)?;
        q.host_task(&mut *middle, |values| values[5] = 99)?;
        let graph = q.record(|q| reverse_rows(q, &mut *middle.slice_mut(..1)?))?;
        q.replay(&graph)?;
        assert_eq!(grid.to_vec()?, [0, 1, 2, 3, 4, 5, 8, 7, 99, 9]);
        let column = grid.index_axis(1, 2)?;
        let mut total = Reduction::sum()?;
        sikl_algorithms::reduce(q, &column, &mut total)?;
        assert_eq!(total.get()?, 9);
        // A source whose type only the argument decides.
        q.copy(&vec![5, 6].into(), &mut grid.index_axis_mut(1, 0)?)?;
        assert_eq!(grid.window([0..2, 0..2])?.to_vec()?, [5, 1, 6, 8]);
        Ok(())
    });
}

#[test]
fn bad_views_are_refused() {
    let mut grid = counting([4, 6]);
    assert_refused(grid.window([0..4, 2..7]), "axis 1: the range 2..7 is not within");
    assert_refused(grid.windows_mut([[0..2, 0..3], [1..4, 2..6]]), "windows 0 and 1 overlap");
    assert_refused(grid.step_by(2, 1), "no axis 2");
    assert_refused(grid.step_by(0, 0), "a step of 0");
    assert_refused(grid.index_axis(0, 4), "the index 4 is not within axis 0");
    assert_refused(grid.permuted_axes([1, 1]), "does not name each");
    assert_refused(grid.broadcast([4, 12]), "cannot be broadcast");
    assert_refused(grid.strided(1, [4, 6], [6, 1]), "does not fit 24 elements");
    assert_refused(grid.strided(0, [3, 3], [usize::MAX, 1]), "does not fit 24 elements");
    assert_refused(grid.strided_mut(0, [3, 4], [3, 1]), "[3, 1] overlap");
    let window = grid.window([0..4, 0..2]).unwrap();
    assert_refused(window.read(), "is no slice");
    assert_refused(window.reshape(8), "cannot be reshaped");
    assert_eq!(grid.window([1..3, 0..6]).unwrap().read().unwrap()[0], 6);
    assert_eq!(grid.step_by(1, usize::MAX).unwrap().to_vec().unwrap(), [0, 6, 12, 18]);
    assert!(grid.window([4..4, 6..6]).unwrap().to_vec().unwrap().is_empty());
    assert!(grid.to_vec().unwrap().into_iter().eq(0..24));
}

#[test]
fn strides_that_may_be_written_never_repeat_an_element() {
    let (mut random, mut buffer, mut allowed) = (Rng::with_seed(3), counting([200]), 0);
    for _ in 0..5000 {
        let (shape, strides) =
            ([(); 3].map(|()| random.usize(1..4)), [(); 3].map(|()| random.usize(..14)));
        let mut elements = buffer.strided(0, shape, strides).unwrap().to_vec().unwrap();
        let len = elements.len();
        elements.sort_unstable();
        elements.dedup();
        if buffer.strided_mut(0, shape, strides).is_ok() {
            assert_eq!(elements.len(), len, "{shape:?} {strides:?}");
            allowed += 1;
        }
    }
    assert!(allowed > 1000, "{allowed}");
}

#[test]
#[kernel]
fn a_red_black_sweep_holds_both_colours() {
    each_device(|q| {
        let mut line = counting([7]);
        let [red, mut black] = line.deinterleave_mut(0)?;
        q.parallel_for(black.len(), |i| black[i] = 10 * (red[i] + red[i + 1]))?;
        assert_eq!(line.to_vec()?, [0, 20, 2, 60, 4, 100, 6]);
        let mut short = counting([1, 2]);
        assert_eq!(short.deinterleave_mut::<3>(1)?.map(|it| it.len()), [1, 1, 0]);
        Ok(())
    });
}

#[test]
fn faces_of_different_shapes_are_not_copied() {
    each_device(|q| {
        let (from, mut to) = (counting([4, 4]), counting([4, 4]));
        assert_refused(
            q.copy(&from.window((..2, ..3))?, &mut to.window_mut((..3, ..2))?),
            "[2, 3] into [3, 2]",
        );
        assert_refused(to.window_mut((..3, ..2))?.clear_error(), "clear those of its buffer");
        assert!(to.to_vec()?.into_iter().eq(0..16));
        Ok(())
    });
}

#[kernel]
fn divide(q: &Queue, values: &mut Buffer<u32, 2>) -> sikl::Result<Event> {
    q.parallel_for(values.shape(), |i| values[i] = 60 / values[i])
}

#[test]
fn a_graph_that_packs_a_view_recovers_from_a_panic() {
    each_device(|q| {
        let mut grid = counting([2, 3]);
        let graph = q.record(|q| divide(q, &mut *grid.window_mut((.., ..2))?))?;
        assert_panics(q.replay(&graph), "divide by zero");
        q.fill(&mut grid, 5)?;
        q.replay(&graph)?;
        assert_eq!(grid.to_vec()?, [12, 12, 5, 12, 12, 5]);
        Ok(())
    });
}
