//! Fields of packed structs, which cannot be borrowed where they lie.

use sikl::prelude::*;
use sikl_tests::each_device;

use crate::zeros;

#[repr(C, packed)]
struct Header {
    tag: u8,
    scale: u64,
    steps: [u32; 2],
    inner: Inner,
    _name: String,
}

/// Neither packed nor `Copy`, but unaligned in a `Header`.
struct Inner {
    offset: u64,
    pair: (u16, u64),
}

fn header() -> Header {
    let inner = Inner { offset: 300, pair: (4000, 50_000) };
    Header { tag: 1, scale: 1 << 33, steps: [10, 20], inner, _name: String::new() }
}

#[kernel]
impl Header {
    fn fill(&self, q: &Queue, out: &mut Buffer<u64>) -> sikl::Result<Event> {
        q.parallel_for(2, |i| out[i] = self.scale.pow(1) + self.inner.offset)
    }

    fn adder(&self) -> impl Fn(u64) -> u64 + Element + use<> {
        #[kernel]
        move |x| x + self.inner.pair.1
    }
}

#[test]
#[kernel]
fn fields_at_any_depth_and_behind_pointers() {
    each_device(|q| {
        let (plain, boxed, mut out) = (header(), (7u8, Box::new(header())), zeros::<u64>(2));
        q.parallel_for(2, |i| {
            let small = u32::from(plain.tag) + plain.steps[i[0]] + u32::from(plain.inner.pair.0);
            out[i] = u64::from(small) + boxed.1.inner.offset;
        })?;
        assert_eq!(out.to_vec()?, [4311, 4321]);
        Ok(())
    });
}

#[test]
#[kernel]
fn fields_of_self_and_in_marked_closures() {
    each_device(|q| {
        let (add, mut out) = (header().adder(), zeros::<u64>(2));
        header().fill(q, &mut out)?;
        q.parallel_for(2, |i| out[i] = add(out[i]))?;
        assert_eq!(out.to_vec()?, [(1 << 33) + 50_300; 2]);
        Ok(())
    });
}

#[test]
#[kernel]
fn buffers_in_fields_are_still_borrowed() {
    #[repr(C, packed)]
    struct Packed<'a>(u8, &'a Buffer<u32>, &'a mut Buffer<u32>);

    each_device(|q| {
        let (input, mut out, mut counts) = (Buffer::from(vec![1, 2]), zeros(2), zeros::<u32>(1));
        let packed = Packed(3, &input, &mut out);
        let mut other = Buffer::from(vec![100, 200]);
        let plain = (Buffer::from(vec![10, 20]), &mut other, [&input; 2], counts.cells(), 1);
        q.parallel_for(2, |i| {
            packed.2[i] =
                u32::from(packed.0) * packed.1[i] + plain.0[i] + plain.1[i] + plain.2[1][i];
            plain.3[0].fetch_add(plain.4);
        })?;
        assert_eq!((out.to_vec()?, counts.to_vec()?), (vec![114, 228], vec![2]));
        Ok(())
    });
}
