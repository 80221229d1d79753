"""Repeats a run of `gpt2 train --in-order --json` in PyTorch, from the same weights, and prints both losses."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import GPT2LMHeadModel


def rate_at(step: int, settings: dict[str, Any]) -> float:
    """For a step counted from 0."""
    warm_up, steps = settings["warm_up"], settings["steps"]
    falling = 0.55 + 0.45 * math.cos(math.pi * (step - warm_up) / max(steps - warm_up, 1))
    return float(settings["learning_rate"] * ((step + 1) / warm_up if step < warm_up else falling))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("model", type=Path, help="the folder that the run's --model named")
    parser.add_argument("report", type=Path, help="what the run printed")
    arguments = parser.parse_args()
    report = json.loads(arguments.report.read_text())
    settings, device = report["settings"], "cuda" if torch.cuda.is_available() else "cpu"
    if not settings["in_order"]:
        parser.error("the run shuffled its text; give it --in-order")

    ids = Tokenizer.from_file(str(arguments.model / "tokenizer.json")).encode(arguments.text.read_text("utf-8-sig")).ids
    sequences = torch.tensor(ids, device=device).unfold(0, settings["context"] + 1, settings["context"])
    held = max(1, int(len(sequences) * settings["validation"] + 0.5)) if settings["validation"] else 0
    model = GPT2LMHeadModel.from_pretrained(arguments.model).to(device).eval()  # With no dropout.
    groups = [
        {"params": [weight for weight in model.parameters() if weight.dim() == dimensions], "weight_decay": decay}
        for dimensions, decay in [(1, 0.0), (2, settings["weight_decay"])]
    ]
    optimizer, differences = torch.optim.AdamW(groups, betas=(0.9, 0.95)), []

    print("step    ours  PyTorch")
    for step, ours in enumerate(report["losses"]):
        batch = sequences[(step * settings["batch"] + torch.arange(settings["batch"])) % (len(sequences) - held)]
        for group in optimizer.param_groups:
            group["lr"] = rate_at(step, settings)
        with torch.autocast(device, torch.bfloat16, enabled=settings["precision"] == "mixed"):
            loss = torch.nn.functional.cross_entropy(model(batch[:, :-1]).logits.flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings["clip"] or math.inf)
        optimizer.step()
        differences.append(abs(ours - loss.item()))
        if step == 0 or (step + 1) % max(len(report["losses"]) // 10, 1) == 0:
            print(f"{step + 1:4} {ours:7.4f} {loss.item():8.4f}")
    print(f"The difference is {sum(differences) / len(differences):.4f} on average, and {max(differences):.4f} at most")


main()
