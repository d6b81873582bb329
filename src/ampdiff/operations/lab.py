"""Operations that drive the device, and the history that they leave."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge, Le

from ampdiff.core.errors import InputError
from ampdiff.core.limits import (
    MOST_LISTED,
    MOST_REPEATS,
)
from ampdiff.operations.common import (
    has_meters,
)
from ampdiff.operations.declare import Approval, Effect, operation
from ampdiff.operations.parameters import (
    DURATION,
    NAMES_FILE,
    NOT_FOR_MODELS,
    RARE,
    Choices,
    DefaultIn,
    Flag,
    Only,
)
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.base import Worded
    from ampdiff.answers.check import Check
    from ampdiff.answers.jobs import Hook, JobStatus
    from ampdiff.answers.lab import Commits
    from ampdiff.answers.trend import Trend
    from ampdiff.lab.plans import JobKind, Plan
    from ampdiff.project.project import Project


def _modes(project: "Project") -> dict[str, str]:
    return {name: mode.description for name, mode in project.config.settings.device.modes.items()}


def can_experiment(project: "Project") -> bool:
    from ampdiff.project.supplies import supplies

    return has_meters(project) and bool(_modes(project) or supplies(project))


def _has_history(project: "Project") -> bool:
    from ampdiff.project.checkout.git import is_repository

    return has_meters(project) and is_repository(project.root)


def can_bisect(project: "Project") -> bool:
    return _has_history(project) and project.config.settings.device.flash is not None


RunLength = Annotated[
    float | None,
    "Of one run, such as 30s",
    DURATION,
    Flag(("--for",), "Each run's length. Default: measure_s, or 30s."),
]
CheckLength = Annotated[
    float | None, "At most, such as 30s", DURATION, Flag(("--for",), "At most. Default: measure_s, or 30s.")
]
Repeats = Annotated[int | None, "Runs to take; default 1, or 3 if unsure", Ge(1), Le(MOST_REPEATS), RARE]
FromPowerOn = Annotated[bool, "Cut the power first, to measure start-up too", RARE]
AnyMode = Annotated[str | None, "Omit to keep the mode", Choices(_modes), Flag(help="Measure in this mode.")]


def approval_of(project: "Project", plan: "Plan", *also: str) -> Approval | None:
    from ampdiff.lab.plans import question, require_trust

    require_trust(project, plan)
    if plan.voltages_v:
        also = (*also, "set_power_supply")
    asked = question(project, plan)
    return Approval(asked, also) if asked else None


def _plan(kind: "JobKind", project: "Project", **arguments: Any) -> "Plan":
    from ampdiff.lab.plans import PLANNERS

    return PLANNERS[kind](project, **arguments)


def _asking(kind: "JobKind") -> Callable[["Project", dict[str, Any]], Approval | None]:
    return lambda project, arguments: approval_of(project, _plan(kind, project, **arguments))


def _start(kind: "JobKind", context: Context, **arguments: Any) -> "JobStatus":
    from ampdiff.lab.control import start_job
    from ampdiff.lab.status import job_status

    return job_status(start_job(context.project, _plan(kind, context.project, **arguments)))


@operation(
    Effect.HARDWARE,
    tool="set_device_mode",
    command="mode",
    method="set_mode",
    listed=_modes,
    approval=_asking("mode"),
    for_models="Put the device in one of its modes. Needs approval. To compare modes use run_power_experiment.",
)
def set_mode(
    context: Context, mode: Annotated[str, "Which", Choices(_modes), Flag(help="One of [device.modes].")]
) -> "JobStatus":
    """Put the device in a mode."""
    from ampdiff.lab import status

    return status.set_mode(context, _plan("mode", context.project, mode=mode))


@operation(
    Effect.HARDWARE,
    tool="measure_power_change",
    command="check",
    listed=has_meters,
    approval=_asking("check"),
    reads_files=True,
)
def start_check(
    context: Context,
    *,
    duration: CheckLength = None,
    mode: AnyMode = None,
    repeats: Repeats = None,
    from_power_on: FromPowerOn = False,
) -> "JobStatus":
    """Build and flash the code as it is now, record a new session, and judge it against the last one, the
    baseline and the budgets (A). Starts a job: use get_job. For saved sessions use compare_power_sessions."""
    return _start(
        "check", context, duration=duration, mode=mode, repeats=repeats, from_power_on=from_power_on
    )


@operation(Effect.HARDWARE, method="check")
def check(
    context: Context,
    session: Annotated[str | None, "Judge this session or file, and measure nothing", NAMES_FILE] = None,
    *,
    duration: CheckLength = None,
    mode: AnyMode = None,
    repeats: Repeats = None,
    from_power_on: FromPowerOn = False,
) -> "Check | Worded":
    """Build, flash and measure, then judge the change; or judge a saved session."""
    from ampdiff.lab.conclusion import check_session
    from ampdiff.lab.control import finish_job, start_job
    from ampdiff.lab.status import outcome

    if session is None:
        plan = _plan(
            "check",
            context.project,
            duration=duration,
            mode=mode,
            repeats=repeats,
            from_power_on=from_power_on,
        )
        return outcome(finish_job(start_job(context.project, plan)))
    if duration or mode or repeats or from_power_on:
        hint = "Leave out the session, to measure now."
        raise InputError(
            "A length, a mode, repeats or power-on cannot apply to a saved session.",
            hint=hint,
            code="bad_arguments",
        )
    return check_session(context, session)


@operation(
    Effect.HARDWARE,
    tool="run_power_experiment",
    command="experiment",
    listed=can_experiment,
    approval=_asking("experiment"),
    for_models="""Rank modes or supply voltages by mean current (A), with ties. Needs approval. Starts a job: use
    get_job.""",
)
def experiment(
    context: Context,
    modes: Annotated[list[str] | None, "Omit for all", Choices(_modes)] = None,
    *,
    duration: RunLength = None,
    repeats: Annotated[
        int,
        "Least rounds; default 3",
        Ge(1),
        Le(MOST_REPEATS),
        RARE,
        Flag(help="Rounds at least; up to three times as many."),
    ] = 3,
    voltages_v: Annotated[
        list[float] | None,
        "Supply volts to sweep",
        Flag(("--voltage",), "A supply voltage to sweep; repeat it.", unit="V"),
    ] = None,
) -> "JobStatus":
    """Rank modes, or supply voltages, by what they draw."""
    return _start(
        "experiment", context, modes=modes, duration=duration, repeats=repeats, voltages_v=voltages_v
    )


@operation(
    Effect.READ,
    tool="get_recent_commits",
    command="log",
    route="commits",
    route_waits=True,
    listed=_has_history,
    for_models="""List commits with their files, measured current (A) and verdict. Flags steps and creep. To
    measure now use measure_power_change.""",
)
def recent_commits(
    context: Context,
    *,
    limit: Annotated[
        int,
        "How many; default 10",
        Ge(1),
        Le(MOST_LISTED),
        RARE,
        DefaultIn("tool", 10),
        Flag(help="How many commits."),
    ] = 20,
    measured: Annotated[bool, "Only those that were measured", Only("route")] = False,
) -> "Commits":
    """List commits with their measured power."""
    from ampdiff.lab import history

    return history.recent_commits(context, limit, measured=measured)


@operation(Effect.READ, command="trend", method="trend", route="trend", route_waits=True, reads_files=True)
def trend(
    context: Context,
    sessions: Annotated[
        list[str] | None, "Sessions or files, oldest first. Default: those that were checked", NAMES_FILE
    ] = None,
    *,
    mode: Annotated[str | None, "Only the runs in this mode"] = None,
    output: Annotated[
        Path | None, "Draw it as a .png or .svg file", NOT_FOR_MODELS, Flag(("--output", "-o"))
    ] = None,
) -> "Trend":
    """Judge each run from those before it, and find the lasting steps."""
    from ampdiff.lab.trend import trend_of

    if output is None:
        return trend_of(context, sessions or (), mode=mode)
    from ampdiff.render import pictures
    from ampdiff.render.trend_drawing import draw_trend

    image_format = pictures.file_format(output, pictures.FORMATS)
    found = trend_of(context, sessions or (), mode=mode)
    return replace(found, path=pictures.save(output, draw_trend(found, image_format)))


@operation(
    Effect.HARDWARE,
    tool="bisect_power_regression",
    command="bisect",
    listed=can_bisect,
    approval=_asking("bisect"),
    for_models="""Find the commit that raised the draw, by flashing and measuring. Look at get_recent_commits
    first. Needs approval. Starts a job: use get_job.""",
)
def bisect(
    context: Context,
    good: Annotated[str, "Older git ref that drew less"],
    bad: Annotated[str, "Git ref that draws more"],
    *,
    duration: RunLength = None,
    mode: AnyMode = None,
) -> "JobStatus":
    """Find the commit that made the device draw more."""
    return _start("bisect", context, good=good, bad=bad, duration=duration, mode=mode)


@operation(Effect.WRITE, command="hook")
def hook(
    context: Context,
    action: Annotated[
        Literal["install", "remove", "run"], "`install` or `remove`. The hook itself calls `run`"
    ],
    commit: Annotated[str, "For `run`. Default: HEAD"] = "HEAD",
) -> "Hook | JobStatus":
    """Install a git hook that measures each commit."""
    from ampdiff.lab.hook import install_hook, remove_hook, run_hook

    if action == "install":
        return install_hook(context.project, context.caller.confirm)
    if action == "remove":
        return remove_hook(context.project)
    return run_hook(context.project, commit)
