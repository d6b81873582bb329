"""What a session may be called, and the error for a name that is not known."""

import difflib
from collections.abc import Collection

from ampdiff.core.errors import InputError
from ampdiff.core.limits import LONGEST_LABEL

RESERVED_NAMES = ("last", "previous", "baseline")
LONGEST_NAME = 100
_LISTED_NAMES = 30


def check_name(name: str | None) -> str | None:
    if name is not None and (
        not 0 < len(name) <= LONGEST_NAME or name in RESERVED_NAMES or not name.isprintable()
    ):
        hint = f"Use 1 to {LONGEST_NAME} printable characters, other than {', '.join(RESERVED_NAMES)}."
        raise InputError(f"{name[:LONGEST_NAME]!r} cannot name a session.", hint=hint)
    return name


def check_label(label: str) -> None:
    if not 0 < len(label.strip()) <= LONGEST_LABEL:
        raise InputError(f"A label has 1 to {LONGEST_LABEL} characters.", hint="Say briefly what happened.")


def unknown_name(noun: str, name: str, known: Collection[str]) -> InputError:
    typed = name[:LONGEST_NAME]
    hint = ""
    if near := difflib.get_close_matches(typed, known, 3, 0.5):
        hint = f"Did you mean {' or '.join(near)}?"
    elif known:
        hint = f"Use one of: {', '.join(list(known)[:_LISTED_NAMES])}."
    return InputError(f"There is no {noun} {typed!r}.", hint=hint, code=f"unknown_{noun}")
