"""The import dialog's side of the readers: its fields as their options, and their questions as its fields.

A field is `column:ROLE`, `unit:ROLE`, `rate`, `voltage` or `shunt`, after the flag that it stands for.
"""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from ampdiff.core.errors import InputError
from ampdiff.core.quantities import typed_quantity
from ampdiff.dashboard.uploads import Upload
from ampdiff.formats.capture import Capture, ReadOptions
from ampdiff.formats.catalog import open_capture
from ampdiff.formats.questions import Need, QuestionError
from ampdiff.project.context import PATIENCE_S

_NUMBERS = {
    "rate": ("Hz", "a sample rate", "1 kHz"),
    "voltage": ("V", "a voltage", "3.3 V"),
    "shunt": ("Ω", "a resistance", "0.1 or 100 mΩ"),
}
#: A trial reads a file up to this size to its end, and a larger one only for as long as a page waits.
_SMALL_BYTES = 4 << 20
#: Enough to tell the columns apart, and little enough for a dialog.
_SHOWN_ROWS = 6
_SHOWN_CHARACTERS = 40


class _OutOfTime(Exception):
    pass


def read_options(fields: Mapping[str, str]) -> ReadOptions:
    given = {name: text.strip() for name, text in fields.items() if text.strip()}

    def by_role(prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): text for name, text in given.items() if name.startswith(prefix)}

    numbers = {name: _number(name, given[name]) for name in _NUMBERS if name in given}
    return ReadOptions(
        columns=by_role("column:"),
        units=by_role("unit:"),
        rate_hz=numbers.get("rate"),
        voltage_v=numbers.get("voltage"),
        shunt_ohm=numbers.get("shunt"),
    )


def _number(field: str, text: str) -> float:
    unit, noun, example = _NUMBERS[field]
    try:
        return typed_quantity(text, unit)
    except InputError:
        raise InputError(f"{text[:64]!r} is not {noun}.", hint=f"Write it as {example}.") from None


def try_reading(upload: Upload, fields: Mapping[str, str]) -> dict[str, Any]:
    """Read the file and keep nothing. Give its first rows, and what was found in it or is still open."""
    trial: dict[str, Any] = {"table": None, "found": None, "problem": None, "asked": {}}
    deadline = time.monotonic() + PATIENCE_S

    def preview(header: list[str], rows: list[list[str]]) -> None:
        trial["table"] = trial["table"] or _table(header, rows)

    def progress(share_done: float) -> None:
        upload.check_wanted()
        if time.monotonic() > deadline and upload.path.stat().st_size > _SMALL_BYTES:
            raise _OutOfTime

    try:
        options = read_options(fields)
        with upload.reading(), open_capture(upload.path, options, progress=progress, preview=preview) as file:
            trial["found"] = _found(file)
    except _OutOfTime:
        pass  # Nothing stood in the way so far. The import itself reads the rest.
    except InputError as error:
        needs = error.needs if isinstance(error, QuestionError) else ()
        trial["asked"] = {field: suggested for need in needs for field, suggested in _fields(need)}
        trial["problem"] = without_flags(error).removeprefix(f"{upload.path.name}: ")
    return trial


def without_flags(error: InputError) -> str:
    """A hint that names a flag is for the command line: the dialog has a field for each."""
    return error.message if "--" in error.hint else str(error)


def _table(header: list[str], rows: list[list[str]]) -> dict[str, Any]:
    names = [name or str(at + 1) for at, name in enumerate(header)]
    # A column is known by its heading or, where that is not its own, by its position.
    keys = [name if names.count(name) == 1 else str(at + 1) for at, name in enumerate(names)]
    return {
        "columns": [{"key": key, "name": name} for key, name in zip(keys, names, strict=True)],
        "rows": [[cell[:_SHOWN_CHARACTERS] for cell in row] for row in rows[:_SHOWN_ROWS]],
    }


def _found(file: Capture) -> dict[str, Any]:
    columns = {f"column:{role}": name for role, name in file.how.get("columns", {}).items()}
    units = {f"unit:{role}": unit for role, unit in file.how.get("units", {}).items()}
    return {
        "fields": columns | units,
        "format": file.format,
        "duration_s": file.duration_s,
        "rate_hz": file.info.rate_hz,
        "lacks_voltage": file.info.quantities == ("current_a",) and not file.info.mains,
    }


def _fields(need: Need) -> Iterator[tuple[str, str | None]]:
    """Name the fields that would meet a need, each with the reader's suggestion if it has one."""
    kind = need.flag.removeprefix("--")
    role, _, value = need.shown.partition("=")
    if kind in _NUMBERS:
        yield kind, None
    elif role == "KIND":
        yield "column:energy", None
        yield "column:counter", None
    else:
        yield f"{kind}:{role}", None if need.trial else value
