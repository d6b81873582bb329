"""How an operation's parameters are described.

Each is `Annotated[type, "what it means", marks…]`. The type is str, int, float, bool, Path, a Literal, or a list of
one of those. Limits are those of `annotated_types`. One before the `*` is a command's argument, and one after it
an option.
"""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from ampdiff.operations.declare import Operation
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.project.project import Project

Interface = Literal["tool", "command", "method", "route"]
Mark = TypeVar("Mark")

_TYPES = (str, int, float, bool, Path)
_NUMBER_LIMITS = ("ge", "gt", "le", "lt", "multiple_of")
#: What each type can be limited by.
_LIMITS = {
    int: _NUMBER_LIMITS,
    float: _NUMBER_LIMITS,
    str: ("min_length", "max_length", "pattern"),
    list: ("min_length", "max_length"),
}


class Trait(enum.Enum):
    #: Few calls need it. A small model is not shown it, since it fills in all that it sees.
    RARE = enum.auto()
    #: Seconds, which are typed as text such as `30s`.
    DURATION = enum.auto()
    #: It may be a file's path, which a confined caller cannot point outside the project.
    NAMES_FILE = enum.auto()
    #: Texts such as `current=mA`, for which Python may give a mapping.
    PAIRS = enum.auto()
    #: An upper end, for which infinity is the same as giving none.
    OPEN_ENDED = enum.auto()


RARE, DURATION, NAMES_FILE, PAIRS, OPEN_ENDED = Trait


class Only:
    """Offers a parameter in these front ends alone."""

    def __init__(self, *interfaces: Interface) -> None:
        self.interfaces = interfaces


NOT_FOR_MODELS = Only("command", "method")


@dataclass(frozen=True)
class Flag:
    """How a command spells a parameter, where the declaration's own name or words will not do."""

    names: tuple[str, ...] = ()
    help: str = ""
    metavar: str | None = None
    #: It may be typed with this unit and a prefix. `s` takes a duration.
    unit: str | None = None


@dataclass(frozen=True)
class DefaultIn:
    """Gives one front end a default of its own, such as a shorter list for a model."""

    interface: Interface
    value: object


@dataclass(frozen=True)
class Choices:
    """Marks a string that must be one of the project's own names. Maps each name to what it means."""

    of: Callable[[Project], Mapping[str, str]]


class Parameter:
    """One parameter, as one front end offers it."""

    def __init__(self, declared: inspect.Parameter, hint: Any, interface: Interface) -> None:
        self.name = declared.name
        self.is_positional = declared.kind is not declared.KEYWORD_ONLY
        item, *self.marks = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        if get_origin(item) in (Union, UnionType):
            (item,) = (option for option in get_args(item) if option is not NoneType)
        self.is_list = get_origin(item) is list
        #: The type of its value, or of each item.
        self.kind = get_args(item)[0] if self.is_list else item
        # Users may describe theirs with pydantic's `Field`.
        texts = [getattr(mark, "description", mark) for mark in self.marks]
        self.description = next((text for text in texts if isinstance(text, str)), "")
        self.limits = _limits(self.marks)
        own = self.mark(DefaultIn)
        self.default = own.value if own and own.interface == interface else declared.default
        if not self.description or not (self.kind in _TYPES or get_origin(self.kind) is Literal):
            raise TypeError(
                f"Declare the parameter {self.name!r} as Annotated[type, 'what it means'], where the type is str,"
                " int, float, bool, a Literal, or a list of one of those."
            )
        # Its author relies on each check, so one that would not be made is refused.
        if unknown := self.limits.keys() - _LIMITS.get(list if self.is_list else self.kind, ()):
            raise TypeError(
                f"The parameter {self.name!r} cannot be limited by {min(unknown)}: check that in the tool."
            )

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    def has(self, trait: Trait) -> bool:
        return any(mark is trait for mark in self.marks)

    def mark(self, kind: type[Mark]) -> Mark | None:
        return next((mark for mark in reversed(self.marks) if isinstance(mark, kind)), None)


def _limits(marks: list[Any]) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    # pydantic's `Field` holds its limits as metadata.
    for check in (check for mark in marks for check in getattr(mark, "metadata", [mark])):
        if type(check).__module__.startswith(("pydantic", "annotated_types")):
            names = [each.name for each in fields(check)] if is_dataclass(check) else vars(check)
            limits |= {name: value for name in names if (value := getattr(check, name)) is not None}
    return limits


def _hints(operation: Operation) -> dict[str, Any]:
    """Resolve the parameters' annotations. The answer's type is left alone, so that it need not be imported."""
    function = inspect.unwrap(operation.function)
    own = {name: hint for name, hint in inspect.get_annotations(function).items() if name != "return"}
    return get_type_hints(
        SimpleNamespace(__annotations__=own), getattr(function, "__globals__", {}), include_extras=True
    )


def parameters_of(operation: Operation, interface: Interface) -> dict[str, Parameter]:
    hints = _hints(operation)
    offered = {}
    for name, declared in inspect.signature(operation.function).parameters.items():
        if hints.get(name) is not Context:
            parameter = Parameter(declared, hints.get(name), interface)
            only = parameter.mark(Only)
            if only is None or interface in only.interfaces:
                offered[name] = parameter
    return offered


def context_parameter(operation: Operation) -> str | None:
    return next((name for name, hint in _hints(operation).items() if hint is Context), None)
