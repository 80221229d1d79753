"""cuDNN through PyTorch, which reaches the kernels of its graph API. For some passes those beat the ones cudarc can."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional, grad

Sizes = list[int]

# Time every kernel that cuDNN offers, and keep FP32 as it is.
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.benchmark_limit = 0
torch.backends.cudnn.allow_tf32 = False


def weight_gradient(x: Tensor, dy: Tensor, dw: Sizes, stride: Sizes, padding: Sizes) -> Callable[[], Tensor]:
    return lambda: grad.conv2d_weight(x, dw, dy, stride, padding)


def channels_last(x: Tensor, w: Tensor, stride: Sizes, padding: Sizes) -> Callable[[], Tensor]:
    # PyTorch always lists the channels second. Permuting moves no data.
    x, w = x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2)
    return lambda: functional.conv2d(x, w, None, stride, padding).permute(0, 2, 3, 1)
