"""Builds the commands, and runs the one that was typed."""

import gc
import io
import os
import sys
from collections.abc import Iterable
from functools import cache
from importlib import import_module

import click

from ampdiff.cli.app import INTERRUPTED, app, shared_first
from ampdiff.cli.declared import add_commands
from ampdiff.core.errors import InputError
from ampdiff.operations.catalog import built_in_operations
from ampdiff.operations.declare import Effect

#: Modules of this package. The declared commands are listed between the first and the last.
_FIRST = ("demo", "setup")
_EXTENDING = ("meters", "sessions", "analysis", "lab", "fleet")
_LAST = ("agent", "serve", "dashboard", "registry")
#: More objects than a command on files makes in all. It ends soon, so a search for garbage only delays it.
_UNCOLLECTED_OBJECTS = 500_000


def _import_all(modules: Iterable[str]) -> None:
    for module in modules:
        import_module(f"ampdiff.cli.{module}")


@cache
def load_commands() -> None:
    _import_all((*_FIRST, *_EXTENDING))
    add_commands(built_in_operations())
    _import_all(_LAST)


def _load_for(arguments: list[str]) -> None:
    """Build only the command that was typed, where that is a declared one."""
    typed = next((each for each in built_in_operations() if [each.command] == arguments[:1]), None)
    if typed is None:
        load_commands()
        return
    if typed.reads_files:
        gc.set_threshold(_UNCOLLECTED_OBJECTS)
    if typed.reads_files and typed.effect is Effect.READ:
        # Pydantic would search every installed package for plugins, and NumPy would start a thread for each core.
        # No command of the user's inherits these.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _import_all(_EXTENDING)
    add_commands([typed])


def _usage_error(error: click.ClickException) -> InputError:
    path = getattr(getattr(error, "ctx", None), "command_path", "ampdiff")
    message = " ".join(error.format_message().split())
    if not message.endswith((".", "?")):
        message = f"{message}."
    return InputError(message, hint=f"See `{path} --help`.", code="bad_arguments")


def run_app(arguments: list[str]) -> int:
    _load_for(arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        return int(app(shared_first(arguments), prog_name="ampdiff", standalone_mode=False) or 0)
    except (click.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except Exception as error:
        from ampdiff.cli.output import show
        from ampdiff.operations.envelope import Envelope, as_ampdiff_error

        if isinstance(error, click.ClickException):
            error = _usage_error(error)
        return show(Envelope.failure(as_ampdiff_error(error)))
