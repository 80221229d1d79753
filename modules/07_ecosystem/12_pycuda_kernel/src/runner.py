"""Runs one function of a script on the lesson's arrays, and on a GPU times it as the lesson times its own rungs.

It reads request.json in the folder that it is given, and leaves reply.json and the output's bytes.
"""

import ctypes
import fcntl
import json
import os
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

WARM_UPS, REPEATS = 3, 21
JUNK_BYTES = 256 << 20
# Python is slow to launch. Reading the junk this many times keeps the GPU busy until the timed work is queued.
EVICTIONS = 8


def times_of(launch: Callable[[], object], evict_file: Path) -> list[float]:
    """Through the driver itself, in the context that the script has opened, so that both packages get one clock."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(driver, name)(*arguments):
            sys.exit(f"{name} failed with the driver's error {status}")

    def make(name: str, *arguments: Any) -> ctypes.c_void_p:
        call(name, ctypes.byref(made := ctypes.c_void_p()), *arguments)
        return made

    evict = make("cuModuleGetFunction", make("cuModuleLoad", bytes(evict_file)), b"evict")
    junk, start, stop = (
        make("cuMemAlloc_v2", ctypes.c_size_t(JUNK_BYTES)),
        make("cuEventCreate", 0),
        make("cuEventCreate", 0),
    )
    call("cuMemsetD8_v2", junk, 0, ctypes.c_size_t(JUNK_BYTES))
    arguments, times = ctypes.pointer(ctypes.pointer(junk)), []
    # Lessons that share the GPU take turns at timing. The lock ends with the process.
    if turns := os.environ.get("CUDA_KERNELS_TURNS"):
        fcntl.flock(os.open(turns, os.O_RDONLY), fcntl.LOCK_EX)
    for _ in range(WARM_UPS + REPEATS):
        for _ in range(EVICTIONS):
            call("cuLaunchKernel", evict, JUNK_BYTES // 16 // 256, 1, 1, 256, 1, 1, 0, None, arguments, None)
        call("cuEventRecord", start, None)
        launch()
        call("cuEventRecord", stop, None)
        call("cuEventSynchronize", stop)
        call("cuEventElapsedTime", ctypes.byref(ms := ctypes.c_float()), start, stop)
        times.append(ms.value)
    return times[WARM_UPS:]


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text())
    inputs = [np.fromfile(folder / str(i), request["type"]).reshape(shape) for i, shape in enumerate(request["inputs"])]
    function = runpy.run_path(request["file"]).get(request["function"])
    if not function:
        sys.exit(f"it has no function `{request['function']}`")
    launch, fetch = function(*inputs, np.full(request["output"], np.nan, request["type"]))
    launch()
    times = times_of(launch, folder / "evict") if (folder / "evict").exists() else []
    np.ascontiguousarray(fetch(), request["type"]).tofile(folder / "output")
    (folder / "reply.json").write_text(json.dumps(times))


main(Path(sys.argv[1]))
