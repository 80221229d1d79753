"""Triton's kernels, compiled as they are first called."""
# mypy: disable-error-code="no-untyped-def, untyped-decorator"

import numpy as np
import triton
import triton.language as tl
from triton_tensor import Tensor, random


@triton.jit
def softmax(x, y, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, mask=column < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + at, powers / tl.sum(powers, axis=0), mask=column < columns)


@triton.jit
def matmul(a, b, c, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


@triton.jit
def reverse(x):
    value = tl.load(x + tl.program_id(0))
    tl.store(x + 1 - tl.program_id(0), value)  # the race


x, y = Tensor(random.normal(size=(3, 200)).astype(np.float32)), Tensor(np.zeros((3, 200), np.float32))
softmax[(3,)](x, y, 200, BLOCK=256)
powers = np.exp(x.values)
print("softmax", np.allclose(y.numpy(), powers / powers.sum(axis=1, keepdims=True)))

a, b = (Tensor(random.integers(-4, 5, (32, 32)).astype(np.float16)) for _ in range(2))
c = Tensor(np.zeros((32, 32), np.float32))
matmul[(1,)](a, b, c, N=32)
print("matmul", np.array_equal(c.numpy(), a.values @ b.values))
reverse[(2,)](x)
