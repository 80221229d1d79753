"""PyCUDA has nvcc compile the very files that cudarc runs, and launches them on its own arrays.

Each function takes NumPy arrays, the output last. It returns a function that launches, and one that fetches the output.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pycuda.autoprimaryctx  # noqa: F401 (importing it opens the first GPU)
from numpy.typing import NDArray
from pycuda import gpuarray
from pycuda.compiler import SourceModule

Array: TypeAlias = NDArray[Any]
Job = tuple[Callable[[], object], Callable[[], Array]]


def load(name: str) -> Any:
    # PyCUDA would wrap the whole file in `extern "C"`, which templates cannot be.
    return SourceModule(Path(__file__).with_name(f"{name}.cu").read_text(), no_extern_c=True).get_function(name)


def softmax(x: Array, y: Array) -> Job:
    kernel, (rows, columns) = load("softmax"), x.shape
    on_gpu = [gpuarray.to_gpu(array) for array in (x, y)]
    # Nothing checks the arguments. A number's NumPy type says how many bytes are passed.
    return lambda: kernel(*on_gpu, np.int32(columns), grid=(rows, 1), block=(256, 1, 1)), on_gpu[-1].get


def matmul(a: Array, b: Array, c: Array) -> Job:
    kernel, (m, n), k = load("matmul"), c.shape, a.shape[1]
    on_gpu, tiles = [gpuarray.to_gpu(array) for array in (a, b, c)], (m + 63) // 64 * ((n + 63) // 64)
    return lambda: kernel(*on_gpu, *map(np.int32, (m, n, k)), grid=(tiles, 1), block=(16, 16, 1)), on_gpu[-1].get
