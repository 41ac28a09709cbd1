"""The example package's kernels as Triton's tutorials would write them."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def axpy_kernel(a: float, x: tl.tensor, y: tl.tensor, n: tl.tensor, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + at, a * tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


def axpy(a: float, x: Tensor, y: Tensor) -> None:
    n = y.numel()
    axpy_kernel[((n + 1023) // 1024,)](a, x, y, n, 1024)


@triton.autotune([triton.Config({"block": 2**k}) for k in range(8, 12)], key=["n"])
@triton.jit
def jacobi_kernel(
    u: tl.tensor, f: tl.tensor, area: float, out: tl.tensor, n: tl.tensor, block: tl.constexpr
) -> None:
    column = tl.program_id(0) * block + tl.arange(0, block)
    at, inside = (tl.program_id(1) + 1) * n + column, (column > 0) & (column < n - 1)
    around = tl.load(u + at - n, inside) + tl.load(u + at + n, inside)
    around += tl.load(u + at - 1, inside) + tl.load(u + at + 1, inside)
    tl.store(out + at, 0.25 * (around + area * tl.load(f + at, inside)), inside)


def jacobi_step(u: Tensor, f: Tensor, h: float, out: Tensor) -> None:
    rows, n = u.shape
    jacobi_kernel[lambda it: (triton.cdiv(n, it["block"]), rows - 2)](u, f, h * h, out, n)


WARPS = [triton.Config({}, num_warps=count) for count in (4, 8, 16)]


@triton.autotune(WARPS, key=["n"])
@triton.jit
def forward_kernel(
    x: tl.tensor, weight: tl.tensor, eps: float, y: tl.tensor, n: tl.tensor, block: tl.constexpr
) -> None:
    columns = tl.arange(0, block)
    at, inside = tl.program_id(0) * n + columns, columns < n
    row = tl.load(x + at, inside, 0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / n + eps)
    tl.store(y + at, row * scale * tl.load(weight + columns, inside).to(tl.float32), inside)


def rms_norm_forward(x: Tensor, weight: Tensor, eps: float, y: Tensor) -> None:
    rows, n = x.shape
    forward_kernel[(rows,)](x, weight, eps, y, n, triton.next_power_of_2(n))


@triton.autotune(WARPS, key=["n"])
@triton.jit
def backward_kernel(
    dy: tl.tensor,
    x: tl.tensor,
    weight: tl.tensor,
    eps: float,
    dx: tl.tensor,
    sums: tl.tensor,
    rows: tl.tensor,
    n: tl.tensor,
    block: tl.constexpr,
) -> None:
    part, columns = tl.program_id(0), tl.arange(0, block)
    inside = columns < n
    gain, own = tl.load(weight + columns, inside, 0).to(tl.float32), tl.zeros((block,), tl.float32)
    for row in range(part, rows, tl.num_programs(0)):
        at = row * n + columns
        value = tl.load(x + at, inside, 0).to(tl.float32)
        slope = tl.load(dy + at, inside, 0).to(tl.float32)
        scale = tl.rsqrt(tl.sum(value * value) / n + eps)
        along_x = tl.sum(value * slope * gain) / n * scale * scale
        tl.store(dx + at, scale * (slope * gain - value * along_x), inside)
        own += slope * value * scale
    tl.store(sums + part * n + columns, own, inside)


def rms_norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor, eps: float, dx: Tensor, dweight: Tensor
) -> None:
    rows, n = x.shape
    parts = min(rows, 4 * torch.cuda.get_device_properties(x.device).multi_processor_count)
    sums = torch.empty((parts, n), device=x.device)
    backward_kernel[(parts,)](dy, x, weight, eps, dx, sums, rows, n, triton.next_power_of_2(n))
    dweight.copy_(sums.sum(0))
