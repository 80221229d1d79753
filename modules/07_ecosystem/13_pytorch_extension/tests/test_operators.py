"""The installed package against PyTorch. It needs a GPU: `pytest tests/test_operators.py`."""
# mypy: ignore-errors

import runpy
from pathlib import Path

import cuda_kernels_torch as ours
import pytest
import torch
from torch.nn import functional

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICE = "cuda"
FLOATS = {torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def noise(*shape, dtype=torch.float32):
    return torch.randn(shape, device=DEVICE).to(dtype).requires_grad_()


def labels(*shape):
    return torch.randint(0, 37, shape, device=DEVICE).index_fill_(-1, torch.tensor([1], device=DEVICE), -100)


def packed(attend):
    return lambda qkv: attend(*qkv.permute(2, 0, 3, 1, 4), is_causal=True)


def grouped(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, scale=0.3, enable_gqa=True)


def cases(dtype):
    def of(*shapes):
        return [noise(*shape, dtype=dtype) for shape in shapes]

    def loss(function, reduction, chosen):
        return lambda x: function(x, chosen, reduction=reduction)

    yield packed(ours.attention), packed(functional.scaled_dot_product_attention), of((2, 70, 3, 2, 64))
    yield lambda *qkv: ours.attention(*qkv, scale=0.3), grouped, of((1, 4, 9, 40), (1, 2, 21, 40), (1, 2, 21, 40))
    yield ours.layer_norm, lambda x, w, b: functional.layer_norm(x, [50], w, b), of((3, 5, 50), (50,), (50,))
    yield lambda x: ours.layer_norm(x.T), lambda x: functional.layer_norm(x.T, [9]), of((9, 6))
    yield ours.rms_norm, lambda x, w: functional.rms_norm(x, [128], w, 1e-6), of((7, 128), (128,))
    yield lambda x: ours.softmax(x[:, ::2]), lambda x: x[:, ::2].softmax(-1), of((5, 66))
    yield lambda a, b: ours.matmul(a.T, b), lambda a, b: a.T @ b, of((33, 20), (33, 17))
    for reduction in "none", "sum", "mean":
        chosen = labels(11)
        yield (
            loss(ours.cross_entropy, reduction, chosen),
            loss(functional.cross_entropy, reduction, chosen),
            of((11, 37)),
        )
    if dtype == torch.float32:
        yield lambda x: ours.cube(x.T), lambda x: x.T**3, of((3, 100))


def assert_agree(mine, theirs, inputs, tolerance):
    wide = [x.detach().double().requires_grad_() for x in inputs]
    y, expected = mine(*inputs), theirs(*wide)
    # A broadcast gradient has a stride of 0.
    dy = torch.randn(y.shape[-1:], device=DEVICE).to(y.dtype).expand(y.shape)
    results = y, *torch.autograd.grad(y, inputs, dy)
    for result, exact in zip(results, (expected, *torch.autograd.grad(expected, wide, dy.double())), strict=True):
        assert (result - exact).norm() <= tolerance * exact.norm()


@pytest.mark.parametrize("dtype", FLOATS)
def test_values_and_gradients_are_pytorchs(dtype):
    for case in cases(dtype):
        assert_agree(*case, FLOATS[dtype])


def test_they_compile_into_one_graph():
    for mine, theirs, inputs in cases(torch.bfloat16):
        torch.compiler.reset()
        assert_agree(torch.compile(mine, fullgraph=True), theirs, inputs, FLOATS[torch.bfloat16])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_opcheck(dtype):
    operators, x, w = torch.ops.cuda_kernels, noise(6, 40, dtype=dtype), noise(40, dtype=dtype)
    for operator, arguments in [
        (operators.attention, (*(noise(2, 33, 2, 64, dtype=dtype).transpose(1, 2) for _ in range(3)), 0.125, True)),
        (operators.norm, (x, w, noise(40, dtype=dtype), 1e-5, True)),
        (operators.norm, (x, None, None, 1e-5, False)),
        (operators.cross_entropy, (x, labels(6).int(), -100, 2)),
        (operators.softmax, (x,)),
        (operators.matmul, (x, noise(40, 9, dtype=dtype))),
        (operators.cube, (noise(5, 3),)),
    ]:
        assert set(torch.library.opcheck(operator.default, arguments).values()) == {"SUCCESS"}


def test_a_wrong_argument_is_an_error_and_an_empty_one_is_not():
    x, q = noise(4, 8), noise(1, 2, 3, 64)
    for call, error, words in [
        (lambda: ours.softmax(x.double()), TypeError, "float64"),
        (lambda: ours.softmax(x.int()), ValueError, "takes floats"),
        (lambda: ours.layer_norm(x, noise(8).half()), ValueError, "is f16, and must be f32"),
        (lambda: ours.layer_norm(x, noise(7)), ValueError, "weight is 7"),
        (lambda: ours.softmax(noise(*[2] * 7)), ValueError, "7 dimensions"),
        (lambda: ours.attention(x, x, x), ValueError, "2 dimensions"),
        (lambda: ours.attention(q, q, q[..., :5]), ValueError, "v is"),
        (lambda: ours.attention(*[noise(1, 1, 2, 256)] * 3), ValueError, "128"),
        (lambda: ours.cross_entropy(x, x[:, 0]), TypeError, "labels"),
        (lambda: ours.cross_entropy(x, labels(3)), ValueError, "labels is 3"),
        (lambda: ours.matmul(x, x), ValueError, "must"),
        (lambda: ours.softmax(x.cpu()), ValueError, "on cpu"),
        (lambda: ours.layer_norm(x, torch.ones(8)), ValueError, "one GPU"),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert ours.layer_norm(noise(0, 8)).shape == (0, 8)
    assert ours.cross_entropy(x, torch.full((4,), 2**32 + 1, device=DEVICE)).isnan()


def test_it_runs_on_the_current_stream_and_in_a_graph():
    q, side = torch.zeros(1, 2, 300, 64, device=DEVICE, dtype=torch.float16), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        ours.attention(q, q, q)
        torch.cuda._sleep(10**8)
        out = ours.attention(q.fill_(1), q, q)
        assert out.eq(1).all()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out = ours.attention(q, q, q)
    q.fill_(2)
    graph.replay()
    assert out.eq(2).all()


@pytest.mark.parametrize("compiles", [False, True])
def test_a_model_trains_as_it_does_on_pytorchs_own(compiles):
    train = runpy.run_path(str(Path(__file__).parent.parent / "train.py"))["train"]
    mine, theirs = train(True, 60, compiles), train(False, 60)
    assert mine == pytest.approx(theirs, rel=0.01) and mine[-1] < mine[0] / 2
