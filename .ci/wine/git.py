#!/usr/bin/python3 -IS
"""Runs Linux git for git.c, and translates paths between the two systems."""

import os
import re
import subprocess
import sys
from pathlib import Path

#: Wine starts this file by way of its folder of drives. An MCP client drops the variable that names it.
DRIVES = next(folder for folder in Path(__file__).parents if folder.name == "dosdevices")


def for_linux(word: str) -> str:
    def translated(match: re.Match[str]) -> str:
        return os.path.realpath(DRIVES / f"{match[1].lower()}:" / match[2].replace("\\", "/"))

    return re.sub(r"(?<![^=])([A-Za-z]):[\\/](.*)", translated, word)


def for_windows(output: bytes, arguments: list[str]) -> bytes:
    if "rev-parse" in arguments or "worktree" in arguments:
        return re.sub(rb"(?m)^(worktree )?/", rb"\1Z:/", output)
    return output


def main() -> None:
    stem = for_linux(sys.argv[1])
    words = Path(stem).read_bytes().decode("utf-16-le").split("\0")[:-1]
    folder, count, *rest = map(for_linux, words)
    arguments = rest[: int(count)]
    variables = dict(pair.split("=", 1) for pair in rest[int(count) :])
    done = subprocess.run(
        ["git", *arguments],
        cwd=folder,
        env={"PATH": os.defpath} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    Path(f"{stem}.out").write_bytes(for_windows(done.stdout, arguments))
    Path(f"{stem}.err").write_bytes(done.stderr)
    # The code comes last, and all at once.
    draft = Path(f"{stem}.draft")
    draft.write_bytes(bytes([done.returncode % 256]))
    draft.rename(f"{stem}.code")


main()
