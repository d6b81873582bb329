"""LuatOS: a `main.lua` that names its project or runs the scheduler. Scripts are flashed as they are."""

import re
from pathlib import Path

from ampdiff.toolchains.base import Ask, Need, Recipe, Toolchain, flash_port, only, read

_SIGNS = re.compile(r"(?m)^\s*(_G\.)?PROJECT\s*=|\bsys\.run\s*\(")
_ADVICE = (
    "Luatools has only a window, so this uses luatos-cli. Another flasher must take its scripts from here.",
)


def _scripts(folder: Path) -> Path | None:
    """Give the folder of `main.lua`: this one, or the only one in it."""
    if _SIGNS.search(read(folder / "main.lua")):
        return folder
    inner = [path.parent for path in folder.glob("*/main.lua") if _SIGNS.search(read(path))]
    return inner[0] if len(inner) == 1 else None


def _recipe(folder: Path, ask: Ask) -> Recipe:
    scripts = (_scripts(folder) or folder).relative_to(folder).as_posix()
    files = sorted([*folder.glob("*.soc"), *folder.glob("*/*.soc")])
    cores = [path.relative_to(folder).as_posix() for path in files]
    core = ask(Need(topic="core", prompt="The core firmware's .soc file", stated=only(cores), choices=cores))
    flash = ["luatos-cli", "flash", "run", "--soc", core, "--port", ask(flash_port()), "--script", scripts]
    return Recipe(flash=[flash], advice=_ADVICE)


TOOLCHAIN = Toolchain("LuatOS", lambda folder: _scripts(folder) is not None, _recipe)
