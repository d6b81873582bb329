"""Commands that explain and compare sessions."""

from functools import partial
from typing import Annotated, Any

import typer

from ampdiff.cli.app import command, options
from ampdiff.cli.file_flags import reads_files
from ampdiff.cli.parameters import (
    BaselineOption,
    BatteryOption,
    CandidateOption,
    FromOption,
    MeterOption,
    SessionArgument,
    ToOption,
)
from ampdiff.core.errors import InputError


@command()
@reads_files
def analyze(
    session: SessionArgument,
    meter: MeterOption = None,
    start_s: FromOption = None,
    end_s: ToOption = None,
    operations: Annotated[int | None, typer.Option(min=1, help="How many each marked window holds.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Leave nothing out to keep the answer short.")
    ] = False,
) -> None:
    """Say where a session's or a file's charge goes."""
    from ampdiff.cli.chart import finish_with_chart
    from ampdiff.cli.output import perform
    from ampdiff.findings import analyzing

    arguments: dict[str, Any] = {"session": session, "meter": meter, "start_s": start_s, "end_s": end_s}
    operation = partial(
        analyzing.analyze,
        **arguments,
        operations=operations,
        everything=everything,
        text_only=not options.json,
    )
    answer = perform("analyze_power_session", operation, **arguments)
    finish_with_chart(answer, [session], meter=meter, start_s=start_s, end_s=end_s)


@command()
@reads_files
def compare(
    sessions: Annotated[
        list[str] | None, typer.Argument(metavar="[BASELINE CANDIDATE]", help="One session or file a side.")
    ] = None,
    baseline: BaselineOption = None,
    candidate: CandidateOption = None,
    meter: Annotated[str | None, typer.Option(help="One rail. Default: the total.")] = None,
    min_effect: Annotated[
        float, typer.Option(help="The least change that is better or worse, in percent.")
    ] = 2,
    tolerance: Annotated[float, typer.Option(help="The most change that is still the same, in percent.")] = 5,
    operations: Annotated[
        list[int] | None,
        typer.Option(help="How many each marked window holds. Give it twice for baseline, then candidate."),
    ] = None,
    battery: BatteryOption = None,
) -> None:
    """Say whether a change made the device draw more, and why."""
    from ampdiff.cli.chart import finish_with_chart
    from ampdiff.cli.output import perform
    from ampdiff.findings import comparing

    if sessions and len(sessions) == 2 and not (baseline or candidate):
        baseline, candidate = sessions[:1], sessions[1:]
    elif sessions or not (baseline and candidate):
        hint = "Use `ampdiff compare A B`, or `ampdiff compare -b A1 -b A2 -c B1 -c B2`."
        raise InputError("A comparison needs a baseline and a candidate.", hint=hint, code="bad_arguments")
    arguments: dict[str, Any] = {"baseline": baseline, "candidate": candidate, "meter": meter}
    rule: dict[str, Any] = {"min_effect_percent": min_effect, "tolerance_percent": tolerance}
    operation = partial(comparing.compare, **arguments, **rule, operations=operations or (), battery=battery)
    answer = perform("compare_power_sessions", operation, **arguments)
    finish_with_chart(answer, [baseline[-1], candidate[-1]], meter=meter)
