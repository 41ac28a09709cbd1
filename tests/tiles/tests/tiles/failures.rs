//! Panics and bad input.

use half::f16;
use sikl::prelude::*;
use sikl::{ErrorKind, Tile};
use sikl_tests::{each_device, each_gpu};

/// Where the kernel is to fail, in the tile `[2, 1]` while later steps are being copied.
#[derive(Clone, Copy, PartialEq)]
enum Fails {
    Never,
    InOneElement,
    AsAWhole,
}

const ELEMENT_LINE: u32 = line!() + 15;

#[kernel]
fn product(q: &Queue, [k, other_k]: [usize; 2], fails: Fails) -> sikl::Result<Vec<f32>> {
    let (a, b) = (Buffer::filled([512, k], f16::ONE)?, Buffer::filled([other_k, 32], f16::ONE)?);
    let (mut result, table) = (Buffer::filled([512, 32], 0.0)?, Buffer::from(vec![0.0]));
    let (a, b, mut c) = (a.tiles::<128, 16>(), b.tiles::<16, 16>(), result.tiles_mut::<128, 16>());
    q.parallel_for(c.range(), |t| {
        let mut sum = Tile::<f32, 128, 16>::zero(t);
        t.stream(a.row(t[0]), b.column(t[1]), |x, y| {
            sum.add_product(x, y);
            let now = if t.coords() == [2, 1] && x.coords()[1] == 3 { fails } else { Fails::Never };
            assert!(now != Fails::AsAWhole, "at step {}", x.coords()[1]);
            let is_wrong = |at| now == Fails::InOneElement && at == [77, 5];
            // The assertions below name this line.
            sum = sum.map_indexed(|at, v| v + table[usize::from(is_wrong(at))]);
        });
        c[t].store(sum);
    })?
    .wait()?;
    result.to_vec()
}

#[test]
fn a_panic_names_its_tile_and_leaves_the_device_usable() {
    each_device(|q| {
        let lines = [ELEMENT_LINE, ELEMENT_LINE - 3];
        for ((fails, message), line) in
            [(Fails::InOneElement, "the index is 1"), (Fails::AsAWhole, "at step 3")]
                .into_iter()
                .zip(lines)
        {
            let error = product(q, [320, 320], fails).unwrap_err();
            let text = error.to_string();
            assert_eq!(error.kind(), ErrorKind::Panic);
            assert!(
                text.contains(message)
                    && text.contains("[2, 1]")
                    && text.contains(&format!("failures.rs:{line}")),
                "{text}"
            );
            assert_eq!(product(q, [320, 320], Fails::Never)?, [320.0; 512 * 32]);
        }
        Ok(())
    });
}

#[test]
fn strips_of_different_lengths_are_refused() {
    each_device(|q| {
        // The second pair has equally many tiles.
        for lengths in [[32, 48], [40, 48]] {
            let text = product(q, lengths, Fails::Never).unwrap_err().to_string();
            assert!(text.contains("differ in length") && text.contains("failures.rs"), "{text}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn a_tile_beyond_the_matrix_is_out_of_bounds() {
    each_device(|q| {
        let (tall, short) = (Buffer::filled([65, 16], 1u32)?, Buffer::filled([64, 16], 1u32)?);
        for (from, rows) in [(&short, 65), (&tall, 64)] {
            let mut to = Buffer::filled([rows, 16], 0)?;
            let (from, mut out) = (from.tiles::<64, 16>(), to.tiles_mut::<64, 16>());
            let range = tall.tiles::<64, 16>().range();
            let error = q
                .parallel_for(range, |t| out[t].store(from.load(t, t.coords())))?
                .wait()
                .unwrap_err();
            assert!(error.to_string().contains("the index is 1"), "{error}");
        }
        Ok(())
    });
}

#[test]
#[kernel]
fn more_staged_tiles_than_a_card_holds_are_an_error() {
    each_gpu(|q| {
        let x = Buffer::filled([128, 128], 0.0f32)?;
        let x = x.tiles::<128, 128>();
        let launched = q.parallel_for(x.range(), |t| {
            t.stream(x.row(0), x.row(0), |_, _| t.stream(x.row(0), x.row(0), |_, _| {}));
        });
        let error = launched.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("264192 bytes of local memory"), "{error}");
        Ok(())
    });
}
