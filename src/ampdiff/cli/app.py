"""The application, and the options that every command takes."""

import io
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from ampdiff.core.errors import InputError
from ampdiff.core.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

INTERRUPTED = 130
_SHARED_FLAGS = ("--json", "--yes", "-y", "--debug")

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@dataclass
class Options:
    config: Path | None = None
    json: bool = False
    yes: bool = False
    debug: bool = False
    #: What follows `record ... --`.
    command: list[str] = field(default_factory=list)


options = Options()


def command(name: str | None = None) -> Callable[[Function], Function]:
    return app.command(name, epilog="Every command also takes --config PATH, --json, --yes and --debug.")


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def _shared(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(help="Default: the nearest ampdiff.toml.", metavar="PATH")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve what would be asked.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Log to .ampdiff/debug.log.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Read a power meter, and learn whether a change made your device draw more, and why."""
    options.config, options.json, options.yes, options.debug = config, as_json, yes, debug
    if version or context.invoked_subcommand is None:
        print(f"ampdiff {__version__}" if version else context.get_help())
        raise typer.Exit


def _shared_first(arguments: list[str]) -> list[str]:
    """Shared options may stand anywhere before `--`."""
    shared: list[str] = []
    own: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument == "--":
            if own[:1] == ["record"]:
                options.command = list(remaining)
            else:
                own += [argument, *remaining]
        elif argument == "--config":
            if not (path := next(remaining, "")):
                raise InputError("--config needs a path.", hint="Name an ampdiff.toml.", code="bad_arguments")
            shared += [argument, path]
        elif argument in _SHARED_FLAGS or argument.startswith("--config="):
            shared.append(argument)
            # Known at once, since a fault in the other arguments is an answer too.
            options.json |= argument == "--json"
        else:
            own.append(argument)
    return shared + own


def _usage_error(error: typer.TyperException) -> InputError:
    path = getattr(getattr(error, "ctx", None), "command_path", "ampdiff")
    message = " ".join(error.format_message().replace("Value error, ", "").split())
    message += "." * (not message.endswith((".", "?")))
    return InputError(message, hint=f"See `{path} --help`.", code="bad_arguments")


def run_app(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        return int(app(_shared_first(arguments), prog_name="ampdiff", standalone_mode=False) or 0)
    except (typer.Abort, KeyboardInterrupt):
        return INTERRUPTED
    except BrokenPipeError:
        return 0
    except Exception as error:
        from ampdiff.cli.output import show
        from ampdiff.operations.envelope import Envelope, as_ampdiff_error

        if isinstance(error, typer.TyperException):
            error = _usage_error(error)
        return show(Envelope.failure(as_ampdiff_error(error)))
