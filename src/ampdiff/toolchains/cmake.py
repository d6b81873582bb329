"""Plain CMake, with presets or without."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ampdiff.toolchains.base import (
    Ask,
    Need,
    Recipe,
    Toolchain,
    built_image,
    first_match,
    only,
    read,
    typed_flash,
    without_comments,
)

_FILE = "CMakeLists.txt"


def _presets(folder: Path) -> dict[str, dict[str, Any]]:
    """The user's own file is left out, since a clean checkout lacks it."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        listed = json.loads(read(folder / "CMakePresets.json"))["configurePresets"]
        return {str(preset["name"]): preset for preset in listed}
    return {}


def _binary_folder(presets: dict[str, dict[str, Any]], name: str) -> str | None:
    """Give it from the project's folder, if it lies there."""
    lineage = [name]
    for position, each in enumerate(lineage, 1):
        preset = presets.get(each, {})
        if "binaryDir" in preset:
            path = str(preset["binaryDir"]).replace("${presetName}", name).removeprefix("${sourceDir}/")
            return None if "$" in path or ".." in path or Path(path).anchor else path.rstrip("/")
        inherits = preset.get("inherits", [])
        parents = map(str, inherits if isinstance(inherits, list) else [inherits])
        # Depth first, as CMake lets the first parent win.
        lineage[position:position] = [parent for parent in parents if parent not in lineage]
    return None


def _configure(folder: Path, lists: str, ask: Ask) -> tuple[list[str], str]:
    """Give the command, and the folder that it fills."""
    presets = _presets(folder)
    if choices := [name for name, preset in presets.items() if not preset.get("hidden")]:
        name = ask(Need(topic="board", prompt="The preset to measure", stated=only(choices), choices=choices))
        if binary := _binary_folder(presets, name):
            return ["cmake", "--preset", name], binary
        return ["cmake", "--preset", name, "-B", f"build/{name}"], f"build/{name}"
    command = ["cmake", "-S", ".", "-B", "build"]
    cache = read(folder / "build/CMakeCache.txt")
    # A clean checkout must be configured as the user's is.
    if generator := first_match(r"^CMAKE_GENERATOR:INTERNAL=([\w ]+)$", cache):
        command += ["-G", generator]
    if kind := first_match(r"^CMAKE_BUILD_TYPE:STRING=(\w+)$", cache):
        command.append(f"-DCMAKE_BUILD_TYPE={kind}")
    stated = first_match(r"^CMAKE_TOOLCHAIN_FILE:\w+=(.+)$", cache)
    files = _toolchain_files(folder)
    if "CMAKE_TOOLCHAIN_FILE" not in lists and (stated or files):
        stated = stated.removeprefix(f"{folder.as_posix()}/") if stated else only(files)
        need = Need(topic="toolchain_file", prompt="CMake's toolchain file", stated=stated, choices=files)
        command.append(f"-DCMAKE_TOOLCHAIN_FILE={ask(need)}")
    return command, "build"


def _toolchain_files(folder: Path) -> list[str]:
    scripts = sorted([*folder.glob("*.cmake"), *folder.glob("*/*.cmake")])
    files = [path for path in scripts if re.search(r"(?i)\bset\s*\(\s*CMAKE_SYSTEM_NAME\b", read(path))]
    return [path.relative_to(folder).as_posix() for path in files]


def _image(folder: Path, lists: str, binary: str) -> str | None:
    """A toolchain file may add `.elf` to the target's name, so a bare name counts only once it has been built."""
    project = first_match(r'(?i)^\s*project\s*\(\s*"?([\w.+-]+)', lists)
    project = project or first_match(r"(?i)\bset\s*\(\s*CMAKE_PROJECT_NAME\s+([\w.+-]+)", lists) or "$"
    target = only(re.findall(r'(?i)\badd_executable\s*\(\s*"?([^\s")]+)', lists)) or "$"
    target = re.sub(r"\$\{(CMAKE_)?PROJECT_NAME\}", project, target)
    if "$" in target or "OUTPUT_NAME" in lists or "OUTPUT_DIRECTORY" in lists:
        return None
    if target.endswith(".elf"):
        return f"{binary}/{target}"
    names = (f"{binary}/{target}{suffix}" for suffix in (".elf", ""))
    return next((name for name in names if (folder / name).is_file()), None)


def _recipe(folder: Path, ask: Ask) -> Recipe:
    lists = without_comments(read(folder / _FILE))
    configure, binary = _configure(folder, lists, ask)
    build = ["cmake", "--build", binary]
    target = first_match(r"(?i)\badd_custom_target\s*\(\s*(flash|upload|program)[\s)]", lists)
    return Recipe(
        build=[configure, build],
        flash=[[*build, "--target", target]] if target else typed_flash(ask),
        image=built_image(ask, _image(folder, lists, binary)),
    )


TOOLCHAIN = Toolchain("CMake", lambda folder: (folder / _FILE).is_file(), _recipe)
