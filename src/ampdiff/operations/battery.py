"""The tool that estimates battery life."""

from typing import Annotated

from ampdiff.core.result import Result
from ampdiff.findings.battery import battery_life, chosen_battery
from ampdiff.findings.explanations import deadline_for
from ampdiff.operations.declare import Effect, SessionName, declare
from ampdiff.project.project import Project
from ampdiff.project.sessions import find_session


@declare(effect=Effect.READ)
def estimate_battery_life(
    project: Project,
    session: SessionName,
    battery: Annotated[
        str | None, "cr2032, aa, 2xaaa, lithium-aa, li-socl2, li-ion, lipo 500mAh, or a capacity: 1200mAh"
    ] = None,
) -> Result:
    """How long a battery would last under a saved session's load: days, as a range with its assumptions. Use this
    rather than dividing capacity by current."""
    deadline, chosen = deadline_for(project), chosen_battery(project, battery)
    return battery_life(find_session(project, session), chosen, deadline=deadline)
