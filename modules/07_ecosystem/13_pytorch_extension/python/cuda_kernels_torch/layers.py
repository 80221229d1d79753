"""Attention, the norms and cross-entropy.

Each pass is an operator, so that torch.compile can trace the backward one too. A function that makes the empty outputs
serves both the operator and its fake, which must agree to the last stride.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.library import register_autograd

from .launch import launch
from .register import operator

REDUCTIONS = ["none", "sum", "mean"]
INT32 = torch.iinfo(torch.int32)


def attention(q: Tensor, k: Tensor, v: Tensor, *, is_causal: bool = False, scale: float | None = None) -> Tensor:
    """As `scaled_dot_product_attention`, on batch × heads × tokens × size. k and v may have fewer heads than q."""
    if q.dim() != 4:
        raise ValueError(f"attention: q must be batch x heads x tokens x size, and has {q.dim()} dimensions")
    return attention_forward(q, k, v, max(q.shape[-1], 1) ** -0.5 if scale is None else scale, is_causal)[0]


def attention_outputs(q: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    # In the order of q's strides, so that joining the heads afterwards is no copy either.
    return torch.empty_like(q), q.new_empty(q.shape[:3], dtype=torch.float32)


@operator("attention", attention_outputs)
def attention_forward(q: Tensor, k: Tensor, v: Tensor, scale: float, is_causal: bool) -> tuple[Tensor, Tensor]:
    launch("attention", q, k, v, *(outputs := attention_outputs(q)), settings=(scale, is_causal))
    return outputs


def attention_gradients(d_out: Tensor, q: Tensor, k: Tensor, v: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    return torch.empty_like(q), torch.empty_like(k), torch.empty_like(v)


@operator("attention_backward", attention_gradients)
def attention_backward(
    d_out: Tensor, q: Tensor, k: Tensor, v: Tensor, out: Tensor, log_sum_exp: Tensor, scale: float, is_causal: bool
) -> tuple[Tensor, Tensor, Tensor]:
    gradients = attention_gradients(d_out, q, k, v)
    launch("attention_backward", d_out, q, k, v, out, log_sum_exp, *gradients, settings=(scale, is_causal))
    return gradients


def save_attention(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3], *output)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.settings = inputs[3:]


def differentiate_attention(ctx: Any, d_out: Tensor, _: None) -> tuple[Tensor | None, ...]:
    return *attention_backward(d_out, *ctx.saved_tensors, *ctx.settings), None, None


register_autograd(attention_forward, once_differentiable(differentiate_attention), setup_context=save_attention)


def layer_norm(x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5) -> Tensor:
    """Over the last dimension."""
    return norm(x, weight, bias, eps, True)[0]


def rms_norm(x: Tensor, weight: Tensor | None = None, eps: float = 1e-6) -> Tensor:
    """Over the last dimension."""
    return norm(x, weight, None, eps, False)[0]


def norm_outputs(x: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), x.new_empty(2, math.prod(x.shape[:-1]), dtype=torch.float32)


@operator("norm", norm_outputs)
def norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, centers: bool) -> tuple[Tensor, Tensor]:
    launch("norm", x, weight, bias, *(outputs := norm_outputs(x)), settings=(eps, centers))
    return outputs


def norm_gradients(dy: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, *_: Any) -> list[Tensor]:
    # An operator cannot return None, so an absent parameter has an empty gradient.
    lengths = [0 if parameter is None else x.shape[-1] for parameter in (weight, bias)]
    return [x.new_empty(x.shape), *(x.new_empty(length, dtype=torch.float32) for length in lengths)]


@operator("norm_backward", norm_gradients)
def norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, statistics: Tensor, eps: float, centers: bool
) -> list[Tensor]:
    dx, dweight, dbias = norm_gradients(dy, x, weight, bias)
    wanted = None if bias is None else dbias
    launch("norm_backward", dy, x, weight, statistics, dx, dweight, wanted, settings=(eps, centers))
    return [dx, dweight, dbias]


def save_norm(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:3], output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.settings = inputs[3:]


def differentiate_norm(ctx: Any, dy: Tensor, _: None) -> tuple[Tensor | None, ...]:
    *inputs, statistics = ctx.saved_tensors
    pairs = zip(inputs, norm_backward(dy, *inputs, statistics, *ctx.settings), strict=True)
    return *(None if given is None else gradient.to(given.dtype) for given, gradient in pairs), None, None


register_autograd(norm, once_differentiable(differentiate_norm), setup_context=save_norm)


def cross_entropy(logits: Tensor, labels: Tensor, *, ignore_index: int = -100, reduction: str = "mean") -> Tensor:
    """The classes are the last dimension, and the loss is float32. A label that is no class makes it NaN."""
    if reduction not in REDUCTIONS or not INT32.min < ignore_index < INT32.max:
        raise ValueError(f"cross_entropy: reduction must be one of {REDUCTIONS}, and ignore_index must fit 32 bits")
    if labels.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"cross_entropy: the labels are {labels.dtype}, and must be int64 or int32")
    # Clamping keeps a label that is far too large from wrapping round to a class.
    narrow = labels if labels.dtype == torch.int32 else labels.clamp(INT32.min, INT32.max).int()
    return loss_of(logits, narrow, ignore_index, REDUCTIONS.index(reduction))


def empty_loss(logits: Tensor, labels: Tensor, ignore_index: int, reduction: int) -> Tensor:
    return logits.new_empty(() if reduction else labels.shape, dtype=torch.float32)


@operator("cross_entropy", empty_loss)
def loss_of(logits: Tensor, labels: Tensor, ignore_index: int, reduction: int) -> Tensor:
    loss = empty_loss(logits, labels, ignore_index, reduction)
    launch("cross_entropy", logits, labels, None, loss, None, settings=(ignore_index, reduction))
    return loss


@operator("cross_entropy_backward", lambda dloss, logits, *_: logits.new_empty(logits.shape))
def loss_backward(dloss: Tensor, logits: Tensor, labels: Tensor, ignore_index: int, reduction: int) -> Tensor:
    loss, dlogits = empty_loss(logits, labels, ignore_index, reduction), logits.new_empty(logits.shape)
    launch("cross_entropy", logits, labels, dloss, loss, dlogits, settings=(ignore_index, reduction))
    return dlogits


def save_loss(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.settings = inputs[2:]


def differentiate_loss(ctx: Any, dloss: Tensor) -> tuple[Tensor | None, ...]:
    return loss_backward(dloss, *ctx.saved_tensors, *ctx.settings), None, None, None


register_autograd(loss_of, once_differentiable(differentiate_loss), setup_context=save_loss)
