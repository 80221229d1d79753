"""What the lesson is timed beside in PyTorch."""

from collections.abc import Callable

import torch
from torch import Tensor


def softmax(x: Tensor) -> Callable[[], Tensor]:
    # Otherwise the second shape would get a slower kernel that takes any.
    compiled = torch.compile(lambda x: torch.softmax(x, -1), dynamic=False)
    return lambda: compiled(x)
