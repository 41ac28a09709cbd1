//! Work-groups whose ids start at an offset.

use sikl::ErrorKind;
use sikl::prelude::*;

use crate::{each_device, zeros};

#[test]
#[kernel]
fn only_the_global_id_includes_the_offset() {
    each_device(|q| {
        let mut out = Buffer::filled([7, 12], [usize::MAX; 5])?;
        q.parallel_for(NdRange::new([4, 8], [2, 4]).with_offset([1, 3]), |it| {
            let ([y, x], [row, column]) = (it.local_id(), it.group_id());
            out[it.id()] = [it.id().linear(), y, x, row, column];
        })?;
        for (index, got) in out.to_vec()?.into_iter().enumerate() {
            let (y, x) = ((index / 12).wrapping_sub(1), (index % 12).wrapping_sub(3));
            let is_inside = y < 4 && x < 8;
            let expected =
                if is_inside { [y * 8 + x, y % 2, x % 4, y / 2, x / 4] } else { [usize::MAX; 5] };
            assert_eq!(got, expected, "element {index}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn an_offset_may_be_of_any_size_that_fits() {
    each_device(|q| {
        let mut last = zeros::<usize>(1);
        for offset in [(1 << 31) - 65, (1 << 31) - 64, 1 << 40, usize::MAX - 64, usize::MAX - 63] {
            let cells = last.cells();
            let launch = q.parallel_for(NdRange::new([64], [32]).with_offset([offset]), |it| {
                cells[0].fetch_max(it.id()[0]);
            });
            match launch {
                Ok(_) => assert_eq!(last.to_vec()?, [offset + 63]),
                Err(error) => {
                    assert_eq!((error.kind(), offset), (ErrorKind::InvalidInput, usize::MAX - 63));
                }
            }
        }
        assert_eq!(last.to_vec()?, [usize::MAX - 1]);
        Ok(())
    });
}

#[test]
#[kernel]
fn an_offset_that_leaves_the_buffer_is_a_panic_of_that_id() {
    each_device(|q| {
        let mut out = zeros::<u32>(64);
        let range = NdRange::new([64], [32]).with_offset([1]);
        let launch = q.parallel_for(range, |it| out[it.id()] = 1)?;
        let error = launch.wait().expect_err("id 64 has no element").to_string();
        assert!(error.contains("[64]") && error.contains("out of bounds"), "{error}");
        Ok(())
    });
}
