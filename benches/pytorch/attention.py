"""PyTorch's causal attention, with the CUDA C++ baseline's inputs, timing and output.

It runs the cases named on the command line, or both. `sikl-bench` holds a copy of this file.
"""

import itertools
import json
import statistics
import sys
import time
from collections.abc import Callable

# The exit status that tells `sikl-bench` to skip these cases.
SKIPPED = 77

try:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention
except ImportError as error:
    print(f"cannot import PyTorch: {error}", file=sys.stderr)
    sys.exit(SKIPPED)

BACKENDS = {
    "attention_bf16": SDPBackend.FLASH_ATTENTION,
    "attention_bf16_tuned": SDPBackend.CUDNN_ATTENTION,
}
SHAPE = BATCH, HEADS, LENGTH, WIDTH = 4, 32, 4096, 128
SCALE = 0.25
BF16_ROUNDING = 2.0**-8
CHECK_STRIDE = 200_003
DIGEST_SAMPLES = 256
SETTLING_SECONDS, WARMUPS, SAMPLES = 0.3, 5, 25


def top_bits(words: torch.Tensor, count: int) -> torch.Tensor:
    return (words >> (64 - count)) & ((1 << count) - 1)


def hashes(count: int, seed: int, device: str) -> torch.Tensor:
    """The baseline's hashes. PyTorch's 64-bit arithmetic is signed, and wraps."""
    z = (torch.arange(count, device=device) + (seed << 32) + 1) * (0x9E3779B97F4A7C15 - 2**64)
    z = (z ^ top_bits(z, 64 - 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    z = (z ^ top_bits(z, 64 - 27)) * (0x94D049BB133111EB - 2**64)
    return z ^ top_bits(z, 64 - 31)


def signed_bf16(seed: int, device: str) -> torch.Tensor:
    odd = 2 * top_bits(hashes(BATCH * HEADS * LENGTH * WIDTH, seed, device), 8) + 1 - 256
    return (odd / 256).bfloat16().view(SHAPE)


def time_on_device(enqueue: Callable[[], object]) -> float:
    """The median time of runs that are back to back, in microseconds."""

    def run_and_wait() -> None:
        enqueue()
        torch.cuda.synchronize()

    run_and_wait()
    end = time.monotonic() + SETTLING_SECONDS
    while time.monotonic() < end:
        run_and_wait()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(WARMUPS + SAMPLES)]
    for mark in marks:
        enqueue()
        mark.record()
    torch.cuda.synchronize()
    pairs = itertools.pairwise(marks[WARMUPS - 1 :])
    return 1e3 * statistics.median(float(first.elapsed_time(last)) for first, last in pairs)


def is_right(inputs: list[torch.Tensor], out: torch.Tensor) -> bool:
    """Checks samples against f64. The weights, their total and the result may each be rounded."""
    queries, keys, values = (tensor.view(-1, LENGTH, WIDTH) for tensor in inputs)
    for i in [*range(0, len(out), CHECK_STRIDE), len(out) - 1]:
        head, row, column = i // (LENGTH * WIDTH), i // WIDTH % LENGTH, i % WIDTH
        scores = keys[head, : row + 1].double() @ queries[head, row].double()
        terms = (SCALE * scores).softmax(0) * values[head, : row + 1, column].double()
        got, want = float(out[i]), float(terms.sum())
        if not abs(got - want) <= BF16_ROUNDING * (float(terms.abs().sum()) + 2 * abs(want)):
            print(f"element {i} is {got}, expected {want}", file=sys.stderr)
            return False
    return True


def digest(out: torch.Tensor) -> list[float]:
    places = [word % 2**64 % len(out) for word in hashes(DIGEST_SAMPLES, 0, "cpu").tolist()]
    return [float(out.abs().mean(dtype=torch.float64)), *out[places].tolist()]


def measure(backend: SDPBackend, inputs: list[torch.Tensor]) -> dict[str, object]:
    queries, keys, values = inputs

    def attend() -> torch.Tensor:
        return scaled_dot_product_attention(queries, keys, values, is_causal=True, scale=SCALE)

    with sdpa_kernel(backend):
        median_us = time_on_device(attend)
        out = attend().flatten().cpu()
    ok = bool(out.isfinite().all()) and is_right([tensor.cpu() for tensor in inputs], out)
    return {
        "median_us": median_us,
        "bytes": 4 * out.nbytes,
        "flops": 2 * LENGTH * len(out),
        "ok": ok,
        "digest": digest(out) if ok else [],
    }


def main(names: list[str]) -> int:
    if not set(names) <= set(BACKENDS):
        print(f"the cases are: {' '.join(BACKENDS)}", file=sys.stderr)
        return 2
    if not torch.cuda.is_available():
        print("PyTorch finds no GPU", file=sys.stderr)
        return SKIPPED
    print(f"PyTorch {torch.__version__}", file=sys.stderr)
    inputs = [signed_bf16(seed, "cuda") for seed in (1, 2, 3)]
    all_ok = True
    for name in names or BACKENDS:
        try:
            line = measure(BACKENDS[name], inputs)
        except RuntimeError as error:
            # Not every build has every back end. This one then has no line.
            print(f"{name}: {error}", file=sys.stderr)
            line = {}
        if line:
            print(json.dumps({"case": name, **line}), flush=True)
        all_ok &= bool(line.get("ok"))
    return 0 if all_ok else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
