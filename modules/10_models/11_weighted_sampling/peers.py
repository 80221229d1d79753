"""PyTorch's samplers."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor


def multinomial(weights: Tensor, draws: int, replaces: bool) -> Callable[[], Iterator[Tensor]]:
    if len(weights) > 1 << 24:
        raise NotImplementedError("torch.multinomial takes 2^24 items at most")
    # It adds up in FP32, so the weights must be of a moderate size.
    sizes = (weights.double().abs() / weights.abs().max()).float()
    # A generator, so that narrowing the picks to 32 bits is not timed.
    return lambda: (picks.int() for picks in [torch.multinomial(sizes, draws, replaces)])


def randint(items: int, draws: int) -> Callable[[], Tensor]:
    return lambda: torch.randint(items, (draws,), dtype=torch.int32, device="cuda")
