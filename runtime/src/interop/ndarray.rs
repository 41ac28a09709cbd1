use ndarray::{Array, ArrayView, Dim, Dimension};

use crate::error::error;
use crate::{Buffer, Element, Result};

impl<T: Element, const D: usize> From<Array<T, Dim<[usize; D]>>> for Buffer<T, D>
where
    Dim<[usize; D]>: Dimension,
{
    /// Takes over the array's memory if it is in row-major order, and else copies it into that
    /// order. It needs the feature `ndarray`.
    fn from(array: Array<T, Dim<[usize; D]>>) -> Self {
        if !array.is_standard_layout() {
            return array.view().into();
        }
        let (shape, len) = (shape_of(array.shape()), array.len());
        // An array that was sliced in place still owns the elements around it.
        let (mut vec, start) = array.into_raw_vec_and_offset();
        vec.drain(..start.unwrap_or(0));
        vec.truncate(len);
        Buffer::holding(shape, vec)
    }
}

impl<T: Element, const D: usize> From<ArrayView<'_, T, Dim<[usize; D]>>> for Buffer<T, D>
where
    Dim<[usize; D]>: Dimension,
{
    /// Copies a view of any layout into row-major order. It needs the feature `ndarray`.
    fn from(view: ArrayView<'_, T, Dim<[usize; D]>>) -> Self {
        let vec = view.to_slice().map_or_else(|| view.iter().copied().collect(), <[T]>::to_vec);
        Buffer::holding(shape_of(view.shape()), vec)
    }
}

impl<T: Element, const D: usize> Buffer<T, D>
where
    Dim<[usize; D]>: Dimension,
{
    /// As [`to_vec`](Buffer::to_vec), in the buffer's shape. It needs the feature `ndarray`.
    pub fn to_ndarray(&self) -> Result<Array<T, Dim<[usize; D]>>> {
        let (shape, mut dim) = (self.shape(), Dim::<[usize; D]>::default());
        dim.as_array_view_mut().iter_mut().zip(shape).for_each(|(to, extent)| *to = extent);
        Array::from_shape_vec(dim, self.to_vec()?)
            .map_err(|cause| error!(InvalidInput, "no array has the shape {shape:?}: {cause}"))
    }
}

fn shape_of<const D: usize>(extents: &[usize]) -> [usize; D] {
    const {
        assert!(
            D >= 1 && D <= sikl_device::__private::MOST_DIMENSIONS,
            "a buffer has 1 to 6 dimensions"
        )
    };
    std::array::from_fn(|axis| extents[axis])
}
