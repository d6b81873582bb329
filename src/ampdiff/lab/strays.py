"""Finds signs that a build or a flash in a separate checkout took a file from the user's own."""

import mmap
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

#: A longer file that a command names is a program.
_LONGEST_SCRIPT_BYTES = 1 << 20
_PATH_END = rb"""[/\\]?(?=[\s"';&|)]|$)"""


def find_stray(files: Iterable[Path], top: Path, names: Collection[str]) -> tuple[Path, str] | None:
    """Give one of `files` that holds the full path of one of `names` under `top`, and that name.

    Scripts hold such paths, and so do a build's dependency files and debug information.
    """
    for file in files:
        # An empty file cannot be mapped.
        with (
            suppress(OSError, ValueError),
            file.open("rb") as opened,
            mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            for slash in {"/", os.sep}:
                if name := _named(content, top, names, slash):
                    return file, name
    return None


def find_own_folder(scripts: Iterable[Path], folders: Collection[Path]) -> tuple[Path, Path] | None:
    """Give one of `scripts` that names one of `folders` itself by its full path, as `cd` would, and that folder."""
    for script in scripts:
        with suppress(OSError), script.open("rb") as opened:
            content = opened.read(_LONGEST_SCRIPT_BYTES)
            for folder in folders:
                spellings = (re.escape(os.fsencode(each)) for each in {str(folder), folder.as_posix()})
                if re.search(b"(?:%b)%b" % (b"|".join(spellings), _PATH_END), content):
                    return script, folder
    return None


def _named(content: mmap.mmap, top: Path, names: Collection[str], slash: str) -> str | None:
    def spelled(path: str) -> bytes:
        return os.fsencode(path.replace("/", slash))

    prefix = spelled(f"{top.as_posix()}/")
    if content.find(prefix) < 0:
        return None
    by_spelling = {spelled(name): name for name in names}
    lengths = set(map(len, by_spelling))
    at = 0
    while (found := content.find(prefix, at)) >= 0:
        at = found + len(prefix)
        for length in lengths:
            if name := by_spelling.get(content[at : at + length]):
                return name
    return None
