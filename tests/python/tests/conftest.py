"""The libraries that the tests run with.

A test that needs a missing library or GPU is skipped, and fails under SIKL_REQUIRE_GPU=1.
"""

import importlib
import os

import numpy as np
import pytest

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_configure(config):
    config.addinivalue_line("markers", "on_preferred_device: uses a GPU with no other library")


def lacking(what):
    if os.environ.get("SIKL_REQUIRE_GPU") == "1":
        pytest.fail(f"SIKL_REQUIRE_GPU=1, but there is no {what}")
    pytest.skip(f"no {what}")


def load(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        lacking(name)


@pytest.fixture(scope="session")
def torch():
    return load("torch")


@pytest.fixture(scope="session")
def gpu_torch(torch):
    return torch if torch.cuda.is_available() else lacking("GPU for PyTorch")


@pytest.fixture(scope="session")
def cupy():
    cupy = load("cupy")
    return cupy if cupy.cuda.is_available() else lacking("GPU for CuPy")


@pytest.fixture(scope="session")
def jax():
    return load("jax")


@pytest.fixture(scope="session")
def gpu_jax(jax):
    return jax if jax.default_backend() == "gpu" else lacking("GPU for JAX")


@pytest.fixture(params=["cpu", "cuda"])
def torch_device(request, torch):
    if request.param == "cuda":
        request.getfixturevalue("gpu_torch")
    return request.param


class Library:
    """Makes a library's arrays from NumPy's, and reads them back."""

    def __init__(self, array, read, from_dlpack):
        self.array, self.read, self.from_dlpack = array, read, from_dlpack

    def of(self, values, dtype=np.float32):
        return self.array(np.array(values, dtype))

    def list(self, array):
        return self.read(array).tolist()


@pytest.fixture(params=["numpy", "cupy", "torch on cpu", "torch on cuda"])
def lib(request):
    if request.param == "numpy":
        return Library(np.array, np.asarray, np.from_dlpack)
    if request.param == "cupy":
        cupy = request.getfixturevalue("cupy")
        return Library(cupy.array, cupy.asnumpy, cupy.from_dlpack)
    device = request.param.split()[-1]
    torch = request.getfixturevalue("gpu_torch" if device == "cuda" else "torch")
    return Library(
        lambda it: torch.tensor(it, device=device), lambda it: it.cpu().numpy(), torch.from_dlpack
    )


@pytest.fixture(autouse=True)
def no_error_is_left():
    yield
    importlib.import_module("probes").synchronize()
    importlib.import_module("sikl_kernels").synchronize()
