"""The calls whose results the CPU reference is tested against. scripts/make_fixtures runs this."""

from collections.abc import Callable, Iterator
from math import inf, nan
from typing import Any

import torch
from torch import Tensor


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    large = [[1e4, 1e4 - 1, -1e4], [-1e4, -1e4 - 2, -1e4]]
    masked = [[-inf, 0.5, 1], [2, -inf, -inf], [-inf, -inf, -inf]]
    special = [[0, nan, 1], [0, inf, 1], [-inf, nan, -inf]]
    for x in [noise(3, 10), noise(2, 1), *map(torch.tensor, [large, masked, special])]:
        y, dy = torch.softmax(x.requires_grad_(), -1), noise(*x.shape)
        y.backward(dy)
        yield {"function": "softmax", "x": x, "y": y, "dy": dy, "dx": x.grad}
