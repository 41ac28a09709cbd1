"""RMSNorm as a PyTorch operator, which autograd, `torch.compile` and CUDA graphs can use."""

import math
from typing import Any

import torch
from torch import Tensor

from ._kernels import rms_norm_backward, rms_norm_forward


def rms_norm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """Returns `x / sqrt(mean(x**2) + eps) * weight`, with the mean along the last axis."""
    return forward(x, weight, eps)


def as_rows(tensor: Tensor) -> Tensor:
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1])


def empty_result(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return x.new_empty(x.shape)


def empty_gradients(dy: Tensor, x: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), weight.new_empty(weight.shape)


# PyTorch allocates the results, so that they come from its pool.
@torch.library.custom_op("sikl_kernels::rms_norm", mutates_args=())
def forward(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    y = empty_result(x, weight, eps)
    rms_norm_forward(as_rows(x), weight, eps, as_rows(y))
    return y


@torch.library.custom_op("sikl_kernels::rms_norm_backward", mutates_args=())
def backward(dy: Tensor, x: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    dx, dweight = empty_gradients(dy, x, weight, eps)
    rms_norm_backward(as_rows(dy), as_rows(x), weight, eps, as_rows(dx), dweight)
    return dx, dweight


def save_inputs(ctx: Any, inputs: tuple[Tensor, Tensor, float], output: Tensor) -> None:
    x, weight, ctx.eps = inputs
    ctx.save_for_backward(x, weight)


def gradients(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, None]:
    x, weight = ctx.saved_tensors
    dx, dweight = backward(dy, x, weight, ctx.eps)
    return dx, dweight, None


forward.register_fake(empty_result)
backward.register_fake(empty_gradients)
forward.register_autograd(gradients, setup_context=save_inputs)
