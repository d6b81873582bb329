"""The tool that estimates battery life."""

from typing import Annotated

from ampdiff.bench.findings.battery import battery_life, chosen_battery
from ampdiff.bench.findings.explanations import deadline_for
from ampdiff.bench.project import Project
from ampdiff.bench.sessions import find_session
from ampdiff.core.result import Result
from ampdiff.tools.declare import Effect, SessionName, declare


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
