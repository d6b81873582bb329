"""A Makefile. It is read, and never run: even `make -n` runs what `$(shell ...)` holds."""

import re
from pathlib import Path

from ampdiff.toolchains.base import (
    NO_PORT,
    Ask,
    Recipe,
    Toolchain,
    built_image,
    first_match,
    flash_port,
    only,
    read,
    typed_flash,
    without_comments,
)

#: In the order in which GNU make looks.
_FILES = ("GNUmakefile", "makefile", "Makefile")
#: A linked file comes first, since a rule for another may run only before a flash.
_IMAGE_SUFFIXES = (".elf", ".hex", ".bin", ".uf2")
_FLASH_TARGETS = ("flash", "upload", "program")
#: Variables may refer to each other, and in a loop.
_MOST_EXPANSIONS = 5
_LONGEST_TARGETS = 1000


def _makefile(folder: Path) -> str:
    text = next(filter(None, (read(folder / name) for name in _FILES)), "")
    return without_comments(text.replace("\\\n", " "))


def _targets(makefile: str) -> list[str]:
    """List those whose names need only the plain variables that are set once."""
    assigned = re.findall(r"(?m)^(\w+)[ \t]*[:?+]*=[ \t]*(.*?)[ \t]*$", makefile)
    names = [name for name, _ in assigned]
    values = {name: value for name, value in assigned if names.count(name) == 1}
    targets = []
    for line in re.findall(r"(?m)^([^\s:=][^:=\n]*):(?!:?=)", makefile):
        for _ in range(_MOST_EXPANSIONS):
            line = re.sub(r"\$[({](\w+)[)}]", lambda used: values.get(used[1], used[0]), line)[
                :_LONGEST_TARGETS
            ]
        targets += [target for target in line.split() if not re.search(r"[$%()]", target)]
    return list(dict.fromkeys(targets))


def _flash(makefile: str, targets: list[str], ask: Ask) -> list[list[str]]:
    target = next((name for name in _FLASH_TARGETS if name in targets), None)
    if target is None:
        return typed_flash(ask)
    # Its value is usually an example, which may be the meter's port.
    variable = first_match(r"\$[({]((?:\w+_|SERIAL|COM|ESP)?PORT)[)}]", makefile)
    if variable and (port := ask(flash_port())) != NO_PORT:
        return [["make", target, f"{variable}={port}"]]
    return [["make", target]]


def _recipe(folder: Path, ask: Ask) -> Recipe:
    makefile = _makefile(folder)
    targets = _targets(makefile)
    by_kind = ([name for name in targets if name.endswith(suffix)] for suffix in _IMAGE_SUFFIXES)
    images: list[str] = next(filter(None, by_kind), [])
    flash = _flash(makefile, targets, ask)
    image = built_image(ask, only(images), images)
    # The first rule is what a bare `make` runs, and in some projects it flashes.
    first = next((name for name in targets if not name.startswith(".")), None)
    build = ["make", image] if first in _FLASH_TARGETS else ["make"]
    return Recipe(build=[build], flash=flash, image=image)


TOOLCHAIN = Toolchain("Make", lambda folder: any((folder / name).is_file() for name in _FILES), _recipe)
