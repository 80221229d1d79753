"""A small client of the driver API, for the programs that the launcher's tests run."""

import ctypes as c
from pathlib import Path
from typing import Any

CUDA = c.CDLL("libcuda.so.1")
KERNELS = Path(__file__).with_name("kernels.ptx").read_bytes()
size = c.c_size_t


def status(name: str, *arguments: Any) -> str:
    """Calls a driver function, and returns its status by name."""
    text = c.c_char_p()
    CUDA.cuGetErrorName(CUDA[name](*arguments), c.byref(text))
    return (text.value or b"?").decode().removeprefix("CUDA_").removeprefix("ERROR_")


def call(name: str, *arguments: Any) -> None:
    if (result := status(name, *arguments)) != "SUCCESS":
        raise RuntimeError(f"{name}: {result}")


def make(name: str, *arguments: Any) -> c.c_uint64:
    """Calls a function whose first argument receives a handle, an address or a number."""
    result = c.c_uint64()
    call(name, c.byref(result), *arguments)
    return result


def start() -> c.c_uint64:
    """Enters the primary context, and returns the module of kernels.ptx."""
    call("cuInit", 0)
    call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
    return make("cuModuleLoadData", KERNELS)


def zeros(count: int) -> c.c_uint64:
    buffer = make("cuMemAlloc_v2", size(4 * count))
    call("cuMemsetD32_v2", buffer, 0, size(count))
    call("cuCtxSynchronize")
    return buffer


def words(buffer: c.c_uint64, count: int) -> list[int]:
    host = (c.c_uint32 * count)()
    call("cuMemcpyDtoH_v2", host, buffer, size(4 * count))
    return list(host)


def pointers(*arguments: Any) -> Any:
    return (c.c_void_p * len(arguments))(*map(c.addressof, arguments)) if arguments else None


def launch(
    kernel: c.c_uint64,
    *arguments: Any,
    grid: tuple[int, int, int] = (1, 1, 1),
    block: tuple[int, int, int] = (32, 1, 1),
    shared: int = 0,
    stream: c.c_uint64 | None = None,
) -> str:
    return status("cuLaunchKernel", kernel, *grid, *block, shared, stream, pointers(*arguments), None)
