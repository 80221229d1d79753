"""Queues an operator where PyTorch would queue its own."""

from collections.abc import Sequence

import torch
from torch import Tensor

from . import native


def launch(name: str, *tensors: Tensor | None, settings: Sequence[float] = ()) -> None:
    """On the current stream of the tensors' GPU. So it needs no waiting, and a CUDA graph captures it."""
    device, *others = {tensor.device for tensor in tensors if tensor is not None}
    if others or device.type != "cuda":
        raise ValueError(f"{name}: the tensors must be on one GPU, and are on {', '.join(map(str, [device, *others]))}")
    current = torch.cuda.current_device()
    try:
        native.call(name, device.index, torch.cuda.current_stream(device.index).cuda_stream, tensors, settings)
    except MemoryError as error:
        raise torch.OutOfMemoryError(str(error)) from None
    finally:
        # The library has made the tensors' GPU the thread's own.
        if current != device.index:
            torch.cuda.set_device(current)
