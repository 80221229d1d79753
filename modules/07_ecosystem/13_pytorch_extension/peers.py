"""The package's operators as a model calls them, and PyTorch's own. The lesson checks and times both."""

from collections.abc import Callable, Sequence
from types import ModuleType

import torch
from torch import Tensor
from torch.nn import functional

Passes = Callable[[], Sequence[Tensor]]


def package() -> ModuleType:
    try:
        import cuda_kernels_torch
    except ImportError as error:
        advice = "`pip install modules/07_ecosystem/13_pytorch_extension` installs it"
        raise ModuleNotFoundError(f"cuda_kernels_torch; {advice}") from error
    return cuda_kernels_torch  # type: ignore[no-any-return]


def softmax(x: Tensor) -> Callable[[], Tensor]:
    ours = package()
    return lambda: ours.softmax(x)


def matmul(a: Tensor, b: Tensor) -> Callable[[], Tensor]:
    ours = package()
    return lambda: ours.matmul(a, b.T)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Callable[[], Tensor]:
    ours = package()
    return lambda: ours.attention(q, k, v, is_causal=True)


def attention_backward(q: Tensor, k: Tensor, v: Tensor, d_out: Tensor) -> Passes:
    out = attention(q.requires_grad_(), k.requires_grad_(), v.requires_grad_())()
    return lambda: torch.autograd.grad(out, (q, k, v), d_out, retain_graph=True)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, dy: Tensor, is_ours: bool) -> Passes:
    inputs, ours = [tensor.requires_grad_() for tensor in (x, weight, bias)], package() if is_ours else None

    def both_ways() -> Sequence[Tensor]:
        y = ours.layer_norm(*inputs) if ours else functional.layer_norm(x, weight.shape, weight, bias)
        return y, *torch.autograd.grad(y, inputs, dy)

    return both_ways


def cross_entropy(logits: Tensor, labels: Tensor, is_ours: bool) -> Passes:
    logits, labels, module = logits.requires_grad_(), labels.long(), package() if is_ours else functional
    return lambda: (loss := module.cross_entropy(logits, labels), *torch.autograd.grad(loss, logits))
