"""The field map: where in a device's JSON each quantity lies, and in which unit."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, model_validator

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.meter import QUANTITIES, Quantity
from ampdiff.core.tables import Section
from ampdiff.core.units import unit_scale
from ampdiff.drivers.base import Reading

MAX_DOCUMENT_BYTES = 1 << 20
MEASURES = {"current": "A", "voltage": "V", "power": "W", "energy": "J"}
#: A path that leads nowhere. A JSON null is None.
ABSENT: Any = object()
_LARGEST = 1e18
_NO_VALUE = (None, "", "unavailable", "unknown")
_STATES = dict.fromkeys(("on", "true", "1", "online"), True) | dict.fromkeys(
    ("off", "false", "0", "offline", "overpower"), False
)

T = TypeVar("T")
#: A list that may be written as its only item.
Several = Annotated[tuple[T, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])]
#: The parsed reply to a request or message on a topic, or ABSENT.
Documents = Callable[[str], Any]


class MismatchError(UnavailableError):
    """The device answered, but not with what the field map describes."""

    def __init__(self, message: str) -> None:
        super().__init__(message, hint="Check the meter's address, `profile`, `channel` and `fields`.")


class Source(Section):
    """One place where a value may lie. A bare string is its path."""

    #: Keys and indexes joined by dots. Empty is the whole document.
    path: str = ""
    unit: str | None = None
    #: Where the document states its own unit.
    unit_path: str | None = None
    #: A value to subtract, where the document has it.
    minus: str | None = None
    #: The request or topic, if not the meter's own.
    at: str = ""
    optional: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


class Command(Section):
    """A request or message to send."""

    at: str = ""
    body: str | None = None


class FieldMap(Section):
    """One kind of device. Where a field has several sources, the first that is present counts."""

    current: Several[Source] = ()
    voltage: Several[Source] = ()
    power: Several[Source] = ()
    energy: Several[Source] = ()
    timestamp: Several[Source] = ()
    #: False discards the reading.
    valid: Several[Source] = ()
    output: Several[Source] = ()
    switch_on: Command | None = None
    switch_off: Command | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not (self.current or self.power):
            raise ValueError("fields needs `current` or `power`")
        if (self.switch_on is None) != (self.switch_off is None):
            raise ValueError("fields needs both `switch_on` and `switch_off`, or neither")
        for name, source in self.sources():
            if name in MEASURES and source.unit_path is None and _factor(source.unit, name) is None:
                raise ValueError(f"{name} needs a `unit` such as {_examples(name)}, not {source.unit!r}")
        return self

    def sources(self) -> Iterator[tuple[str, Source]]:
        for name in (*MEASURES, "timestamp", "valid", "output"):
            for source in getattr(self, name):
                yield name, source

    def extract(self, documents: Documents, index: int) -> dict[str, Any]:
        """The fields that are present, in SI units, for the channel at `index`. None is "no value"."""
        found: dict[str, tuple[Source, Any, Any]] = {}
        for name, source in self.sources():
            if (
                name not in found
                and (value := lookup(document := documents(source.at), source.path)) is not ABSENT
            ):
                found[name] = source, document, value
        has_channels = any(isinstance(found[name][2], list) for name in found.keys() & MEASURES)
        values = {}
        for name, (source, document, value) in found.items():
            if isinstance(value, list):
                if index >= len(value):
                    raise MismatchError(f"The device has only {len(value)} channels of {name}.")
                value = value[index]
            elif has_channels and name in ("current", "power", "energy"):
                continue  # One figure beside per-channel ones is their sum.
            values[name] = _converted(name, value, source, document)
        return values | {"has_channels": has_channels}

    def lacks(self, values: Mapping[str, Any]) -> str | None:
        """Names a field that a reading needs, and `values` does not have."""
        needed = [name for name, source in self.sources() if name in MEASURES and not source.optional]
        if values.get("current") is None and values.get("power") is None:
            needed.append("power" if self.power else "current")
        for name in needed:
            if values.get(name) is None:
                return f"{name} at {getattr(self, name)[0].path or 'the top level'!r}"
        return None


def reading(values: Mapping[str, Any], stale: str | None = None) -> Reading:
    if values.get("valid") is False:
        raise UnavailableError("The device marks its own reading as invalid.", hint="Try again shortly.")
    return Reading(
        current_a=values.get("current"),
        voltage_v=values.get("voltage"),
        power_w=values.get("power"),
        energy_j=values.get("energy"),
        stamp=values.get("timestamp"),
        stale=stale,
    )


def quantities(values: Mapping[str, Any]) -> tuple[Quantity, ...]:
    return tuple(quantity for quantity in QUANTITIES if values.get(quantity.partition("_")[0]) is not None)


def parse(content: bytes | bytearray) -> Any:
    """JSON, or else the text itself, such as `Online`."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return content.decode(errors="replace").strip()


def lookup(document: Any, path: str) -> Any:
    """Follows `a.b.0.c`, also written `$.a.b[0].c`. A dot inside a key is written `\\.`."""
    for key in _keys(path):
        if isinstance(document, dict):
            document = document.get(key, ABSENT)
        elif isinstance(document, list) and key.isdecimal() and int(key) < len(document):
            document = document[int(key)]
        else:
            return ABSENT
    return document


@cache
def _keys(path: str) -> tuple[str, ...]:
    escaped = re.findall(r"(?:\\.|[^.\[\]\\])+", path.removeprefix("$."))
    return tuple(re.sub(r"\\(.)", r"\1", key) for key in escaped)


def state(value: Any) -> bool | None:
    """On or online, off or offline, or neither."""
    return _STATES.get(str(value).lower())


def _converted(name: str, value: Any, source: Source, document: Any) -> Any:
    if value in _NO_VALUE:
        return None
    if name == "timestamp":
        return str(value)[:64]
    if name not in MEASURES:
        return state(value)
    number = _number(value, name)
    if source.minus and (part := lookup(document, source.minus)) not in (ABSENT, None):
        number -= _number(part, name)
    unit = source.unit if source.unit_path is None else lookup(document, source.unit_path)
    if (factor := _factor(unit, name)) is None:
        stated = "no unit" if unit is ABSENT else f"the unit {str(unit)[:12]!r}"
        raise InputError(
            f"The device gives {name} with {stated}.", hint=f"It must be like {_examples(name)}."
        )
    return number * factor


def _number(value: Any, name: str) -> float:
    try:
        if not isinstance(value, bool) and abs(number := float(value)) < _LARGEST:
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise MismatchError(f"The device's {name} is garbled: it is not a finite number.")


def _factor(unit: Any, name: str) -> float | None:
    scale = unit_scale(unit) if isinstance(unit, str) else None
    return scale[1] if scale and scale[0] == MEASURES[name] else None


def _examples(name: str) -> str:
    return "J, Wh or kWh" if name == "energy" else f"{MEASURES[name]} or m{MEASURES[name]}"
