"""The calls whose results the CPU reference is tested against. scripts/make_fixtures runs this."""

from collections.abc import Callable, Iterator
from math import inf, nan
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Case = dict[str, Any]


def gradients(y: Tensor, dy: Tensor, **inputs: Tensor) -> Case:
    """Left out where y is not finite: which of them are then NaN differs among PyTorch's own kernels."""
    results = torch.autograd.grad(y, list(inputs.values()), dy)
    finite = {f"d{name}": result for name, result in zip(inputs, results, strict=True) if y.isfinite().all()}
    return {"y": y, "dy": dy, **inputs, **finite}


def over_rows(x: Tensor, noise: Callable[..., Tensor]) -> Iterator[Case]:
    """All dimensions but the first are normalized over."""
    row = x.shape[1:]
    x, weight, bias, dy = (
        x.requires_grad_(),
        noise(*row).requires_grad_(),
        noise(*row).requires_grad_(),
        noise(*x.shape),
    )
    common = {"groups": [1, len(x), row.numel()], "eps": 1e-5}
    y = functional.layer_norm(x, row, weight, bias)
    yield {"function": "layer_norm", **common, **gradients(y, dy, x=x, weight=weight, bias=bias)}
    y = functional.rms_norm(x, row, weight, 1e-5)
    yield {"function": "rms_norm", **common, **gradients(y, dy, x=x, weight=weight)}


def over_channels(x: Tensor, noise: Callable[..., Tensor]) -> Iterator[Case]:
    channels = x.shape[1]
    x, weight, bias = x.requires_grad_(), noise(channels).requires_grad_(), noise(channels).requires_grad_()
    running = torch.stack([noise(channels), noise(channels).abs()])
    common = {"groups": [len(x), channels, x.shape[2:].numel()], "eps": 1e-5, "running": running}
    for function, training in [("batch_norm", True), ("batch_norm_eval", False)]:
        mean, variance = running[0].clone(), running[1].clone()
        y = functional.batch_norm(x, mean, variance, weight, bias, training)
        results = gradients(y, noise(*x.shape), x=x, weight=weight, bias=bias)
        yield {"function": function, **common, **results, "running_after": torch.stack([mean, variance])}


def cases(noise: Callable[..., Tensor]) -> Iterator[Case]:
    special = torch.tensor([[0, nan, 1], [0, inf, 1], [3, 3, 3]])
    for x in [noise(3, 5), noise(2, 2, 3), noise(2, 1), 100 + noise(2, 5), special]:
        yield from over_rows(x, noise)
    for x in [noise(4, 3), noise(2, 3, 2, 2), 100 + noise(3, 2, 3)]:
        yield from over_channels(x, noise)
