"""PyTorch's LSTM and its gradients, for `scripts/make_fixtures rnn`."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    for steps, batch, inputs, hidden in [(1, 1, 1, 1), (7, 3, 2, 5)]:
        lstm = torch.nn.LSTM(inputs, hidden)
        # PyTorch has two biases, which only ever appear as a sum.
        *weights, second_bias = lstm.parameters()
        second_bias.data.zero_()
        for weight in weights:
            weight.data = noise(*weight.shape) / 2
        x, state = noise(steps, batch, inputs).requires_grad_(), noise(2, batch, hidden).requires_grad_()
        (y, last), dy = lstm(x, (state[:1], state[1:])), noise(steps, batch, hidden)
        dx, dstate, *dweights = torch.autograd.grad(y, [x, state, *weights], dy)
        flat, dflat = (torch.cat([part.flatten() for part in parts]) for parts in (weights, dweights))
        given = {"function": "lstm", "weights": flat, "x": x, "state": state, "dy": dy}
        yield given | {"y": y, "last": torch.cat(last), "dweights": dflat, "dx": dx, "dstate": dstate}
