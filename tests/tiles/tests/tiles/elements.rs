//! Loads, stores, maps and reductions.

use std::fmt::Debug;

use sikl::prelude::*;
use sikl::{Pod, Tile, TileRange};
use sikl_tests::each_device_and_checker;

#[kernel]
fn check_copy<T: Element + Pod + PartialEq + Debug, const R: usize>(number: impl Fn(usize) -> T) {
    each_device_and_checker(|q| {
        for shape @ [_, rows, columns] in [[2, R + 3, 96], [1, 5, 37]] {
            let values: Vec<_> = (0..shape.iter().product()).map(|at| number(at + 1)).collect();
            let (from, mut to) =
                (Buffer::from_vec(shape, values.clone())?, Buffer::filled(shape, number(0))?);
            let mut padded =
                Buffer::filled([shape[0], rows.next_multiple_of(R), columns + 1], number(1))?;
            let (from, mut out, mut wider) =
                (from.tiles::<R, 64>(), to.tiles_mut::<R, 64>(), padded.tiles_mut::<R, 64>());
            q.parallel_for(out.range(), |t| {
                out[t].store(from.load(t, t.coords()));
                wider[t].store(out[t].load());
            })?;
            assert!(to.to_vec()? == values);
            let (padded_rows, padded) = (padded.shape()[1], padded.to_vec()?);
            for (at, found) in padded.into_iter().enumerate() {
                let (line, column) = (at / (columns + 1), at % (columns + 1));
                let (matrix, row) = (line / padded_rows, line % padded_rows);
                let is_inside = row < rows && column < columns;
                let expected = if is_inside {
                    values[(matrix * rows + row) * columns + column]
                } else {
                    number(0)
                };
                assert_eq!(found, expected, "at {:?}", [matrix, row, column]);
            }
        }
        Ok(())
    });
}

#[test]
fn tiles_of_any_element_are_zero_beyond_the_edges() {
    check_copy::<u8, 64>(|at| (at % 251) as u8);
    check_copy::<u16, 256>(|at| at as u16);
    check_copy::<f32, 128>(|at| at as f32);
    check_copy::<u64, 64>(|at| at as u64 * 0x1_0000_0001);
    check_copy::<[u16; 3], 64>(|at| [1, 2, 3].map(|times| (at * times) as u16));
}

#[test]
#[kernel]
fn a_row_of_16_bits_is_loaded_from_any_address_and_stored_up_to_any_edge() {
    each_device_and_checker(|q| {
        let numbers = Buffer::from_iter(0..2000u16);
        for [offset, stride, columns] in [[0, 1, 512], [1, 1, 512], [2, 1, 328], [0, 3, 257]] {
            let row = numbers.strided(offset, [1, columns], [0, stride])?;
            let mut to = Buffer::filled([3, columns], 0)?;
            let (row, mut out) = (row.tiles::<1, 256>(), to.tiles_mut::<64, 256>());
            q.parallel_for(out.range(), |t| {
                let marks = Tile::<u16, 64, 256>::from_fn(t, |[r, _]| (r as u16) << 12);
                out[t].store(marks.zip(&row.load(t, [0, t[1]]), |mark, number| mark | number));
            })?;
            let expected = |at| ((at / columns) << 12 | (offset + at % columns * stride)) as u16;
            assert_eq!(to.to_vec()?, Vec::from_iter((0..3 * columns).map(expected)));
        }
        Ok(())
    });
}

#[kernel]
fn check_reductions<const R: usize>() {
    let ([rows, columns], value) =
        ([R - 7, 29], |r: usize, c: usize| ((r * 37 + c * 101) % 997) as i64 - 1000);
    each_device_and_checker(|q| {
        let x = Buffer::from_vec(
            [rows, columns],
            (0..rows * columns).map(|at| value(at / columns, at % columns)).collect(),
        )?;
        let (mut of_rows, mut of_columns) =
            (Buffer::filled([rows, 1], [0; 2])?, Buffer::filled([1, columns], 0)?);
        let (mut centred, offsets) =
            (Buffer::filled([rows, columns], 0)?, Buffer::from_iter(0..32i64));
        let (x, mut out) = (x.tiles::<R, 32>(), centred.tiles_mut::<R, 32>());
        let (mut highest, mut sums) =
            (of_rows.tiles_mut::<R, 1>(), of_columns.tiles_mut::<1, 32>());
        q.parallel_for(TileRange::<R, 2>::new([1, 1]), |t| {
            let tile = x.load(t, [0, 0]);
            let inside = tile.mask(|[r, c]| r < rows && c < columns, i64::MIN);
            let best = inside.map_indexed(|[_, c], v| [v, c as i64]).reduce_rows(|a, b| a.max(b));
            let of_columns = tile.reduce_columns(|a, b| a + b);
            highest[t].store(&best);
            sums[t].store(&of_columns);
            if inside.reduce(i64::max) < 0 {
                let moved = tile
                    .zip(&best, |v, [best, _]| v.wrapping_sub(best))
                    .zip(&of_columns, |v, sum| v.wrapping_add(sum));
                out[t].store(
                    moved.zip(&Tile::<_, 1, 32>::from_fn(t, |[_, c]| offsets[c]), |v, more| {
                        v.wrapping_add(more)
                    }),
                );
            }
        })?;

        let best = |r| (0..columns).map(|c| [value(r, c), c as i64]).max().unwrap_or_default();
        let sum = |c| (0..rows).map(|r| value(r, c)).sum::<i64>();
        assert_eq!(of_rows.to_vec()?, Vec::from_iter((0..rows).map(best)));
        assert_eq!(of_columns.to_vec()?, Vec::from_iter((0..columns).map(sum)));
        let moved = |(r, c)| value(r, c) - best(r)[0] + sum(c) + c as i64;
        assert!(
            centred
                .to_vec()?
                .into_iter()
                .eq((0..rows * columns).map(|at| moved((at / columns, at % columns))))
        );
        Ok(())
    });
}

#[test]
fn rows_columns_and_whole_tiles_are_reduced() {
    check_reductions::<64>();
    check_reductions::<256>();
}

#[test]
#[kernel]
fn each_tile_of_a_batch_knows_its_place() {
    each_device_and_checker(|q| {
        let mut places = Buffer::filled([2, 3, 37 * 64 - 9, 3], [0u8; 4])?;
        let mut out = places.tiles_mut::<64, 1>();
        q.parallel_for(out.range(), |t| {
            out[t].store(Tile::filled(t, t.coords().map(|it| it as u8)))
        })?;
        let expected = |at: usize| {
            [at / 3 / 2359 / 3, at / 3 / 2359 % 3, at / 3 % 2359 / 64, at % 3].map(|it| it as u8)
        };
        assert!(places.to_vec()?.into_iter().enumerate().all(|(at, found)| found == expected(at)));
        Ok(())
    });
}

#[test]
#[kernel]
fn a_reduced_value_is_the_same_for_the_whole_tile() {
    each_device_and_checker(|q| {
        let x = Buffer::from_vec([1, 16], (0..16).map(|at| (at as f32 + 0.7).sqrt()).collect())?;
        let mut copies = Buffer::filled([64, 16], f32::NAN)?;
        let (x, mut out) = (x.tiles::<1, 16>(), copies.tiles_mut::<64, 16>());
        // Each lane could fuse its own product into the sum.
        q.parallel_for(out.range(), |t| {
            out[t].store(Tile::filled(t, x.load(t, [0, 0]).reduce(|a, b| (a + b) * 0.3)));
        })?;
        let copies = copies.to_vec()?;
        assert_eq!(copies, [copies[0]; 64 * 16]);
        Ok(())
    });
}
