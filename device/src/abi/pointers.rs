//! Which pointers a capture takes from the launch's table, and what LLVM may assume of each.

use core::alloc::Layout;

/// The pointers of one capture, in the order in which it takes them.
#[derive(Debug)]
pub enum Pointers {
    /// It takes none.
    None,
    /// One, to memory that nothing writes to during the launch.
    ReadOnly,
    /// One, to memory that nothing else reaches and in which no two work-items share an element.
    Exclusive,
    /// One, to memory that other work-items write to.
    Shared,
    /// One, to tiles that are only read. On a GPU it leads to a `TiledParameter`.
    Tiled,
    /// The three shared ones of a reduction whose total has this layout.
    Reduction(Layout),
    /// Those of one capture, then those of another.
    Pair(&'static Pointers, &'static Pointers),
    /// Those of one capture, this many times.
    Repeated(&'static Pointers, usize),
}

impl Pointers {
    /// How many there are.
    pub const fn count(&self) -> usize {
        match self {
            Pointers::None => 0,
            Pointers::ReadOnly | Pointers::Exclusive | Pointers::Shared | Pointers::Tiled => 1,
            Pointers::Reduction(_) => 3,
            Pointers::Pair(first, second) => first.count() + second.count(),
            Pointers::Repeated(each, times) => each.count() * *times,
        }
    }

    /// How many are [`Tiled`](Pointers::Tiled).
    pub const fn count_tiled(&self) -> usize {
        match self {
            Pointers::Tiled => 1,
            Pointers::Pair(first, second) => first.count_tiled() + second.count_tiled(),
            Pointers::Repeated(each, times) => each.count_tiled() * *times,
            _ => 0,
        }
    }

    /// Visits each reduction with the position of its first pointer, if these start at `first`.
    pub fn each_reduction(&self, first: usize, visit: &mut dyn FnMut(usize, Layout)) {
        match *self {
            Pointers::Reduction(total) => visit(first, total),
            Pointers::Pair(left, right) => {
                left.each_reduction(first, visit);
                right.each_reduction(first + left.count(), visit);
            }
            Pointers::Repeated(each, times) => {
                (0..times).for_each(|k| each.each_reduction(first + k * each.count(), visit));
            }
            Pointers::None
            | Pointers::ReadOnly
            | Pointers::Exclusive
            | Pointers::Shared
            | Pointers::Tiled => {}
        }
    }

    /// Fills `codes` with the builder's number for each pointer.
    pub const fn encode(&self, codes: &mut [u64]) {
        match self {
            Pointers::None => {}
            Pointers::ReadOnly => codes[0] = 0,
            Pointers::Exclusive => codes[0] = 1,
            Pointers::Shared => codes[0] = 2,
            Pointers::Tiled => codes[0] = 3,
            Pointers::Reduction(_) => Pointers::Repeated(&Pointers::Shared, 3).encode(codes),
            Pointers::Pair(first, second) => {
                let (firsts, seconds) = codes.split_at_mut(first.count());
                first.encode(firsts);
                second.encode(seconds);
            }
            Pointers::Repeated(each, _) => {
                let mut rest = codes;
                while !rest.is_empty() {
                    let (one, others) = rest.split_at_mut(each.count());
                    each.encode(one);
                    rest = others;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Pointers::*;

    #[test]
    fn pointers_are_listed_in_the_order_of_the_captures() {
        let pointers = Pair(&Repeated(&Pair(&Shared, &ReadOnly), 2), &Pair(&None, &Exclusive));
        let mut codes = [9; 5];
        pointers.encode(&mut codes);
        assert_eq!((pointers.count(), codes), (5, [2, 0, 2, 0, 1]));
    }
}
