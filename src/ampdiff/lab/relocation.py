"""Points full paths into the user's checkout at a separate one, so that each commit builds its own sources."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from ampdiff.system.files import NAMES_IGNORE_CASE

#: What ends a path inside an option or a shell's line.
_ENDS = r"""\s"',;:&|<>()"""
#: A path may start a word, or follow `=`, `@` or an option of one letter, as in `-I/src`.
_BEFORE = rf"(?P<before>(?:^|(?<=[{_ENDS}=@]))(?:-[A-Za-z])?)"
_ANY_FULL_PATH = re.compile(rf"{_BEFORE}(?P<path>(?:[A-Za-z]:)?[/\\][^{_ENDS}]*)")
_CASE = re.IGNORECASE if NAMES_IGNORE_CASE else re.NOFLAG


def relocate(text: str, top: Path, checkout: Path, moves: Callable[[Path], bool]) -> str:
    """Rewrite each path under `top` in an argument, if `moves` says so of that path relative to `top`."""
    spellings = "|".join(map(re.escape, sorted(_spellings(text, top), key=len, reverse=True)))
    pattern = rf"{_BEFORE}(?:{spellings})(?P<rest>[/\\][^{_ENDS}]*|(?=[{_ENDS}]|$))"

    def rewrite(found: re.Match[str]) -> str:
        # A space belongs to the path if a file has that name.
        to_the_end = text[found.start("rest") :]
        rest = to_the_end if found["rest"] and os.path.lexists(f"{top}{to_the_end}") else found["rest"]
        inner = Path(os.path.normpath(rest.lstrip("/\\")))
        if os.pardir in inner.parts or not moves(inner):
            return found[0]
        place = str(checkout) if "\\" in found[0] else checkout.as_posix()
        return f"{found['before']}{place}{found['rest']}"

    return re.sub(pattern, rewrite, text, flags=_CASE)


def _spellings(text: str, top: Path) -> set[str]:
    """The user may reach the same folder through a link."""
    spellings = {str(top), top.as_posix()}
    for written in {text, *(found["path"] for found in _ANY_FULL_PATH.finditer(text))}:
        path = Path(written)
        if path.is_absolute() and os.pardir not in path.parts:
            for folder in (path, *path.parents):
                if os.path.realpath(folder) == str(top):
                    spellings |= {str(folder), folder.as_posix()}
    return spellings
