"""What a function takes, and what it refuses before anything runs."""

import inspect

import numpy as np
import probes
import pytest


@pytest.fixture(params=["copy", "copy_in_place"])
def copy(request):
    return getattr(probes, request.param)


def test_a_call_writes_the_callers_array(lib):
    x, y = lib.of([1, 2, 3]), lib.of([10, 20, 30])
    assert probes.axpy(2, y=y, x=x) is None
    assert lib.list(y) == [12, 24, 36]


def test_empty_arrays(lib):
    probes.axpy(2.0, lib.of([]), lib.of([]))
    probes.copy(lib.of(np.ones((3, 0))), lib.of(np.ones((3, 0))))
    assert lib.list(lib.from_dlpack(probes.one_more(lib.of([])))) == []


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "complex64", "complex128"]
)
def test_a_generic_function_serves_its_list(lib, dtype):
    x, y = lib.of([1, 0, 3], dtype), lib.of([0, 1, 0], dtype)
    probes.duplicate(x, y)
    assert lib.list(y) == lib.list(x)


@pytest.mark.parametrize("seed", range(20))
def test_views_with_any_strides(lib, copy, seed):
    random = np.random.default_rng(seed)
    rank = random.integers(1, 4)
    lens = random.integers(1, 40, rank)
    is_torch = hasattr(lib.of([]), "is_cuda")

    def random_view():
        steps = random.choice([1, 2, 3] if is_torch else [1, 2, 3, -1, -2], rank).tolist()
        order, starts = random.permutation(rank), random.integers(0, 3, rank).tolist()
        whole, axes = random.random((starts + lens * np.abs(steps))[order], "f4"), order.argsort()

        def view(array):
            array = getattr(array, "permute", array.transpose)(axes.tolist())
            array = array[tuple(slice(start, None) for start in starts)]
            return array[tuple(slice(None, None, step) for step in steps)]

        return whole, view

    (x, view_x), (y, view_y) = random_view(), random_view()
    written = lib.array(y)
    copy(view_x(lib.array(x)), view_y(written))
    view_y(y)[...] = view_x(x)
    np.testing.assert_array_equal(lib.read(written), y)


def test_a_broadcast_can_be_read_but_not_written(copy):
    row, y = np.broadcast_to(np.float32([1, 2]), (3, 2)), np.zeros((3, 2), np.float32)
    copy(row, y)
    assert y.tolist() == [[1, 2]] * 3
    repeated = np.lib.stride_tricks.as_strided(np.float32([1, 2]), (3, 2), (0, 4))
    with pytest.raises(ValueError, match="'y' is written, but its elements overlap each other"):
        copy(y, repeated)


def test_an_output_may_interleave_with_another_argument_but_not_overlap_it(lib, copy):
    x = lib.of([1, 2, 3, 4])
    copy(x[0::2], x[1::2])
    for source, target in [(x, x), (x[:2], x[1:3]), (x[1::2], x[2:])]:
        with pytest.raises(ValueError, match="argument 'y' is written, but it overlaps 'x'"):
            copy(source, target)
    assert lib.list(x) == [1, 1, 3, 3]


def test_a_wrong_dtype_or_rank_names_the_argument(lib):
    good = lib.of([1])
    with pytest.raises(TypeError, match=r"^axpy\(\): argument 'x' has dtype float64, but .*32$"):
        probes.axpy(1, lib.of([1], "f8"), good)
    with pytest.raises(TypeError, match=r"'y' has dtype int8, .* float32, to go with 'x'"):
        probes.duplicate(good, lib.of([1], "i1"))
    with pytest.raises(TypeError, match="'x' has dtype int16, but it must have bool or int8 or"):
        probes.duplicate(lib.of([1], "i2"), good)
    for rank in [0, 4, 8]:
        with pytest.raises(ValueError, match=f"'x' has {rank} dimensions, .* 1 or 2 or 6$"):
            probes.shape(lib.of(np.ones([1] * rank)))
    assert probes.shape(lib.of(np.ones((1, 2, 3, 1, 2, 3)))) == [1, 2, 3, 1, 2, 3]


def test_other_wrong_arguments_are_named():
    good, frozen = np.ones(2, np.float32), np.ones(2, np.float32)
    frozen.flags.writeable = False
    odd = np.zeros(9, np.uint8)[1:].view(np.float32)
    for arguments, kind, message in [
        ((1, good, frozen), ValueError, "'y' is written, but the array is read-only"),
        ((1, [1.0, 2.0], good), TypeError, "'x': `list` is not an array"),
        ((1, None, good), TypeError, "'x': `NoneType` is not an array"),
        (("1", frozen, good), TypeError, "argument 'a'"),
        ((1, odd, good), ValueError, "'x' is not aligned"),
        ((1, good.astype(">f4"), good), BufferError, "argument 'x'"),
        ((1, frozen), TypeError, "'y'"),
    ]:
        with pytest.raises(kind, match=message):
            probes.axpy(*arguments)
    assert good.tolist() == frozen.tolist() == [1, 1]


def test_arrays_on_two_devices_are_refused(cupy):
    with pytest.raises(ValueError, match="'y' is on cuda:0, but 'x' is on cpu"):
        probes.axpy(1, np.ones(2, np.float32), cupy.ones(2, "f4"))


def test_jax_arrays_are_read_and_never_written(jax):
    x = jax.numpy.arange(3.0)
    assert jax.numpy.from_dlpack(probes.one_more(x)).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="'y' is written, but the array is read-only"):
        probes.axpy(1, x + 1, x)


def test_a_library_that_is_older_than_versioned_capsules():
    class Old:
        def __init__(self, array):
            self.array = array

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

        def __dlpack__(self, stream=None):
            return self.array.__dlpack__()

    y = np.float32([1, 2])
    probes.axpy(3, Old(np.float32([1, 1])), Old(y))
    assert y.tolist() == [4, 5]


def test_plain_values_and_optional_parameters():
    assert probes.echo(True, "é", (1, 2)) == (True, "é", [1, 2], None, None)
    assert probes.echo(False, "", [3, 4], 0.1, np.ones(5, "f4"))[3:] == (float(np.float16(0.1)), 5)
    with pytest.raises(ValueError, match="'pair': it has 3 values, but it must have 2"):
        probes.echo(True, "", [1, 2, 3])
    with pytest.raises(OverflowError, match="'pair'"):
        probes.echo(True, "", [1, 256])


def test_pythons_keywords_get_an_underscore():
    assert probes.pass_(in_=1, lambda_=3) == 2


def test_signatures_docstrings_and_stubs():
    assert str(inspect.signature(probes.echo)) == "(flag, text, pair, type=None, x=None)"
    assert probes.echo.__doc__ == 'Has "quotes" and a \\ in its text.\n\nAnd a second paragraph.'
    stubs = {}
    exec(probes.type_stubs(), stubs)
    assert inspect.getdoc(stubs["echo"]) == probes.echo.__doc__
    assert stubs["echo"].__annotations__["type"] == float | None
    assert stubs["echo"].__defaults__ == (None, None)
