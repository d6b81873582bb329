"""Makes commands of operations. A plain one needs no code here, and an interactive one adds only what is its own."""

import inspect
from collections.abc import Callable, Collection, Iterable
from functools import cache, partial
from typing import Annotated, Any

import typer

from ampdiff.cli.app import Function, command, options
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

    It is given the declared `Arguments`, but for those in `omit`, and then its own. Its docstring replaces the help.
    """

    def register(handler: Function) -> Function:
        _extended[operation] = handler, omit
        return handler

    return register


def add_commands(operations: Iterable[Operation]) -> None:
    for operation in operations:
        if operation.command:
            handler, omit = _extended.get(operation) or (_plain(operation), ())
            command(operation.command)(_as_command(operation, handler, omit))


def _plain(operation: Operation) -> Callable[[Arguments], None]:
    def handler(arguments: Arguments) -> None:
        from ampdiff.cli.output import finish, perform

        finish(perform(operation, **arguments))

    return handler


@cache
def _read_flags() -> list[Parameter]:
    offered = parameters_of(import_file, "command")
    return [offered[name] for name in _READ_FLAGS]


def _as_command(
    operation: Operation, handler: Callable[..., None], omit: Collection[str]
) -> Callable[..., None]:
    declared = [each for each in parameters_of(operation, "command").values() if each.name not in omit]
    read_flags = _read_flags() if operation.reads_files else []
    _, *own = inspect.signature(handler).parameters.values()

    def run(**given: Any) -> None:
        options.read_flags = tuple(given.pop(each.name) for each in read_flags)
        handler({each.name: given.pop(each.name) for each in declared}, **given)

    # Typer reads a command's parameters from its signature.
    parameters = [*map(_for_typer, declared), *own, *map(_for_typer, read_flags)]
    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__doc__ = inspect.getdoc(handler) or operation.help
    return run


def _for_typer(parameter: Parameter) -> inspect.Parameter:
    flag = parameter.mark(Flag) or Flag()
    settings: dict[str, Any] = {"help": flag.help or f"{parameter.description}.", "metavar": flag.metavar}
    if flag.unit == "s" or parameter.has(DURATION):
        settings |= {"parser": parse_duration, "metavar": "DURATION"}
    elif flag.unit:
        settings |= {
            "parser": partial(typed_quantity, unit=flag.unit),
            "metavar": flag.metavar or flag.unit.upper(),
        }
    annotation = parameter.type
    default = parameter.default
    if parameter.is_positional and not flag.names:
        spec = typer.Argument(**settings)
    else:
        spec = typer.Option(*flag.names or [f"--{parameter.name.replace('_', '-')}"], **settings)
        if parameter.required and parameter.is_list:
            # An extension may take these as arguments instead. If they are missing, the dispatcher says so.
            annotation, default = annotation | None, None
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=default,
        annotation=Annotated[annotation, spec],
    )
