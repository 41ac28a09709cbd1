//! Lists of buffers whose length is known at run time.

use sikl::prelude::*;

use crate::{assert_panics, assert_refused, counting, each_device};

/// Gives each element its own value plus the first of the next patch.
#[kernel]
fn step(q: &Queue, old: &[Buffer<u32, 2>], new: &mut [Buffer<u32, 2>]) -> sikl::Result<Event> {
    q.parallel_for([old.len(), 5, 8], |i| {
        let ([patch, y, x], [height, width]) = (i.coords(), new.shape_of(i[0]));
        if y < height && x < width {
            new[i] = old[i] + old[(patch + 1) % old.len()][[0, 0]];
        }
    })
}

#[test]
#[kernel]
fn a_list_that_is_read_is_iterated_over() {
    each_device(|q| {
        let (species, mut total) = (vec![counting([3]), counting([4])], counting([3]));
        let mut fields = [counting([3]), counting([3])];
        q.parallel_for(3, |i| {
            total[i] = species.iter().map(|it| it.len() as u32).sum();
            for density in &species {
                total[i] += density[i];
            }
            for field in &mut fields {
                field[i] *= 2;
            }
        })?;
        assert_eq!((total.to_vec()?, fields[1].to_vec()?), (vec![7, 9, 11], vec![0, 2, 4]));
        Ok(())
    });
}

#[test]
#[kernel]
fn patches_of_different_shapes_are_read_and_written() {
    each_device(|q| {
        for count in [0, 1, 300] {
            let shape = |k: usize| [1 + k % 5, 1 + k % 8];
            let patches =
                |first| (0..count).map(move |k| Buffer::filled(shape(k), first + k as u32));
            let mut old = patches(1).collect::<sikl::Result<Vec<_>>>()?;
            let mut new = patches(0).collect::<sikl::Result<Vec<_>>>()?;
            step(q, &old, &mut new)?;
            step(q, &new, &mut old)?;
            let once = |k: usize| (k % count + (k + 1) % count + 2) as u32;
            for (k, patch) in old.iter().enumerate() {
                assert_eq!(patch.to_vec()?, vec![once(k) + once(k + 1); patch.len()]);
            }
        }

        let mut lines = vec![counting([2]), counting([3])];
        q.parallel_for([2, 2], |i| lines[i].clone_from(&7))?;
        let cells: Vec<_> = lines.iter_mut().map(Buffer::cells).collect();
        q.parallel_for(6, |i| _ = cells[i % 2][1].fetch_add(1))?;
        assert_eq!((lines[0].to_vec()?, lines[1].to_vec()?), (vec![7, 10], vec![7, 10, 2]));
        assert_panics(
            q.parallel_for([2, 3], |i| _ = lines[i].pow(2)),
            "the len is 2 but the index is 2",
        );
        assert_panics(q.single_task(|| _ = lines[2].len()), "the len is 2 but the index is 2");
        Ok(())
    });
}

#[test]
#[kernel]
fn members_that_overlap_are_refused() {
    each_device(|q| {
        let (mut whole, mut twin) = (counting([4]), counting([4]));
        // Safe code can take a second handle out of a sub-buffer.
        std::mem::swap(&mut *whole.slice_mut(..)?, &mut twin);
        let mut both = vec![whole, counting([4]), twin];
        assert_refused(q.parallel_for([3, 4], |i| both[i] = 9), "through another buffer");
        assert_eq!(both[0].to_vec()?, [0, 1, 2, 3]);
        Ok(())
    });
}

#[test]
#[kernel]
fn a_list_goes_with_a_scatter_and_a_reducer() {
    each_device(|q| {
        let (tables, n) =
            ([3, 5].map(|len| counting([len])).into_iter().collect::<Vec<_>>(), 1 << 18);
        let (mut bins, mut total) = (Buffer::filled(2, 0)?, Reduction::<u32>::sum()?);
        let (bin, sum) = (bins.scatter(sikl::op::Sum), total.reducer());
        q.parallel_for(n, |i| {
            bin.combine(i % 2, tables[i % 2].len() as u32);
            sum.combine(tables[1][2]);
        })?;
        assert_eq!((bins.to_vec()?, total.get()?), (vec![3 << 17, 5 << 17], 2 << 18));
        Ok(())
    });
}

#[test]
#[kernel]
fn the_interiors_of_patches_make_a_list() {
    each_device(|q| {
        let (old, mut new) =
            ([counting([3, 3]), counting([3, 4])], [counting([3, 3]), counting([3, 4])]);
        let from = old.iter().map(|it| it.window((1.., 1..))).collect::<sikl::Result<Vec<_>>>()?;
        let mut to =
            new.iter_mut().map(|it| it.window_mut((..2, 1..))).collect::<sikl::Result<Vec<_>>>()?;
        q.parallel_for([2, 2, 2], |i| to[i] = 100 * from[i] + from[i[0]][[0, 1]])?;
        assert_eq!(new[1].to_vec()?, [0, 506, 606, 3, 4, 906, 1006, 7, 8, 9, 10, 11]);
        Ok(())
    });
}
