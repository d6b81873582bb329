"""The application, and the options that every command takes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import click
from click.exceptions import Exit

from ampdiff.core.errors import InputError
from ampdiff.core.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

INTERRUPTED = 130
PATH = click.Path(path_type=Path)
_SHARED_FLAGS = ("--json", "--yes", "-y", "--debug", "--all")
_EPILOG = "Every command also takes --config PATH, --json, --all, --yes and --debug."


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


class _InOrder(click.Group):
    """Lists the commands in the order that a user meets them, and not by name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class Argument(click.Argument):
    """One that `--help` describes. Click's own does so only from 8.5, and other tools may hold Click back."""

    def __init__(self, names: list[str], *, help: str, **settings: Any) -> None:
        super().__init__(names, **settings)
        self.help = help

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return self.human_readable_name, self.help or ""

    def get_error_hint(self, ctx: click.Context | None) -> str:
        return self.human_readable_name


def argument(name: str, help: str, **settings: Any) -> Callable[[Function], Function]:
    return click.argument(name, cls=Argument, help=help, **settings)


def flag(*names: str, help: str) -> Callable[[Function], Function]:
    return click.option(*names, is_flag=True, help=help)


@click.group(
    cls=_InOrder, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option("--config", type=PATH, help="Default: the nearest ampdiff.toml.")
@flag("--json", help="Print the answer as JSON.")
@flag("--all", "everything", help="Leave nothing out to keep the answer short.")
@flag("--yes", "-y", help="Approve what would be asked.")
@flag("--debug", help="Log to .ampdiff/debug.log.")
@flag("--version", help="Print the version.")
@click.pass_context
def app(context: click.Context, /, version: bool, **shared: Any) -> None:
    """Read a power meter, and learn whether a change made your device draw more, and why."""
    vars(options).update(shared)
    if version or context.invoked_subcommand is None:
        print(f"ampdiff {__version__}" if version else context.get_help())
        raise Exit


def command(name: str | None = None) -> Callable[[Callable[..., None]], click.Command]:
    return app.command(name, epilog=_EPILOG)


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
