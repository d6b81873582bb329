"""A session, judged against earlier ones and the budgets."""

from typing import Annotated

from ampdiff.answers.base import ABSENT, Absent, Answer, OwnSummary, Record, SessionId, Unlisted
from ampdiff.answers.budgets import BudgetRow
from ampdiff.answers.comparison import Difference
from ampdiff.core.notes import Amount, Note


class Against(Difference):
    """A comparison with earlier sessions."""

    session: Annotated[str, "The latest of them"]
    sessions: tuple[str, ...]
    usual: Annotated[bool, "Whether it is with the bench's usual level, which those sessions make"]
    names: Unlisted[tuple[str, ...]]
    summary: OwnSummary = OwnSummary()


class OtherCheck(Record):
    """Something else that keeps it from passing."""

    name: Annotated[str, "`rail NAME`, `wakes`, `settling` or `baseline`"]
    passed: Annotated[bool | None, "False, or null if it cannot tell"]
    summary: Note


class Check(Answer):
    """A session, judged against earlier ones and the budgets."""

    session: SessionId
    sessions: Annotated[tuple[str, ...], "All its runs. `session` is the middle one"]
    passed: Annotated[bool | None, "Null if it cannot tell"]
    commit: str | None
    mode: str | None
    mean_current_a: float | Absent | None = ABSENT
    interval_a: Annotated[tuple[float, float] | Absent | None, "Null if the board may be dead"] = ABSENT
    mean_power_w: Annotated[float | Absent | None, "In its place, by power"] = ABSENT
    interval_w: tuple[float, float] | Absent | None = ABSENT
    sleep_current_a: float | None
    against_previous: Against | None
    against_baseline: Against | None
    budgets: tuple[BudgetRow, ...]
    other_checks: tuple[OtherCheck, ...]

    #: The firmware's name, or else the session's.
    measured: Unlisted[str]
    duration_s: Unlisted[float]
    mean: Unlisted[Amount]
    #: The mean of the whole run, where it has more than its routine.
    overall: Unlisted[Amount | None]
    floor: Unlisted[Amount | None]
    #: Why there is no comparison.
    alone: Unlisted[Note | None]


class Alert(Answer):
    """What `on_alert` is told of a running session, beside `event` and `time`."""

    session: SessionId
    time_s: float
    meter: Annotated[str | Absent, "The one that was lost"] = ABSENT
    budget: Annotated[BudgetRow | Absent, "The one that was broken"] = ABSENT
    comparison: Annotated[Difference | Absent, "Of the level before and after its shift"] = ABSENT
    label: Unlisted[str]
    news: Unlisted[Note]
