"""Native Sparse Attention and its gradients by PyTorch, as dense attention under three masks."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention


def layer(inputs: dict[str, Tensor], picks: int, window: int) -> dict[str, Tensor]:
    # PyTorch wants the heads before the tokens.
    q, k, v, gates = (inputs[name].transpose(-3, -2) for name in ("q", "k", "v", "gates"))
    (_, heads, tokens, size), groups = q.shape, k.shape[2]
    compressed = (torch.stack([k[0], v[0]]).unfold(3, 32, 16) * inputs["pooling"].mT[:, None, None, None]).sum(-1)
    query, key = torch.arange(tokens)[:, None], torch.arange(tokens)
    is_complete = 16 * torch.arange(compressed.shape[3]) + 31 <= query

    scores = q @ compressed[0].repeat_interleave(heads // groups, 1).mT / size**0.5
    weights = scores.masked_fill(~is_complete, -torch.inf).softmax(-1).nan_to_num().unflatten(1, (groups, -1)).sum(2)
    block, own = torch.arange(-(-tokens // 64)), query // 64
    padded = pad(weights, (1, 4 * len(block) - weights.shape[-1]))
    importance = padded.unfold(-1, 5, 4) @ torch.tensor([1.0, 2.0, 2.0, 2.0, 1.0])
    importance = importance.masked_fill((block == 0) | (block >= own - 1), torch.inf).masked_fill(block > own, -1)
    blocks = pad(importance, (0, picks), value=-1).topk(picks).indices.sort().values
    blocks = blocks.masked_fill(blocks > own, -1)
    is_selected = (blocks[..., None] == key // 64).any(-2).repeat_interleave(heads // groups, 1)

    branches = [
        (compressed[0], compressed[1], is_complete),
        (k[1], v[1], is_selected & (key <= query)),
        (k[2], v[2], (key <= query) & (key > query - window)),
    ]
    outs = torch.stack([scaled_dot_product_attention(q, *branch, enable_gqa=True) for branch in branches], -1)
    results = {"out": (outs * gates[..., None, :]).sum(-1), "blocks": blocks, "compressed": compressed}
    return {name: result.transpose(-3, -2) for name, result in results.items()}


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    # Several groups; and enough tokens that the last ones must choose.
    for tokens, heads, groups, size, picks, window in [(33, 4, 2, 2, 3, 5), (280, 2, 1, 1, 4, 70)]:
        of_q, of_k = (1, tokens, heads, size), (3, 1, tokens, groups, size)
        shapes = {"q": of_q, "k": of_k, "v": of_k, "gates": (1, tokens, heads, 3), "pooling": (2, 32, size)}
        inputs = {name: (noise(*shape) / (4 if name == "pooling" else 1)) for name, shape in shapes.items()}
        results, d_out = layer({name: x.requires_grad_() for name, x in inputs.items()}, picks, window), noise(*of_q)
        gradients = torch.autograd.grad(results["out"], list(inputs.values()), d_out)
        yield {
            **{"function": "sparse_attention", "window": window, "d_out": d_out, **inputs, **results},
            **{f"d_{name}": gradient for name, gradient in zip(inputs, gradients, strict=True)},
        }
