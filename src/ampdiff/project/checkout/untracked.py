"""Which untracked files a build may take in. One of an unknown kind counts, since it may be what draws the current."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from ampdiff.project.checkout import git

#: Captures, plots, reports and notes; then what builds and editors leave.
_OTHER_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".log", ".dat", ".jsonl", ".ndjson", ".svg", ".html", ".pdf", ".md", ".rst"),
    *(
        ".hex",
        ".srec",
        ".eep",
        ".map",
        ".lst",
        ".lss",
        ".d",
        ".su",
        ".out",
        ".bak",
        ".old",
        ".orig",
        ".patch",
    ),
}
#: CMake's and ESP-IDF's sources, despite their endings.
_SOURCE_NAMES = re.compile(r"cmakelists\.txt|.*partition.*\.csv")
_BUILD_FOLDERS = re.compile(r"_?build([-_.].*)?|cmake-build-.*|managed_components|node_modules|__pycache__")
#: A folder that holds one of these was generated.
_GENERATED_MARKS = ("CMakeCache.txt", "pyvenv.cfg")
#: Settings and results share these endings, so their text decides.
_DATA_SUFFIXES = {".json", ".xml"}
#: An answer from `--json`, JUnit, Bencher's format, a dialogue; or nothing yet, as in `ampdiff check > result.json`.
_RESULT = re.compile(
    rb'\A\s*(\{\})?\s*\Z|\A\{"status": "|<testsuites|"mean-(current-a|power-w)":|"ampdiff": "\d'
)
#: Git looks this far for a NUL, to tell binary files from text.
_SNIFFED_BYTES = 8000


def untracked_sources(folder: Path, spared: Collection[str], timeout_s: float) -> list[str]:
    """List them from the repository's top. `spared` are paths from `folder` that are known to be no sources."""
    top = git.top_folder(folder)
    listed = git.git(top, "ls-files", "--others", "--exclude-standard", "-z", timeout_s=timeout_s)
    spared_paths = {folder / name for name in spared}

    @cache
    def may_hold_sources(inner: Path) -> bool:
        if folder.is_relative_to(inner):
            return True
        if inner in spared_paths or inner.name.startswith(".") or _BUILD_FOLDERS.fullmatch(inner.name):
            return False
        return may_hold_sources(inner.parent) and not any(
            (inner / mark).exists() for mark in _GENERATED_MARKS
        )

    def is_source(name: str) -> bool:
        path = top / name
        # Git lists another repository as its folder.
        if name.endswith("/"):
            return may_hold_sources(path)
        return path not in spared_paths and may_hold_sources(path.parent) and _is_source_file(path)

    return [name for name in listed.split("\0") if name and is_source(name)]


def _is_source_file(path: Path) -> bool:
    name, suffix = path.name.casefold(), path.suffix.casefold()
    if name.startswith((".", "#")) or name.endswith("~"):
        return False
    if suffix in _OTHER_SUFFIXES and not _SOURCE_NAMES.fullmatch(name):
        return False
    try:
        # A link to a serial port must not be opened.
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(_SNIFFED_BYTES)
    except OSError:
        return False
    return b"\0" not in start and not (suffix in _DATA_SUFFIXES and _RESULT.search(start))
