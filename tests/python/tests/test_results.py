"""Returned buffers, and functions that move their buffers about."""

import gc

import numpy as np
import probes
import pytest


def test_a_returned_buffer_is_taken_with_no_copy(lib):
    result = probes.one_more(lib.of([1, 2, 3]))
    assert (result.shape, len(result), result.dtype) == ((3,), 3, "float32")
    first, second = lib.from_dlpack(result), lib.from_dlpack(result)
    del result
    gc.collect()
    first[0] = 9
    assert lib.list(second) == [9, 3, 4]


@pytest.mark.on_preferred_device
def test_a_returned_buffer_is_an_argument_too():
    x, y = probes.counting(3), probes.counting(3)
    probes.axpy(2, x, y)
    assert probes.listed(probes.one_more(y)) == [1, 4, 7]


def test_numpy_converts_a_result_on_the_host():
    result = probes.one_more(np.float32([1, 2]))
    assert repr(result) == "Array(shape=(2,), dtype=float32, device=cpu)"
    assert np.shares_memory(np.asarray(result), np.from_dlpack(result))
    assert not np.shares_memory(np.array(result), np.from_dlpack(result))
    assert np.asarray(result, np.int64).tolist() == [2, 3]


@pytest.mark.on_preferred_device
def test_many_results_come_and_go():
    x = probes.counting(2)
    for _ in range(1500):
        x = probes.one_more(x)
    assert probes.listed(x) == [1500, 1501]


@pytest.mark.parametrize("steps", [1, 2, 3])
@pytest.mark.parametrize("stride", [1, 2])
def test_an_array_ends_as_the_buffer_that_was_swapped_into_its_place(lib, steps, stride):
    u = lib.of([0, 10, 20, 30])
    expected = np.float32([0, 10, 20, 30])
    expected[::stride] += steps
    before_last = lib.from_dlpack(probes.step(u[::stride], steps))
    assert lib.list(u) == expected.tolist()
    assert lib.list(before_last) == (expected[::stride] - 1).tolist()


def test_swaps_with_a_reversed_array():
    u = np.float32([0, 10, 20])
    assert np.asarray(probes.step(u[::-1], 1)).tolist() == [20, 10, 0]
    assert u.tolist() == [1, 11, 21]


def test_two_arguments_can_be_swapped(lib):
    a, b = lib.of([1, 2]), lib.of([3, 4])
    probes.exchange(a, b)
    assert (lib.list(a), lib.list(b)) == ([3, 4], [1, 2])
    with pytest.raises(ValueError, match=r"'a' was replaced by a buffer of the shape \[1\]"):
        probes.exchange(a, lib.of([5]))


def test_a_buffer_cannot_be_used_after_its_call():
    y = np.float32([1, 2])
    assert probes.steal(y) is None
    assert y.tolist() == [7, 7]
    with pytest.raises(ValueError, match="after the end of its scope"):
        probes.steal(y)


def test_temporaries_kept_buffers_and_other_queues(lib):
    y = lib.of([0, 0, 0])
    probes.add_total(lib.of([1, 2, 3]), y)
    probes.add_kept_table(y)
    probes.add_elsewhere(lib.of([1, 1, 1]), y)
    assert lib.list(y) == [8, 9, 8]


def test_a_result_that_rust_can_still_reach_is_a_copy(lib):
    first = lib.from_dlpack(probes.share(lib.of([0])))
    probes.share(lib.of([0]))
    assert lib.list(first) == [1]
