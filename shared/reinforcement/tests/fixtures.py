"""Episodes of Gymnasium's environments, for `scripts/make_fixtures reinforcement`. It needs `pip install gymnasium`."""

import random
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import gymnasium

GRIDS = {"frozen-lake": "FrozenLake-v1", "frozen-lake-8x8": "FrozenLake8x8-v1", "cliff": "CliffWalking-v1"}


def episode(name: str, seed: int, policy: Callable[[Any], int], most: int = 500) -> dict[str, Any]:
    """Each step has an action, the uniform number that the environment would draw, and what came of them."""
    environment = gymnasium.make(name)
    seen, _ = environment.reset(seed=seed)
    steps: dict[str, list[Any]] = {"actions": [], "draws": [], "rewards": [], "endings": [], "seen": [seen]}
    while len(steps["actions"]) < most and not any(steps["endings"]):
        action, draw = policy(seen), deepcopy(environment.unwrapped.np_random).random()
        seen, reward, terminated, truncated, _ = environment.step(action)
        ending = 1 if terminated else 2 if truncated else 0
        for column, value in zip(steps.values(), [action, draw, reward, ending, seen], strict=True):
            column.append(value)
    return steps | {"gymnasium": gymnasium.__version__}


def cases(_noise: object) -> Iterator[dict[str, Any]]:
    random.seed(0)
    for ours, name in GRIDS.items():
        table = gymnasium.make(name).unwrapped.P
        outcomes = [
            [outcome[1:] for outcome in row] for state in table.values() for row in state.values() if len(row) == 3
        ]
        if ours == "cliff":
            outcomes = [[row[0][1:]] for state in range(37) for row in table[state].values()]
        yield {"function": "table", "name": ours, "outcomes": outcomes}
        for seed in range(4):
            yield {"function": "grid", "name": ours} | episode(name, seed, lambda _: random.randrange(4), 150)
    # Going up never leaves the top row, so it is truncated. The other walks along the cliff to the goal.
    yield {"function": "grid", "name": "frozen-lake"} | episode("FrozenLake-v1", 0, lambda _: 3)
    yield {"function": "grid", "name": "cliff"} | episode("CliffWalking-v1", 0, lambda at: {36: 0, 35: 2}.get(at, 1))

    # One drops the pole, one runs off the track, and one balances until it is truncated.
    policies: list[Callable[[Any], int]] = [
        lambda _: random.randrange(2),
        lambda x: int(x[2] + 0.3 * x[3] > 0.05),
        lambda x: int(0.05 * x[0] + 0.1 * x[1] + x[2] + 0.3 * x[3] > 0),
    ]
    for seed, policy in enumerate(policies):
        steps = episode("CartPole-v1", seed, policy)
        yield {"function": "cartpole"} | steps | {"draws": None, "seen": [row.tolist() for row in steps["seen"]]}
