"""Turns an answer into a reply: the lines of its summary, its `data`, and its warnings."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from ampdiff.answers.base import ABSENT, Answer, Label, Line, OwnSummary, Record, Worded
from ampdiff.answers.files import Picture, Report
from ampdiff.core.notes import Note
from ampdiff.core.result import ExactTime, Result
from ampdiff.core.units import some_of
from ampdiff.text.notes import Reader, each_topic, is_minor, say

Kind = TypeVar("Kind", bound=Answer)
#: Yields an answer's lines. Plain text is a line with no topic.
Summary = Callable[[Kind, Reader], Iterable[Line | str]]

#: Beyond this many, the subjects that share a caveat are only counted.
_NAMED_SUBJECTS = 8


class Detail(NamedTuple):
    """A list in `data` that may be cut, and with it the lines whose topic is its name."""

    #: What its entries are called, in the plural.
    noun: str
    #: A list of twice the weight keeps twice the entries. With 0 it is one record, and loses only its spare keys.
    weight: float = 1.0
    #: The keys of its entries that go first, since the summary says the same or a model has no use for them.
    spare_keys: tuple[str, ...] = ()
    #: Picks the entries that decide the answer. The list is never cut before the last of them.
    decides: Callable[[dict[str, Any]], bool] | None = None


class Layout(NamedTuple):
    """How one type of answer is worded."""

    summary: Summary[Any]
    separator: str
    #: By their paths in `data`, such as `result.activities`.
    details: Mapping[str, Detail]
    #: Gives what is worth remembering of it, where that is less than the summary.
    gist: Callable[[Any], str] | None


class Caveat(NamedTuple):
    text: str
    #: Whether it could change the conclusion.
    decisive: bool


@dataclass(frozen=True, kw_only=True)
class Reply:
    lines: Sequence[Line]
    data: dict[str, Any]
    caveats: Sequence[Caveat] = ()
    labels: Sequence[Label] = ()
    separator: str = "\n"
    details: Mapping[str, Detail] = field(default_factory=dict)
    gist: str = ""
    image: bytes | None = field(default=None, repr=False)

    @property
    def summary(self) -> str:
        return self.separator.join(line.text for line in self.lines)

    @property
    def warnings(self) -> list[str]:
        return [caveat.text for caveat in self.caveats]

    def texts(self, *topics: str) -> list[str]:
        return [line.text for line in self.lines if line.topic in topics]

    def as_result(self) -> Result:
        return Result(self.summary, self.data, self.warnings, self.image)


_LAYOUTS: dict[type[Answer], Layout] = {}


def words(
    kind: type[Kind],
    *,
    separator: str = "\n",
    details: Mapping[str, Detail] | None = None,
    gist: Callable[[Kind], str] | None = None,
) -> Callable[[Summary[Kind]], Summary[Kind]]:
    """Register the function that gives the summary of one type of answer."""

    def register(summary: Summary[Kind]) -> Summary[Kind]:
        _LAYOUTS[kind] = Layout(summary, separator, details or {}, gist)
        return summary

    return register


def _import_words(kind: type[Answer]) -> None:
    """Import topics until one words this very type. If none does, one may word a base of it."""
    for _ in each_topic():
        if kind in _LAYOUTS:
            return


def layout_of(kind: type[Answer]) -> Layout:
    if kind not in _LAYOUTS:
        _import_words(kind)
    return next(_LAYOUTS[base] for base in kind.__mro__ if base in _LAYOUTS)


def lines_of(answer: Answer, reader: Reader = "person") -> list[Line]:
    yielded = layout_of(type(answer)).summary(answer, reader)
    lines = [Line(line) if isinstance(line, str) else line for line in yielded]
    if answer.notices:
        notices = [caveat.text for caveat in _caveats(answer.notices, reader)]
        lines[0] = replace(lines[0], text=" ".join([*notices, lines[0].text]))
    return lines


def summary_of(answer: Answer, reader: Reader = "person") -> str:
    separator = layout_of(type(answer)).separator
    return separator.join(line.text for line in lines_of(answer, reader))


def gist_of(answer: Answer) -> str:
    """Give the little that an agent keeps of an old result."""
    gist = layout_of(type(answer)).gist
    if gist is None:
        return summary_of(answer, "model")
    return " ".join([*map(say, answer.notices[:1]), gist(answer)])


def reply_to(answer: Answer, reader: Reader = "person") -> Reply:
    """Word all of an answer."""
    layout = layout_of(type(answer))
    return Reply(
        lines=lines_of(answer, reader),
        data=_as_data(answer, reader),
        caveats=_caveats(answer.caveats, reader),
        labels=answer.labels,
        separator=layout.separator,
        details=layout.details,
        gist=gist_of(answer),
        image=answer.image if isinstance(answer, Picture | Worded) else None,
    )


def _caveats(notes: Sequence[Note], reader: Reader) -> list[Caveat]:
    """Say each thing once, with all the subjects that it concerns."""
    alike: dict[str, list[Note]] = defaultdict(list)
    for note in notes:
        alike[say(note.about(""), reader)].append(note)
    caveats = []
    kinds_seen: set[object] = set()
    for text, group in alike.items():
        subjects = list(dict.fromkeys(note.subject for note in group))
        kinds = {note.kind for note in group}
        # The same caveat again, with another run's figures, adds nothing to the conclusion.
        decisive = not is_minor(group[0]) and not kinds <= kinds_seen
        kinds_seen |= kinds
        named = f"{some_of(subjects, _NAMED_SUBJECTS)}: {text}" if all(subjects) else text
        caveats.append(Caveat(named, decisive))
    return caveats


def _as_data(record: Record, reader: Reader) -> dict[str, Any]:
    if isinstance(record, Worded):
        return record.data
    data = _as_data(record.subject, reader) if isinstance(record, Report) else {}
    for key in record.key_types():
        value = getattr(record, key)
        if isinstance(value, OwnSummary) and isinstance(record, Answer):
            data[key] = summary_of(record, reader)
        elif value is not ABSENT:
            data[key] = _as_value(value, reader)
    return data


def _as_value(value: Any, reader: Reader) -> Any:
    if isinstance(value, Record):
        return _as_data(value, reader)
    if isinstance(value, Note):
        return say(value, reader)
    if isinstance(value, Mapping):
        return {key: _as_value(item, reader) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_value(item, reader) for item in value]
    if isinstance(value, float) and not isinstance(value, ExactTime):
        return float(value) if math.isfinite(value) else None
    return value
