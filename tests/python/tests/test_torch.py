"""PyTorch's own hazards, and the example's operator."""

import probes
import pytest


@pytest.fixture
def ops(torch):
    from sikl_kernels import torch_ops

    return torch_ops


def inputs(torch, device, shape, dtype):
    torch.manual_seed(0)
    options = {"device": device, "dtype": dtype, "requires_grad": True}
    return torch.randn(shape, **options), torch.randn(shape[-1], **options)


def with_gradients(torch, function, x, weight):
    y = function(x, weight)
    dy = torch.arange(y.numel(), device=y.device).view(y.shape) % 7 / 4 - 0.75
    return y, *torch.autograd.grad(y, [x, weight], dy.to(y.dtype))


def reference(torch):
    return lambda x, weight: torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6)


def test_a_gradient_is_not_lost_silently(torch):
    x, y = torch.ones(2, requires_grad=True), torch.zeros(2)
    with pytest.raises(ValueError, match="argument 'x': it requires a gradient"):
        probes.axpy(1, x, y)
    with torch.no_grad():
        probes.axpy(1, x, y)
    product = (x * y).sum()
    probes.axpy(1, x.detach(), y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_tensors_whose_memory_is_not_their_values_are_refused(torch):
    lazy, y = torch.tensor([1 + 2j]).conj(), torch.zeros(1)
    whole = torch.ones(4)
    freed, meta = whole[3:], torch.ones(1, device="meta")
    whole.untyped_storage().resize_(0)
    for x in [lazy, lazy.imag, freed, meta, torch.ones(1).to_sparse()]:
        with pytest.raises(Exception, match="argument 'x'"):
            probes.duplicate(x, y)


def test_inference_mode(torch, torch_device):
    with torch.inference_mode():
        y = torch.ones(2, device=torch_device)
        probes.axpy(2, y.clone(), y)
    assert y.tolist() == [3, 3]


@pytest.mark.parametrize("shape", [(5,), (3, 1), (0, 8), (2, 3, 1001), (1500, 264), (9, 16384)])
@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [("float16", 2e-3), ("bfloat16", 2e-2), ("float32", 1e-4), ("float64", 1e-10)],
)
def test_rms_norm_and_its_gradient(torch, torch_device, ops, shape, dtype, tolerance):
    x, weight = inputs(torch, torch_device, shape, getattr(torch, dtype))
    found = with_gradients(torch, ops.rms_norm, x, weight)
    exact = with_gradients(torch, reference(torch), x.double(), weight.double())
    for ours, theirs in zip(found, exact, strict=True):
        torch.testing.assert_close(ours.double(), theirs, rtol=tolerance, atol=tolerance)


def test_opcheck(torch, torch_device, ops):
    x, weight = inputs(torch, torch_device, (6, 16), torch.float32)
    for rows in [x, x.detach().t().contiguous().t()]:
        results = torch.library.opcheck(ops.forward, (rows, weight, 1e-6))
        assert set(results.values()) == {"SUCCESS"}
    torch.library.opcheck(ops.backward, (x.detach(), x.detach(), weight.detach(), 1e-6))
    assert torch.autograd.gradcheck(ops.rms_norm, (x.double(), weight.double()))


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compile(gpu_torch, ops, mode):
    torch = gpu_torch

    def layer(norm):
        return lambda x, weight: norm(x.sin(), weight) * 2

    compiled = torch.compile(layer(ops.rms_norm), fullgraph=True, mode=mode)
    x, weight = inputs(torch, "cuda", (64, 512), torch.float32)
    for step in range(5):
        torch.compiler.cudagraph_mark_step_begin()
        found = with_gradients(torch, compiled, x + step, weight)
        expected = with_gradients(torch, layer(reference(torch)), x + step, weight)
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
        del found


def test_forward_and_backward_in_one_graph(gpu_torch, ops):
    torch = gpu_torch
    x, weight = inputs(torch, "cuda", (700, 512), torch.float32)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = with_gradients(torch, ops.rms_norm, x, weight)
    for _ in range(3):
        with torch.no_grad():
            x.normal_()
        graph.replay()
        expected = with_gradients(torch, reference(torch), x.clone(), weight.clone())
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
