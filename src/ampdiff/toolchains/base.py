"""What a toolchain's module gives, and how it asks for what the project's files do not say."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Topic = Literal["board", "port", "core", "toolchain_file", "image", "flash"]

#: A project's own description is far smaller.
_MOST_BYTES = 1_000_000
#: The answer to `flash_port` for a board that is flashed through a debug probe.
NO_PORT = "none"


@dataclass(frozen=True, kw_only=True)
class Need:
    """One fact that a command needs."""

    topic: Topic
    prompt: str
    #: What the project's files say.
    stated: str | None = None
    #: What they offer, where they do not decide.
    choices: Sequence[str] = ()


#: Gives the fact, or else a placeholder for it.
Ask = Callable[[Need], str]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The keys of `[device]`."""

    build: list[list[str]] = field(default_factory=list)
    flash: list[list[str]] = field(default_factory=list)
    image: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    #: Lines of comment for the file. They hold no text from the project.
    advice: Sequence[str] = ()


@dataclass(frozen=True)
class Toolchain:
    title: str
    recognises: Callable[[Path], bool]
    recipe: Callable[[Path, Ask], Recipe]


def placeholder(topic: Topic) -> str:
    return f"<{topic.upper()}>"


def flash_port(stated: str | None = None) -> Need:
    """A tool that is left to find the port may pick the meter's."""
    return Need(topic="port", prompt="The serial port to flash through", stated=stated)


def only(choices: Sequence[str]) -> str | None:
    return choices[0] if len(choices) == 1 else None


def read(path: Path) -> str:
    """Give a file's text, or nothing if it cannot be read."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return file.read(_MOST_BYTES).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    except OSError:
        return ""


def without_comments(text: str) -> str:
    return re.sub(r"(?m)(^|[ \t])#.*", "", text)


def first_match(pattern: str, *texts: str) -> str | None:
    """Give the first group, from the first text that has one. `^` matches at each line."""
    matches = (re.search(pattern, text, re.MULTILINE) for text in texts)
    return next((found[1] for found in matches if found), None)


def split_command(line: str) -> list[str]:
    """Split at spaces outside quotes. A backslash stays, since Windows has them in paths."""
    words = re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", line)
    return [re.sub(r""""([^"]*)"|'([^']*)'""", r"\1\2", word) for word in words]


def typed_flash(ask: Ask) -> list[list[str]]:
    """For a project that has no rule of its own."""
    return [split_command(ask(Need(topic="flash", prompt="The command that flashes the board")))]


def built_image(ask: Ask, stated: str | None, choices: Sequence[str] = ()) -> str:
    return ask(Need(topic="image", prompt="The file that the build makes", stated=stated, choices=choices))
