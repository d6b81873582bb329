"""Caveats, findings and advice as records. `ampdiff.text` has the sentence for each code."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Union

from ampdiff.core.errors import AmpdiffError


@dataclass(frozen=True)
class Amount:
    """A figure in plain SI, which is rounded only when it is shown."""

    value: float | None
    unit: str
    #: No digit finer than this is shown.
    noise: float | None = None


_Item = Union[str, bool, int, float, Amount, "Note", None]
NoteValue = _Item | tuple[_Item, ...] | tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Note:
    """One thing to tell the reader."""

    code: str
    values: Mapping[str, NoteValue] = field(default_factory=dict)
    #: The rail, setting or commit that it concerns, where an answer has several.
    subject: str = ""

    def about(self, subject: str) -> "Note":
        return replace(self, subject=subject)

    @property
    def kind(self) -> Hashable:
        """Two notes of one kind differ only in their figures."""
        return self.code, self.subject, _without_figures(tuple(self.values.values()))


def _without_figures(value: object) -> Hashable:
    if isinstance(value, tuple):
        return tuple(_without_figures(item) for item in value)
    if isinstance(value, Note):
        return value.kind
    return value if isinstance(value, str) else None


def note(code: str, /, **values: NoteValue) -> Note:
    return Note(code, values)


def verbatim(texts: Iterable[str]) -> list[Note]:
    """Pass on sentences that were stored with a session, or that a driver or a file reader wrote."""
    return [note("text", text=text) for text in texts]


def error_note(error: AmpdiffError) -> Note:
    """Report an error that did not stop the operation."""
    return note("error", message=error.message, hint=error.hint, model_hint=error.model_hint)


def one_of_each_kind(notes: Iterable[Note]) -> list[Note]:
    """Keep the last note of each kind, in the place of the first."""
    return list({each.kind: each for each in notes}.values())


class UnanswerableError(Exception):
    """The analysis cannot answer from what it was given. Its caller words this as an `InputError`."""

    def __init__(self, cause: Note, remedy: Note) -> None:
        super().__init__(cause.code)
        self.cause = cause
        self.remedy = remedy
