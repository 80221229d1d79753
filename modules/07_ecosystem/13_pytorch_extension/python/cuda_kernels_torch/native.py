"""Calls the Rust library. It needs no PyTorch: a tensor is anything with `data_ptr`, `dtype`, `shape` and `stride`."""

import ctypes
import struct
from array import array
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

# As in tensor.rs and lib.rs.
KINDS = {"float32": 1, "float16": 2, "bfloat16": 3, "int32": 4}
MOST_DIMENSIONS, MESSAGE_BYTES = 6, 4096
ERRORS = {1: ValueError, 2: MemoryError}

# An address, a kind and a rank; then the shape and the strides, each with zeros after it. One for each rank.
LAYOUTS = [struct.Struct("3Q" + 2 * f"{rank}Q{8 * (MOST_DIMENSIONS - rank)}x") for rank in range(MOST_DIMENSIONS + 1)]
ABSENT = bytes(LAYOUTS[0].size)

CALL = ctypes.CDLL(str(next(Path(__file__).parent.glob("libnative*.so")))).cuda_kernels_call
CALL.argtypes = [ctypes.c_char_p, ctypes.c_size_t, *[ctypes.c_void_p] * 2, ctypes.c_size_t, *[ctypes.c_void_p] * 2]


@cache
def kind_of(dtype: Any) -> int:
    if (name := str(dtype).removeprefix("torch.")) not in KINDS:
        raise TypeError(f"a tensor is {name}, and the kernels take float32, float16 or bfloat16")
    return KINDS[name]


def describe(tensor: Any) -> bytes:
    kind, shape = kind_of(tensor.dtype), tensor.shape
    if len(shape) > MOST_DIMENSIONS:
        raise ValueError(f"a tensor has {len(shape)} dimensions, and may have {MOST_DIMENSIONS} at most")
    return LAYOUTS[len(shape)].pack(tensor.data_ptr(), kind, len(shape), *shape, *tensor.stride())


def call(name: str, device: int, stream: int, tensors: Sequence[Any], settings: Sequence[float]) -> None:
    # An array is aligned for its words, which bytes need not be.
    words = array("Q", b"".join([ABSENT if tensor is None else describe(tensor) for tensor in tensors]))
    numbers, message = (ctypes.c_double * 2)(*settings), ctypes.create_string_buffer(MESSAGE_BYTES)
    if status := CALL(name.encode(), device, stream, words.buffer_info()[0], len(tensors), numbers, message):
        raise ERRORS.get(status, RuntimeError)(f"{name}: {message.value.decode(errors='replace')}")
