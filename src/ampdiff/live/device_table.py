"""Writes the `[device]` table of a first `ampdiff.toml`, from the project's own files and its user's answers."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.notes import Note, note
from ampdiff.project.checkout import git
from ampdiff.project.checkout.copies import files_to_copy
from ampdiff.system.ports import canonical_port
from ampdiff.toolchains.base import Need, Recipe, Topic, placeholder
from ampdiff.toolchains.catalog import recognise

#: An ignored source with such a name is a person's work. Another may be generated, and must not be copied.
_SECRET_SOURCE = re.compile(
    r"(secret|credential|private|password|passwd|key)[^/]*\.(h|hpp|c|cpp|ini|conf|lua|pem)$", re.IGNORECASE
)
_OPTIONS: dict[Topic, str] = {"board": "--board", "port": "--flash-port"}
_UNKNOWN_PROJECT = """
# With these, `ampdiff check` and `ampdiff bisect` build and flash by themselves.
# [device]
# build = ["make"]
# flash = ["make", "flash"]
# image = "build/firmware.elf"
"""


@dataclass(frozen=True)
class DeviceTable:
    text: str
    toolchain: str | None = None
    caveats: tuple[Note, ...] = ()


class _Facts:
    """Answers each need: from an option, else from the project's files, else from the user."""

    def __init__(
        self, given: Mapping[Topic, str], meter_ports: set[str], prompt: Callable[[Need], str | None]
    ) -> None:
        self._given, self._meter_ports, self._prompt = given, meter_ports, prompt
        self.asked: set[Topic] = set()
        self.missing: list[Need] = []
        self.caveats: list[Note] = []

    def __call__(self, need: Need) -> str:
        self.asked.add(need.topic)
        answer = self._given.get(need.topic)
        if answer is None:
            # A port in a shared file is often another computer's.
            is_settled = need.stated and need.topic != "port"
            answer = need.stated if is_settled else self._prompt(need)
        if answer and answer.isprintable():
            if need.topic != "port" or canonical_port(answer) not in self._meter_ports:
                return answer
            self.caveats.append(note("port_is_a_meters", port=answer))
        self.missing.append(need)
        return placeholder(need.topic)


def device_table(
    folder: Path, given: Mapping[Topic, str], meter_ports: list[str], prompt: Callable[[Need], str | None]
) -> DeviceTable:
    """`prompt` asks the user. Where there is none, it gives what the project states."""
    facts = _Facts(given, set(map(canonical_port, meter_ports)), prompt)
    toolchain = recognise(folder)
    text = _UNKNOWN_PROJECT
    if toolchain:
        recipe = toolchain.recipe(folder, facts)
        blanks = [placeholder(need.topic) for need in facts.missing]
        lines = [f"# {line}" for line in recipe.advice] + list(_keys(folder, recipe, blanks))
        text = "\n".join(["", f"[device]  # {toolchain.title}", *lines, ""])
    caveats = [*facts.caveats, *map(_left_blank, facts.missing)]
    caveats += [note("option_unused", option=_OPTIONS[topic]) for topic in given if topic not in facts.asked]
    return DeviceTable(text, toolchain.title if toolchain else None, tuple(caveats))


def _left_blank(need: Need) -> Note:
    values = {"blank": placeholder(need.topic), "what": need.prompt[0].lower() + need.prompt[1:]}
    if need.choices:
        return note("blank_has_choices", choices=tuple(need.choices), **values)
    return note("blank_left", **values)


def _keys(folder: Path, recipe: Recipe, blanks: list[str]) -> Iterator[str]:
    """A key with a blank in it is written as a comment."""

    def is_whole(text: str) -> bool:
        return text.isprintable() and not any(blank in text for blank in blanks)

    env = ", ".join(f"{name} = {_toml(value)}" for name, value in recipe.env.items())
    keys = {
        "build": _command(recipe.build),
        "flash": _command(recipe.flash),
        "image": _toml(recipe.image) if recipe.image else "",
        "env": f"{{ {env} }}" if env else "",
        "copy": _toml(copied) if (copied := _needed_ignored_files(folder, recipe)) else "",
    }
    # A flash with no build would credit an old image to the present code.
    can_build = is_whole(keys["build"] + keys["env"])
    for key, value in keys.items():
        if value:
            is_live = is_whole(value) and (can_build or key == "copy")
            yield f"{key} = {value}" if is_live else f"# {key} = {_printable(value)}"


def _toml(value: object) -> str:
    """JSON's strings and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _command(steps: list[list[str]]) -> str:
    if not steps:
        return ""
    return _toml(steps[0] if len(steps) == 1 else steps)


def _needed_ignored_files(folder: Path, recipe: Recipe) -> list[str]:
    """List secrets, and the files that a command names but no build makes. Ignored folders are not searched."""
    try:
        inner = folder.relative_to(git.top_folder(folder))
        ignored = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
        listed = git.git(folder, "--literal-pathspecs", "ls-files", *ignored, "--", inner.as_posix())
    except InputError:
        return []
    files = [Path(name) for name in listed.split("\0") if name and not name.endswith("/")]
    names = [file.relative_to(inner).as_posix() for file in files if file.is_relative_to(inner)]
    named = set() if recipe.build else {word for step in recipe.flash for word in step}
    needed = []
    for name in names:
        if name in named or _SECRET_SOURCE.search(name):
            with suppress(AmpdiffError):  # a link that leads outside
                needed += [file.as_posix() for file in files_to_copy(folder, [name])]
    return needed
