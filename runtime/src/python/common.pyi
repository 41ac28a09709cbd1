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
