"""An iteration of PPO on CartPole in PyTorch, with the environments on the GPU and all the arithmetic compiled."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

SHAPES = [(4, 64), (64,), (64, 64), (64,), (64, 3), (3,)]
GOING, TERMINATED, TRUNCATED = 0, 1, 2


def network(parameters: list[Tensor], seen: Tensor) -> tuple[Tensor, Tensor]:
    w1, b1, w2, b2, w3, b3 = parameters
    outputs = ((seen @ w1 + b1).tanh() @ w2 + b2).tanh() @ w3 + b3
    return outputs[:, :2].log_softmax(1), outputs[:, 2]


def act(parameters: list[Tensor], episodes: Tensor, dart: Tensor, fresh: Tensor) -> tuple[Tensor, Tensor]:
    """Returns a row of the rollout, and the next episodes. An episode is four floats, steps, ending and score."""
    place, speed, angle, spin, steps, ending, score = episodes.unbind(1)
    logs, value = network(parameters, episodes[:, :4])
    right, acts = dart >= logs[:, 0].exp(), ending == GOING
    push = (torch.where(right, 10.0, -10.0) + 0.05 * spin * spin * angle.sin()) / 1.1
    twist = (9.8 * angle.sin() - angle.cos() * push) / (0.5 * (4 / 3 - angle.cos() ** 2 / 11))
    place, speed = place + 0.02 * speed, speed + 0.02 * (push - twist * angle.cos() / 22)
    angle, spin, steps = angle + 0.02 * spin, spin + 0.02 * twist, steps + 1
    ending = torch.where((place.abs() > 2.4) | (angle.abs() > 0.20943951), TERMINATED, TRUNCATED * (steps == 500))
    stepped = torch.stack([place, speed, angle, spin, steps, ending.float(), score + 1], 1)
    taken = [
        torch.where(acts, right.float(), -1),
        acts * torch.where(right, logs[:, 1], logs[:, 0]),
        value,
        acts.float(),
    ]
    return torch.cat([episodes, torch.stack(taken, 1)], 1), torch.where(acts[:, None], stepped, fresh)


def advantages_of(rollout: Tensor, discount: float, fading: float, scale: float) -> tuple[Tensor, Tensor]:
    """As one masked product, which compiles to a kernel or two. A loop over the steps takes far longer to compile."""
    ending, _, action, _, value, reward = rollout[..., 5:].unbind(2)
    acts = action >= 0
    surprise = acts * (scale * reward + discount * ((ending != TERMINATED) * value).roll(-1, 1) - value)
    episode, t = (~acts).cumsum(1), torch.arange(rollout.shape[1], device=rollout.device)
    shares = (episode[:, :, None] == episode[:, None]) * (t >= t[:, None]) * fading ** (t - t[:, None]).clamp(min=0)
    advantages = (acts * (shares * surprise[:, None]).sum(2)).flatten()
    return advantages, torch.nn.functional.layer_norm(advantages, advantages.shape)


def loss_of(
    parameters: list[Tensor], rows: Tensor, advantages: Tensor, standard: Tensor, clip: float, entropy_weight: float
) -> Tensor:
    (logs, value), (action, old_log, old_value) = network(parameters, rows[:, :4]), rows[:, 7:10].unbind(1)
    ratio = (torch.where(action == 1, logs[:, 1], logs[:, 0]) - old_log).exp()
    gain = torch.minimum(ratio * standard, ratio.clamp(1 - clip, 1 + clip) * standard)
    losses = 0.25 * (value - old_value - advantages) ** 2 - gain + entropy_weight * (logs.exp() * logs).sum(1)
    return ((action >= 0) * losses).mean()


def iteration(
    weights: Tensor,
    episodes: Tensor,
    darts: Tensor,
    fresh: Tensor,
    updates: list[list[int]],
    numbers: list[float],
    is_graph: bool,
) -> Callable[[], Iterator[Tensor]]:
    """It is given its random numbers, so that it can be checked, and is spared the time of drawing them."""
    rate, discount, fading, scale, clip, entropy_weight = numbers
    parts = weights.split([torch.Size(shape).numel() for shape in SHAPES])
    first = [part.view(shape) for part, shape in zip(parts, SHAPES, strict=True)]
    parameters = [part.clone().requires_grad_() for part in first]
    optimizer = torch.optim.Adam(parameters, rate, eps=1e-5, fused=True, capturable=True)
    step, appraise, loss = (torch.compile(function, dynamic=False) for function in (act, advantages_of, loss_of))
    kept: list[Tensor] = []

    def run() -> None:
        with torch.no_grad():
            torch._foreach_copy_(parameters, first)
            if optimizer.state:
                torch._foreach_zero_([part for state in optimizer.state.values() for part in state.values()])
            now, columns = episodes, []
            for dart, new in zip(darts, fresh, strict=True):
                column, now = step(parameters, now, dart, new)
                columns.append(column)
            rollout = torch.stack(columns, 1)
            rollout[:, -1, 7] = -1
            advantages, standard = appraise(rollout, discount, discount * fading, scale)
            kept[:] = [rollout.flatten(0, 1)]
        for start, count in updates:
            optimizer.zero_grad()
            rows, own, weighed = (array[start : start + count] for array in (kept[0], advantages, standard))
            loss(parameters, rows, own, weighed, clip, entropy_weight).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 0.5, foreach=True)
            optimizer.step()

    def results() -> Iterator[Tensor]:
        """A generator, so that packing them as the lesson's words is not timed."""
        words = kept[0].clone().view(torch.int32)
        words[:, [4, 5, 7]] = kept[0][:, [4, 5, 7]].int()
        yield torch.cat([words.flatten(), *(part.detach().flatten().view(torch.int32) for part in parameters)])

    graph = torch.cuda.CUDAGraph() if is_graph else None
    if graph:
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            run()
            run()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            run()

    def launch() -> Iterator[Tensor]:
        graph.replay() if graph else run()
        return results()

    return launch
