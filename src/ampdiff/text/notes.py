"""Finds the sentence for a note's code, and fills it with the note's values."""

import pkgutil
import string
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any, Literal, NamedTuple

from ampdiff.core.errors import InputError
from ampdiff.core.notes import Amount, Note, UnanswerableError
from ampdiff.core.units import format_duration, format_percent, format_si, some_of

#: A person is advised to run commands, and a model to call tools.
Reader = Literal["person", "model"]

_TOPICS = "ampdiff.text.topics"
_NUMBER_FORMATS: dict[str, Callable[[float], str]] = {
    "duration": format_duration,
    "percent": format_percent,
    "signed": lambda share: format_percent(share, signed=True),
}


class ByReader(NamedTuple):
    """A sentence that advises a command or a tool."""

    person: str
    model: str


class ByCount(NamedTuple):
    """A sentence that depends on whether the value `count` is 1."""

    one: str
    other: str


class Minor(NamedTuple):
    """A caveat that cannot change a conclusion, and so may be left out for a model. Any other never is."""

    template: str


#: A template for `str.format`, or a function that is given the note's values by name.
Sentence = str | ByReader | ByCount | Minor | Callable[..., str]


class _Formatter(string.Formatter):
    """Adds these formats: `{amount:DIGITS}`, `{names:MOST}`, and `duration`, `percent` and `signed`."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Note):
            return say(value, self._reader)
        if isinstance(value, Amount):
            return amount(value, int(format_spec or 3))
        if isinstance(value, tuple) and all(isinstance(item, Note) for item in value):
            return " ".join(say(item, self._reader) for item in value)
        if isinstance(value, tuple):
            return some_of(value, int(format_spec or len(value)))
        if format_spec in _NUMBER_FORMATS:
            return _NUMBER_FORMATS[format_spec](value)
        return format(value, format_spec)


def each_topic() -> Iterator[Mapping[str, Sentence]]:
    """Import one topic at a time, which registers its summaries, and yield its `SENTENCES`.

    A command needs few of them, so a search stops at the one that has what it seeks.
    """
    for module in pkgutil.iter_modules(import_module(_TOPICS).__path__):
        yield import_module(f"{_TOPICS}.{module.name}").SENTENCES


@cache
def _sentence(code: str) -> Sentence:
    for own in each_topic():
        if code in own:
            return own[code]
    raise KeyError(code)


@cache
def catalogue() -> Mapping[str, Sentence]:
    """Gather the sentences of every topic."""
    sentences: dict[str, Sentence] = {}
    for own in each_topic():
        if twice := own.keys() & sentences.keys():
            raise ValueError(f"These codes have two sentences: {twice}")
        sentences |= own
    return sentences


def say(note: Note, reader: Reader = "person") -> str:
    sentence = _sentence(note.code)
    if callable(sentence):
        text = sentence(**note.values)
    else:
        text = _Formatter(reader).format(_template(sentence, note, reader), **note.values).rstrip()
    return f"{note.subject}: {text}" if note.subject else text


def _template(sentence: str | ByReader | ByCount | Minor, note: Note, reader: Reader) -> str:
    if isinstance(sentence, ByReader):
        return sentence.model if reader == "model" else sentence.person
    if isinstance(sentence, ByCount):
        return sentence.one if note.values["count"] == 1 else sentence.other
    return sentence.template if isinstance(sentence, Minor) else sentence


def is_minor(note: Note) -> bool:
    return isinstance(_sentence(note.code), Minor)


def amount(figure: Amount, digits: int = 3) -> str:
    return format_si(figure.value, figure.unit, digits=digits, noise=figure.noise)


def labelled(name: str, simulated: bool) -> str:
    return f"{name} (simulated)" if simulated else name


def with_facts(name: str, facts: list[str]) -> str:
    return f"{name} ({', '.join(facts)})" if facts else name


def input_error(error: UnanswerableError) -> InputError:
    return InputError(say(error.cause), hint=say(error.remedy))
