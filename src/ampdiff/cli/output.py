"""What commands share: the project, running an operation, asking, and printing. Import it inside a command.

A command may simply raise `AmpdiffError`: it is printed as an envelope.
"""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, NoReturn

import click
from click.exceptions import Exit

from ampdiff.answers.base import Answer
from ampdiff.cli.app import options
from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.grants import trust_for_this_run
from ampdiff.formats.capture import ReadOptions
from ampdiff.operations.declare import Approval, Operation
from ampdiff.operations.dispatcher import Dispatcher
from ampdiff.operations.envelope import EXIT_CODES, Envelope
from ampdiff.project.consent import offer_trust
from ampdiff.project.context import Caller, Context
from ampdiff.project.project import Project
from ampdiff.system.console import is_terminal

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@cache
def project() -> Project:
    opened = Project(options.config)
    if options.yes:
        # The file as it is now: a server that runs for days does not trust what it becomes.
        with suppress(InputError):
            trust_for_this_run(opened.grants())
    elif is_terminal(sys.stdin):
        opened.ask_trust = cache(lambda: offer_trust(opened, confirm))
    if options.debug:
        from ampdiff.core.debug import log_to_file

        log_to_file(opened.make_data_folder() / "debug.log")
    return opened


def project_asked_ahead() -> Project:
    """For a command that cannot stop to ask later, as a server cannot: it asks for trust now, or never."""
    opened = project()
    opened.ask_trust()
    opened.ask_trust = lambda: None
    return opened


def caller() -> Caller:
    is_given = any(flag is not None and flag != [] for flag in options.read_flags)
    return Caller(
        name="cli",
        length="whole" if options.json or options.everything else "screen",
        read_options=ReadOptions.typed(*options.read_flags) if is_given else None,
        typed=options.typed,
        progress=progress,
        confirm=confirm,
    )


def context() -> Context:
    return Context(project(), caller())


def printable(text: str) -> str:
    """Labels and log lines must not be able to steer the terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def tell(text: str) -> None:
    """Tell a person who is watching. It stays out of the answer, which is on standard output."""
    print(printable(text), file=sys.stderr, flush=True)


def confirm(question: str) -> bool:
    if options.yes:
        return True
    try:
        return is_terminal(sys.stdin) and click.confirm(printable(question), err=True)
    except click.Abort as abort:
        # An operation that asks would take this exception for a fault of its own.
        if isinstance(abort.__context__, EOFError):
            return False
        raise KeyboardInterrupt from abort


def approve(tool: str, approval: Approval) -> bool:
    """Raises its own refusal, since the dispatcher's is worded for a model."""
    if confirm(approval.question):
        return True
    hint = "Nothing was changed."
    if not is_terminal(sys.stdin):
        if approval.always:
            hint += " With no terminal to ask at, pass --yes."
        else:
            tools = " ".join([tool, *approval.also])
            hint += f" With no terminal to ask at, pass --yes, or run `ampdiff allow {tools}`."
    raise DeniedError("That was not approved.", hint=hint, code="not_approved")


def perform(operation: Operation, /, **arguments: Any) -> Envelope:
    return Dispatcher(project(), caller()).perform(operation, "command", arguments, approve=approve)


def presented(answer: Answer) -> Envelope:
    """Word what a command found by itself."""
    return Envelope.of(answer, caller())


def show(envelope: Envelope) -> int:
    """Print an answer, and return its exit code."""
    if options.json:
        # Escapes read the same in every encoding, and a pipe's reader may assume its code page.
        text = json.dumps(envelope.as_json(), ensure_ascii=not is_terminal(sys.stdout))
        print(_CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)
    else:
        print(
            printable(envelope.as_text()),
            file=sys.stdout if envelope.status == "ok" else sys.stderr,
            flush=True,
        )
    return EXIT_CODES[envelope.status]


def finish(envelope: Envelope) -> NoReturn:
    raise Exit(show(envelope))


def succeeded(envelope: Envelope) -> Envelope:
    """For a step that the command cannot go on without."""
    if envelope.status != "ok":
        finish(envelope)
    return envelope


@contextmanager
def progress(label: str) -> Iterator[Callable[..., None]]:
    """A bar on a terminal. Yields `update(fraction or None, label=...)`."""
    if not is_terminal(sys.stderr):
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
