"""The smallest operator, step 3 of 3: what it does, what it returns, and its gradient."""
# mypy: disable-error-code="untyped-decorator"

from typing import Any

import torch
from torch import Tensor

from .launch import launch


@torch.library.custom_op("cuda_kernels::cube", mutates_args=())
def cube(x: Tensor) -> Tensor:
    """x³, for float32."""
    y = x.new_empty(x.shape)
    launch("cube", x.contiguous().view(-1), y.view(-1))
    return y


# torch.compile traces with tensors that have a shape and no memory.
@cube.register_fake
def _(x: Tensor) -> Tensor:
    return x.new_empty(x.shape)


def save(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def backward(ctx: Any, dy: Tensor) -> Tensor:
    return 3 * ctx.saved_tensors[0] ** 2 * dy


cube.register_autograd(backward, setup_context=save)
