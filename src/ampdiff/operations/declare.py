"""How a tool is declared: one typed function with a docstring, described parameters and an effect."""

import enum
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from ampdiff.project.project import Project


class Effect(enum.Enum):
    """What a tool does to the world. Its need for approval follows from this."""

    #: Changes nothing.
    READ = "read"
    #: Adds to the record: starts, marks or imports a session.
    RECORD = "record"
    #: Ends a session or a job.
    STOP = "stop"
    #: Powers, flashes or reconfigures a device.
    HARDWARE = "hardware"
    #: Changes a user's files.
    WRITE = "write"

    @property
    def needs_approval(self) -> bool:
        return self in (Effect.HARDWARE, Effect.WRITE)


@dataclass(frozen=True)
class Approval:
    """What a person is asked before a call runs."""

    question: str
    #: Standing permission must cover these tools too.
    also: tuple[str, ...] = ()
    #: Standing permission does not count.
    always: bool = False


@dataclass(frozen=True)
class Choices:
    """Annotates a string that must be one of the project's own names. Maps each name to what it means."""

    of: Callable[[Project], Mapping[str, str]]


#: Annotates an option that few calls need. A small model is not shown it, since it fills in all that it sees.
RARE = object()


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    function: Callable[..., Any]
    effect: Effect
    #: Whether the configuration can serve it.
    listed: Callable[[Project], object] | None = None
    #: Words the question for one call, or returns None where this call needs no approval.
    approval: Callable[[Project, dict[str, Any]], Approval | None] | None = None


def declare(
    *,
    effect: Effect,
    listed: Callable[[Project], object] | None = None,
    approval: Callable[[Project, dict[str, Any]], Approval | None] | None = None,
) -> Callable[[Callable[..., Any]], Tool]:
    """A parameter of type `Project` is supplied. Describe each other one as `Annotated[type, "text"]`."""

    def make(function: Callable[..., Any]) -> Tool:
        description = " ".join((inspect.getdoc(function) or "").split())
        if not description:
            raise TypeError(f"The tool {function.__name__} needs a docstring: a model chooses by it.")
        return Tool(function.__name__, description, function, Effect(effect), listed, approval)

    return make


def tool(*, effect: Effect | str) -> Callable[[Callable[..., Any]], Tool]:
    """Make a function a tool for an `Agent`. Its docstring and parameters are what the model sees.

    Describe each parameter as `Annotated[type, "text"]`. The function returns text, a dict or a `Result`.
    `effect` is `read`, `record`, `stop`, `hardware` or `write`; the last two need approval.
    """
    return declare(effect=Effect(effect))


def has_meters(project: Project) -> bool:
    return bool(project.config.meters)


def meter_choices(project: Project) -> dict[str, str]:
    return {name: meter.settings.description for name, meter in project.config.meters.items()}


AnyMeter = Annotated[str | None, "Which one; omit only to get all", Choices(meter_choices)]
SessionName = Annotated[str, "A saved session's name or id, a capture file, or last"]
