"""PPO's advantages, loss, gradient and updates by PyTorch, for `scripts/make_fixtures ppo`."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

RATE, DISCOUNT, LAMBDA, SCALE, CLIP, ENTROPY = 0.0625, 0.875, 0.75, 0.5, 0.25, 0.125
# In the second environment an episode terminates, and in the third one is truncated.
ENDINGS = [[0, 0, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0], [0, 0, 0, 2, 0, 0], [1, 0, 0, 0, 0, 1]]


def cases(noise: Callable[..., Tensor]) -> Iterator[dict[str, Any]]:
    endings, weights = torch.tensor(ENDINGS), (noise(73) / 2).requires_grad_()
    seen, (values, rewards), old = noise(4, 6, 4), noise(2, 4, 6), noise(4, 6) / 4 - 0.7
    acts = (endings == 0) & (torch.arange(6) < 5)
    actions, advantages = torch.where(acts, torch.randint(2, (4, 6)), -1), torch.zeros(4, 6)
    for t in reversed(range(5)):
        surprise = SCALE * rewards[:, t] + DISCOUNT * (endings[:, t + 1] != 1) * values[:, t + 1] - values[:, t]
        advantages[:, t] = acts[:, t] * (surprise + DISCOUNT * LAMBDA * advantages[:, t + 1])

    def losses() -> Tensor:
        w1, b1, w2, b2, w3, b3 = weights.split([20, 5, 25, 5, 15, 3])
        outputs = ((seen @ w1.view(4, 5) + b1).tanh() @ w2.view(5, 5) + b2).tanh() @ w3.view(5, 3) + b3
        policy, standard = (
            torch.distributions.Categorical(logits=outputs[..., :2]),
            functional.layer_norm(advantages, [4, 6]),
        )
        ratio = (policy.log_prob(actions.clamp(min=0)) - old).exp()
        gain = torch.minimum(ratio * standard, ratio.clamp(1 - CLIP, 1 + CLIP) * standard)
        return acts * (0.25 * (outputs[..., 2] - values - advantages) ** 2 - gain - ENTROPY * policy.entropy())

    case = {"function": "iteration", "weights": weights.clone(), "seen": seen, "endings": endings, "actions": actions}
    case |= {"log_chances": old, "values": values, "rewards": rewards, "advantages": advantages, "losses": losses()}
    case |= {"gradient": torch.autograd.grad(losses().mean(), weights)[0]}
    # The lesson's epsilon is an FP32 number.
    optimizer = torch.optim.Adam([weights], RATE, eps=torch.tensor(1e-5, dtype=torch.float32).item())
    for half in [0, 2, 0, 2]:
        optimizer.zero_grad()
        losses()[half : half + 2].mean().backward()
        torch.nn.utils.clip_grad_norm_(weights, 0.5)
        optimizer.step()
    yield case | {"updated": weights}
