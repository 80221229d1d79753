"""Runs the commands that the README and the guide quote, and compares the output that they show.

Usage: check_quoted.py FOLDER, where the workspace's programs are built. Shown output is the fenced block after
`<!-- output of: COMMAND -->`, each line of which must be among the command's.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGES = ["README.md", "A_BEGINNERS_GUIDE.md"]
COMMAND = re.compile(r"(?:^|`)((?:cargo run -p|cp modules/)[^`#\n]*)", re.MULTILINE)
SHOWN = re.compile(r"<!-- output of: (.+?) -->\n```\w*\n(.*?)```", re.DOTALL)
# A pattern, and the two that wait for their user. Their own tests play that part.
NOT_RUN = {"cargo run -p NAME", "cargo run -p exercises", "cargo run -p llm -- chat"}


def run(command: str, folder: str, built: Path) -> subprocess.CompletedProcess[str]:
    words = shlex.split(re.sub(r"^cargo run -p (\w+)( --(?= ))?", r"\1", command))
    settings = {"PATH": f"{built}:{os.environ['PATH']}", "CUDA_KERNELS_DEVICE": "emulator"}
    return subprocess.run(
        words, cwd=folder, env=os.environ | settings, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def problems(page: str, folder: str, built: Path) -> list[str]:
    text, found = (ROOT / page).read_text(encoding="utf-8"), []
    for command in dict.fromkeys(command.strip() for command in COMMAND.findall(text)):
        if command not in NOT_RUN and (ran := run(command, folder, built)).returncode:
            found.append(f"{page}: `{command}` fails:\n{ran.stdout}")
    for command, shown in SHOWN.findall(text):
        printed = [line.split() for line in run(command, folder, built).stdout.splitlines()]
        lines = (line for line in shown.splitlines() if not line.startswith("$ "))
        found += [f"{page}: `{command}` does not print: {line}" for line in lines if line.split() not in printed]
    return found


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in "modules", "examples":
            Path(folder, name).symlink_to(ROOT / name)
        found = [problem for page in PAGES for problem in problems(page, folder, Path(sys.argv[1]).resolve())]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
