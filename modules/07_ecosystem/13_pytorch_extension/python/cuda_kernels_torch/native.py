"""Calls the Rust library. It needs no PyTorch: a tensor is anything with `data_ptr`, `dtype`, `shape` and `stride`."""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# As in tensor.rs and lib.rs.
KINDS = {"float32": 1, "float16": 2, "bfloat16": 3, "int32": 4}
MOST_DIMENSIONS, MESSAGE_BYTES = 6, 4096
ERRORS = {1: ValueError, 2: MemoryError}

LIBRARY = ctypes.CDLL(str(next(Path(__file__).parent.glob("libnative*.so"))))


def describe(tensor: Any) -> list[int]:
    if tensor is None:
        return [0] * (3 + 2 * MOST_DIMENSIONS)
    kind, padding = str(tensor.dtype).removeprefix("torch."), [0] * (MOST_DIMENSIONS - len(tensor.shape))
    if kind not in KINDS:
        raise TypeError(f"a tensor is {kind}, and the kernels take float32, float16 or bfloat16")
    if len(tensor.shape) > MOST_DIMENSIONS:
        raise ValueError(f"a tensor has {len(tensor.shape)} dimensions, and may have {MOST_DIMENSIONS} at most")
    return [tensor.data_ptr(), KINDS[kind], len(tensor.shape), *tensor.shape, *padding, *tensor.stride(), *padding]


def call(name: str, device: int, stream: int, tensors: Sequence[Any], settings: Sequence[float]) -> None:
    words = [word for tensor in tensors for word in describe(tensor)]
    message = ctypes.create_string_buffer(MESSAGE_BYTES)
    status = LIBRARY.cuda_kernels_call(
        name.encode(),
        ctypes.c_size_t(device),
        ctypes.c_void_p(stream),
        (ctypes.c_uint64 * len(words))(*words),
        ctypes.c_size_t(len(tensors)),
        (ctypes.c_double * 2)(*settings),
        message,
    )
    if status:
        raise ERRORS.get(status, RuntimeError)(f"{name}: {message.value.decode(errors='replace')}")
