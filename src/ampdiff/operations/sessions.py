"""Tools that log sessions."""

from typing import Annotated

from pydantic import Field

from ampdiff.core.result import Result
from ampdiff.core.units import parse_duration
from ampdiff.live import recording
from ampdiff.operations.declare import RARE, AnyMeter, Effect, declare, has_meters
from ampdiff.project import sessions
from ampdiff.project.project import Project


@declare(effect=Effect.RECORD, listed=has_meters)
def start_power_logging(
    project: Project,
    meter: AnyMeter = None,
    name: Annotated[str | None, "A name for the session, if one is wanted"] = None,
    duration: Annotated[
        str | None, "Seconds as 20s, minutes as 10m, hours as 8h; omit to log until stopped"
    ] = None,
    summaries_only: Annotated[bool, "Drop raw samples, to save disk", RARE] = False,
) -> Result:
    """Start logging a session, which outlives this chat. Returns its id at once. For a quick look use
    read_power_stats."""
    duration_s = None if duration is None else parse_duration(duration)
    return recording.start_logging(
        project, meter, name=name, duration_s=duration_s, summaries_only=summaries_only
    )


@declare(effect=Effect.STOP, listed=has_meters)
def stop_power_logging(
    project: Project, session: Annotated[str | None, "Id or name; omit for the one that is recording"] = None
) -> Result:
    """Stop logging, and give the session's figures (A, W, C, J). To look without stopping use
    analyze_power_session."""
    return recording.stop_logging(project, session)


@declare(effect=Effect.RECORD, listed=has_meters)
def mark_power_event(
    project: Project, label: Annotated[str, "What happens now", Field(max_length=recording.LONGEST_LABEL)]
) -> Result:
    """Label this moment in the recording session, to get figures between markers. Use start_power_logging
    first."""
    return recording.mark_event(project, label)


@declare(effect=Effect.READ)
def list_power_sessions(
    project: Project, limit: Annotated[int, "How many; default 6", Field(ge=1, le=1000), RARE] = 6
) -> Result:
    """List saved and running sessions, newest first, with ids, durations (s) and averages. For sleep current and
    other figures use analyze_power_session."""
    return sessions.list_sessions(project, limit)
