"""What all answers share, and how a field says whether it is a key of `data`.

A field is a key, and `Annotated[type, "text"]` gives its meaning in the reference. `Unlisted[type]` is a fact
that only the wording needs. A key whose value is `ABSENT` is left out.
"""

import enum
from dataclasses import MISSING, FrozenInstanceError, dataclass, fields
from typing import Annotated, Any, Literal, Never, TypeVar, dataclass_transform, get_type_hints

from ampdiff.core.errors import AmpdiffError
from ampdiff.core.notes import Amount, Note

T = TypeVar("T")
_UNLISTED = object()
_KEYS: dict[type, dict[str, Any]] = {}
#: By class, the default of each field, or `MISSING`.
_DEFAULTS: dict[type, dict[str, Any]] = {}
Unlisted = Annotated[T, _UNLISTED]

#: What must be admitted wherever a figure goes.
Label = Literal["simulated", "assumed", "stale"]
Verdict = Literal["better", "worse", "same", "inconclusive"]
Cause = Literal["sleep_floor", "wake_rate", "wake_charge", "new_activity", "level", "startup"]
SessionState = Literal["recording", "complete", "interrupted"]
SessionId = Annotated[str, "The session's id"]


class Absent(enum.Enum):
    """Stands for a key that does not apply, where null would say that its value is unknown."""

    ABSENT = enum.auto()

    def __bool__(self) -> Literal[False]:
        return False


ABSENT = Absent.ABSENT


def if_in(unit: str, figure: Amount) -> Any:
    """Give the figure's value to a key that is in this unit. For a key in another unit it is absent."""
    return figure.value if figure.unit == unit else ABSENT


@dataclass(frozen=True)
class OwnSummary:
    """Stands for the summary of the answer that holds it."""


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Record:
    """A subclass is a frozen dataclass whose fields are given by name."""

    def __init_subclass__(cls) -> None:
        # All share the methods below: compiling a set for each of a hundred classes would slow every command.
        declared: Any = dataclass(kw_only=True, init=False, eq=False, repr=False)(cls)
        _DEFAULTS[cls] = {each.name: each.default for each in fields(declared)}

    def __init__(self, **given: Any) -> None:
        defaults = _DEFAULTS[type(self)]
        values = defaults | given
        wrong = [name for name, value in values.items() if value is MISSING or name not in defaults]
        if wrong:
            raise TypeError(f"{type(self).__name__} lacks, or has no field for: {', '.join(wrong)}")
        vars(self).update(values)

    def __setattr__(self, name: str, value: Never) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    @classmethod
    def key_types(cls) -> dict[str, Any]:
        """Map each of its keys to its annotation."""
        if cls not in _KEYS:
            hints = get_type_hints(cls, include_extras=True)
            _KEYS[cls] = {
                name: hint
                for name, hint in hints.items()
                if _UNLISTED not in getattr(hint, "__metadata__", ())
            }
        return _KEYS[cls]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


class Answer(Record):
    """All that an operation found. Nothing in it is cut to fit a reader."""

    #: These become `data.warnings`.
    caveats: Unlisted[tuple[Note, ...]] = ()
    #: These open the summary: a board with no power reads as a superb sleep current.
    notices: Unlisted[tuple[Note, ...]] = ()
    labels: Unlisted[tuple[Label, ...]] = ()

    @property
    def is_simulated(self) -> bool:
        return "simulated" in self.labels

    @property
    def failure(self) -> AmpdiffError | None:
        """Give the error of an answer that has figures, and yet reports a failure."""
        return None


@dataclass(frozen=True)
class Line:
    """One or more sentences of a summary."""

    text: str
    #: What it tells of. Reports and the shortening choose lines by this, and never by their words.
    topic: str = ""


class Worded(Answer):
    """An answer that was put into words elsewhere: by a job's own process, or by a user's tool."""

    lines: tuple[Line, ...]
    data: dict[str, Any]
    image: bytes | None = None
