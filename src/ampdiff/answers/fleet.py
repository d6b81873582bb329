"""What the fleet's database says of many boards."""

from typing import Annotated

from ampdiff.answers.base import Answer, Record, Unlisted
from ampdiff.core.notes import Amount, Note


class BoardIdentity(Record):
    """One meter of one board, in one mode."""

    board: str
    bench: str
    meter: str
    mode: str | None
    title: Unlisted[str]


class BoardRow(BoardIdentity):
    """One meter of one board, in one mode, and what it draws."""

    mean_current_a: float | None
    mean_power_w: float | None
    sleep_current_a: float | None
    covered_s: float
    sessions: int
    simulated: bool
    doubt: Annotated[str | None, "Why these may not be a running board's figures"]
    draw: Unlisted[Amount]


class FleetRanking(Answer):
    """The boards by what they draw, now or at one commit."""

    basis: str
    median: Annotated[float | None, "Null unless the boards are alike"]
    boards: Annotated[tuple[BoardRow, ...], "Highest first"]
    total: Annotated[int, "How many there are"]
    heading: Unlisted[tuple[Note, ...]]


class OutlierRow(BoardIdentity):
    """A board that lies too far from its like for chance."""

    basis: str
    value: float
    median: float | None
    change_percent: float | None
    unit: Unlisted[str]


class Outliers(Answer):
    """The boards that stand out."""

    judged: Annotated[int, "How many had enough like boards"]
    outliers: Annotated[tuple[OutlierRow, ...], "The farthest first"]
    total: Annotated[int, "How many there are"]
    heading: Unlisted[tuple[Note, ...]]


class Synced(Answer):
    """What the fleet lacked, and has now."""

    sessions: int
    seconds: Annotated[int, "Rows of one second"]
    url: Unlisted[str]
