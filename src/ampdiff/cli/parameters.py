"""The arguments and options that several commands take, and how typed quantities are read."""

import re
from functools import partial
from typing import Annotated, Any

import typer

from ampdiff.core.errors import InputError
from ampdiff.core.units import parse_duration, parse_quantity


def typed_quantity(text: str, unit: str) -> float:
    """`3.3`, `3.3v` or `3300 mV`. Rounded, or the last of those would lie above a limit of 3.3."""
    # Whoever types `mhz` means megahertz, so that spelling is left to be refused.
    number = re.sub(f"(?!(?<=m)hz)(?i:{unit})$", "", text.strip())
    try:
        return float(f"{parse_quantity(number + unit, unit):.12g}")
    except InputError:
        hint = f"Write a number with a decimal point, such as 2.5 or '2.5 {unit}'."
        raise InputError(
            f"{text[:64]!r} is not a quantity in {unit}.", hint=hint, code="bad_arguments"
        ) from None


def quantity_option(unit: str, meaning: str) -> Any:
    return typer.Option(help=meaning, metavar=unit.upper(), parser=partial(typed_quantity, unit=unit))


def duration_option(flag: str, meaning: str) -> Any:
    return typer.Option(flag, help=meaning, metavar="DURATION", parser=parse_duration)


SessionArgument = Annotated[str, typer.Argument(help="Id, name, file, last, previous or baseline.")]
MeterArgument = Annotated[str | None, typer.Argument(help="Omit for all meters.")]
MeterOption = Annotated[str | None, typer.Option(help="One rail. Default: all.")]
FromOption = Annotated[float | None, duration_option("--from", "From its start, such as 40s.")]
ToOption = Annotated[float | None, duration_option("--to", "From its start, such as 70s.")]
BaselineOption = Annotated[
    list[str] | None, typer.Option("--baseline", "-b", help="A run before; repeat it.")
]
CandidateOption = Annotated[
    list[str] | None, typer.Option("--candidate", "-c", help="A run after; repeat it.")
]
BatteryOption = Annotated[
    str | None,
    typer.Option(
        help="cr2032, aa, aaa, lithium-aa, lithium-aaa, li-socl2, li-ion, 2xaa, 'lipo 500mAh' or a capacity such"
        " as 1200mAh. Default: the one under [battery]."
    ),
]
