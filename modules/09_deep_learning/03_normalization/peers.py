"""What the lesson is timed beside in PyTorch. Without dynamic=False, a second shape would get a slower kernel."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Callable[[], Tensor]:
    compiled = torch.compile(
        lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias), dynamic=False
    )
    return lambda: compiled(x, weight, bias)


def rms_norm(x: Tensor, weight: Tensor) -> Callable[[], Tensor]:
    compiled = torch.compile(lambda x, weight: functional.rms_norm(x, weight.shape, weight), dynamic=False)
    return lambda: compiled(x, weight)


def batch_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Callable[[], Tensor]:
    mean, variance = torch.zeros_like(weight), torch.ones_like(weight)
    return lambda: functional.batch_norm(x, mean, variance, weight, bias, training=True)
