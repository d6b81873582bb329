"""How long a battery lasts."""

from typing import Annotated

from ampdiff.answers.base import Answer, SessionId, Unlisted
from ampdiff.core.notes import Amount, Note


class BatteryLife(Answer):
    """A typical case, between a poor and a good one."""

    session: SessionId
    battery: str
    life_days: Annotated[float | None, "Null where the battery cannot carry the load"]
    range_days: tuple[float, float] | None
    battery_current_a: Annotated[float | None, "What the battery gives, after any converter"]
    assumptions: dict[str, Note]

    draws: Unlisted[tuple[Amount, ...]]
    #: Why the figures do not hold for the battery alone.
    obstacle: Unlisted[Note | None]
    too_short: Unlisted[bool]
