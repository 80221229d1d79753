"""Triton's pipelined matmul and attention, which for Hopper it compiles to `wgmma` and tensor copies."""
# mypy: disable-error-code="no-untyped-def, untyped-decorator"

import numpy as np
import triton
import triton.language as tl
from triton_tensor import Tensor, random


@triton.jit
def by_pointers(a, b, c, M, N, K, TILE: tl.constexpr):
    rows, columns = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
    sums = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, K, 32):
        k = start + tl.arange(0, 32)
        left = tl.load(a + rows[:, None] * K + k[None, :], (rows[:, None] < M) & (k[None, :] < K), 0.0)
        right = tl.load(b + k[:, None] * N + columns[None, :], (k[:, None] < K) & (columns[None, :] < N), 0.0)
        sums = tl.dot(left, right, sums)
    tl.store(c + rows[:, None] * N + columns[None, :], sums, (rows[:, None] < M) & (columns[None, :] < N))


@triton.jit
def by_tensor_copies(a, b, c, M, N, K, TILE: tl.constexpr):
    a = tl.make_tensor_descriptor(a, [M, K], [K, 1], [TILE, 32])
    b = tl.make_tensor_descriptor(b, [K, N], [N, 1], [32, TILE])
    c = tl.make_tensor_descriptor(c, [M, N], [N, 1], [TILE, TILE])
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    sums = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, K, 32):
        sums = tl.dot(a.load([row, k]), b.load([k, column]), sums)
    c.store([row, column], sums)


@triton.jit
def attention(q, k, v, out, T, D: tl.constexpr):
    q = tl.make_tensor_descriptor(q, [T, D], [D, 1], [128, D])
    k = tl.make_tensor_descriptor(k, [T, D], [D, 1], [64, D])
    v = tl.make_tensor_descriptor(v, [T, D], [D, 1], [64, D])
    out = tl.make_tensor_descriptor(out, [T, D], [D, 1], [128, D])
    first = tl.program_id(0) * 128
    queries, sums = q.load([first, 0]), tl.zeros((128, D), tl.float32)
    largest, total = tl.full((128,), -float("inf"), tl.float32), tl.zeros((128,), tl.float32)
    for key in range(0, first + 128, 64):
        is_seen = first + tl.arange(0, 128)[:, None] >= key + tl.arange(0, 64)[None, :]
        scores = tl.where(is_seen, tl.dot(queries, k.load([key, 0]).T) / 8, -float("inf"))
        new = tl.maximum(largest, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - new[:, None]), tl.exp(largest - new)
        sums = tl.dot(weights.to(tl.float16), v.load([key, 0]), sums * shrink[:, None])
        largest, total = new, total * shrink + tl.sum(weights, 1)
    out.store([first, 0], (sums / total[:, None]).to(tl.float16))


triton.set_allocator(lambda size, *_: Tensor(np.zeros(size, np.uint8)))
a, b = (Tensor(random.integers(-4, 5, shape).astype(np.float16)) for shape in ((150, 208), (208, 144)))
for kernel in by_pointers, by_tensor_copies:
    c = Tensor(np.zeros((150, 144), np.float32))
    ptx = kernel[(2, 2)](a, b, c, 150, 144, 208, TILE=128, num_warps=8, num_stages=3).asm["ptx"]
    print("matmul", "wgmma" in ptx, np.array_equal(c.numpy(), a.values.astype(np.float32) @ b.values))

q, k, v, out = (Tensor(random.normal(size=(300, 64)).astype(np.float16)) for _ in range(4))
ptx = attention[(3,)](q, k, v, out, 300, D=64, num_warps=8, num_stages=2).asm["ptx"]
powers = np.tril(np.exp(q.values.astype(float) @ k.values.T / 8))
expected = powers / powers.sum(axis=1, keepdims=True) @ v.values
print("attention", "wgmma" in ptx, np.allclose(out.numpy(), expected, atol=3e-3))
