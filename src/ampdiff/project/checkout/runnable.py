"""Which files get run once they are written. Standing permission to write never covers those."""

import os
import re
import sys
from pathlib import Path, PurePath

from ampdiff.project.checkout import git
from ampdiff.project.project import Project
from ampdiff.project.protected import plain_names
from ampdiff.system.programs import has_execute_bit

#: Git takes a folder with these for a repository, and obeys its `config`.
_GIT_FILES = {"head", "commondir", "gitdir", "packed-refs"}
_PYTHON = {".py", ".pyw", ".pyc", ".pth"}
_WINDOWS_PROGRAMS = {".bat", ".cmd", ".com", ".ps1", ".vbs"}
SCRIPT_SUFFIXES = {
    *_PYTHON,
    *_WINDOWS_PROGRAMS,
    ".sh",
    ".bash",
    ".js",
    ".mjs",
    ".cjs",
    ".rb",
    ".pl",
    ".lua",
    ".tcl",
}
#: No interpreter loads these on its own.
_NOTES = {".md", ".rst", ".csv"}
_COMPILED = {".c", ".h", ".cc", ".cpp", ".hpp", ".s", ".rs", ".ino", ".dts", ".dtsi", ".overlay", ".ld"}
#: A command with one of these may compile the project's sources, and run the result.
_BUILDERS = {"make", "cmake", "ninja", "cargo", "just", "west", "pio", "idf", "cc", "gcc", "clang", "tcc"}


def folded(path: Path) -> PurePath:
    return PurePath(os.path.realpath(path).casefold())


def why_it_runs(project: Project, path: Path) -> str | None:
    """A sentence for the person who must approve the write, or None if nothing known runs this file."""
    names = plain_names(path, project.root)
    suffix = PurePath(names[-1]).suffix
    device = project.config.settings.device
    arguments = [word for steps in device.commands.values() for step in steps for word in step]
    # A variable can name a script too, as BASH_ENV and MAKEFILES do.
    named = _named_files(project.root, [*arguments, *device.env.values()])
    target = folded(path)
    if target in named:
        return "A configured command runs this file."
    script_folders = {
        script.parent for script in named if script.suffix in SCRIPT_SUFFIXES and Path(script).exists()
    }
    if suffix in SCRIPT_SUFFIXES and any(map(target.is_relative_to, script_folders)):
        return "A configured command's script may load this file."
    if device.on_alert and suffix not in _inert_under(device.on_alert):
        return "The alert command, which runs unasked, may load this file."
    if names[-1] in _GIT_FILES or (path.parent / "HEAD").is_file() or _is_git_setting(project, target):
        return "Git may obey or run this file."
    if any(name.startswith(".") for name in names):
        return "Editors, shells and CI run what hidden files say."
    if _is_program(path, suffix):
        return "This file can be run as a program, or loaded by one."
    return None


def _inert_under(command: list[str]) -> set[str]:
    builds = any(PurePath(word).stem.casefold() in _BUILDERS for word in _words(command))
    return _NOTES if builds else _NOTES | _COMPILED


def _words(arguments: list[str]) -> set[str]:
    """Each argument, and the words of one that is a shell's line."""
    words = {word for whole in arguments for word in [whole, *re.split(r"[\s=;&|<>()'\",@]+", whole)]}
    return {
        re.sub(r"^[$%]\{?(AMPDIFF_PROJECT|PWD)[%}]?[/\\]", "", word) for word in words if "\0" not in word
    }


def _named_files(root: Path, arguments: list[str]) -> set[PurePath]:
    """Those named as an argument, inside one, or as a Python module."""
    words = _words(arguments)
    modules = {word.replace(".", "/") + end for word in words for end in (".py", "/__main__.py")}
    return {folded(root / os.path.expanduser(word)) for word in words | modules}  # noqa: PTH111 - never raises


def _is_git_setting(project: Project, target: PurePath) -> bool:
    return any(target.is_relative_to(folded(place)) for place in git.obeyed_places(project.root))


def _is_program(path: Path, suffix: str) -> bool:
    if suffix in _WINDOWS_PROGRAMS or has_execute_bit(path):
        return True
    target = folded(path)
    if target.is_relative_to(folded(Path(sys.prefix))) and sys.prefix != sys.base_prefix:
        return True
    # This very process imports on use, and `python -m ampdiff` looks in the working folder first.
    return suffix in _PYTHON and any(target.is_relative_to(folded(Path(entry))) for entry in sys.path)
