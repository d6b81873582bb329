"""How long a battery lasts."""

from typing import Annotated

from ampdiff.answers.base import ABSENT, Absent, Answer, Record, SessionId, Unlisted
from ampdiff.core.notes import Amount, Note


class Lifetime(Record):
    """A typical case, between a poor and a good one."""

    session: SessionId
    battery: str
    life_days: Annotated[float | None, "Null where the battery cannot carry the load"]
    range_days: tuple[float, float] | None
    battery_current_a: Annotated[float | None, "What the battery gives, after any converter"]
    assumptions: dict[str, Note]


class BatteryLife(Lifetime, Answer):
    """With a what-if, the figures are those that it would give."""

    what_if: tuple[str, ...] | Absent = ABSENT
    as_measured: Annotated[Lifetime | Absent, "The same without the what-if"] = ABSENT

    draws: Unlisted[tuple[Amount, ...]]
    #: Why the figures do not hold for the battery alone.
    obstacle: Unlisted[Note | None]
    too_short: Unlisted[bool]
