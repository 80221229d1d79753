"""The fused attention kernels that PyTorch can reach. The lesson checks and times them as its baselines."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

BACKENDS = {
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "flash_attention_2": SDPBackend.FLASH_ATTENTION,
    "memory_efficient": SDPBackend.EFFICIENT_ATTENTION,
}


def forward(q: Tensor, k: Tensor, v: Tensor, causal: bool, backend: str) -> Callable[[], Tensor]:
    def launch() -> Tensor:
        with sdpa_kernel(BACKENDS[backend]):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    try:
        launch()
    except RuntimeError as error:
        if "No available kernel" in str(error):
            raise NotImplementedError(f"{backend} does not take this GPU, type or shape") from error
        raise
    return launch


def backward(
    q: Tensor, k: Tensor, v: Tensor, d_out: Tensor, causal: bool, backend: str
) -> Callable[[], Sequence[Tensor]]:
    out = forward(q.requires_grad_(), k.requires_grad_(), v.requires_grad_(), causal, backend)()
    return lambda: torch.autograd.grad(out, (q, k, v), d_out, retain_graph=True)
