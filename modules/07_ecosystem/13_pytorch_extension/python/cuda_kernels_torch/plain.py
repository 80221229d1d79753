"""Softmax and the matrix product, whose gradients need nothing that the forward pass did not have."""
# mypy: disable-error-code="untyped-decorator"

from typing import Any

import torch
from torch import Tensor

from .launch import launch


def shaped_as(x: Tensor, *_: Tensor) -> Tensor:
    return x.new_empty(x.shape)


@torch.library.custom_op("cuda_kernels::softmax", mutates_args=())
def softmax(x: Tensor) -> Tensor:
    """Along the last dimension."""
    launch("softmax", x, y := shaped_as(x))
    return y


@torch.library.custom_op("cuda_kernels::softmax_backward", mutates_args=())
def softmax_backward(y: Tensor, dy: Tensor) -> Tensor:
    launch("softmax_backward", y, dy, dx := shaped_as(y))
    return dx


def save_output(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
    ctx.save_for_backward(output)


softmax.register_fake(shaped_as)
softmax_backward.register_fake(shaped_as)
softmax.register_autograd(lambda ctx, dy: softmax_backward(*ctx.saved_tensors, dy), setup_context=save_output)


def product_of(a: Tensor, b: Tensor) -> Tensor:
    if a.dim() != 2 or b.dim() != 2:
        raise ValueError(f"matmul takes two matrices, and these have {a.dim()} and {b.dim()} dimensions")
    return a.new_empty(a.shape[0], b.shape[1])


@torch.library.custom_op("cuda_kernels::matmul", mutates_args=())
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. A transpose is only a view, and costs nothing."""
    launch("matmul", a, b, c := product_of(a, b))
    return c


def save_inputs(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def matmul_gradients(ctx: Any, dc: Tensor) -> tuple[Tensor | None, Tensor | None]:
    (a, b), (wants_a, wants_b) = ctx.saved_tensors, ctx.needs_input_grad
    return matmul(dc, b.T) if wants_a else None, matmul(a.T, dc) if wants_b else None


matmul.register_fake(product_of)
matmul.register_autograd(matmul_gradients, setup_context=save_inputs)
