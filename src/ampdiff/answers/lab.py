"""What experiments, bisects and the history find."""

from typing import Annotated, Literal

from ampdiff.answers.base import ABSENT, Absent, Answer, Cause, Record, SessionId, Unlisted, Verdict
from ampdiff.answers.comparison import Difference
from ampdiff.answers.trend import StepRow
from ampdiff.core.notes import Amount, Note


class RankRow(Record):
    """One mode or voltage."""

    mode: str | None
    voltage_v: Annotated[float | Absent, "In a sweep"] = ABSENT
    rank: Annotated[int, "One more than the number that really draw less"]
    mean_current_a: float | None
    mean_power_w: float | None
    interval_a: tuple[float, float] | Absent = ABSENT
    interval_w: Annotated[tuple[float, float] | Absent, "In its place, by power"] = ABSENT
    sessions: tuple[str, ...]
    tied_with: tuple[str, ...]
    label: Unlisted[str]
    mean: Unlisted[Amount]
    margin: Unlisted[Amount]


class Experiment(Answer):
    """Modes or supply voltages, ranked by what they draw."""

    ranking: Annotated[tuple[RankRow, ...], "Lowest first"]
    basis: str
    rounds: int
    clear: Annotated[bool, "False where a tie may hide a real difference"]
    unranked: tuple[str, ...]
    why_unranked: Unlisted[dict[str, Note]]


class MeasuredRow(Record):
    """One run of a bisect."""

    commit: str
    session: SessionId
    mean_current_a: float | Absent = ABSENT
    mean_power_w: Annotated[float | Absent, "In its place, by power"] = ABSENT


class Bisection(Answer):
    """The commit that raised the draw."""

    first_bad_commit: Annotated[str | None, "Its full hash"]
    outcome: Annotated[str, "`commit`, `range`, `gradual` or `no_regression`"]
    range: Annotated[tuple[str, ...] | None, "The suspects, oldest first, where they could not be told apart"]
    steps: Annotated[int, "How many runs it took"]
    cause: Cause | None
    files: Annotated[tuple[str, ...], "Those that the suspects changed"]
    comparison: Annotated[Difference, "Across the suspects, or else of the two ends"]
    ends: Annotated[tuple[str, str], "The two commits that `comparison` is of"]
    skipped: tuple[str, ...]
    measured: tuple[MeasuredRow, ...]

    #: Oldest first.
    suspect_titles: Unlisted[tuple[str, ...]]
    #: The part of the whole rise that the suspects account for.
    share: Unlisted[float]


class CommitRun(Record):
    """A commit's measurement in one mode or set-up."""

    session: str | None = None
    mean_current_a: float | None = None
    mean_power_w: Annotated[float | Absent | None, "By power"] = ABSENT
    verdict: Verdict | None = None
    flag: Literal["step", "creep"] | None = None
    mode: str | Absent | None = ABSENT
    dirty: Annotated[bool | Absent, "Whether uncommitted changes were measured with it"] = ABSENT
    verified: Annotated[bool | Absent, "Whether ampdiff flashed it"] = ABSENT
    simulated: bool | Absent = ABSENT
    unfit: Annotated[Note | Absent | None, "Why no verdict may rest on it"] = ABSENT
    against: Annotated[str | Absent, "The commit that it was judged against"] = ABSENT
    against_sessions: tuple[str, ...] | Absent = ABSENT
    usual: Annotated[bool | Absent, "Whether those make the usual level. `against` is then the latest"] = (
        ABSENT
    )
    creep_percent: float | Absent = ABSENT
    creep_since: Annotated[str | Absent, "The commit after which it crept up"] = ABSENT
    change_percent: float | Absent | None = ABSENT
    cause: Cause | Absent | None = ABSENT

    mean: Unlisted[Amount | None] = None
    creep: Unlisted[Note | None] = None
    #: Runs that are comparable share one.
    series: Unlisted[int | None] = None


class CommitRow(CommitRun):
    """One commit, with its measurement in the mode in which it is worst."""

    commit: str
    subject: str
    time: str
    files: tuple[str, ...]
    other_runs: Annotated[tuple[CommitRun, ...] | Absent, "Those in other modes or set-ups"] = ABSENT

    title: Unlisted[str]
    #: False where it may have a measurement that could not be read.
    is_known: Unlisted[bool] = True


class Commits(Answer):
    """The history beside its measured power."""

    commits: Annotated[tuple[CommitRow, ...], "Newest first"]
    steps: Annotated[tuple[StepRow, ...], "The lasting changes among them, as `trend` finds them"]
