"""Python runs this as it starts under cuda_emu. It does nothing until a CUDA package is imported."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(__file__)

# The modules to adapt, each with the function in cuda_emu_clients.py that does it.
ADAPTERS = {
    "numba.cuda.codegen": "adapt_numba_linking",
    "numba.cuda.dispatcher": "adapt_numba_lines",
    "triton.backends.nvidia.compiler": "adapt_triton",
    "pycuda.compiler": "adapt_pycuda",
    "cuda.core": "adapt_cuda_core",
    "cupy": "refuse_cupy",
    "warp": "refuse_warp",
    "torch": "refuse_pytorch",
}


class Watcher:
    """Finds a module as the other finders would, and has it adapted once it has run."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in ADAPTERS:
            return None
        others = (
            finder for finder in sys.meta_path if not isinstance(finder, Watcher) and hasattr(finder, "find_spec")
        )
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        run = spec.loader.exec_module

        def run_and_adapt(module: ModuleType) -> None:
            run(module)
            if module is sys.modules.get(name):
                adapt(name, module)

        spec.loader.exec_module = run_and_adapt  # type: ignore[method-assign]
        return spec


def adapt(name: str, module: ModuleType) -> None:
    sys.path.insert(0, HERE)
    try:
        getattr(__import__("cuda_emu_clients"), ADAPTERS[name])(module)
    except (AttributeError, ImportError) as error:
        sys.stderr.write(f"cuda_emu: cannot adapt this version of {name} to the emulator: {error}\n")
    finally:
        sys.path.remove(HERE)


def run_the_users_own() -> None:
    """This file hides any other `sitecustomize`."""
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


sys.path[:] = [folder for folder in sys.path if folder != HERE]
sys.meta_path.insert(0, Watcher())
# Packages look there for NVRTC, which the launcher's stand-in for a toolkit may lack.
for variable in ("CUDA_HOME", "CUDA_PATH"):
    if os.environ.get("CUDA_EMU_OWN_" + variable):
        os.environ[variable] = os.environ["CUDA_EMU_OWN_" + variable]
run_the_users_own()
