"""The tool that draws sessions."""

from typing import Annotated

from pydantic import Field

from ampdiff.core.result import Result
from ampdiff.findings.explanations import deadline_for
from ampdiff.operations.declare import RARE, Effect, declare
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session
from ampdiff.render import pictures


@declare(effect=Effect.READ)
def plot_power_session(
    project: Project,
    sessions: Annotated[list[str], "Sessions or files to overlay", Field(max_length=pictures.MOST_SESSIONS)],
    meter: Annotated[str | None, "One rail", RARE] = None,
    start_s: Annotated[float | None, "Seconds from the start", RARE] = None,
    end_s: Annotated[float | None, "Seconds from the start", RARE] = None,
) -> Result:
    """A PNG of the draw over time, with gaps, markers and wakes. For figures use analyze_power_session."""
    deadline = deadline_for(project)
    found = [find_session(project, session) for session in sessions]
    return pictures.plot(found, meter=meter, start_s=start_s, end_s=end_s, deadline=deadline)
