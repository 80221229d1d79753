"""Checks every link and anchor in the tracked Markdown files, and that TOPIC_INDEX.md links to every lesson."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

ROOT = Path(__file__).resolve().parent.parent
FENCED = re.compile(r"^ *(`{3,}|~{3,}).*?^ *\1", re.MULTILINE | re.DOTALL)
CODE_OR_COMMENT = re.compile(r"(`+).+?\1|<!--.*?-->", re.DOTALL)
LINK = re.compile(r"""(?<!\\)\]\(\s*<?([^)\s>]+)|^ *\[[^\]^]+\]: *(\S+)|\b(?:src|href)="([^"]+)\"""", re.MULTILINE)


def blanked(pattern: re.Pattern[str], text: str) -> str:
    """Removes each match but for its line breaks, so that line numbers stay true."""
    return pattern.sub(lambda match: "\n" * match[0].count("\n"), text)


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub gives a page's headings, and those written in HTML."""
    text = blanked(FENCED, page.read_text(encoding="utf-8"))
    found = set(re.findall(r'<a (?:id|name)="([^"]+)"', text))
    repeats: Counter[str] = Counter()
    for heading in re.findall(r"^#{1,6} +(.+?) *$", text, re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        slug = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        found.add(f"{slug}-{repeats[slug]}" if repeats[slug] else slug)
        repeats[slug] += 1
    return found


def links(page: Path) -> Iterator[tuple[int, str, Path, str]]:
    """Each link within the repository: its line, its text, and the file and anchor that it leads to."""
    text = blanked(CODE_OR_COMMENT, blanked(FENCED, page.read_text(encoding="utf-8")))
    for match in LINK.finditer(text):
        link = match[1] or match[2] or match[3]
        if re.match(r"[a-z][a-z0-9+.-]*:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = ROOT / path[1:] if path.startswith("/") else page.parent / path if path else page
        yield text.count("\n", 0, match.start()) + 1, link, target.resolve(), anchor


def has_anchor(target: Path, anchor: str) -> bool:
    if target.is_dir():
        target /= "README.md"
    if target.suffix == ".md":
        return target.is_file() and anchor in anchors(target)
    lines = re.fullmatch(r"L(\d+)(?:-L(\d+))?", anchor)
    return lines is not None and int(lines[2] or lines[1]) <= len(target.read_bytes().splitlines())


def problems() -> Iterator[str]:
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, capture_output=True, text=True).stdout
    files = {ROOT / name for name in listing.split("\0") if (ROOT / name).is_file()}
    tracked = files | {folder for file in files for folder in file.parents if folder.is_relative_to(ROOT)}
    for page in sorted(file for file in files if file.suffix == ".md"):
        for line, link, target, anchor in links(page):
            if target not in tracked:
                yield f"{page.relative_to(ROOT)}:{line}: {link} is not in the repository"
            elif anchor and not has_anchor(target, anchor):
                yield f"{page.relative_to(ROOT)}:{line}: {link} has no such anchor"

    index = ROOT / "TOPIC_INDEX.md"
    if index in files:
        targets = [target for _, _, target, _ in links(index)]
        for lesson in sorted(manifest.parent for manifest in ROOT.glob("modules/*/*/Cargo.toml")):
            if not any(target.is_relative_to(lesson) for target in targets):
                yield f"TOPIC_INDEX.md: no link to {lesson.relative_to(ROOT)}"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
