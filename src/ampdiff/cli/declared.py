"""Makes commands of operations. A plain one needs no code here, and an interactive one adds only what is its own."""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from ampdiff.cli.app import PATH, Argument, Function, command, options
from ampdiff.core.quantities import typed_quantity
from ampdiff.core.units import parse_duration
from ampdiff.operations.declare import Operation
from ampdiff.operations.files import import_file
from ampdiff.operations.parameters import DURATION, Flag, Parameter, parameters_of

#: An operation's arguments by name, as they were typed.
Arguments = dict[str, Any]

#: The parameters of `import` that any command which reads a file takes.
_READ_FLAGS = ("columns", "units", "rate_hz", "voltage_v", "shunt_ohm")

#: The function that stands in for each, and the parameters that it omits.
_extended: dict[Operation, tuple[Callable[..., None], Collection[str]]] = {}


def extends(operation: Operation, *, omit: Collection[str] = ()) -> Callable[[Function], Function]:
    """Let a function stand in for an operation's plain command.

    It is given the declared `Arguments`, but for those in `omit`, and its own options. Its docstring is the help.
    """

    def register(handler: Function) -> Function:
        _extended[operation] = handler, omit
        return handler

    return register


def add_commands(operations: Iterable[Operation]) -> None:
    for operation in operations:
        if operation.command:
            handler, omit = _extended.get(operation) or (_plain(operation), ())
            _add_command(operation, handler, omit)


def _plain(operation: Operation) -> Callable[[Arguments], None]:
    def handler(arguments: Arguments) -> None:
        from ampdiff.cli.output import finish, perform

        finish(perform(operation, **arguments))

    return handler


@cache
def _read_flags() -> list[Parameter]:
    offered = parameters_of(import_file, "command")
    return [offered[name] for name in _READ_FLAGS]


def _add_command(operation: Operation, handler: Callable[..., None], omit: Collection[str]) -> None:
    declared = [each for each in parameters_of(operation, "command").values() if each.name not in omit]
    read_flags = _read_flags() if operation.reads_files else []

    def run(**given: Any) -> None:
        options.read_flags = tuple(_taken(given, each) for each in read_flags)
        handler({each.name: _taken(given, each) for each in declared}, **given)

    # This collects the handler's own options and its help.
    made = command(operation.command)(handler)
    made.params = [*map(_for_click, declared), *made.params, *map(_for_click, read_flags)]
    made.callback = run
    made.help = made.help or operation.help


def _taken(given: dict[str, Any], parameter: Parameter) -> Any:
    """Click gives an empty tuple for a list that was not typed."""
    value = given.pop(parameter.name)
    if not parameter.is_list:
        return value
    return list(value) or (None if parameter.required else parameter.default)


def _for_click(parameter: Parameter) -> click.Parameter:
    flag = parameter.mark(Flag) or Flag()
    settings: dict[str, Any] = {
        "help": flag.help or f"{parameter.description}.",
        **_typed_as(parameter, flag),
    }
    if not (parameter.required or parameter.is_list):
        settings["default"] = parameter.default
    if parameter.is_positional and not flag.names:
        nargs = -1 if parameter.is_list else 1
        return Argument([parameter.name], required=parameter.required, nargs=nargs, **settings)
    names = flag.names or [f"--{parameter.name.replace('_', '-')}"]
    return click.Option(
        [*names, parameter.name],
        # An extension may take a list as arguments instead. If it is missing, the dispatcher says so.
        required=parameter.required and not parameter.is_list,
        multiple=parameter.is_list,
        show_default=parameter.kind is not bool,
        **settings,
    )


def _typed_as(parameter: Parameter, flag: Flag) -> dict[str, Any]:
    if parameter.kind is bool:
        return {"is_flag": True}
    if flag.unit == "s" or parameter.has(DURATION):
        return {"type": parse_duration, "metavar": "DURATION"}
    if unit := flag.unit:
        return {"type": lambda text: typed_quantity(text, unit), "metavar": flag.metavar or unit.upper()}
    if get_origin(parameter.kind) is Literal:
        return {"type": click.Choice(get_args(parameter.kind)), "metavar": flag.metavar}
    return {"type": PATH if parameter.kind is Path else parameter.kind, "metavar": flag.metavar}
