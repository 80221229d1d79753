"""DQN's loss and its gradient by PyTorch, for `scripts/make_fixtures dqn`."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

ROWS, HIDDEN = 9, 5


def network(flat: Tensor, shapes: list[list[int]], seen: Tensor) -> Tensor:
    parts = flat.split([math.prod(shape) for shape in shapes])
    w1, b1, w2, b2, w3, b3 = (part.view(shape) for part, shape in zip(parts, shapes, strict=True))
    first = functional.conv2d(seen.view(-1, 3, 4, 4), w1, b1).flatten(1) if w1.dim() == 4 else seen @ w1 + b1
    return functional.silu(functional.silu(first) @ w2 + b2) @ w3 + b3


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    for name, observed, actions, first in [
        ("cartpole", 4, 2, [[4, HIDDEN], [HIDDEN], [HIDDEN, HIDDEN]]),
        ("breakout", 48, 3, [[16, 3, 3, 3], [16], [64, HIDDEN]]),
    ]:
        shapes = [*first, [HIDDEN], [HIDDEN, actions], [actions]]
        online, target = noise(2, sum(map(math.prod, shapes))) / 4
        (before, after), rewards = noise(2, ROWS, observed), noise(ROWS)
        taken, terminated = torch.randint(actions, (ROWS,)), torch.arange(ROWS) % 3 == 0
        wanted = rewards + 0.9 * ~terminated * network(target, shapes, after).amax(1)
        values = network(online.requires_grad_(), shapes, before)[range(ROWS), taken]
        losses = functional.smooth_l1_loss(values, wanted, reduction="none")
        losses.mean().backward()
        case = {"function": "learn", "environment": name, "online": online, "target": target}
        case |= {"before": before, "after": after, "actions": taken, "rewards": rewards, "terminated": terminated}
        yield case | {"losses": losses, "gradient": online.grad}
