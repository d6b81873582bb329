"""Operations on the database that many benches share."""

from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Ge

from ampdiff.operations.declare import Effect, operation
from ampdiff.operations.parameters import DURATION, NOT_FOR_MODELS, Flag
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.fleet import FleetRanking, Outliers, Synced


@operation(
    Effect.READ,
    tool="query_power_fleet",
    command="fleet",
    listed=lambda project: project.config.settings.fleet,
    for_models="""Across all benches: rank boards (A, W), find outliers, or show a commit. For this bench use
    read_power_stats.""",
)
def query(
    context: Context,
    question: Annotated[Literal["rank", "outliers", "commit"], "Default rank"] = "rank",
    *,
    batch: Annotated[str | None, "One batch"] = None,
    commit: Annotated[str | None, "Hash or tag", Flag(help="Only sessions of this commit.")] = None,
    meter: Annotated[str | None, "One rail", Flag(help="Only meters of this name.")] = None,
    window: Annotated[
        float | None,
        "Such as 7d",
        DURATION,
        Flag(help="How far back. Default: 24h; all for a batch or commit."),
    ] = None,
    limit: Annotated[int, "How many to list", Ge(1), NOT_FOR_MODELS] = 20,
) -> "FleetRanking | Outliers":
    """Ship summaries to the fleet, or compare its boards."""
    from ampdiff.fleet.questions import ask

    return ask(context, question, batch=batch, commit=commit, meter=meter, window_s=window, limit=limit)


@operation(Effect.RECORD)
def fleet_sync(context: Context) -> "Synced":
    """Ship what the fleet lacks."""
    from ampdiff.fleet.sync import sync

    with context.caller.progress("Syncing") as progress:
        return sync(context.project, progress)
