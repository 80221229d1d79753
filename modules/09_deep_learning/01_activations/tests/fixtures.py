"""What PyTorch makes of each activation and of a bias, for `scripts/make_fixtures activations`."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf, nan
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": functional.relu,
    # The default slope, as a kernel has it: rounded to a float.
    "leaky_relu": partial(functional.leaky_relu, negative_slope=torch.tensor(0.01, dtype=torch.float32).item()),
    "steep_leaky_relu": partial(functional.leaky_relu, negative_slope=0.25),
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "swish": functional.silu,
    "softplus": functional.softplus,
    "sharp_softplus": partial(functional.softplus, beta=2, threshold=3),
}
HARD = [0.0, -0.0, 1.5, 20.0, 20.5, -20.0, 1e4, -1e4, inf, -inf, nan]


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    for name, function in FUNCTIONS.items():
        x = torch.cat([3 * noise(12), torch.tensor(HARD)]).requires_grad_()
        y, dy = function(x), noise(len(x))
        y.backward(dy)
        yield {"function": name, "x": x, "dy": dy, "y": y, "dx": x.grad}

    for shape in [(4, 3, 1), (2, 3, 5)]:
        x, dy, bias = noise(*shape), noise(*shape), noise(3).requires_grad_()
        y = x + bias[:, None]
        y.backward(dy)
        yield {"function": "bias", "x": x, "bias": bias, "dy": dy, "y": y, "dbias": bias.grad}
