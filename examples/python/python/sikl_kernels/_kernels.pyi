# Written by this module's `type_stubs()`.
import collections.abc  # noqa: F401
from typing import Any, Protocol, final

class _Array(Protocol):
    """An array of NumPy, CuPy, PyTorch, JAX or any other library that speaks DLPack."""

    def __dlpack__(self) -> Any: ...

class KernelError(RuntimeError):
    """A kernel or its function panicked, or the checking device found a hazard."""

@final
class Array:
    """A buffer that a function returned. Any library's `from_dlpack` takes it with no copy."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> str: ...
    def __len__(self) -> int: ...
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

def synchronize() -> None:
    """Waits for the GPUs, and raises KernelError if a kernel has panicked."""

def type_stubs() -> str:
    """The text of a .pyi file for the functions of this module."""

def axpy(
    a: float,
    x: _Array,
    y: _Array,
) -> None:
    """Adds `a * x` to `y`."""

def jacobi_step(
    u: _Array,
    f: _Array,
    h: float,
    out: _Array,
) -> None:
    """Writes one Jacobi step for `-laplacian(u) = f` to the interior of `out`. The grid's spacing is `h`.

    The arrays may have any strides, and none is copied.
    """

def residual(
    u: _Array,
    f: _Array,
    h: float,
) -> Array:
    """Returns `f + laplacian(u)`, which is zero for the solution. Its edge is zero."""

def rms_norm_backward(
    dy: _Array,
    x: _Array,
    weight: _Array,
    eps: float,
    dx: _Array,
    dweight: _Array,
) -> None:
    """Writes the gradients of `rms_norm_forward` to `dx` and `dweight`, given that of its result.

    The sums of a row's columns must fit a work-group's local memory.
    """

def rms_norm_forward(
    x: _Array,
    weight: _Array,
    eps: float,
    y: _Array,
) -> None:
    """Writes `x / sqrt(mean(x**2) + eps) * weight` to `y`. The mean is along each row."""

def solve(
    u: _Array,
    f: _Array,
    h: float,
    tolerance: float,
    max_steps: int | None = None,
) -> tuple[int, float]:
    """Solves `-laplacian(u) = f` in place. The edge of `u` holds the boundary's values.

    It stops once no residual is above `tolerance`, or after `max_steps`, by default a million.
    It returns the number of steps and the largest residual.
    """
