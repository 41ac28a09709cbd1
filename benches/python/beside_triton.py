"""Times the example package's calls and kernels beside Triton's, and checks that both agree."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import cupy
import numpy
import probes
import sikl_kernels
import torch
import triton_kernels

Call = Callable[[], object]

# Few enough that no queue fills and holds the host back.
CALLS_IN_A_BATCH = 200
BATCHES = 51
WARM_UP_SECONDS = 2


def warm_up(call: Call) -> None:
    """Both sides compile and tune in their first calls."""
    call()
    end = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < end:
        for _ in range(10):
            call()
        torch.cuda.synchronize()


def host_microseconds(call: Call) -> float:
    warm_up(call)
    times = []
    for _ in range(BATCHES):
        start = time.perf_counter()
        for _ in range(CALLS_IN_A_BATCH):
            call()
        times.append((time.perf_counter() - start) / CALLS_IN_A_BATCH)
        torch.cuda.synchronize()
    return 1e6 * statistics.median(times)


def device_microseconds(call: Call) -> float:
    warm_up(call)
    times, calls = [], 20
    for _ in range(BATCHES):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # This keeps the GPU busy until the first timed call arrives.
        call()
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / calls)
    return float(1e3 * statistics.median(times))


def time_calls() -> None:
    print("| A call of `axpy` on 1,024 elements | Host, µs |\n|---|--:|")
    on_gpu = partial(torch.zeros, device="cuda")
    for name, function, zeros in [
        ("Sikl, PyTorch's tensors", sikl_kernels.axpy, on_gpu),
        ("Sikl, CuPy's arrays", sikl_kernels.axpy, partial(cupy.zeros, dtype="f4")),
        ("Sikl, NumPy's arrays", sikl_kernels.axpy, partial(numpy.zeros, dtype="f4")),
        ("Triton", triton_kernels.axpy, on_gpu),
        ("PyTorch's `add_`", lambda a, x, y: y.add_(x, alpha=a), on_gpu),
    ]:
        call = partial(function, 2.0, zeros(1024), zeros(1024))
        print(f"| {name} | {host_microseconds(call):.1f} |")


def compare(name: str, inputs: list[object], outputs: list[torch.Tensor]) -> None:
    """Both sides have a function of this name, which takes the inputs and then the outputs."""
    copies = [output.clone() for output in outputs]
    ours = partial(getattr(sikl_kernels, name), *inputs, *outputs)
    theirs = partial(getattr(triton_kernels, name), *inputs, *copies)
    ours()
    theirs()
    for found, expected in zip(outputs, copies, strict=True):
        tolerance = 4 * torch.finfo(found.dtype).eps
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)
    sikl, triton = device_microseconds(ours), device_microseconds(theirs)
    size = " x ".join(f"{extent:,}" for extent in outputs[0].shape)
    dtype = str(outputs[0].dtype).removeprefix("torch.")
    print(f"| `{name}`, {size} `{dtype}` | {sikl:.1f} | {triton:.1f} | {triton / sikl:.2f} |")


def time_kernels() -> None:
    print("\n| Kernel | Sikl, µs | Triton, µs | Ratio |\n|---|--:|--:|--:|")
    random = partial(torch.randn, device="cuda")
    compare("axpy", [2.0, random(1 << 26)], [random(1 << 26)])
    grid = (8192, 8192)
    compare("jacobi_step", [random(grid), random(grid), 0.5], [random(grid)])
    for shape in [(16384, 4096), (65536, 1024), (8192, 5120)]:
        x, dy = (random(shape, dtype=torch.bfloat16) for _ in range(2))
        weight = random(shape[1], dtype=torch.bfloat16)
        compare("rms_norm_forward", [x, weight, 1e-6], [torch.empty_like(x)])
        gradients = [torch.empty_like(x), torch.empty_like(weight)]
        compare("rms_norm_backward", [dy, x, weight, 1e-6], gradients)


def time_beside_rust() -> None:
    """Python comes first, so that it gains nothing from the tuning of Rust's launches."""
    length = 1 << 26
    x, y = torch.ones(length, device="cuda"), torch.zeros(length, device="cuda")
    python = device_microseconds(partial(probes.axpy, 2.0, x, y))
    rust = probes.time_axpy_from_rust(length, 2000)
    print(f"\n`axpy` takes {python:.1f} µs from Python, and {rust:.1f} µs from Rust")


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), end="\n\n")
    time_calls()
    time_kernels()
    time_beside_rust()
    sikl_kernels.synchronize()
