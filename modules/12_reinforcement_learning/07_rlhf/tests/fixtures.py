"""RLHF's two losses and their gradients by PyTorch, for `scripts/make_fixtures rlhf`. gpt2's cover the model."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

# The lesson's are FP32 numbers.
LAMBDA, CLIP, VALUE_WEIGHT, PENALTY = torch.tensor([0.95, 0.2, 0.2, 0.25], dtype=torch.float32).tolist()


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    logits, first, scores, words = noise(6, 4, 6).requires_grad_(), noise(6, 4, 6), noise(6), torch.randint(5, (6, 4))
    wins, ratios = torch.tensor([1, 0, 0, 1, 0.5, 0.5]), 1 + noise(6, 4) / 4
    praise = logits[..., 5].mean(1)
    preference = functional.binary_cross_entropy_with_logits(praise[::2] - praise[1::2], wins[::2])

    new, start = (torch.distributions.Categorical(logits=own[..., :5]).log_prob(words) for own in (logits, first))
    values = logits[..., 5]
    with torch.no_grad():
        advantages = torch.cat([values[:, 1:], scores[:, None]], 1) - values - PENALTY * (new - start)
        for t in reversed(range(3)):
            advantages[:, t] += LAMBDA * advantages[:, t + 1]
        standard, returns, old = functional.layer_norm(advantages, [6, 4]), values + advantages, new - ratios.log()
    ratio = (new - old).exp()
    gain = torch.minimum(ratio * standard, ratio.clamp(1 - CLIP, 1 + CLIP) * standard)
    policy = VALUE_WEIGHT / 2 * functional.mse_loss(values, returns) - gain.mean()

    case = {"function": "losses", "logits": logits, "first": first, "scores": scores, "words": words}
    for name, loss in [("preference", preference), ("policy", policy)]:
        case |= {f"{name}_loss": loss, f"{name}_gradient": torch.autograd.grad(loss, logits, retain_graph=True)[0]}
    yield case | {"wins": wins, "ratios": ratios}
