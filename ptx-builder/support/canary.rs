//! The program by which a toolchain is judged. `self_check/canary.rs` says what each part shows.

use sikl::prelude::*;

type Launch = sikl::Result<Event>;

trait Scale {
    fn scale(self) -> Self;
}

impl Scale for u32 {
    fn scale(self) -> u32 {
        self.wrapping_mul(7)
    }
}

impl Scale for u64 {
    fn scale(self) -> u64 {
        self.wrapping_mul(9)
    }
}

#[kernel]
fn generic<T: Element + Scale>(q: &Queue, c: &mut Buffer<T>, f: impl Fn(T) -> T + Element) -> Launch {
    q.parallel_for(c.len(), |i| c[i] = f(c[i].scale()))
}

#[kernel]
fn instantiate(q: &Queue, short: &mut Buffer<u32>, long: &mut Buffer<u64>, k: u32) -> Launch {
    generic(q, short, #[kernel] move |x: u32| x ^ k)?;
    generic(q, long, #[kernel] |x: u64| !x)
}

#[kernel]
fn counted(q: &Queue, n: usize, a: &Buffer<f32>, c: &mut Buffer<f32>) -> Launch {
    q.parallel_for(n, |i| c[i] = (0..n).map(|k| a[k] * a[i[0] + k]).sum())
}

#[kernel]
fn gather(q: &Queue, n: usize, at: &Buffer<u32>, x: &Buffer<f64>, y: &mut Buffer<f64>) -> Launch {
    q.parallel_for(n, |i| y[i] = (0..n).map(|k| x[at[k] as usize]).sum())
}

#[kernel]
fn grouped(q: &Queue, n: usize, out: &mut Buffer<f32>) -> Launch {
    let (tile, out) = (Local::<[f32; 64]>::new(), out.cells());
    q.parallel_for(NdRange::new([64], [64]), |it| {
        let (inside, [k]) = (it.id()[0] < n, it.local_id());
        if inside {
            tile[k].set(k as f32);
        }
        it.barrier();
        if inside {
            out[0].fetch_add((0..64).fold(0.0, |sum, j| sum * 0.5 + tile[j].get()));
        }
    })
}

#[kernel]
fn panics(q: &Queue, n: usize, low: f32, a: &Buffer<f32>, c: &mut Buffer<f32>) -> Launch {
    q.parallel_for(n, |i| {
        let rest = &a.as_slice()[n..];
        c[i] = rest[i[0]].clamp(low, *rest.first().expect("a canary")).sin();
    })
}

macro_rules! with_own_variable {
    ($x:ident) => {
        #[kernel]
        fn two_variables(q: &Queue, c: &mut Buffer<u32>) -> Launch {
            q.parallel_for(1, |i| {
                let $x = 12000;
                let x = 345;
                c[i] = $x + x;
            })
        }
    };
}
with_own_variable!(x);

fn main() {}
