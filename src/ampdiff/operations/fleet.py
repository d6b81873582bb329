"""The tool that asks the fleet's database."""

from typing import Annotated, Literal

from ampdiff.core.result import Result
from ampdiff.core.units import parse_duration
from ampdiff.operations.declare import Effect, declare
from ampdiff.project.project import Project


@declare(effect=Effect.READ, listed=lambda project: project.config.settings.fleet)
def query_power_fleet(
    project: Project,
    question: Annotated[Literal["rank", "outliers", "commit"], "Default rank"] = "rank",
    batch: Annotated[str | None, "One batch"] = None,
    commit: Annotated[str | None, "Hash or tag"] = None,
    meter: Annotated[str | None, "One rail"] = None,
    window: Annotated[str | None, "Such as 7d"] = None,
) -> Result:
    """Across all benches: rank boards (A, W), find outliers, or show a commit. For this bench use
    read_power_stats."""
    from ampdiff.fleet.questions import ask

    window_s = None if window is None else parse_duration(window)
    return ask(project, question, batch=batch, commit=commit, meter=meter, window_s=window_s)
