"""Numba compiles Python itself, for the types of a kernel's first launch. These are the .cu files, line for line.

Each of the last two functions takes NumPy arrays, the output last. It returns a function that launches, and one that
fetches the output.
"""
# mypy: disable-error-code="untyped-decorator"

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from numba import cuda, float32
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Job = tuple[Callable[[], object], Callable[[], Array]]

THREADS, TILE, SIDE, EACH = 256, 64, 16, 4
WARPS, PADDED = THREADS // 32, SIDE + 1


@cuda.jit(device=True)
def across_block(own: Any, of_warp: Array, is_sum: bool) -> Any:
    for distance in (16, 8, 4, 2, 1):
        other = cuda.shfl_xor_sync(0xFFFFFFFF, own, distance)
        own = own + other if is_sum else max(own, other)
    if cuda.threadIdx.x % 32 == 0:
        of_warp[cuda.threadIdx.x // 32] = own
    cuda.syncthreads()  # Every warp's result is there.
    own = of_warp[0]
    for warp in range(1, WARPS):
        own = own + of_warp[warp] if is_sum else max(own, of_warp[warp])
    return own


@cuda.jit
def softmax_kernel(x: Array, y: Array) -> None:
    # An array knows its shape. A plain 0.0 would be a float64, and would drag all that it meets along.
    row, own, of_warp = (
        cuda.blockIdx.x,
        range(cuda.threadIdx.x, x.shape[1], THREADS),
        cuda.shared.array((2, WARPS), float32),
    )
    largest, total = float32(-math.inf), float32(0)
    for i in own:
        largest = max(largest, x[row, i])
    largest = across_block(largest, of_warp[0], False)
    for i in own:
        total += math.exp(x[row, i] - largest)
    share = float32(1) / across_block(total, of_warp[1], True)
    for i in own:
        y[row, i] = math.exp(x[row, i] - largest) * share


@cuda.jit
def matmul_kernel(a: Array, b: Array, c: Array) -> None:
    of_a, of_b = cuda.shared.array((TILE, PADDED), float32), cuda.shared.array((TILE, PADDED), float32)
    (m, n), k, x, y = c.shape, a.shape[1], cuda.threadIdx.x, cuda.threadIdx.y
    across = (n + TILE - 1) // TILE
    top, left = cuda.blockIdx.x // across * TILE, cuda.blockIdx.x % across * TILE
    sums = cuda.local.array((EACH, EACH), float32)
    for i in range(EACH):
        for j in range(EACH):
            sums[i, j] = 0
    for start in range(0, k, SIDE):
        for line in range(y, TILE, SIDE):
            of_a[line, x] = float32(a[top + line, start + x]) if top + line < m and start + x < k else float32(0)
            of_b[line, x] = float32(b[left + line, start + x]) if left + line < n and start + x < k else float32(0)
        cuda.syncthreads()  # Both tiles are full.
        for step in range(SIDE):
            for i in range(EACH):
                for j in range(EACH):
                    sums[i, j] += of_a[y + SIDE * i, step] * of_b[x + SIDE * j, step]
        cuda.syncthreads()  # Both have been read.
    for i in range(EACH):
        for j in range(EACH):
            row, column = top + y + SIDE * i, left + x + SIDE * j
            if row < m and column < n:
                c[row, column] = sums[i, j]


def softmax(x: Array, y: Array) -> Job:
    # Given NumPy's arrays, a launch would copy them there and back every time.
    on_gpu = [cuda.to_device(array) for array in (x, y)]
    return lambda: softmax_kernel[len(x), THREADS](*on_gpu), on_gpu[-1].copy_to_host


def matmul(a: Array, b: Array, c: Array) -> Job:
    on_gpu, tiles = [cuda.to_device(array) for array in (a, b, c)], math.ceil(len(a) / TILE) * math.ceil(len(b) / TILE)
    return lambda: matmul_kernel[tiles, (SIDE, SIDE)](*on_gpu), on_gpu[-1].copy_to_host
