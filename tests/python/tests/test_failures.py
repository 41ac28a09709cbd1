"""Panics and errors, and a process with threads and children."""

import multiprocessing
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import probes
import pytest
from support import check_python, run_python


def place_of(comment):
    lines = (Path(__file__).parent / "../src/lib.rs").read_text().splitlines()
    return f"lib.rs:{next(k for k, line in enumerate(lines, 1) if comment in line)}"


def test_a_kernels_panic_is_raised_once_with_its_line(lib):
    x, y = lib.of([1, 2]), lib.of([0, 0])
    place = place_of("a kernel's panic")
    with pytest.raises(probes.KernelError, match=rf"{place} in work-item \[1\].* 5"):
        probes.gather(x, lib.of([0, 5], "i4"), y)
        probes.synchronize()
    probes.gather(x, lib.of([1, 0], "i4"), y)
    assert lib.list(y) == [2, 1]


@pytest.mark.on_preferred_device
def test_a_thread_learns_of_its_own_panic_although_another_saw_it_first():
    short, long = probes.counting(1), probes.counting(2)
    with pytest.raises(probes.KernelError):
        probes.axpy(1, short, long)
        with ThreadPoolExecutor() as pool:
            assert isinstance(pool.submit(probes.synchronize).exception(), probes.KernelError)
        probes.synchronize()


@pytest.mark.parametrize("add", [probes.add_elsewhere, probes.add_apart])
def test_a_panic_on_another_queue_of_the_function_is_raised(lib, add):
    with pytest.raises(probes.KernelError, match="the len is 1"):
        add(lib.of([1]), lib.of([1, 2]))
        probes.synchronize()


def test_the_next_call_raises_a_panic_and_does_not_run(cupy):
    x, y = cupy.ones(2, "f4"), cupy.zeros(2, "f4")
    probes.gather(x, cupy.array([7, 7], "i4"), y)
    cupy.cuda.Device().synchronize()
    with pytest.raises(probes.KernelError, match=r"axpy\(\): not run, because an earlier call"):
        probes.axpy(1, x, y)
    assert y.tolist() == [0, 0]


def test_a_panic_outlives_its_stream_and_its_queue(cupy):
    x, y = cupy.ones(2, "f4"), cupy.zeros(2, "f4")
    with pytest.raises(probes.KernelError, match="panicked"):
        with cupy.cuda.Stream():
            probes.gather(x, cupy.array([7, 7], "i4"), y)
        for _ in range(200):
            with cupy.cuda.Stream():
                probes.axpy(1, x, y)


@pytest.mark.on_preferred_device
def test_a_panic_in_the_last_call_is_printed_at_exit():
    program = "import probes; probes.axpy(1, probes.counting(1), probes.counting(2))"
    assert "kernel panicked at" in run_python(program).stderr


@pytest.mark.on_preferred_device
def test_a_panic_on_the_preferred_device():
    short, long = probes.counting(1), probes.counting(2)
    with pytest.raises(probes.KernelError, match=r"in work-item \[1\]"):
        probes.axpy(1, short, long)
        probes.listed(long)
        probes.synchronize()
    assert probes.listed(probes.one_more(short)) == [1]


def test_the_functions_own_failures():
    place = place_of("the host's panic")
    with pytest.raises(probes.KernelError, match=f"{place}: as asked") as caught:
        probes.fail("panic")
    assert pickle.loads(pickle.dumps(caught.value)).args == caught.value.args
    with pytest.raises(MemoryError, match="making room: cannot allocate"):
        probes.fail("memory")
    with pytest.raises(RuntimeError, match="the step: the cause"):
        probes.fail("otherwise")


def test_the_checking_device_serves_arrays_on_the_host():
    program = """
        import numpy, probes
        try:
            probes.race(numpy.ones(1, "f4"))
        except probes.KernelError as error:
            print(error)
    """
    assert "race" in check_python(program, SIKL_DEVICE="check").stdout.removeprefix("race()")


def test_other_threads_run_while_a_call_waits(lib, tmp_path):
    y, signal = lib.of([0]), tmp_path / "signal"
    with ThreadPoolExecutor() as pool:
        call = pool.submit(probes.wait_for_file, y, str(signal))
        while not signal.with_suffix(".started").exists() and not call.done():
            time.sleep(0.001)
        signal.touch()
        call.result()
    assert lib.list(y) == [1]


def test_many_threads_call_at_once(lib):
    x = lib.of(np.ones(5000))

    def count(_):
        y = lib.of(np.zeros(5000))
        for _ in range(200):
            probes.axpy(1, x, y)
        return set(lib.list(y))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(8))) == [{200}] * 8


def doubled_sum(count):
    y = np.ones(count, np.float32)
    probes.axpy(1, y.copy(), y)
    return y.sum()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_threads_of_its_own():
    assert doubled_sum(100_000) == 200_000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(doubled_sum, (100_000,)).get(60) == 200_000
