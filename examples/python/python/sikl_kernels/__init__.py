"""A Poisson solver and RMSNorm for the arrays of NumPy, CuPy, PyTorch and JAX.

Each function runs where its arrays are. `sikl_kernels.torch_ops` has RMSNorm as a PyTorch operator.
"""

from ._kernels import (
    Array,
    KernelError,
    axpy,
    jacobi_step,
    residual,
    rms_norm_backward,
    rms_norm_forward,
    solve,
    synchronize,
)

__all__ = [
    "Array",
    "KernelError",
    "axpy",
    "jacobi_step",
    "residual",
    "rms_norm_backward",
    "rms_norm_forward",
    "solve",
    "synchronize",
]
