"""How an operation is declared: one typed function, with its effect and its name in each front end."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ampdiff.project.project import Project


class Effect(enum.Enum):
    """What an operation does to the world. A tool's need for approval follows from this."""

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


@dataclass(frozen=True)
class Approval:
    """What a person is asked before a call runs."""

    question: str
    #: Standing permission must cover these tools too.
    also: tuple[str, ...] = ()
    #: Standing permission does not count.
    always: bool = False


@dataclass(frozen=True, kw_only=True)
class Operation:
    """It is offered in each front end for which it has a name."""

    function: Callable[..., Any]
    effect: Effect
    tool: str | None = None
    command: str | None = None
    #: Of `Bench`.
    method: str | None = None
    #: The dashboard's, under `/api/`. A part in braces is a parameter.
    route: str | None = None
    #: What a model chooses the tool by. Default: the docstring.
    for_models: str = ""
    #: Whether the configuration can serve the tool.
    listed: Callable[[Project], object] | None = None
    #: Words the question for one call, or returns None where this call needs no approval.
    approval: Callable[[Project, dict[str, Any]], Approval | None] | None = None
    #: Whether its command takes the flags that say how a file is to be read.
    reads_files: bool = False
    #: Whether it looks at a job, so that asking again is no repetition.
    polls: bool = False
    #: Whether its route waits for the whole answer, as a person does.
    route_waits: bool = False

    @property
    def name(self) -> str:
        """Give its name in the audit log."""
        return self.tool or self.command or self.method or self.function.__name__

    @property
    def help(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def description(self) -> str:
        return " ".join((self.for_models or self.help).split())

    @property
    def needs_approval(self) -> bool:
        """What is no tool can only be a person's own act."""
        return self.tool is not None and self.effect in (Effect.HARDWARE, Effect.WRITE)


def operation(effect: Effect, **names: Any) -> Callable[[Callable[..., Any]], Operation]:
    """Declare a function as an operation. `names` are the other fields of `Operation`.

    A parameter of type `Context` is supplied, and `operations.parameters` says how to describe the others.
    """

    def declare(function: Callable[..., Any]) -> Operation:
        if not inspect.getdoc(function):
            raise TypeError(f"The tool {function.__name__} needs a docstring: a model chooses by it.")
        return Operation(function=function, effect=effect, **names)

    return declare


def tool(*, effect: Effect | str) -> Callable[[Callable[..., Any]], Operation]:
    """Make a function a tool for an `Agent`. Its docstring and parameters are what the model sees.

    Describe each parameter as `Annotated[type, "text"]`. The function returns text, a dict or a `Result`.
    `effect` is `read`, `record`, `stop`, `hardware` or `write`; the last two need approval.
    """
    chosen = Effect(effect)
    return lambda function: operation(chosen, tool=function.__name__)(function)
