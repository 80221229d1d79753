"""Compiles a Triton kernel ahead of time. That takes no GPU and no PyTorch, only what a launch would have told Triton.

It reads request.json in the folder that it is given, and leaves reply.json and a cubin for each choice.
"""

import json
import runpy
import sys
from pathlib import Path
from typing import Any

try:
    import triton
    from triton.backends.compiler import GPUTarget
except ImportError:
    print("needs Triton; `pip install triton` installs it")
    sys.exit(3)
if tuple(map(int, triton.__version__.split(".")[:2])) < (3, 6):
    print(f"needs Triton 3.6 or later, and this is {triton.__version__}; `pip install --upgrade triton` installs it")
    sys.exit(3)


def compile_choice(kernel: Any, request: dict[str, Any], choice: dict[str, Any]) -> Any:
    types = {argument["name"]: argument["type"] for argument in request["arguments"]}
    constants = dict(choice["constants"])
    signature = types | dict.fromkeys(constants, "constexpr")
    if list(signature) != kernel.arg_names:
        sys.exit(f"`{request['function']}` must take {', '.join(signature)}, in that order")
    # Only of a pointer or size that is a multiple of 16 will Triton make wide loads.
    hints = {(i,): [["tt.divisibility", 16]] for i, argument in enumerate(request["arguments"]) if argument["is_round"]}
    options = {"num_warps": choice["warps"], "num_stages": choice["stages"]} | request["options"]
    source = triton.compiler.ASTSource(kernel, signature, constants, hints)
    return triton.compile(source, GPUTarget("cuda", request["capability"], 32), options)


def main(folder: Path) -> None:
    request = json.loads((folder / "request.json").read_text())
    kernel = runpy.run_path(request["file"]).get(request["function"])
    if not isinstance(kernel, triton.JITFunction):
        sys.exit(f"it has no function `{request['function']}` marked with @triton.jit")
    replies = []
    for index, choice in enumerate(request["choices"]):
        try:
            made = compile_choice(kernel, request, choice)
        except triton.CompilationError as error:
            sys.exit(str(error))
        (folder / f"{index}.cubin").write_bytes(made.asm["cubin"])
        sizes = {"shared_bytes": made.metadata.shared, "scratch_bytes": made.metadata.global_scratch_size}
        replies.append({"ptx": made.asm["ptx"], "layouts": made.asm["ttgir"], **sizes})
    (folder / "reply.json").write_text(json.dumps(replies))


main(Path(sys.argv[1]))
