"""The calls of PyTorch that the CPU references are tested against. `scripts/make_fixtures conv_layers` runs them."""

from collections.abc import Callable, Iterator
from math import inf, nan
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Noise = Callable[..., Tensor]
Pair = tuple[int, int]


def convolution(noise: Noise, x: Tensor, window: Pair, stride: Pair, padding: Pair) -> dict[str, Any]:
    w, bias = noise(3, x.shape[1], *window).requires_grad_(), noise(3)
    y = functional.conv2d(x.requires_grad_(), w, bias, stride, padding)
    dy = noise(*y.shape)
    dx, dw = torch.autograd.grad(y, (x, w), dy)
    return dict(function="conv2d", x=x, w=w, bias=bias, stride=stride, padding=padding, y=y, dy=dy, dx=dx, dw=dw)


def pools(noise: Noise, x: Tensor, window: Pair, stride: Pair, padding: Pair, ceil: bool) -> Iterator[dict[str, Any]]:
    def case(function: str, y: Tensor) -> dict[str, Any]:
        dy = noise(*y.shape)
        (dx,) = torch.autograd.grad(y, x, dy)
        settings = dict(window=window, stride=stride, padding=padding, ceil_mode=ceil)
        return dict(function=function, x=x, **settings, y=y, dy=dy, dx=dx)

    y, indices = functional.max_pool2d(x.requires_grad_(), window, stride, padding, 1, ceil, return_indices=True)
    yield case("max_pool2d", y) | dict(indices=indices)
    if x.isfinite().all():
        for counts in (True, False):
            y = functional.avg_pool2d(x, window, stride, padding, ceil, counts)
            yield case("avg_pool2d", y) | dict(count_include_pad=counts)


def cases(noise: Noise) -> Iterator[dict[str, Any]]:
    yield convolution(noise, noise(2, 2, 3, 4), (3, 3), (1, 1), (1, 1))
    yield convolution(noise, noise(2, 2, 5, 6), (2, 3), (2, 4), (2, 0))
    spoiled = noise(1, 2, 4, 4)
    spoiled[0, 0, 0, 0], spoiled[0, 1, 3, 3] = nan, inf
    yield convolution(noise, spoiled, (3, 3), (1, 1), (1, 1))

    yield from pools(noise, noise(2, 1, 5, 4), (2, 2), (2, 2), (0, 0), False)
    yield from pools(noise, noise(1, 2, 4, 5), (3, 3), (2, 1), (1, 1), False)
    # Down, the last window hangs over the padding. Across, one more would start in it, and is dropped.
    yield from pools(noise, noise(1, 1, 6, 5), (3, 2), (2, 3), (1, 1), True)
    yield from pools(noise, noise(1, 1, 2, 2), (3, 3), (2, 2), (0, 0), True)
    hard = [[-inf, -inf, 2, 2, nan, 1, -0.0], [-inf, -inf, 2, 2, nan, inf, 0.0], [1, 1, 1, 1, 0, -1, -1]]
    yield from pools(noise, torch.tensor([[hard]]), (3, 3), (2, 2), (1, 1), False)
