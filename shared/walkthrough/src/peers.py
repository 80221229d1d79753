"""PyTorch's causal attention: as it comes, and told to use cuDNN, which on Hopper is its fastest."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel


def attention(q: Tensor, k: Tensor, v: Tensor, backend: str) -> Callable[[], Tensor]:
    def launch() -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION) if backend == "cudnn" else nullcontext():
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    return launch


def attention_backward(q: Tensor, k: Tensor, v: Tensor, d_out: Tensor, backend: str) -> Callable[[], Sequence[Tensor]]:
    out = attention(q.requires_grad_(), k.requires_grad_(), v.requires_grad_(), backend)()
    return lambda: torch.autograd.grad(out, (q, k, v), d_out, retain_graph=True)
