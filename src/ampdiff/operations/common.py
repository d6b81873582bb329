"""The parameters that several operations take."""

from typing import TYPE_CHECKING, Annotated

from annotated_types import Ge, Gt

from ampdiff.operations.parameters import NAMES_FILE, OPEN_ENDED, PAIRS, RARE, Choices, Flag

if TYPE_CHECKING:
    from ampdiff.project.project import Project


def has_meters(project: "Project") -> bool:
    return bool(project.config.meters)


def meter_choices(project: "Project") -> dict[str, str]:
    return {name: meter.settings.description for name, meter in project.config.meters.items()}


AnyMeter = Annotated[
    str | None, "Which one; omit only to get all", Choices(meter_choices), Flag(help="Omit for all meters.")
]
SessionName = Annotated[
    str,
    "A saved session's name or id, a capture file, or last. For a part, add @40s..70s or @13:20:00..",
    NAMES_FILE,
    Flag(help="Id, name, file, last, previous or baseline. NAME@40s..70s is a window."),
]
Rail = Annotated[str | None, "One rail; omit for all", RARE]
OneRail = Annotated[str | None, "The rail, where there are several"]
From = Annotated[
    float | None,
    "Only for a part: from this second",
    Ge(0),
    Flag(("--from",), "From its start, such as 40s.", unit="s"),
]
To = Annotated[
    float | None,
    "Only for a part: to this second",
    Ge(0),
    OPEN_ENDED,
    Flag(("--to",), "From its start, such as 70s.", unit="s"),
]
BASELINE_FLAG = Flag(("--baseline", "-b"), "A run before; repeat it.")
CANDIDATE_FLAG = Flag(("--candidate", "-c"), "A run after; repeat it.")
BatteryName = Annotated[
    str | None,
    "cr2032, aa, 2xaaa, lithium-aa, li-socl2, li-ion, lipo 500mAh, or a capacity: 1200mAh",
    Flag(
        help="cr2032, aa, aaa, lithium-aa, lithium-aaa, li-socl2, li-ion, 2xaa, 'lipo 500mAh' or a capacity such"
        " as 1200mAh. Default: the one under [battery]."
    ),
]

# What settles a file that does not say enough.
Columns = Annotated[
    list[str] | None,
    "As current=NAME",
    PAIRS,
    Flag(("--column",), "A file's column, as in current=Value.", "ROLE=NAME"),
]
Units = Annotated[
    list[str] | None,
    "As current=mA",
    PAIRS,
    Flag(("--unit",), "A file's unit, as in current=mA.", "ROLE=UNIT"),
]
Rate = Annotated[
    float | None,
    "If it has no times",
    Gt(0),
    Flag(("--rate",), "The sample rate of a file with no times.", unit="Hz"),
]
AssumedVoltage = Annotated[
    float | None,
    "If it has none",
    Gt(0),
    Flag(("--voltage",), "The voltage of a file that has none.", unit="V"),
]
Shunt = Annotated[
    float | None,
    "If its volts are across a shunt",
    Gt(0),
    Flag(("--shunt",), "The resistance that a file's voltage column is across.", "OHMS", unit="Ω"),
]
