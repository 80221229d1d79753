"""Runs one mutant before its judges, the most promising first, and remembers how far it got."""

import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from .judges import Judge, Suite, digest, file_digest
from .mutants import Mutant

KILLED, SURVIVED, SAME_PTX = "killed", "survived", "same PTX"
NOT_RUN, NOT_COMPILED = "no code on the emulator", "does not compile"
# The processor time that a judge gets in a debug build, which is many times slower.
DEBUG_SECONDS = 20


@dataclass
class Record:
    fate: str = NOT_RUN
    killer: str = ""
    # The judges that it passed, each with its program's digest, so that one with new cases is asked again.
    passed: list[str] = field(default_factory=list)
    # The kernels whose PTX it leaves as it was.
    unchanged: list[str] = field(default_factory=list)
    # The kernels that it has survived in a debug build too, each with the digest of the program that ran it.
    debugged: list[str] = field(default_factory=list)


class Court:
    def __init__(self, suites: list[Suite], folder: Path) -> None:
        self.suites, self.folder = suites, folder
        # For each file, the line of each mutant that a judge killed.
        self.kills: dict[tuple[Path, str], list[int]] = {}

    def fate(self, mutant: Mutant, patience: float) -> str:
        """A mutant that has changed the PTX and survived gets no further judge after `patience` seconds."""
        text = mutant.text()
        saved = self.folder / f"{digest((mutant.path + text).encode())}.json"
        record = Record(**json.loads(saved.read_text())) if saved.exists() else Record()
        with tempfile.TemporaryDirectory() as folder:
            edited = Path(folder) / mutant.file.name
            edited.write_text(text)
            self.hear(mutant, edited, record, patience)
            if record.fate == NOT_RUN:
                # A declaration has no code of its own, and yet may change any of its file's.
                self.hear(replace(mutant, scope=range(1, text.count("\n") + 1)), edited, record, patience)
                record.fate = NOT_RUN if record.fate == SAME_PTX else record.fate
        saved.write_text(json.dumps(asdict(record)))
        self.kills.setdefault((mutant.file, record.killer), []).append(mutant.number)
        return record.fate

    def hear(self, mutant: Mutant, edited: Path, record: Record, patience: float) -> None:
        deadline, judges = time.monotonic() + patience, self.judges(mutant)
        while record.fate not in (KILLED, NOT_COMPILED) and (record.fate != SURVIVED or time.monotonic() < deadline):
            if (found := next(judges, None)) is None:
                return
            ask(*found, mutant, edited, record)
            if record.fate == SURVIVED and patience and mutant.kind != "barrier" and mutant.file.suffix != ".ptx":
                ask_in_debug_build(*found, mutant, edited, record)

    def judges(self, mutant: Mutant) -> Iterator[tuple[Suite, Judge]]:
        """Learning what a suite compiles means running it, so one that is not known yet waits until it is needed."""
        distances = {suite: distance for suite in self.suites if (distance := suite.distance(mutant)) is not None}
        nearest = sorted(distances, key=distances.__getitem__)
        known = [suite for suite in nearest if suite.record.exists() or distances[suite] == 0]
        for suites in [known, *([suite] for suite in nearest if suite not in known)]:
            pairs = [(suite, judge) for suite in suites for judge in suite.judges if reached(judge, mutant)]
            yield from sorted(pairs, key=lambda pair: self.cost(pair[0], pair[1], mutant))

    def cost(self, suite: Suite, judge: Judge, mutant: Mutant) -> float:
        """Roughly the seconds that it takes, weighted by how unlikely it is to kill."""
        compiled = sum(file_digest(mutant.file) in kernel.lines for kernel in judge.kernels.values())
        seconds = judge.seconds + 0.5 * compiled
        nearby = range(mutant.number, mutant.number + 3)
        if not any(kernel.has_code_from(mutant.file, nearby) for kernel in judge.kernels.values()):
            seconds *= 10
        if any(line in mutant.scope for line in self.kills.get((mutant.file, title(suite, judge)), [])):
            seconds /= 4
        return seconds if "--edges" in judge.arguments or not suite.is_lesson else 4 * seconds


def title(suite: Suite, judge: Judge) -> str:
    return " ".join([suite.name, *judge.arguments])


def reached(judge: Judge, mutant: Mutant) -> set[str]:
    return {name for name, kernel in judge.kernels.items() if kernel.has_code_from(mutant.file, mutant.scope)}


def ask(suite: Suite, judge: Judge, mutant: Mutant, edited: Path, record: Record) -> None:
    version = f"{title(suite, judge)} {file_digest(suite.program)}"
    if version in record.passed or reached(judge, mutant).issubset(record.unchanged):
        return
    outcome = judge.run(suite.program, {"CUDA_KERNELS_SWAP": f"{mutant.file}:{edited}"})
    if not outcome.passed:
        record.fate = NOT_COMPILED if "does not compile" in outcome.output else KILLED
        record.killer = title(suite, judge)
        return
    same = {name for name, kernel in judge.kernels.items() if outcome.kernels.get(name, kernel).code == kernel.code}
    record.passed.append(version)
    record.unchanged = sorted({*record.unchanged, *same & reached(judge, mutant)})
    record.fate = SAME_PTX if record.fate != SURVIVED and same == judge.kernels.keys() else SURVIVED


def ask_in_debug_build(suite: Suite, judge: Judge, mutant: Mutant, edited: Path, record: Record) -> None:
    """An optimiser drops an access past an array in registers, and picks a value for an unset variable."""
    versions = {f"{name} {file_digest(suite.program)}" for name in reached(judge, mutant)}
    if versions.issubset(record.debugged):
        return
    record.debugged = sorted({*record.debugged, *versions})
    if (seconds := judge.seconds_to_hidden_bug(suite.program, f"{mutant.file}:{edited}", DEBUG_SECONDS)) is None:
        return
    # The finding counts only if the file as it was gets well past that point.
    control = edited.with_name(f"control{edited.suffix}")
    control.write_text(mutant.file.read_text() + "\n")
    if judge.seconds_to_hidden_bug(suite.program, f"{mutant.file}:{control}", 1.5 * seconds) is None:
        record.fate, record.killer = KILLED, title(suite, judge)
