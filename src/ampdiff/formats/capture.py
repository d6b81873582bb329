"""What every reader is given, and what it returns."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ampdiff.core.blocks import Block, Floats, Marker
from ampdiff.core.errors import InputError
from ampdiff.core.meter import MeterInfo, Quantity
from ampdiff.formats.questions import SHUNT, Need, QuestionError, ambiguous, choice

#: Told the share of the work that is done, from 0 to 1. It may raise, to stop the work.
Progress = Callable[[float], None]
#: Shown a table's header and first rows, before any question about them is raised.
Preview = Callable[[list[str], list[list[str]]], None]

BLOCK_SAMPLES = 1 << 18
MOST_UNPACKED_BYTES = 64 << 30
#: For formats that can only be parsed whole.
MOST_LOADED_BYTES = 256 << 20
MOST_MARKERS = 10_000
MOST_LABEL_CHARACTERS = 200
_MOST_LISTED = 12
LOWEST_RATE_HZ, HIGHEST_RATE_HZ = 1e-7, 1e10
#: Instruments write 9.9E37 for an overload. No real current, voltage or power comes near this.
OVERLOAD = 1e12

EXPORT_AS_CSV = "Export it as CSV from the program that wrote it."
LAST_SAMPLE_CUT = "The last sample is cut short and was left out."

#: What flags and messages call each quantity.
ROLES: dict[Quantity, str] = {"current_a": "current", "voltage_v": "voltage", "power_w": "power"}
_COLUMN_KEYS = ("time", "index", "current", "voltage", "power", "energy", "counter", "series", "sheet")
_CHOICES = {
    "date": ("dmy", "mdy", "ymd"),
    "decimal": ("comma", "point"),
    "gap": ("hold",),
    "outliers": ("gap", "keep"),
}
_UNIT_KEYS = ("time", "current", "voltage", "power", "energy", *_CHOICES)
_NUMBER_FLAGS = {"--rate": "rate_hz", "--voltage": "voltage_v", "--shunt": "shunt_ohm"}
#: From a busbar's shunt to an electrometer's amplifier.
_LOWEST_OHM, _HIGHEST_OHM = 1e-6, 1e12


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What settles a file that does not say enough."""

    columns: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    rate_hz: float | None = None
    #: Assumed where the file has no voltage.
    voltage_v: float | None = None
    #: The resistance that a voltage column was measured across.
    shunt_ohm: float | None = None

    def __post_init__(self) -> None:
        for flag, given, known in (("column", self.columns, _COLUMN_KEYS), ("unit", self.units, _UNIT_KEYS)):
            if unknown := [key for key in given if key not in known]:
                raise InputError(
                    f"--{flag} has no key {quoted(unknown[0])}.", hint=f"Use one of: {', '.join(known)}."
                )
        for key, choices in _CHOICES.items():
            if self.units.get(key, choices[0]) not in choices:
                raise InputError(
                    f"--unit {key} cannot be {quoted(self.units[key])}.", hint=f"Use {' or '.join(choices)}."
                )
        if self.rate_hz is not None and not LOWEST_RATE_HZ <= self.rate_hz <= HIGHEST_RATE_HZ:
            raise InputError(f"{self.rate_hz:g} Hz is not a sample rate.", hint="Give --rate in hertz.")
        if self.voltage_v is not None and not 0 < self.voltage_v < 1e6:
            raise InputError(
                f"{self.voltage_v:g} V is not a supply voltage.", hint="Give --voltage in volts."
            )
        if self.shunt_ohm is not None and not _LOWEST_OHM <= self.shunt_ohm <= _HIGHEST_OHM:
            raise InputError(f"{self.shunt_ohm:g} ohms is not a shunt.", hint="Give --shunt in ohms.")

    def flags(self) -> list[str]:
        """Write them as a command's words."""
        words = []
        for flag, pairs in (("--column", self.columns), ("--unit", self.units)):
            for key, value in pairs.items():
                words += [flag, f"{key}={value}"]
        for flag, name in _NUMBER_FLAGS.items():
            if (number := getattr(self, name)) is not None:
                words += [flag, f"{number:.12g}"]
        return words

    def before(self, needs: Sequence[Need]) -> Self:
        """Keep those that still hold once these are met: a shunt's volts have no unit of current."""
        units = {key: unit for key, unit in self.units.items() if key != "current" or SHUNT not in needs}
        return replace(self, units=units)

    def with_flag(self, flag: str, value: str) -> Self:
        key, _, text = value.partition("=")
        changed: dict[str, Any]
        if flag == "--column":
            changed = {"columns": {**self.columns, key: text}}
        elif flag == "--unit":
            changed = {"units": {**self.units, key: text}}
        else:
            changed = {_NUMBER_FLAGS[flag]: float(value)}
        return replace(self, **changed)

    @classmethod
    def typed(
        cls,
        columns: Sequence[str] | None,
        units: Sequence[str] | None,
        rate_hz: float | None,
        voltage_v: float | None,
        shunt_ohm: float | None,
    ) -> Self:
        """From pairs written as `current=mA`."""
        return cls(
            columns=_pairs(columns, "--column current=NAME"),
            units=_pairs(units, "--unit current=mA"),
            rate_hz=rate_hz,
            voltage_v=voltage_v,
            shunt_ohm=shunt_ohm,
        )


def without_read_flags(words: Sequence[str]) -> list[str]:
    """Give a command's words but for those that `ReadOptions.flags` writes."""
    kept = []
    remaining = iter(words)
    for word in remaining:
        flag, equals, _ = word.partition("=")
        if flag not in ("--column", "--unit", *_NUMBER_FLAGS):
            kept.append(word)
        elif not equals:
            next(remaining, None)
    return kept


def _pairs(typed: Sequence[str] | None, example: str) -> dict[str, str]:
    pairs = {}
    for text in typed or ():
        key, _, value = (part.strip() for part in text.partition("="))
        if not value:
            raise InputError(f"{quoted(text)} is not a role and a value.", hint=f"Write it as in {example}.")
        pairs[key.lower()] = value
    return pairs


@dataclass(frozen=True)
class Source:
    """A file to read."""

    path: Path
    options: ReadOptions
    progress: Progress
    #: Whatever a reader keeps open for its blocks goes in here.
    resources: ExitStack
    #: Where large temporary files go.
    scratch: Path
    preview: Preview | None = None
    #: Each step of the reading adds its own. A step that runs twice may repeat one.
    warnings: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Capture:
    """A file that has been understood. Its time starts at 0."""

    #: Its `model` names the format.
    info: MeterInfo
    duration_s: float
    #: Each call starts from the beginning.
    blocks: Callable[[], Iterator[Block]]
    #: How it was read, as JSON values: columns, units, separator.
    how: dict[str, Any] = field(default_factory=dict)
    #: Whether --column, --unit and --rate had a say.
    is_table: bool = False
    started_at: float | None = None
    markers: list[Marker] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def format(self) -> str:
        return self.info.model


def as_samples(values: Floats, scale: float = 1.0) -> Floats:
    """In SI and single precision, with NaN for an overload."""
    with np.errstate(all="ignore"):
        scaled = values if scale == 1 else np.multiply(values, scale, dtype=np.float64)
        samples = scaled.astype(np.float32)
        samples[~(np.abs(samples) < OVERLOAD)] = np.nan
    return samples


def annotations_path(path: Path) -> Path:
    """`a.anno.jls` for `a.jls`: where Joulescope's program keeps a recording's markers."""
    return path.with_name(f"{path.stem}.anno.jls")


def has_valid(block: Block) -> bool:
    return any(np.isfinite(part).any() for part in (block.current_a, block.power_w) if part is not None)


def stated_rate(value: object) -> float:
    """A sample rate that a file gives."""
    if isinstance(value, int | float) and LOWEST_RATE_HZ <= value <= HIGHEST_RATE_HZ:
        return float(value)
    raise damaged(f"its sample rate is {quoted(value)}")


def check_unpacked_size(size_bytes: int) -> None:
    if size_bytes > MOST_UNPACKED_BYTES:
        raise too_large("Its unpacked size", f"{MOST_UNPACKED_BYTES >> 30} GB")


def plausible_start(unix_s: object) -> float | None:
    """None for a clock that was never set, or that is not Unix time."""
    return float(unix_s) if isinstance(unix_s, int | float) and 1e9 <= unix_s < 2**32 else None


def quoted(text: object) -> str:
    """A file's own text, short and harmless enough for a message."""
    shown = str(text)
    return repr(shown if len(shown) <= 48 else shown[:45] + "...")


def listed(names: Iterable[str]) -> str:
    """The first few of a file's own names, for a message."""
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:_MOST_LISTED]) + (", ..." if len(shown) > _MOST_LISTED else "")


def argument(name: str) -> str:
    """A file's own text, as it is typed after `--column ROLE=`."""
    return shlex.quote("".join(filter(str.isprintable, name[:60])))


def which_one(
    message: str, role: str, example: str, otherwise: str = "", *, is_likely: bool = True
) -> QuestionError:
    """Ask for one of several columns, series or sheets. An example that is not likely is not shown."""
    hint = f"Choose one, as in --column {role}={argument(example) if is_likely else 'NAME'}{otherwise}."
    return ambiguous(message, hint, choice(role, example, is_likely=is_likely))


def unknown_format(message: str, hint: str = EXPORT_AS_CSV) -> InputError:
    return InputError(message, hint=hint, code="unknown_format")


def damaged(cause: object) -> InputError:
    return InputError(
        f"The file is damaged: {str(cause)[:160].encode('unicode_escape').decode().rstrip('.')}.",
        hint="Save or export it again.",
        code="damaged_file",
    )


def no_samples(cause: str) -> InputError:
    return InputError(f"No samples: {cause}.", hint="Record or export it again.", code="no_samples")


def too_large(what: str, limit: str) -> InputError:
    return InputError(
        f"{what} is past the limit of {limit}.",
        hint="Check that this is a power capture, or export a smaller part of it.",
        code="too_large",
    )
