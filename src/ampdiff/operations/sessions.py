"""Operations that log and manage sessions."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from annotated_types import Ge, MaxLen

from ampdiff.core.limits import LONGEST_LABEL
from ampdiff.operations.common import (
    AnyMeter,
    has_meters,
)
from ampdiff.operations.declare import Effect, operation
from ampdiff.operations.parameters import DURATION, RARE, DefaultIn, Flag
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.analysis import Analysis
    from ampdiff.answers.sessions import Deleted, Logging, Mark, Pinned, Renamed, Sessions


NewName = Annotated[
    str | None, "A name for the session, if one is wanted", Flag(help="A name for the session.")
]
StartWhen = Annotated[
    str | None,
    "Wait for: 'current > 20mA', 'current < 50uA for 5s', 'log: TEXT', 'D1 high' or 'wakes: 10'",
    RARE,
    Flag(metavar="CONDITION"),
]
StopWhen = Annotated[str | None, "Stop on such a condition", RARE, Flag(metavar="CONDITION")]
Pre = Annotated[float | None, "How much to keep from before the start; default 1s", DURATION, RARE]


@operation(
    Effect.RECORD,
    tool="start_power_logging",
    command="record",
    method="start",
    route="start",
    listed=has_meters,
    for_models="""Start logging a session, which outlives this chat. Returns its id at once. For a quick look use
    read_power_stats.""",
)
def start(
    context: Context,
    meter: AnyMeter = None,
    *,
    name: NewName = None,
    duration: Annotated[
        float | None,
        "Seconds as 20s, minutes as 10m, hours as 8h; omit to log until stopped",
        DURATION,
        Flag(("--for",), "Such as 30s or 8h. Default: until Ctrl-C."),
    ] = None,
    summaries_only: Annotated[bool, "Drop raw samples, to save disk", RARE] = False,
    start_when: StartWhen = None,
    pre: Pre = None,
    stop_when: StopWhen = None,
) -> "Logging":
    """Start logging a session, which outlives this process."""
    from ampdiff.live.recording import start_logging
    from ampdiff.live.triggers import triggers_of

    triggers = triggers_of(start_when, stop_when, pre)
    return start_logging(
        context, meter, name=name, duration_s=duration, summaries_only=summaries_only, triggers=triggers
    )


@operation(Effect.RECORD, method="record")
def record(
    context: Context,
    meter: AnyMeter = None,
    *,
    duration: Annotated[float, "How long, at most", DURATION],
    name: NewName = None,
    start_when: StartWhen = None,
    pre: Pre = None,
    stop_when: StopWhen = None,
) -> "Analysis":
    """Log for a time, wait, and analyze."""
    from ampdiff.findings.analyzing import analyze_session
    from ampdiff.findings.standing import session_with_budgets
    from ampdiff.live.recording import start_logging, wait_for_session
    from ampdiff.live.triggers import triggers_of
    from ampdiff.project.sessions import find_session

    triggers = triggers_of(start_when, stop_when, pre)
    started = start_logging(context, meter, name=name, duration_s=duration, triggers=triggers)
    session = wait_for_session(find_session(context, started.session))
    found = session_with_budgets(analyze_session(session), context, session, session.streams)
    return replace(found, caveats=started.caveats + found.caveats)


@operation(
    Effect.STOP,
    tool="stop_power_logging",
    command="stop",
    method="stop",
    route="stop",
    listed=has_meters,
    for_models="""Stop logging, and give the session's figures (A, W, C, J). To look without stopping use
    analyze_power_session.""",
)
def stop(
    context: Context, session: Annotated[str | None, "Id or name; omit for the one that is recording"] = None
) -> "Analysis":
    """Stop logging, and give the session's figures."""
    from ampdiff.live.recording import stop_logging

    return stop_logging(context, session)


@operation(
    Effect.RECORD,
    tool="mark_power_event",
    command="mark",
    method="mark",
    route="mark",
    listed=has_meters,
    for_models="""Label this moment in the recording session, to get figures between markers. Use
    start_power_logging first.""",
)
def mark(
    context: Context,
    label: Annotated[str, "What happens now", MaxLen(LONGEST_LABEL)],
    *,
    session: Annotated[str | None, "Only to mark a finished session: its id or name", RARE] = None,
    at: Annotated[str | None, "With session: the time in it, such as 12.5s", RARE] = None,
) -> "Mark":
    """Label this moment in the recording session, or a past one in a finished session."""
    from ampdiff.live.recording import mark_event
    from ampdiff.project.housekeeping import mark_afterwards

    if session is None and at is None:
        return mark_event(context.project, label)
    return mark_afterwards(context, session, label, at)


@operation(
    Effect.READ,
    tool="list_power_sessions",
    command="sessions",
    method="sessions",
    route="sessions",
    for_models="""List saved and running sessions, newest first, with ids, durations (s) and averages. For sleep
    current and other figures use analyze_power_session.""",
)
def list_sessions(
    context: Context,
    *,
    limit: Annotated[
        int, "How many; default 6", Ge(1), RARE, DefaultIn("tool", 6), Flag(help="How many.")
    ] = 1000,
    offset: Annotated[int, "How many to skip", Ge(0), RARE] = 0,
) -> "Sessions":
    """List sessions, newest first."""
    from ampdiff.findings import listing

    return listing.list_sessions(context.project, limit, offset, context.deadline)


@operation(Effect.RECORD, command="baseline", method="baseline")
def pin_baseline(context: Context, session: Annotated[str, "Id, name, last or previous"]) -> "Pinned":
    """Pin the session that changes are judged against."""
    from ampdiff.project import pins, sessions
    from ampdiff.project.checkout.provenance import other_commit

    found = sessions.stored_session(context, session)
    pinned = pins.pin_baseline(context.project, found)
    return replace(pinned, caveats=tuple(other_commit(context.project, found)))


@operation(Effect.WRITE, command="rename", method="rename", route="rename")
def rename(
    context: Context,
    session: Annotated[str, "Id, name, last or previous"],
    name: Annotated[str, "Its new name"],
) -> "Renamed":
    """Give a session another name."""
    from ampdiff.project.housekeeping import rename_session

    return rename_session(context, session, name)


@operation(Effect.WRITE, command="delete", method="delete", route="delete")
def delete(
    context: Context,
    session: Annotated[list[str] | None, "Ids, names, last or previous"] = None,
    *,
    older_than: Annotated[
        float | None,
        "Instead, all that are older than this, such as 30d. Baselines are spared",
        DURATION,
        Ge(0),
    ] = None,
) -> "Deleted":
    """Delete sessions and their samples."""
    from ampdiff.project.housekeeping import delete_sessions

    return delete_sessions(context, session or (), older_than)
