#!/usr/bin/env python3
"""Sets the emulator's estimates against measured times, and redraws docs/pictures/estimates.svg.

Usage: scripts/calibration/compare.py [FOLDER], where the lessons and cuda_emu are built [default: target/debug].
"""

import json
import math
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# Modules 1 to 9, dealt out in turn. Only the first half was looked at while the model was made.
FITTED = """kernel_basics hardware occupancy runtime_api vector_dot unified_memory matrix_vector_ops tiled_matmul
tensor_cores int8_matmul fast_matmul graphs scan radix_sort image_filters sparse_formats matrix_inverse
thrust_sort cusparse_spmv cudnn_layers dynamic_parallelism handwritten_ptx softmax losses attention""".split()
LEFT_OUT = """grid_block divergence debugging vector_ops constant_memory transpose fft reduction split_precision
matmul_variants streams histogram merge_sort convolution stencil bfs cublas_gemm curand_pi
cusolver_factor nvtx_ranges inline_ptx activations normalization conv_layers roofline matmul_shapes""".split()
# The picture's axes, in powers of ten of milliseconds, and its size.
LOW, HIGH, SIDE, MARGIN = -3, 3, 420, 56


@dataclass
class Pair:
    """Both times are in milliseconds."""

    ladder: str
    estimated: float
    measured: float


def programs(built: Path) -> list[Pair]:
    with tempfile.NamedTemporaryFile("r") as report:
        options = ["--card", "h100", "--no-checks", "--report", report.name]
        subprocess.run([built / "cuda_emu", *options, "--", HERE / "programs.cu"], check=True, capture_output=True)
        launches = json.loads(Path(report.name).read_text())["launches"]
    lines = (line.split("\t") for line in (HERE / "programs.h100.tsv").read_text().splitlines())
    return [Pair(name, it["estimated_ms"], float(ns) / 1e6) for it, (name, ns) in zip(launches, lines, strict=True)]


def estimates(program: Path, card: str) -> dict[tuple[str, str], tuple[float, float | None]]:
    """For each benchmark case and rung, the estimated time and the one recorded in docs/results."""
    ran = subprocess.run([program, "--card", card, "--json"], capture_output=True)
    rows = ((row["rung"], row.get("estimate")) for row in json.loads(ran.stdout or "{}").get("results", []))
    return {(it["case"], rung): (it["estimated_ms"], it["recorded_ms"]) for rung, it in rows if it}


def on_h100(program: Path) -> list[Pair]:
    lines = (line.split("\t") for line in (HERE / "lessons.h100.tsv").read_text().splitlines())
    measured = {(case, rung): float(ms) for lesson, case, rung, ms in lines if lesson == program.name}
    found = estimates(program, "h100") if measured else {}
    return [Pair(f"{program.name} {row[0]}", ms, measured[row]) for row, (ms, _) in found.items() if row in measured]


def on_h200(program: Path) -> list[Pair]:
    found = estimates(program, "h200").items()
    return [Pair(f"{program.name} {case}", ms, recorded) for (case, _), (ms, recorded) in found if recorded]


def table_row(name: str, pairs: list[Pair]) -> str:
    ratios = [pair.estimated / pair.measured for pair in pairs]
    ladders: dict[str, list[Pair]] = {}
    for pair in pairs:
        ladders.setdefault(pair.ladder, []).append(pair)
    picks = [
        min(rungs, key=lambda rung: rung.estimated).measured <= 1.1 * min(rung.measured for rung in rungs)
        for rungs in ladders.values()
        if len(rungs) > 1
    ]
    error, near = statistics.median(abs(r - 1) for r in ratios), statistics.mean(0.5 <= r <= 2 for r in ratios)
    return f"| {name} | {len(pairs)} | {error:.0%} | {near:.0%} | {f'{sum(picks)} of {len(picks)}' if picks else ''} |"


def picture(groups: dict[str, list[Pair]]) -> str:
    def place(measured: float, estimated: float) -> tuple[int, int]:
        x, y = (min(max((math.log10(ms) - LOW) / (HIGH - LOW), 0), 1) * SIDE for ms in (measured, estimated))
        return round(MARGIN + x), round(MARGIN / 2 + SIDE - y)

    def line(start: tuple[int, int], end: tuple[int, int], colour: str) -> str:
        return f'<path d="M{start[0]} {start[1]}L{end[0]} {end[1]}" stroke="{colour}"/>'

    least, most, whole = 10.0**LOW, 10.0**HIGH, SIDE + 3 * MARGIN // 2
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{whole}" height="{whole}" font-family="sans-serif"']
    parts.append('font-size="12"><rect width="100%" height="100%" fill="white"/>')
    for ms in (10.0**power for power in range(LOW, HIGH + 1)):
        (x, bottom), (left, y) = place(ms, least), place(least, ms)
        parts += [line((x, bottom), place(ms, most), "#eee"), line((left, y), place(most, ms), "#eee")]
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{ms:g}</text>')
        parts.append(f'<text x="{left - 6}" y="{y + 4}" text-anchor="end">{ms:g}</text>')
    for x_factor, y_factor in (1, 1), (2, 1), (1, 2):
        parts.append(line(place(least * x_factor, least * y_factor), place(most / y_factor, most / x_factor), "#999"))
    for number, ((name, pairs), colour) in enumerate(
        zip(groups.items(), ["#1a7f37", "#2f81c9", "#d1570f"], strict=True)
    ):
        parts.append(f'<g fill="{colour}"><text x="{MARGIN + 8}" y="{MARGIN + 16 * number}">{name}</text>')
        points = (place(pair.measured, pair.estimated) for pair in pairs)
        parts.append("".join(f'<circle cx="{x}" cy="{y}" r="2"/>' for x, y in points) + "</g>")
    parts.append(f'<text x="4" y="14">estimated ms</text><text x="{whole // 2}" y="{whole - 14}">measured ms</text>')
    return "\n".join(parts) + "</svg>\n"


def main() -> None:
    built = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "target/debug"
    groups = {
        "Small programs, H100": programs(built),
        "Lessons used in fitting, H100": [pair for name in FITTED for pair in on_h100(built / name)],
        "Lessons left out, H100": [pair for name in LEFT_OUT for pair in on_h100(built / name)],
    }
    print("\n".join(table_row(name, pairs) for name, pairs in groups.items()))
    print(table_row("All those lessons, H200", [pair for name in FITTED + LEFT_OUT for pair in on_h200(built / name)]))
    (ROOT / "docs/pictures/estimates.svg").write_text(picture(groups))


if __name__ == "__main__":
    main()
