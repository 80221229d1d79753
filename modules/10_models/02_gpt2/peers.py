"""A training step in PyTorch at its fastest: compiled, in BF16 autocast, with cuDNN's attention and fused AdamW."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel


def train_step(weights: Tensor, tokens: Tensor, labels: Tensor, sizes: list[int]) -> Callable[[], Iterator[Tensor]]:
    layers, width, heads, vocabulary = sizes
    shapes = [(vocabulary, width), (tokens.shape[1], width), (width,), (width,)]
    for weight in [
        (width,),
        (width, 3 * width),
        (width, width),
        (width,),
        (width, 4 * width),
        (4 * width, width),
    ] * layers:
        shapes += [weight, weight[-1:]]

    def turned(index: int, tensor: Tensor) -> Tensor:
        """A layer's matrices are inputs x outputs in GPT-2's files, and the other way round in nn.Linear."""
        return tensor.t() if index >= 4 else tensor

    parts = weights.split([torch.Size(shape).numel() for shape in shapes])
    parameters = [
        turned(index, part.view(shape)).clone(memory_format=torch.contiguous_format).requires_grad_()
        for index, (part, shape) in enumerate(zip(parts, shapes, strict=True))
    ]

    def loss_of(tokens: Tensor, labels: Tensor) -> Tensor:
        words, places, *norm = parameters[:4]
        x = functional.embedding(tokens, words) + places
        for first in range(4, len(parameters), 12):
            norm_1, qkv, out, norm_2, up, down = (parameters[at : at + 2] for at in range(first, first + 12, 2))
            packed = functional.linear(functional.layer_norm(x, [width], *norm_1), *qkv)
            q, k, v = packed.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + functional.linear(mixed.transpose(1, 2).flatten(2), *out)
            before = functional.linear(functional.layer_norm(x, [width], *norm_2), *up)
            x = x + functional.linear(functional.gelu(before, approximate="tanh"), *down)
        logits = functional.linear(functional.layer_norm(x, [width], *norm), words)
        return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())

    torch.compiler.reset()
    compiled, batch = torch.compile(loss_of), (tokens.long(), labels.long())
    # A rate of 0 is as much work as any, and lets the last of many steps be checked.
    optimizer = torch.optim.AdamW(parameters, 0.0, fused=True)
    backends = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

    def results(loss: Tensor) -> Iterator[Tensor]:
        """A generator, so that gathering them is not timed."""
        yield loss.float()
        yield torch.cat([turned(index, parameter.grad).flatten() for index, parameter in enumerate(parameters)])

    def launch() -> Iterator[Tensor]:
        optimizer.zero_grad()
        with torch.autocast(weights.device.type, torch.bfloat16), sdpa_kernel(backends, set_priority=True):
            loss = compiled(*batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        return results(loss)

    return launch
