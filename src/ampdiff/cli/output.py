"""What commands share: the project, calling a tool, asking, and printing. Import it inside a command.

A command may simply raise `AmpdiffError`: it is printed as an envelope.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NoReturn

import typer

from ampdiff.cli.app import options
from ampdiff.core.debug import log_to_file
from ampdiff.core.errors import DeniedError
from ampdiff.core.result import Result
from ampdiff.operations.audit import record_call
from ampdiff.operations.declare import Approval
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.envelope import EXIT_CODES, Envelope, enveloped
from ampdiff.project.project import Project

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
#: Where an answer advises a model to use a tool, a person is given the command.
_COMMANDS = {
    "read_power_stats": "read --window 10s",
    "stop_power_logging": "stop",
    "set_device_mode": "mode",
    "get_job": "jobs --wait",
    "cancel_job": "jobs --cancel",
}
_ADVISED_TOOL = re.compile(rf"\b([Uu]se|with|until) ({'|'.join(_COMMANDS)})(?: with wait)?\b")


@cache
def project(*, for_model: bool = False) -> Project:
    opened = Project(options.config, for_model=for_model)
    if options.debug:
        log_to_file(opened.make_data_folder() / "debug.log")
    return opened


def printable(text: str) -> str:
    """Labels and log lines must not be able to steer the terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def note(text: str) -> None:
    """For a person who is watching. It stays out of the answer, which is on standard output."""
    print(printable(text), file=sys.stderr, flush=True)


def confirm(question: str) -> bool:
    return options.yes or (sys.stdin.isatty() and typer.confirm(printable(question), err=True))


def approve(tool: str, approval: Approval) -> bool:
    """Raises its own refusal, since the dispatcher's is worded for a model."""
    if confirm(approval.question):
        return True
    hint = "Nothing was changed."
    if not sys.stdin.isatty():
        allow = f", or run `ampdiff allow {' '.join([tool, *approval.also])}`" * (not approval.always)
        hint += f" With no terminal to ask at, pass --yes{allow}."
    raise DeniedError("That was not approved.", hint=hint, code="not_approved")


def call(tool: str, /, **arguments: Any) -> Envelope:
    return Dispatcher(project(), caller="cli").call(tool, arguments, approve=approve)


def perform(name: str, operation: Callable[[Project], Result], /, **arguments: Any) -> Envelope:
    """For a command that is no tool. `arguments` go to the audit log."""
    envelope = enveloped(lambda: operation(project()))
    record_call(project(), "cli", name, arguments, envelope, None)
    return envelope


def show(envelope: Envelope) -> int:
    """Print an answer, and return its exit code."""
    if options.json:
        text = json.dumps(envelope.as_json(), ensure_ascii=False)
        print(_CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)
    else:
        text = _ADVISED_TOOL.sub(
            lambda match: f"{match[1]} `ampdiff {_COMMANDS[match[2]]}`", envelope.as_text()
        )
        print(printable(text), file=sys.stdout if envelope.status == "ok" else sys.stderr, flush=True)
    return EXIT_CODES[envelope.status]


def finish(envelope: Envelope) -> NoReturn:
    raise typer.Exit(show(envelope))


def succeeded(envelope: Envelope) -> Envelope:
    """For a step that the command cannot go on without."""
    if envelope.status != "ok":
        finish(envelope)
    return envelope


@contextmanager
def progress(label: str) -> Iterator[Callable[..., None]]:
    """A bar on a terminal. Yields `update(fraction or None, label=...)`."""
    if not sys.stderr.isatty():
        yield lambda fraction, label=None: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(printable(label), total=None)

        def update(fraction: float | None, label: str | None = None) -> None:
            total = None if fraction is None else 1
            bar.update(task, completed=fraction, total=total, description=label and printable(label))

        yield update
