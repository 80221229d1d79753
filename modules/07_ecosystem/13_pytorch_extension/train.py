"""Trains a small GPT on this file's own bytes, with our operators and with PyTorch's, and prints both losses."""

import argparse
from pathlib import Path

import cuda_kernels_torch as ours
import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEADS, LAYERS, TOKENS, BATCH = 128, 2, 2, 64, 16


class Model(nn.Module):  # type: ignore[misc]
    def __init__(self, uses_ours: bool) -> None:
        super().__init__()
        self.uses_ours = uses_ours
        self.embed, self.places = nn.Embedding(256, WIDTH), nn.Parameter(torch.zeros(TOKENS, WIDTH))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(LAYERS))
        self.to_qkv = nn.ModuleList(nn.Linear(WIDTH, 3 * WIDTH) for _ in range(LAYERS))
        self.mix = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))
        self.to_logits = nn.Linear(WIDTH, 256)

    def forward(self, tokens: Tensor, following: Tensor) -> Tensor:
        attend = ours.attention if self.uses_ours else functional.scaled_dot_product_attention
        x = self.embed(tokens) + self.places
        for norm, to_qkv, mix in zip(self.norms, self.to_qkv, self.mix, strict=True):
            normed = ours.layer_norm(x, norm.weight, norm.bias) if self.uses_ours else norm(x)
            # Three strided views of one tensor, which the kernels read where they lie.
            q, k, v = to_qkv(normed).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
            x = x + functional.gelu(mix(attend(q, k, v, is_causal=True).transpose(1, 2).flatten(2)))
        loss = ours.cross_entropy if self.uses_ours else functional.cross_entropy
        return loss(self.to_logits(x).flatten(0, 1), following.flatten())


def train(uses_ours: bool, steps: int, compiles: bool = False, device: str = "cuda") -> list[float]:
    torch.manual_seed(0)
    text, model = torch.tensor(list(Path(__file__).read_bytes())), Model(uses_ours).to(device)
    optimizer, losses = torch.optim.AdamW(model.parameters(), 3e-3), []
    step = torch.compile(model, fullgraph=True) if compiles else model
    for _ in range(steps):
        batch = text[torch.randint(len(text) - TOKENS, (BATCH, 1)) + torch.arange(TOKENS + 1)].to(device)
        loss = step(batch[:, :-1], batch[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compile", action="store_true", help="run our model through torch.compile")
    compiles = parser.parse_args().compile
    if not torch.cuda.is_available():
        parser.error("this needs a GPU, and a PyTorch that can use it")
    both = list(zip(train(True, 201, compiles), train(False, 201), strict=True))
    for number in range(0, len(both), 40):
        print(f"step {number:3}  ours {both[number][0]:.4f}  PyTorch's {both[number][1]:.4f}")
