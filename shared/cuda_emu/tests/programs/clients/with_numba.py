"""Kernels as Numba's manual writes them: no option asks for lines or PTX."""
# mypy: disable-error-code="no-untyped-def, untyped-decorator"

from typing import Any

import numpy as np
from numba import cuda, float32


@cuda.jit(device=True)
def halve(x: Any) -> Any:
    return cuda.fp16.hdiv(np.float16(x), np.float16(2))


@cuda.jit(cache=True)
def total(x: Any, result: Any) -> None:
    cuda.atomic.add(result, 0, x[cuda.grid(1)])


@cuda.jit
def halves(x: Any, y: Any) -> None:
    y[cuda.grid(1)] = halve(x[cuda.grid(1)])


@cuda.jit
def total_twice(x: Any, result: Any) -> None:
    cuda.atomic.add(result, 0, x[cuda.grid(1)])
    cuda.cg.this_grid().sync()
    if cuda.grid(1) == 0:
        result[0] *= 2


@cuda.jit
def reverse(x: Any) -> None:
    tile = cuda.shared.array(64, float32)
    tile[cuda.threadIdx.x] = x[cuda.threadIdx.x]
    x[cuda.threadIdx.x] = tile[63 - cuda.threadIdx.x]  # the race


x = cuda.to_device(np.arange(64, dtype=np.float32))
once, twice, y = (cuda.to_device(np.zeros(count, dtype=np.float32)) for count in (1, 1, 64))
total[2, 32](x, once)
halves[2, 32](x, y)
total_twice[2, 32](x, twice)
print(once[0], y[63], twice[0])
reverse[1, 64](x)
