"""A tiny GPT-2's gradient by `transformers`, and ten steps of PyTorch's AdamW, for `scripts/make_fixtures gpt2`."""

import json
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from transformers import GPT2Config, GPT2LMHeadModel

CONFIG = {
    "model_type": "gpt2",
    "n_layer": 2,
    "n_embd": 8,
    "n_head": 2,
    "n_inner": 12,
    "n_positions": 6,
    "vocab_size": 11,
}
BATCH, CONTEXT, STEPS, WARM_UP, RATE, CLIP = 4, 6, 10, 3, 0.02, 1.0


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    model = GPT2LMHeadModel(GPT2Config(**CONFIG)).eval()  # With no dropout.
    weights = dict(model.named_parameters())
    for name, weight in weights.items():
        weight.data = noise(*weight.shape) / 4 + ("ln_" in name and name.endswith("weight"))
    tokens = torch.randint(11, (STEPS * BATCH * CONTEXT + 1,))
    case = {"function": "train", "config": json.dumps(CONFIG), "tokens": tokens, "batch": BATCH}
    case |= {name: weight.clone() for name, weight in weights.items()}

    groups = [
        {"params": [weight for weight in weights.values() if weight.dim() == dimensions], "weight_decay": decay}
        for dimensions, decay in [(1, 0.0), (2, 0.1)]
    ]
    optimizer, losses = torch.optim.AdamW(groups, betas=(0.9, 0.95)), []
    for step, batch in enumerate(tokens.unfold(0, CONTEXT + 1, CONTEXT).split(BATCH)):
        fall = 0.55 + 0.45 * math.cos(math.pi * (step - WARM_UP) / (STEPS - WARM_UP))
        for group in optimizer.param_groups:
            group["lr"] = RATE * ((step + 1) / WARM_UP if step < WARM_UP else fall)
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(batch[:, :-1]).logits.flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        if step == 0:
            case |= {f"gradient.{name}": weight.grad.clone() for name, weight in weights.items()}
            case |= {
                "first_loss": loss,
                "first_norm": torch.nn.utils.get_total_norm([w.grad for w in weights.values()]),
            }
        torch.nn.utils.clip_grad_norm_(weights.values(), CLIP)
        optimizer.step()
        losses.append(loss.item())
    case |= {"losses": losses, "last_logits": model(tokens[None, :CONTEXT]).logits[0]}
    yield case | {f"trained.{name}": weight for name, weight in weights.items()}
