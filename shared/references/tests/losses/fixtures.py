"""What PyTorch makes of each loss, for `scripts/make_fixtures losses`."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf, nan
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Case = dict[str, Any]
REDUCTIONS = ["none", "sum", "mean"]


def cases(noise: Callable[..., Tensor]) -> Iterator[Case]:
    def case(name: str, call: Callable[..., Tensor], inputs: dict[str, Tensor], smooth: bool, **options: Any) -> Case:
        """`smooth` says that the inputs are finite and away from any kink, so finite differences apply too."""
        leaves = {key: value.clone().requires_grad_(value.is_floating_point()) for key, value in inputs.items()}
        loss = call(*leaves.values(), **options)
        dloss = noise(loss.numel())
        loss.backward(dloss.view(loss.shape))
        gradients = {f"d{key}": leaf.grad for key, leaf in leaves.items() if key != "target"}
        return {"function": name, "smooth": smooth or None, "loss": loss, "dloss": dloss} | options | inputs | gradients

    special = torch.tensor([0.0, 0.25, -1.0, inf, -inf, nan])
    every_pair = dict(zip(["x", "target"], torch.meshgrid(special, special, indexing="ij"), strict=True))
    pointwise: dict[str, Callable[..., Tensor]] = {
        "mse": functional.mse_loss,
        "kl_div": functional.kl_div,
        "kl_div_of_logs": partial(functional.kl_div, log_target=True),
    }
    for name, call in pointwise.items():
        for reduction in REDUCTIONS + ([] if name == "mse" else ["batchmean"]):
            yield case(name, call, {"x": noise(2, 3), "target": noise(2, 3).clamp(min=0)}, True, reduction=reduction)
        yield case(name, call, every_pair, False, reduction="none")

    def classify(logits: Any, labels: list[int], smooth: bool, reduction: str, ignored: int = -100) -> Case:
        inputs = {"logits": torch.as_tensor(logits), "labels": torch.tensor(labels)}
        options = {"reduction": reduction, "ignore_index": ignored}
        return case("cross_entropy", functional.cross_entropy, inputs, smooth, **options)

    hard = [[1e4, -1e4, 1e4], [-inf, 1, 2], [-inf, 1, 2], [-inf] * 3, [-inf] * 3, [inf, 1, 2], [nan, 1, 2], [nan, 1, 2]]
    for reduction in REDUCTIONS:
        yield classify(noise(4, 5), [4, -100, 0, 2], True, reduction)
        yield classify(noise(3, 4), [1, 3, 1], True, reduction, ignored=1)
        yield classify(noise(2, 2), [-100, -100], False, reduction)
    yield classify(noise(2, 1), [0, 0], True, "mean")
    yield classify(hard, [1, 0, 1, 1, -100, 1, 1, -100], False, "none")

    def triplet(rows: list[Tensor], smooth: bool, **options: Any) -> Case:
        inputs = dict(zip(["anchor", "positive", "negative"], rows, strict=True))
        return case("triplet_margin", functional.triplet_margin_loss, inputs, smooth, **options)

    # On the hinge, a length of zero, a tie between the negative's distances, and rows that are not finite.
    kinks = [
        [[0, 0], [0, 0], [1, 0]],
        [[1, 2], [1, 2], [1, 2]],
        [[1, 0], [-1, 0], [0, 1]],
        [[nan, 0], [0, 1], [2, 0]],
        [[0, 0], [inf, 1], [2, 0]],
        [[0, 0], [0, 1], [inf, 0]],
    ]
    for swap in [False, True]:
        for reduction in REDUCTIONS:
            rows = [noise(6, 3) for _ in range(3)]
            yield triplet(rows, True, reduction=reduction, margin=0.5, eps=1e-6, swap=swap)
        yield triplet(list(torch.tensor(kinks).unbind(1)), False, reduction="none", margin=1.0, eps=0.0, swap=swap)
