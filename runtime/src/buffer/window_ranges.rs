use std::ops::{Bound, RangeBounds};

/// One range for each axis of a [window](crate::Buffer::window): an array, or a tuple whose ranges
/// may be of different kinds.
#[diagnostic::on_unimplemented(
    message = "a window of {D} dimensions needs an array or a tuple of {D} ranges, not `{Self}`"
)]
pub trait WindowRanges<const D: usize>: Bounds<D> {}

impl<R: Bounds<D>, const D: usize> WindowRanges<D> for R {}

type Ends = (Bound<usize>, Bound<usize>);

/// The sealed half of [`WindowRanges`].
#[diagnostic::on_unimplemented(
    message = "a window of {D} dimensions needs an array or a tuple of {D} ranges, not `{Self}`"
)]
pub trait Bounds<const D: usize> {
    #[doc(hidden)]
    fn bounds(&self) -> [Ends; D];
}

fn ends(range: &impl RangeBounds<usize>) -> Ends {
    (range.start_bound().cloned(), range.end_bound().cloned())
}

impl<R: RangeBounds<usize>, const D: usize> Bounds<D> for [R; D] {
    fn bounds(&self) -> [Ends; D] {
        self.each_ref().map(ends)
    }
}

macro_rules! tuples {
    ($($axes:literal: $($range:ident $axis:tt)*;)*) => {$(
        impl<$($range: RangeBounds<usize>),*> Bounds<$axes> for ($($range,)*) {
            fn bounds(&self) -> [Ends; $axes] {
                [$(ends(&self.$axis)),*]
            }
        }
    )*};
}

tuples! {
    2: A 0 B 1;
    3: A 0 B 1 C 2;
    4: A 0 B 1 C 2 D 3;
    5: A 0 B 1 C 2 D 3 E 4;
    6: A 0 B 1 C 2 D 3 E 4 F 5;
}
