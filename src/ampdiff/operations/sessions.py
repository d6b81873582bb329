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
    from ampdiff.answers.sessions import Deleted, Logging, Mark, Pinned, Sessions


NewName = Annotated[
    str | None, "A name for the session, if one is wanted", Flag(help="A name for the session.")
]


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
) -> "Logging":
    """Start logging a session, which outlives this process."""
    from ampdiff.live.recording import start_logging

    return start_logging(context, meter, name=name, duration_s=duration, summaries_only=summaries_only)


@operation(Effect.RECORD, method="record")
def record(
    context: Context,
    meter: AnyMeter = None,
    *,
    duration: Annotated[float, "How long", DURATION],
    name: NewName = None,
) -> "Analysis":
    """Log for a time, wait, and analyze."""
    from ampdiff.findings.analyzing import analyze_session
    from ampdiff.live.recording import start_logging, wait_for_session
    from ampdiff.project.sessions import find_session

    started = start_logging(context, meter, name=name, duration_s=duration)
    found = analyze_session(wait_for_session(find_session(context, started.session)))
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
def mark(context: Context, label: Annotated[str, "What happens now", MaxLen(LONGEST_LABEL)]) -> "Mark":
    """Label this moment in the recording session."""
    from ampdiff.live.recording import mark_event

    return mark_event(context.project, label)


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
    from ampdiff.project import sessions

    return sessions.list_sessions(context.project, limit, offset)


@operation(Effect.RECORD, command="baseline", method="baseline")
def pin_baseline(context: Context, session: Annotated[str, "Id, name, last or previous"]) -> "Pinned":
    """Pin the session that changes are judged against."""
    from ampdiff.project import sessions

    return sessions.pin_baseline(context.project, sessions.stored_session(context, session))


@operation(Effect.WRITE, command="delete", method="delete")
def delete(context: Context, session: Annotated[str, "Id, name, last or previous"]) -> "Deleted":
    """Delete a session and its samples."""
    from ampdiff.project.sessions import delete_session

    return delete_session(context, session)
