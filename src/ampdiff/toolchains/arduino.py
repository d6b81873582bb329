"""Arduino: a sketch, which has the name of its folder."""

import re
from pathlib import Path

from ampdiff.toolchains.base import (
    NO_PORT,
    Ask,
    Need,
    Recipe,
    Toolchain,
    first_match,
    flash_port,
    only,
    read,
    without_comments,
)


def _sketch(folder: Path) -> Path | None:
    """Give this folder if it is a sketch, or else the one sketch in it."""
    if (folder / f"{folder.name}.ino").is_file():
        return folder
    inner = [path.parent for path in folder.glob("*/*.ino") if path.stem == path.parent.name]
    return inner[0] if len(inner) == 1 else None


def _value(settings: str, key: str) -> str | None:
    return first_match(rf"""^{key}:[ \t]*["']?([^\s"']+)""", settings)


def _profiles(settings: str) -> list[str]:
    """They are the least indented keys under `profiles:`."""
    block = first_match(r"^profiles:[ \t]*\n((?:[ \t].*\n?|\n)*)", settings) or ""
    keys = re.findall(r"(?m)^([ \t]+)([\w.-]+):", block)
    return [name for indent, name in keys if indent == keys[0][0]]


def _board_options(settings: str, ask: Ask) -> list[str]:
    """A profile also fixes the versions of the core and the libraries."""
    profiles, default_board = _profiles(settings), _value(settings, "default_fqbn")
    stated = _value(settings, "default_profile")
    if stated or (profiles and not default_board):
        prompt = "The profile to measure"
        name = ask(Need(topic="board", prompt=prompt, stated=stated or only(profiles), choices=profiles))
    else:
        name = ask(Need(topic="board", prompt="The board, such as arduino:avr:uno", stated=default_board))
    is_profile = ":" not in name and bool(profiles)
    return ["--profile" if is_profile else "--fqbn", name]


def _recipe(folder: Path, ask: Ask) -> Recipe:
    sketch = _sketch(folder) or folder
    settings = without_comments(read(sketch / "sketch.yaml") or read(sketch / "sketch.yml"))
    board = _board_options(settings, ask)
    port = ask(flash_port(_value(settings, "default_port")))
    through = [] if port == NO_PORT else ["--port", port]
    place = [] if sketch == folder else [sketch.name]
    return Recipe(
        build=[["arduino-cli", "compile", *board, "--output-dir", "build", *place]],
        flash=[["arduino-cli", "upload", *board, *through, "--input-dir", "build", *place]],
        image=f"build/{sketch.name}.ino.elf",
    )


TOOLCHAIN = Toolchain("Arduino", lambda folder: _sketch(folder) is not None, _recipe)
