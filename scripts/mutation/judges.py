"""What can kill a mutant: one rung's cases in a lesson, or one of the library's tests."""

import hashlib
import json
import os
import re
import resource
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path

from . import ROOT
from .mutants import Mutant

# Warp instructions without a block finishing. It ends an endless loop in about a second.
BUDGET = 2_000_000
ENVIRONMENT = {"CUDA_KERNELS_DEVICE": "emulator", "CUDA_EMU_THREADS": "1", "RAYON_NUM_THREADS": "1"}
FAILED_ROW = re.compile(r"^  \S+ +FAIL\b")
# What an optimiser can hide. A debug build also branches on undefined values that are later dropped, which is no bug.
HIDDEN_BUG = re.compile(r"\b(out of bounds|uninitialized) in kernel (?!.*decides a branch)")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


@dataclass
class Kernel:
    """One compilation of a file, with one set of flags."""

    # A digest of its PTX, less the line table.
    code: str
    # The lines that it has code from, by the digest of their file.
    lines: dict[str, list[int]]

    @staticmethod
    def read(folder: Path) -> "Kernel":
        source = folder / folder.name.rpartition("-")[0]
        if source.suffix == ".ptx" or not (folder / "compiled.ptx").exists():
            # Handwritten PTX has no line table, and nvcc's is not kept. So every line counts.
            text = source.read_bytes()
            return Kernel(digest(text), {digest(text): list(range(1, text.count(b"\n") + 1))})
        ptx = (folder / "compiled.ptx").read_text()
        code = digest(re.sub(r"(?m)^\s*\.(loc|file)\s.*\n", "", ptx).encode())
        files = {index: folder / Path(name).name for index, name in re.findall(r'\.file\s+(\d+) "(.*)"', ptx)}
        lines = defaultdict(set)
        for index, line in re.findall(r"(?:\.loc|inlined_at)\s+(\d+) (\d+)", ptx):
            lines[files[index]].add(int(line))
        return Kernel(code, {digest(file.read_bytes()): sorted(lines[file]) for file in lines if file.is_file()})

    def has_code_from(self, file: Path, lines: range) -> bool:
        return any(line in lines for line in self.lines.get(file_digest(file), []))


@cache
def file_digest(file: Path) -> str:
    return digest(file.read_bytes())


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass
class Outcome:
    passed: bool
    output: str
    kernels: dict[str, Kernel]


@dataclass
class Judge:
    arguments: list[str]
    budget: int | None = BUDGET
    # Whether a warning of the emulator's fails it.
    strict: bool = True
    seconds: float = 0
    kernels: dict[str, Kernel] = field(default_factory=dict)

    def start(self, program: Path, variables: dict[str, str]) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [program, *self.arguments],
            env={**os.environ, **ENVIRONMENT, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    def run(self, program: Path, variables: dict[str, str]) -> Outcome:
        """Stops at the first case that fails."""
        with tempfile.TemporaryDirectory() as kept:
            budget = {"CUDA_EMU_BUDGET": str(self.budget)} if self.budget else {}
            settings = {"CUDA_EMU_STRICT": str(int(self.strict)), **budget, **variables, "CUDA_KERNELS_KEEP": kept}
            with self.start(program, settings) as process:
                lines = []
                for line in process.stdout or []:
                    lines.append(line)
                    if FAILED_ROW.match(line):
                        process.kill()
            if process.returncode != 0 or any(map(FAILED_ROW.match, lines)):
                return Outcome(False, "".join(lines), {})
            # A cubin is for a GPU, and was compiled only to see that it can be.
            folders = [folder for folder in Path(kept).iterdir() if not (folder / "compiled.cubin").exists()]
            return Outcome(True, "", {folder.name: Kernel.read(folder) for folder in folders})

    def seconds_to_hidden_bug(self, program: Path, swap: str, limit: float) -> float | None:
        """Builds the swapped file without optimisation. Gives the processor time to a finding, if within `limit`."""
        before = children_seconds()
        with self.start(program, {"CUDA_KERNELS_SWAP": swap, "CUDA_KERNELS_SWAP_FLAG": "-G"}) as process:
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (int(limit) + 1, int(limit) + 1))
            is_found = any(map(HIDDEN_BUG.search, process.stdout or []))
            process.kill()
        return children_seconds() - before if is_found else None

    def measure(self, program: Path) -> None:
        """Runs it with no mutant, on half the budget, so that a mutant which only does a little more is not killed."""
        for self.budget, self.strict in (BUDGET, True), (None, True), (None, False):
            start = time.monotonic()
            outcome = self.run(program, {"CUDA_EMU_BUDGET": str(self.budget // 2)} if self.budget else {})
            if outcome.passed:
                self.seconds, self.kernels = time.monotonic() - start, outcome.kernels
                return
        raise SystemExit(f"`{program.name} {' '.join(self.arguments)}` fails with no mutant:\n{outcome.output}")


@dataclass(frozen=True)
class Suite:
    """A lesson, or one module of the library's tests."""

    name: str
    program: Path
    is_lesson: bool
    # Where what it compiles is remembered.
    folder: Path

    @property
    def record(self) -> Path:
        return self.folder / f"{self.name}.{'lesson' if self.is_lesson else 'tests'}.{file_digest(self.program)}.json"

    def distance(self, mutant: Mutant) -> int | None:
        """How far down the list it belongs before anything is known of it. None if its program lacks the file."""
        if not is_embedded(mutant.file, self.program):
            return None
        if self.is_lesson:
            return 0 if mutant.file.parent.parent.name[3:] == self.name else 1
        return 0 if mutant.file.parent.name == self.name else 2

    @cached_property
    def judges(self) -> list[Judge]:
        if not self.record.exists():
            judges = [Judge(arguments) for arguments in (self.rungs() if self.is_lesson else self.tests())]
            for judge in judges:
                judge.measure(self.program)
            self.record.write_text(json.dumps([asdict(judge) for judge in judges]))
        return [
            Judge(**{**saved, "kernels": {name: Kernel(**kernel) for name, kernel in saved["kernels"].items()}})
            for saved in json.loads(self.record.read_text())
        ]

    def rungs(self) -> Iterator[list[str]]:
        for cases in ["--edges"], []:
            report = output_of([self.program, "--device", "emulator", "--json", *cases], may_fail=True)
            names: dict[str, None] = {}
            for row in json.loads(report)["results"]:
                operation = row["case"].split()[0]
                if row["status"] != "skipped":
                    names[row["rung"] if operation[0].isdigit() else f"{operation}/{row['rung']}"] = None
            yield from (["--only", name, *cases] for name in names)

    def tests(self) -> Iterator[list[str]]:
        return (["--exact", test] for test in tests_in(self.program) if test.startswith(f"{self.name}::"))


def output_of(command: list[str | Path], may_fail: bool = False) -> str:
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace", check=False)
    if finished.returncode != 0 and not (may_fail and finished.stdout):
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{finished.stderr}")
    return finished.stdout


@cache
def tests_in(program: Path) -> list[str]:
    return re.findall(r"(?m)^(\S+): test$", output_of([program, "--list"]))


@cache
def constants_of(program: Path) -> bytes:
    with tempfile.NamedTemporaryFile() as section:
        output_of(["objcopy", "--output-target=binary", "--only-section=.rodata", program, section.name])
        return Path(section.name).read_bytes()


@cache
def is_embedded(file: Path, program: Path) -> bool:
    return file.read_bytes() in constants_of(program)


def build_suites(folder: Path, packages: list[str]) -> list[Suite]:
    """Builds these packages, or all, as `cargo test` does, so that after it there is nothing to build."""
    chosen = [f"--package={package}" for package in packages] or ["--workspace"]
    messages = output_of(["cargo", "test", *chosen, "--no-run", "--message-format=json-render-diagnostics"])
    suites = []
    for built in map(json.loads, messages.splitlines()):
        if not built.get("executable"):
            continue
        program, name, is_test = Path(built["executable"]), built["target"]["name"], built["profile"]["test"]
        if name == "cuda_kernels_tests":
            modules = sorted({test.split("::")[0] for test in tests_in(program)})
            suites += [Suite(module, program, False, folder) for module in modules]
        elif not is_test and Path(built["manifest_path"]).parent.match(f"modules/*/[0-9][0-9]_{name}"):
            suites.append(Suite(name, program, True, folder))
    return sorted(suites, key=lambda suite: (suite.name, suite.is_lesson))
