"""The bugs that are planted, one line at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import ROOT

TEST = r"\b(if|for|while) \(| \? "
CONDITION = r"(?:[^()]|\([^()]*\))*"
LEAVE = r" (return|continue|break);"

# Each kind of bug: what a line must hold, what is replaced in it, and by what.
CUDA_BUGS = [
    ("barrier", "", r"(__syncthreads|__syncwarp|__threadfence|\b\w+\.sync)\(\);", ";"),
    ("guard", "", rf"\bif \((?=[^;{{?]*[<>]){CONDITION}\){LEAVE}", ";"),
    ("guard", "", rf"\bif \((?=[^;{{?]* < ){CONDITION}\)(?!{LEAVE})", "if (true)"),
    ("bound", TEST, r"(?<= )<(?= )", "<="),
    ("bound", TEST, r"(?<= )>=(?= )", ">"),
    ("bound", TEST, r"(?<= )<=(?= )", "<"),
    ("initialiser", r"^\s*(float|double|int|unsigned|size_t)\b", r" = (0|0\.0f?|\{\})(?=[;,])", ""),
    ("indices", "", r"\[([\w.]+)\]\[(?!\1\])([\w.]+)\]", r"[\2][\1]"),
    ("indices", "", r"\[([\w.]+) \* (\w+) \+ ([\w.]+)\]", r"[\3 * \2 + \1]"),
    ("bound", TEST, r"(?<= )(<|>=)(?= )", r"+ 1 \1"),
    ("bound", TEST, r"(?<= )>(?= )", ">="),
    ("barrier", "", r"(?<!void )\bwait_for_copies(<[^>]*>)?\(\);", ";"),
]
# These have code only as an H100.
HOPPER_BUGS = [
    ("barrier", "", r"[\w.\[\] %]*\.wait\(.*\);", ";"),
    ("barrier", "", r"(?<!void )\bwait_for(_products|_stores|_cluster|_last_kernel)?(<[^>]*>)?\([\w.\[\]]*\);", ";"),
    ("barrier", "", r"(?<!void )\b(sync_cluster|sync_consumers|publish_to_tma|Barrier::publish)\(\);", ";"),
]
PTX_BUGS = [
    ("barrier", "", r"\bbar(rier)?\.sync\b.*;", ""),
    ("guard", "", r"@!?%\w+ +(ret|bra +\w+);", ""),
    ("bound", "", r"setp\.(l|g)e\b", r"setp.\1t"),
    ("bound", "", r"setp\.(l|g)t\b", r"setp.\1e"),
    ("initialiser", "", r"\bmov\.\w+ .*;", ""),
    ("indices", r"\bmad\.", r"(%\w+), (%\w+);", r"\2, \1;"),
]
NOT_CODE = re.compile(r"constexpr|static_assert|__shared__|^\s*#|\"")
FUNCTION = re.compile(r"(__device__|__global__|\.entry|_KERNEL\b).*\(")
HOST_FUNCTION = re.compile(r'(?ms)^(int main\(|extern "C" (?!__global__)).*?^}')
CONDITIONAL = re.compile(r"^\s*#\s*(if|el|endif)")


@dataclass(frozen=True)
class Mutant:
    file: Path
    kind: str
    number: int
    line: str
    # The line as `git diff --word-diff` shows it. With no line number, it outlasts edits to other lines.
    change: str
    # The lines of its function, or of its branch of an #if. Only a kernel with code from these can differ.
    scope: range

    @property
    def path(self) -> str:
        return str(self.file.relative_to(ROOT))

    def text(self) -> str:
        lines = self.file.read_text().splitlines()
        lines[self.number - 1] = self.line
        return "\n".join([*lines, ""])


def kernel_files() -> list[Path]:
    shared = ["kernels/src", "runtime/headers", "digits/kernels", "ranks/src", "reinforcement/kernels"]
    # CUTLASS may not be installed, and takes up to a minute to build.
    folders = [folder for folder in ROOT.glob("modules/*/*/kernels") if "cutlass" not in folder.parent.name]
    folders += [ROOT / "shared" / folder for folder in shared]
    return sorted(file for folder in folders for file in folder.rglob("*") if file.suffix in {".cu", ".cuh", ".ptx"})


def boundaries_in(lines: list[str]) -> Iterator[int]:
    """The numbers of the lines at which a function, or a branch of an #if, starts or has ended."""
    yield from (1, len(lines) + 1)
    depth, depth_outside = 0, None
    for number, code in enumerate(lines, 1):
        if CONDITIONAL.search(code):
            yield number
        elif depth_outside is None and FUNCTION.search(code):
            depth_outside = depth
            yield number
        depth += code.count("{") - code.count("}")
        if depth == depth_outside and code.endswith(("}", ";")):
            depth_outside = None
            yield number + 1


def mutants_of(file: Path, is_hopper: bool) -> Iterator[Mutant]:
    text = HOST_FUNCTION.sub(lambda host: "\n" * host[0].count("\n"), file.read_text())
    lines = [line.split("//")[0].rstrip() for line in text.splitlines()]
    bugs = HOPPER_BUGS if is_hopper else PTX_BUGS if file.suffix == ".ptx" else CUDA_BUGS
    boundaries, seen = set(boundaries_in(lines)), Counter[str]()
    for number, code in enumerate(lines, 1):
        if NOT_CODE.search(code):
            continue
        scope = range(max(b for b in boundaries if b <= number), min(b for b in boundaries if b > number))
        for kind, needed, pattern, replacement in bugs:
            for match in re.finditer(pattern, code) if re.search(needed, code) else []:
                before, new, after = code[: match.start()], match.expand(replacement), code[match.end() :]
                added = f"{{+{new}+}}" if new.strip(";") else ""
                change = f"{before}[-{match[0]}-]{added}{after}".strip()
                seen[change] += 1
                change += f" ({seen[change]})" if seen[change] > 1 else ""
                yield Mutant(file, kind, number, before + new + after, change, scope)
