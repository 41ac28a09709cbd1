"""The example package, as its wheel installs it."""

from pathlib import Path

import numpy as np
import pytest
import sikl_kernels as kernels


def problem(len, dtype):
    """A source, and the exact solution on that grid."""
    h = 1 / (len - 1)
    wave = np.sin(np.pi * np.linspace(0, 1, len))
    exact = np.outer(wave, wave)
    return (8 * np.sin(np.pi * h / 2) ** 2 / h**2 * exact).astype(dtype), exact, h


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_step_and_the_residual_are_the_librarys(lib, dtype):
    random, h = np.random.default_rng(1), 0.5
    u, f = (lib.of(random.random((41, 70)), dtype).T for _ in range(2))
    out = lib.of(np.zeros((70, 41)), dtype)
    kernels.jacobi_step(u, f, h, out)
    around, inside = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:], np.s_[1:-1, 1:-1]
    residual = lib.from_dlpack(kernels.residual(u, f, h))
    for found, expected in [
        (out, (around + h * h * f[inside]) / 4),
        (residual, f[inside] + (around - 4 * u[inside]) / h**2),
    ]:
        np.testing.assert_allclose(lib.read(found), np.pad(lib.read(expected), 1), atol=1e-5)


def test_the_solver_converges(lib):
    f, exact, h = problem(33, "f8")
    u = lib.array(np.zeros_like(f))
    assert kernels.solve(u, lib.array(f), h, 1e-8, max_steps=7)[0] == 7
    assert 0 < lib.read(u).max() < 0.1
    steps, residual = kernels.solve(u, lib.array(f), h, 1e-8)
    assert steps > 1000 and residual <= 1e-8
    np.testing.assert_allclose(lib.read(u), exact, atol=1e-8)


def test_the_solver_refuses_bad_input(lib):
    u = lib.of(np.zeros((4, 4)))
    with pytest.raises(ValueError, match=r"'f' has the shape \[4, 3\]"):
        kernels.solve(u, lib.of(np.zeros((4, 3))), 1, 0)
    with pytest.raises(ValueError, match="not finite"):
        kernels.solve(u, lib.of(np.full((4, 4), np.nan)), 1, 0)


def test_rms_norm_in_half_precision(lib):
    x, weight = np.random.default_rng(2).normal(size=(2, 5, 24)).astype("f2")
    y = lib.array(np.zeros_like(x))
    kernels.rms_norm_forward(lib.array(x), lib.array(weight[0]), 1e-6, y)
    expected = x / np.sqrt(np.mean(x.astype("f8") ** 2, 1, keepdims=True) + 1e-6) * weight[0]
    np.testing.assert_allclose(lib.read(y), expected, rtol=1e-3)


def test_the_stubs_are_up_to_date():
    stubs = Path(kernels.__file__).with_name("_kernels.pyi")
    assert stubs.read_text() == kernels._kernels.type_stubs()
