"""One head's attention and its gradients, by PyTorch."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

HIDDEN = float("-inf")


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    for queries, mask, causal, scale in [
        (5, [0.0] * 5, False, 0.5),
        (5, [0.0] * 5, True, 0.5),
        (1, [0.0], False, 0.5),
        (3, [0.0] * 6, True, 0.25),
        (6, [0.0] * 3, True, 0.25),
        (4, [0.5, HIDDEN, -1.0, HIDDEN, 0.0], False, 0.5),
        (4, [HIDDEN, HIDDEN, 0.0, 0.0], True, 0.5),
        (2, [HIDDEN] * 3, False, 0.5),
        (4, [0.0] * 4, False, 4096.0),
    ]:
        q, k, v = (noise(rows, 4).requires_grad_() for rows in (queries, len(mask), len(mask)))
        bias = torch.tensor(mask).expand(queries, -1)
        future = torch.full_like(bias, HIDDEN).triu(1) if causal else torch.zeros_like(bias)
        # PyTorch does not take both a mask and is_causal.
        masking: dict[str, Any] = {"attn_mask": bias + future} if any(mask) else {"is_causal": causal}
        out = torch.nn.functional.scaled_dot_product_attention(q, k, v, scale=scale, **masking)
        d_out = noise(queries, 4)
        dq, dk, dv = torch.autograd.grad(out, (q, k, v), d_out)
        yield {
            "function": "attention",
            **{"q": q, "k": k, "v": v, "mask": mask, "causal": causal, "scale": scale, "d_out": d_out},
            **{"out": out, "log_sum_exp": (q @ k.T * scale + bias + future).logsumexp(1), "dq": dq, "dk": dk, "dv": dv},
        }
