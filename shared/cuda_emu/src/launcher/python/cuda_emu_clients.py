"""Makes Python's CUDA packages give the driver PTX with source lines, where they would give it machine code.

None of them has a setting for that. Each patch also changes the package's cache key, so that a later run on a GPU never
meets what was compiled for the emulator. docs/your-programs.md names the versions that are tested.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import hashlib
import json
import linecache
import os
import re
import traceback
import warnings
from pathlib import Path
from typing import Any

# The driver links the pieces of PTX that this stands between.
PIECE_SEPARATOR = b"\x1e"
NUMBA_GRID_SYNC = """
#include <cooperative_groups.h>
extern "C" __device__ unsigned long long cudaCGGetIntrinsicHandle(cudaCGScope) { return 1; }
extern "C" __device__ cudaError_t cudaCGSynchronize(unsigned long long, unsigned) {
    cooperative_groups::this_grid().sync();
    return cudaSuccess;
}
"""
JOURNAL = Path(os.environ.get("CUDA_EMU_JOURNAL", os.devnull))


def tell_once(subject: str, message: str) -> None:
    """Once in the launcher's run, however many processes it has."""
    with contextlib.suppress(OSError):
        (JOURNAL / "events" / f"told-{subject}").touch(exist_ok=False)
        os.write(2, f"cuda_emu: {message}\n".encode())
        # As journal.rs does, where a test runner may have captured that.
        stderr = os.fstat(2)
        if [stderr.st_dev, stderr.st_ino] != json.loads((JOURNAL / "wanted").read_bytes())["stderr"]:
            with (JOURNAL / "unseen").open("a") as unseen:
                unseen.write(f"{message}\n\0")


def refuse(name: str) -> None:
    reason = "it is built on NVIDIA's own runtime and machine code. Numba, Triton, PyCUDA and cuda.core do run"
    tell_once(name, f"{name}'s CUDA code does not run on the emulator: {reason}")


def refuse_cupy(_cupy: Any) -> None:
    refuse("CuPy")


def refuse_warp(warp: Any) -> None:
    if hasattr(warp, "kernel"):  # Other modules have that name too.
        refuse("Warp")


def refuse_pytorch(torch: Any) -> None:
    """It still runs on the CPU, and a script that asks whether it has a GPU goes that way."""

    def no_gpu() -> None:
        raise RuntimeError("PyTorch cannot use the emulator as its GPU")

    if torch.version.cuda:
        refuse("PyTorch")
        torch.cuda.is_available, torch.cuda._lazy_init = lambda: False, no_gpu


def adapt_numba_linking(codegen: Any) -> None:
    from cuda.core import ObjectCode

    def get_cubin(library: Any, cc: Any = None) -> Any:
        cc = library._ensure_cc(cc)
        if cc not in library._cubin_cache:
            linker = codegen.driver._Linker(cc=cc, lto=False)
            # The device runtime is machine code. The emulator has all of it built in but these two functions.
            if library.needs_cudadevrt:
                linker.add_cu(NUMBA_GRID_SYNC, "grid_sync.cu")
            library.needs_cudadevrt = False
            library._link_all(linker, cc)
            pieces = [bytes(piece.code).rstrip(b"\0") for piece in linker._object_codes]
            library._cubin_cache[cc] = ObjectCode.from_ptx(PIECE_SEPARATOR.join(pieces))
            library._linkerinfo_cache[cc] = ""
        return library._cubin_cache[cc]

    cache_key = codegen.JITCUDACodegen.magic_tuple
    codegen.JITCUDACodegen.magic_tuple = lambda self: (*cache_key(self), "cuda_emu")
    codegen.CUDACodeLibrary.get_cubin = get_cubin


def adapt_numba_lines(dispatcher: Any) -> None:
    start = dispatcher.CUDADispatcher.__init__

    @functools.wraps(start)
    def start_with_lines(self: Any, *arguments: Any, **named: Any) -> None:
        start(self, *arguments, **named)
        self.targetoptions["lineinfo"] = not self.targetoptions.get("debug")

    dispatcher.CUDADispatcher.__init__ = start_with_lines
    # The user did not ask for lines, and Numba writes some functions itself.
    warnings.filterwarnings("ignore", "Could not find source for function")


def adapt_triton(compiler: Any) -> None:
    backend = compiler.CUDABackend
    cache_key = backend.hash
    backend.hash = lambda self: cache_key(self) + "-cuda_emu"
    # For Hopper it names the version of its own ptxas, which may be newer than the driver reads.
    backend.make_cubin = lambda self, ptx, *_: re.sub(r"(?m)^\.version 9\.\d+", ".version 9.0", ptx).encode() + b"\0"


def adapt_pycuda(compiler: Any) -> None:
    """PyCUDA calls the launcher's nvcc, which gives PTX and a version of its own. Only the lines are left to do."""
    compile_source = compiler.compile

    @functools.wraps(compile_source)
    def compile_with_lines(source: str, *arguments: Any, **named: Any) -> Any:
        return compile_source(with_origin(source), *arguments, **named)

    compiler.compile = compile_with_lines


def adapt_cuda_core(core: Any) -> None:
    class Program(core.Program):  # type: ignore[misc]
        def __init__(self, code: Any, code_type: str, options: Any = None) -> None:
            options = options or core.ProgramOptions()
            self._given_ptx = code if code_type == "ptx" else None
            if code_type == "c++" and isinstance(code, str):
                code = code if os.path.isfile(options.name) else with_origin(code)
                options = dataclasses.replace(options, lineinfo=not options.debug or None)
            super().__init__(code, code_type, options)

        def compile(self, target_type: str, *arguments: Any, **named: Any) -> Any:
            if target_type == "cubin":
                tell_once("cubin", "the emulator runs no cubin, so Program.compile gives what asking for 'ptx' would")
                if self._given_ptx:
                    return core.ObjectCode.from_ptx(self._given_ptx.encode())
                target_type = "ptx"
            return super().compile(target_type, *arguments, **named)

    core.Program = Program
    # Unlike a driver, the emulator takes PTX from any later CUDA 13.
    warnings.filterwarnings("ignore", "The CUDA driver version is older than the backend")


def with_origin(source: str) -> str:
    """CUDA C++ with a `#line` that leads to its string in a caller's file, to a file beside that, or to a copy."""
    file, line = place_in_a_caller(source) or (file_beside_a_caller(source) or copy_of(source), 1)
    return f'#line {line} "{file}"\n{source}'


def is_nameable(file: Path) -> bool:
    """NVRTC would write a quote or a backslash into the PTX unescaped."""
    return not set(str(file)) & set('"\\')


def callers() -> list[Path]:
    files = (Path(frame.f_code.co_filename).absolute() for frame, _ in traceback.walk_stack(None))
    return [file for file in dict.fromkeys(files) if os.path.isfile(file) and is_nameable(file)]


def file_beside_a_caller(source: str) -> str | None:
    for folder in dict.fromkeys([*(file.parent for file in callers()), Path.cwd()]):
        for file in folder.glob("*.cu*"):
            with contextlib.suppress(OSError, UnicodeError):
                if file.suffix in (".cu", ".cuh") and is_nameable(file) and file.read_text() == source:
                    return str(file)
    return None


def place_in_a_caller(source: str) -> tuple[str, int] | None:
    """The string that has most of the source's lines in their places: a template may have had some filled in."""
    wanted = [line.strip() for line in source.split("\n")]
    best, most = None, sum(map(bool, wanted)) / 2
    for file in callers():
        for first, lines in strings_in(file):
            if len(lines) == len(wanted):
                same = sum(bool(ours) and ours in theirs for ours, theirs in zip(wanted, lines))  # noqa: B905
                if same > most:
                    best, most = (str(file), first), same
    return best


@functools.lru_cache
def strings_in(file: Path) -> list[tuple[int, list[str]]]:
    """The first line's number, and the lines, of each string in a Python file."""
    lines = linecache.getlines(str(file))
    try:
        nodes = ast.walk(ast.parse("".join(lines)))
    except (SyntaxError, ValueError):
        return []
    found = []
    for node in nodes:
        if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            # After `"""\`, the text starts on the next line.
            first = node.lineno + lines[node.lineno - 1].rstrip().endswith("\\")
            text = "".join(lines[first - 1 : node.end_lineno]).replace("{{", "{").replace("}}", "}")
            found.append((first, text.replace("\\\\", "\\").splitlines()))
    return found


def copy_of(source: str) -> str:
    """A file that findings can quote. Its name is the same in every run, so that caches still hit."""
    folder = Path(os.environ.get("CUDACXX", JOURNAL / "bin/nvcc")).parents[1] / "python-sources"
    file = folder / hashlib.sha256(source.encode()).hexdigest()[:12] / "kernel.cu"
    with contextlib.suppress(OSError):
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(source, encoding="utf-8")
    return str(file)
