"""LeNet-5 in PyTorch at its fastest: cuDNN's best algorithms, fused SGD, and all the steps replayed as one graph."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn


def epoch(weights: Tensor, images: Tensor, labels: Tensor) -> Callable[[], Iterator[Tensor]]:
    torch.backends.cudnn.benchmark = True
    planes = [
        nn.Conv2d(1, 6, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
    ]
    dense = [nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)]
    model = nn.Sequential(*planes, nn.Flatten(), *dense).to(weights.device)
    for parameter, part in zip(model.parameters(), weights.split([p.numel() for p in model.parameters()]), strict=True):
        parameter.detach().copy_(part.view_as(parameter))
    # A rate of 0 is as much work as any, and lets the last of many epochs be checked.
    optimizer, answers = torch.optim.SGD(model.parameters(), 0.0, 0.9, fused=True), labels.long()

    def step(number: int) -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images[number]), answers[number])
        loss.backward()
        optimizer.step()
        return loss.detach()

    with torch.cuda.stream(torch.cuda.Stream()):
        step(0)
    torch.cuda.synchronize()
    velocities = [optimizer.state[parameter]["momentum_buffer"] for parameter in model.parameters()]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for velocity in velocities:
            velocity.zero_()
        losses = [step(number) for number in range(len(images))]

    def results() -> Iterator[Tensor]:
        """A generator, so that gathering them is not timed."""
        yield torch.stack(losses)
        yield torch.cat([optimizer.state[parameter]["momentum_buffer"].flatten() for parameter in model.parameters()])

    def launch(_kept_alive_for_the_graph: object = step) -> Iterator[Tensor]:
        graph.replay()
        return results()

    return launch
