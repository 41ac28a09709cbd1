//! The bits of NaNs and of subnormals.

use std::sync::atomic::Ordering;

use sikl::MemoryScope;
use sikl::prelude::*;
use sikl_tests::each_device;

use crate::zeros;

macro_rules! signs {
    ($name:ident, $mode:literal, $float:ty, $nan:literal, $sign:expr) => {
        #[test]
        #[kernel(float = $mode)]
        fn $name() {
            each_device(|q| {
                let nans = Buffer::from([$nan, $nan | $sign].map(<$float>::from_bits).to_vec());
                let mut out = zeros::<[$float; 5]>(2);
                q.parallel_for(2, |i| {
                    let (x, flipped) = (nans[i], <$float>::from_bits(nans[i].to_bits() ^ $sign));
                    out[i] = [-x, flipped, x.abs(), x.copysign(-1.0), x.copysign(nans[0])];
                })?;
                let (plus, minus) = ($nan, $nan | $sign);
                let bits: Vec<_> =
                    out.read()?.iter().map(|row| row.map(<$float>::to_bits)).collect();
                assert_eq!(
                    bits,
                    [[minus, minus, plus, minus, plus], [plus, plus, plus, minus, plus]]
                );
                Ok(())
            });
        }
    };
}

signs!(only_the_sign_of_a_strict_f32_changes, "strict", f32, 0x7FC0_0123, 1 << 31);
signs!(only_the_sign_of_a_strict_f64_changes, "strict", f64, 0x7FF0_0000_0000_0123, 1 << 63);
signs!(only_the_sign_of_a_contracted_f32_changes, "contract", f32, 0x7F80_0123, 1 << 31);
signs!(only_the_sign_of_a_fast_f32_changes, "fast", f32, 0x7FC0_0123, 1 << 31);

#[test]
#[kernel(float = "strict")]
fn strict_atomics_keep_subnormals() {
    each_device(|q| {
        let (least_normal, large) = (f32::MIN_POSITIVE.to_bits(), 2f32.powi(-100));
        let mut memory = Buffer::from([0, 0, least_normal, 5].map(f32::from_bits).to_vec());
        let (cells, tiny, mut seen) = (memory.cells(), f32::from_bits(3), zeros::<u32>(4));
        let local = Local::<[f32; 1]>::new();
        q.parallel_for(NdRange::new([4], [4]), |it| {
            local[0].set(0.0);
            it.barrier();
            cells[0].fetch_add(tiny);
            cells[1].atomic(Ordering::AcqRel, MemoryScope::System).fetch_add(tiny);
            cells[2].fetch_sub(tiny);
            local[0].fetch_add(tiny);
            it.barrier();
            // The first gets the subnormal that its value absorbs.
            let is_first = it.id()[0] == 0;
            seen[it.id()] =
                if is_first { cells[3].fetch_add(large) } else { local[0].get() }.to_bits();
        })?;
        let bits: Vec<_> = memory.to_vec()?.into_iter().map(f32::to_bits).collect();
        assert_eq!(bits, [12, 12, least_normal - 12, large.to_bits()]);
        assert_eq!(seen.to_vec()?, [5, 12, 12, 12]);

        let mut doubles = zeros::<f64>(2);
        let (cells, tiny) = (doubles.cells(), f64::from_bits(3));
        q.parallel_for(4, |_| {
            cells[0].fetch_add(tiny);
            cells[1].fetch_max(tiny);
        })?;
        assert_eq!(doubles.to_vec()?.into_iter().map(f64::to_bits).collect::<Vec<_>>(), [12, 3]);
        Ok(())
    });
}
