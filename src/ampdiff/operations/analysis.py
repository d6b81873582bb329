"""Tools that explain and compare sessions."""

from typing import Annotated

from pydantic import Field

from ampdiff.core.result import Result
from ampdiff.findings import analyzing, comparing
from ampdiff.operations.declare import RARE, Effect, SessionName, declare
from ampdiff.project.project import Project


@declare(effect=Effect.READ)
def analyze_power_session(
    project: Project,
    session: SessionName,
    meter: Annotated[str | None, "One rail; omit for all", RARE] = None,
    start_s: Annotated[float | None, "Only for a part: from this second", Field(ge=0)] = None,
    end_s: Annotated[float | None, "Only for a part: to this second", Field(ge=0)] = None,
) -> Result:
    """A saved session's or capture file's figures: average and sleep current (A), wakes, marked stretches, and
    what was unusual. For a live meter use read_power_stats."""
    return analyzing.analyze(project, session, meter=meter, start_s=start_s, end_s=end_s)


@declare(effect=Effect.READ)
def compare_power_sessions(
    project: Project,
    baseline: Annotated[list[str], "Name of the older session or file, or several runs", Field(min_length=1)],
    candidate: Annotated[list[str], "Name of the newer one, likewise", Field(min_length=1)],
    meter: Annotated[str | None, "One rail; omit for the total", RARE] = None,
    operations: Annotated[list[int] | None, "Per marked window: [baseline, candidate]", RARE] = None,
) -> Result:
    """Compare two saved sessions or files: did the consumption change, and why? Gives better, worse, same or
    inconclusive, with an interval and the cause. Use this rather than subtracting means."""
    return comparing.compare(project, baseline, candidate, meter=meter, operations=operations or ())
