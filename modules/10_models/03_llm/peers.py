"""One token in PyTorch at its fastest: each layer compiled with autotuning, and the whole step replayed as a graph."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def decode(
    weights: Tensor, cache: Tensor, frequencies: Tensor, sizes: list[int], token: int, position: int, epsilon: float
) -> Callable[[], Tensor]:
    width, hidden, heads, vocabulary = sizes
    _, _, groups, room, head_size = cache.shape

    def take(*shape: int) -> Tensor:
        nonlocal weights
        count = torch.Size(shape).numel()
        front, weights = weights[:count], weights[count:]
        return front.view(shape).clone()

    table, last_gains = take(vocabulary, width), take(width)
    matrices = [
        ((heads + 2 * groups) * head_size, width),
        (width, heads * head_size),
        (2 * hidden, width),
        (width, hidden),
    ]
    layers = [
        [take(width), take(width), *(take(*shape) for shape in matrices), *(half.clone() for half in halves)]
        for halves in cache.nan_to_num().bfloat16()
    ]
    places = torch.arange(room, device=cache.device)
    angles = places[:, None] * frequencies
    cosines, sines = angles.cos().bfloat16(), angles.sin().bfloat16()
    tokens, place = places.new_tensor([token]), places.new_tensor([position])

    def layer(x: Tensor, *parts: Tensor) -> Tensor:
        attention_gains, mlp_gains, qkv, out, gate_up, down, keys, values = parts
        packed = functional.linear(functional.rms_norm(x, [width], attention_gains, epsilon), qkv).view(
            -1, 1, head_size
        )
        first, second = packed[: heads + groups].chunk(2, -1)
        cosine, sine = cosines[place], sines[place]
        turned = torch.cat([first * cosine - second * sine, first * sine + second * cosine], -1)
        keys[:, place], values[:, place] = turned[heads:], packed[heads + groups :]
        # As sums of products, which the compiler fuses. That is faster here than its attention kernels.
        scores = (turned[:heads].view(groups, -1, 1, head_size).float() * keys[:, None]).sum(-1) / head_size**0.5
        shares = torch.where(places <= place, scores, -torch.inf).softmax(-1)
        x = x + functional.linear((shares[..., None] * values[:, None]).sum(-2).bfloat16().view(1, -1), out)
        gate, up = functional.linear(functional.rms_norm(x, [width], mlp_gains, epsilon), gate_up).chunk(2, -1)
        return x + functional.linear(functional.silu(gate) * up, down)

    torch.compiler.reset()
    compiled = torch.compile(layer, dynamic=False, options={"coordinate_descent_tuning": True})

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def step() -> Tensor:
        x = table[tokens]
        for parts in layers:
            x = compiled(x, *parts)
        logits = functional.linear(functional.rms_norm(x, [width], last_gains, epsilon), table)
        logits.argmax(-1)
        return logits

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = step()

    def launch() -> Tensor:
        graph.replay()
        # A generator, so that widening the result is not timed. It also keeps alive what the graph reads.
        return (logits.float() for _ in [step])

    return launch
