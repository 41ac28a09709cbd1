"""Order with each library's own work, and with its pool of memory."""

import probes
import pytest
from support import check_python

# About 10 ms, so that anything out of order comes first.
ROUNDS = 2_000_000
LEN = 1024


def test_torch_on_a_stream_of_its_own(gpu_torch):
    torch = gpu_torch
    with torch.cuda.stream(torch.cuda.Stream()):
        y = torch.zeros(LEN, device="cuda")
        for value in range(1, 11):
            torch.cuda._sleep(10_000_000)
            x = torch.full((LEN,), float(value), device="cuda")
            probes.copy_slowly(x, y, ROUNDS)
            assert value == 1 or not torch.cuda.current_stream().query()
            # The pool gives the same memory to the next tensor.
            del x
            torch.full((LEN,), -1.0, device="cuda")
            assert (y + 1).unique().tolist() == [value + 1]


@pytest.mark.parametrize("kind", ["non-blocking", "per-thread", "default"])
def test_cupy_on_each_kind_of_stream(cupy, kind):
    Stream = cupy.cuda.Stream  # noqa: N806
    stream = {"per-thread": Stream.ptds, "default": Stream.null}.get(kind)
    with stream or Stream(non_blocking=True):
        y, big = cupy.zeros(LEN, "f4"), cupy.ones(1 << 27, "f4")
        for value in range(1, 6):
            x = cupy.full(LEN, value, "f4") * cupy.sin(big).max().round()
            probes.copy_slowly(x, y, ROUNDS)
            del x
            cupy.full(LEN, -1, "f4")
            assert set((y + 1).tolist()) == {value + 1}


def test_two_libraries_on_two_streams(gpu_torch, cupy):
    torch = gpu_torch
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        for value in range(1, 6):
            x, y = torch.full((LEN,), float(value), device="cuda"), cupy.zeros(LEN, "f4")
            probes.copy_slowly(x, y, ROUNDS)
            assert set((y + 1).tolist()) == {value + 1}
            torch.cuda._sleep(10_000_000)
            x += 1
            probes.copy(x, y)
            source = cupy.empty_like(y)
            probes.copy_slowly(y, source, ROUNDS)
            probes.axpy(1, source, x)
            assert x.unique().tolist() == [2 * value + 2]


def test_jax_keeps_an_argument_until_the_kernel_has_read_it(gpu_jax, cupy):
    jnp, y = gpu_jax.numpy, cupy.zeros(LEN, "f4")
    for value in range(1, 11):
        probes.copy_slowly(jnp.full(LEN, float(value)), y, ROUNDS)
        jnp.full(LEN, -1.0).block_until_ready()
        assert set(y.tolist()) == {value}


def test_jax_takes_many_results(gpu_jax):
    x = gpu_jax.numpy.zeros(LEN)
    for _ in range(600):
        x = gpu_jax.numpy.from_dlpack(probes.one_more(x)) + 1
    assert set(x.tolist()) == {1200}


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_a_result_keeps_its_memory_while_its_consumer_is_behind(gpu_torch, is_elsewhere):
    torch = gpu_torch
    x, consumer = torch.zeros(LEN, device="cuda"), torch.cuda.Stream()
    doubles = []
    for _ in range(20):
        torch.cuda._sleep(2_000_000)
        result = probes.one_more(x)
        x += 1
        with torch.cuda.stream(consumer if is_elsewhere else None):
            taken = torch.from_dlpack(result)
            torch.cuda._sleep(10_000_000)
            doubles.append(2 * taken)
        del result, taken
    torch.cuda.synchronize()
    assert [it.unique().tolist() for it in doubles] == [[2 * k] for k in range(1, 21)]


def test_dropped_results_are_reused(gpu_torch):
    torch = gpu_torch
    x = torch.zeros(1 << 26, device="cuda")
    free, _ = torch.cuda.mem_get_info()
    for _ in range(100):
        x = torch.from_dlpack(probes.one_more(x))
    assert x[-1] == 100
    assert free - torch.cuda.mem_get_info()[0] < 8 * x.nbytes


def test_another_queue_of_the_function_keeps_the_order(gpu_torch):
    torch = gpu_torch
    with torch.cuda.stream(torch.cuda.Stream()):
        y = torch.zeros(LEN, device="cuda")
        for _ in range(5):
            torch.cuda._sleep(10_000_000)
            y *= 2
            probes.add_elsewhere(torch.ones_like(y), y)
        assert y.unique().tolist() == [31]


def test_a_library_with_no_known_stream_finds_its_output_written(cupy):
    class Unknown:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    with cupy.cuda.Stream(non_blocking=True):
        x, y = cupy.ones(LEN, "f4"), cupy.zeros(LEN, "f4")
        probes.copy_slowly(Unknown(x), Unknown(y), ROUNDS)
        assert set(y.tolist()) == {1}


@pytest.mark.usefixtures("gpu_torch")
def test_torch_without_dlpacks_c_functions():
    check_python(f"""
        import probes, torch
        for base in torch.Tensor.__mro__:
            if "__dlpack_c_exchange_api__" in vars(base):
                del base.__dlpack_c_exchange_api__
        for device in ["cpu", "cuda"]:
            with torch.cuda.stream(torch.cuda.Stream()), torch.no_grad():
                x = torch.ones(8, device=device, requires_grad=True)
                y = torch.zeros(8, device=device)
                probes.copy_slowly(x, y, {ROUNDS})
                assert (y + 1).unique().tolist() == [2]
    """)
