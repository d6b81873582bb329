"""The application, and the options that every command takes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from ampdiff.core.errors import InputError
from ampdiff.core.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

INTERRUPTED = 130
_SHARED_FLAGS = ("--json", "--yes", "-y", "--debug", "--all")

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@dataclass
class Options:
    config: Path | None = None
    json: bool = False
    yes: bool = False
    debug: bool = False
    everything: bool = False
    #: The flags that say how a file is to be read, as `ReadOptions.typed` takes them.
    read_flags: tuple[Any, ...] = ()
    #: All the arguments.
    typed: tuple[str, ...] = ()
    #: What follows `record ... --`.
    command: list[str] = field(default_factory=list)


options = Options()


def command(name: str | None = None) -> Callable[[Function], Function]:
    return app.command(
        name, epilog="Every command also takes --config PATH, --json, --all, --yes and --debug."
    )


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def _shared(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(help="Default: the nearest ampdiff.toml.", metavar="PATH")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Leave nothing out to keep the answer short.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Approve what would be asked.")] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Log to .ampdiff/debug.log.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Read a power meter, and learn whether a change made your device draw more, and why."""
    options.config = config
    options.json = as_json
    options.everything = everything
    options.yes = yes
    options.debug = debug
    if version or context.invoked_subcommand is None:
        print(f"ampdiff {__version__}" if version else context.get_help())
        raise typer.Exit


def shared_first(arguments: list[str]) -> list[str]:
    """Shared options may stand anywhere before `--`."""
    options.typed = tuple(arguments)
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
