"""The flags of every command that reads a file."""

import functools
import inspect
from typing import Annotated, Any, cast

import typer

from ampdiff.cli.app import Function
from ampdiff.cli.parameters import quantity_option


def _read_flags(
    *,
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="A file's column, as in current=Value.")
    ] = None,
    unit: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=UNIT", help="A file's unit, as in current=mA.")
    ] = None,
    rate: Annotated[float | None, quantity_option("Hz", "The sample rate of a file with no times.")] = None,
    voltage: Annotated[float | None, quantity_option("V", "The voltage of a file that has none.")] = None,
) -> None:
    from ampdiff.cli.output import progress, project

    project().progress = progress
    if column or unit or rate is not None or voltage is not None:
        from ampdiff.formats.capture import ReadOptions

        project().read_options = ReadOptions.typed(column, unit, rate, voltage)


def reads_files(function: Function) -> Function:
    """Goes under `@command()`. Adds --column, --unit, --rate and --voltage, and a bar while a file is read."""
    flags, own = inspect.signature(_read_flags).parameters, inspect.signature(function)

    @functools.wraps(function)
    def with_flags(**arguments: Any) -> Any:
        _read_flags(**{name: arguments.pop(name) for name in flags})
        return function(**arguments)

    vars(with_flags)["__signature__"] = own.replace(parameters=[*own.parameters.values(), *flags.values()])
    with_flags.__annotations__ = _read_flags.__annotations__ | function.__annotations__
    return cast(Function, with_flags)
