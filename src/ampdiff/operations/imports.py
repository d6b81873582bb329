"""The tool that makes a session of a file."""

from typing import Annotated

from pydantic import Field

from ampdiff.core.result import Result
from ampdiff.operations.declare import Effect, declare
from ampdiff.project.project import Project


@declare(effect=Effect.RECORD)
def import_power_trace(
    project: Project,
    path: Annotated[str, "CSV, xlsx, ppk2, jls and more"],
    columns: Annotated[list[str] | None, "As current=NAME"] = None,
    units: Annotated[list[str] | None, "As current=mA"] = None,
    rate_hz: Annotated[float | None, "If it has no times", Field(gt=0)] = None,
    voltage_v: Annotated[float | None, "If it has none", Field(gt=0)] = None,
) -> Result:
    """Keep a file as a session, or settle one refused as ambiguous. Never guess a unit: ask. To only look, use
    analyze_power_session."""
    from ampdiff.formats.capture import ReadOptions
    from ampdiff.project.importing import import_file

    return import_file(project, path, options=ReadOptions.typed(columns, units, rate_hz, voltage_v))
