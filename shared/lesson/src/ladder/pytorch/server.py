"""Runs a lesson's PyTorch peers for it. Each line on stdin is a request in JSON, and gets one line in reply."""

import json
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

Message = dict[str, Any]

TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64", "u8": "uint8"}
# Python is slow to launch. Reading the junk this many times keeps the GPU busy until the timed work is queued.
EVICTIONS = 8
# How PyTorch and Triton say that they have no code for this GPU.
UNSUITED = ("no kernel image", "No available kernel", "too old to be supported", "does not support bfloat16")


class Peer:
    """One function of a lesson's script, with its inputs on the GPU."""

    def __init__(self, request: Message) -> None:
        arguments = {array["name"]: load(array) for array in request["inputs"]} | request["options"]
        # torch.compile imports a function's module by name.
        script = sys.modules["peers"] = ModuleType("peers")
        exec(compile(request["script"], "peers.py", "exec"), vars(script))
        self.launch: Callable[[], Any] = getattr(script, request["function"])(**arguments)
        self.junk = torch.zeros(request["evicted_bytes"] // 4, device="cuda")
        self.results: Any = None

    def time(self) -> float:
        """The milliseconds of one launch, from a cold L2."""
        self.results = None
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        for _ in range(EVICTIONS):
            self.junk.sum()
        start.record()
        self.results = self.launch()
        stop.record()
        torch.cuda.synchronize()
        return float(start.elapsed_time(stop))

    def save(self, arrays: list[Message]) -> None:
        """Writes what the last launch returned, row after row."""
        results = [self.results] if isinstance(self.results, torch.Tensor) else self.results
        for result, array in zip(results, arrays, strict=True):
            if result.dtype != dtype(array):
                raise TypeError(f"{array['name']} is {result.dtype}, and must be {dtype(array)}")
            result.detach().contiguous().flatten().view(torch.uint8).cpu().numpy().tofile(array["path"])


def dtype(array: Message) -> Any:
    name: str = array["type"]
    return getattr(torch, TYPES.get(name, name.replace("i", "int").replace("u", "uint")))


def load(array: Message) -> Any:
    raw = torch.from_file(array["path"], size=os.path.getsize(array["path"]), dtype=torch.uint8)
    return raw.cuda().view(dtype(array)).view(array["shape"])


def reply(**message: Any) -> None:
    print(json.dumps(message), file=replies, flush=True)


def serve() -> None:
    peer = None
    for line in sys.stdin:
        request = json.loads(line)
        try:
            if request["do"] == "start":
                peer = Peer(request)
                reply()
            elif request["do"] == "time" and peer:
                reply(ms=peer.time())
            elif request["do"] == "save" and peer:
                peer.save(request["outputs"])
                reply()
            else:
                peer = None
                torch.cuda.empty_cache()
                reply()
        except ModuleNotFoundError as error:
            reply(unavailable=f"needs another Python package: {error}")
        except (NotImplementedError, ImportError, torch.OutOfMemoryError) as error:
            reply(unavailable=f"needs more than this PyTorch and GPU offer: {error}")
        except Exception as error:
            if any(words in str(error) for words in UNSUITED):
                cause = str(error).splitlines()[0]
                reply(unavailable=f"needs a PyTorch that has code for this GPU and these sizes: {cause}")
            else:
                reply(failure=f"PyTorch raised {type(error).__name__}: {error}")


# Whatever a library prints must not be taken for a reply.
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
# A pool of compilers takes longer to start than our few kernels take to compile.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
try:
    import numpy  # noqa: F401 (PyTorch saves through it, but does not install it)
    import torch
except ImportError as missing:
    reply(unavailable=f"needs PyTorch and NumPy ({missing}); `pip install torch numpy` installs them")
else:
    if torch.cuda.is_available():
        reply()
        serve()
    else:
        reply(unavailable=f"needs a PyTorch that can use the GPU, and {torch.__version__} cannot")
