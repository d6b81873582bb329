"""What a vendor's table means but does not say."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dialect:
    name: str
    #: Sought in the headings, in lower case and joined by `|`.
    signature: str
    #: By role, what the right heading matches in full. A role that matches none is chosen as usual.
    columns: Mapping[str, str] = field(default_factory=dict)
    #: By role, for columns that give none.
    units: Mapping[str, str] = field(default_factory=dict)
    #: Roles whose unit above is only customary, so that using it earns a warning.
    assumed: tuple[str, ...] = ()
    #: Roles that its columns only seem to have.
    ignored: tuple[str, ...] = ()
    #: The heading of a value column whose quantity the file's name or the series may give.
    value_column: str | None = None
    #: Sought in the file's name, where the headings alone could be anyone's.
    file_name: str = ""
    #: Whether energy is a running total. None judges by the values.
    counter: bool | None = None
    mains: bool = False
    #: Every column but the time is in volts, whatever its user has called it.
    only_volts: bool = False
    #: A row is written only on a change, so a long step is not a hole.
    holds: bool = False
    #: The decimal mark that its writer always uses.
    decimal: str | None = None


NORDIC = "Nordic Power Profiler"
_SI = {"time": "s", "current": "A", "voltage": "V", "power": "W"}
_MAIN = {role: rf".*\bmain (avg )?{role}.*" for role in ("current", "voltage", "power")}

DIALECTS = (
    Dialect(
        "ampdiff", r"^time_s\|duration_s\|", {"duration": "duration_s", "details": "details"}, decimal="."
    ),
    Dialect(NORDIC, r"^timestamp\(ms\)\|current\(ua\)|current\(ua\)\|d0|^current\(ua\)$"),
    Dialect("Otii", r"^timestamp \(s\)\|.*\bmain (current|power)", _MAIN),
    Dialect(
        "Otii",
        r"^timestamp\|value$",
        units=_SI,
        assumed=("time", "current", "power"),
        value_column="value",
        file_name=r" - ",
    ),
    Dialect("", r"^timestamp\|value$", value_column="value"),
    Dialect("IoT Power recorder", r"^time\|.*raw current data", units={"time": "ns"}),
    Dialect(
        "Keithley buffer",
        r"fractional seconds|(^|\|)reading\|unit\|.*(range digits|relative time)",
        {"fraction": "fractional seconds"},
        {"time": "s", "date": "mdy"},
    ),
    Dialect("Keysight data log", r"(^|\|)(curr|volt) avg \d", {"index": "sample"}, _SI),
    Dialect("Keysight multimeter", r"^reading #\|reading$", units={"time": "s"}),
    Dialect(
        "Joulescope statistics",
        r"^time\|current\|voltage\|power\|charge\|energy\b",
        units=_SI | {"charge": "C"},
        assumed=("current",),
    ),
    Dialect(
        "Joulescope",
        r"^time\|js\d{3}-\w+\.[ivp]\b",
        {"current": r".*\.i", "voltage": r".*\.v", "power": r".*\.p"},
        _SI,
    ),
    Dialect(
        "USB tester",
        r"read times - current graph",
        {role: rf"{role} ?\(.*" for role in ("current", "voltage")},
    ),
    Dialect("Saleae", r"^time ?\[s\](\|channel \d+(-analog)?)+$", only_volts=True),
    Dialect("Saleae", r"^trigger \[s\]\|time \[s\]\|", {"time": "time"}, only_volts=True),
    Dialect("Monsoon", r"main avg (current|power)", _MAIN),
    Dialect("ST LPM01A", r"rx timestamp \(us\)", {"time": r"rx timestamp.*"}),
    Dialect("Shelly", r"date/time.*\|.*active energy", counter=False, mains=True),
    Dialect(
        "Shelly",
        r"total_act_energy\|",
        units={"energy": "Wh"},
        ignored=("current", "power"),
        counter=False,
        mains=True,
    ),
    Dialect(
        "Home Assistant history",
        r"(?=.*entity.id)(?=.*last.changed)(?=.*state)",
        {"time": "last.changed"},
        value_column="state",
        counter=True,
        mains=True,
        holds=True,
    ),
)
GENERIC = Dialect("", "")


def dialect_of(header: Sequence[str], file_name: str) -> Dialect:
    line = "|".join(name.strip().lower()[:100] for name in header[:64])
    possible = (dialect for dialect in DIALECTS if dialect.file_name in file_name)
    return next((dialect for dialect in possible if re.match(f".*?(?:{dialect.signature})", line)), GENERIC)
