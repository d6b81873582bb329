"""Tools that drive the device, and that follow their jobs."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from ampdiff.core.result import Result
from ampdiff.core.units import parse_duration
from ampdiff.lab import control, history, plans
from ampdiff.lab.plans import Plan
from ampdiff.operations.declare import RARE, Approval, Choices, Effect, declare, has_meters
from ampdiff.project.checkout.git import is_repository
from ampdiff.project.project import Project

_TOOLS: dict[plans.Kind, str] = {
    "mode": "set_device_mode",
    "check": "measure_power_change",
    "experiment": "run_power_experiment",
    "bisect": "bisect_power_regression",
}


def _modes(project: Project) -> dict[str, str]:
    return {name: mode.description for name, mode in project.config.settings.device.modes.items()}


def _can_experiment(project: Project) -> bool:
    return has_meters(project) and bool(_modes(project) or plans.supplies(project))


def _has_history(project: Project) -> bool:
    return has_meters(project) and is_repository(project.root)


def _can_bisect(project: Project) -> bool:
    return _has_history(project) and project.config.settings.device.flash is not None


RunLength = Annotated[str | None, "Of one run, such as 30s"]
AnyMode = Annotated[str | None, "Omit to keep the mode", Choices(_modes)]
JobName = Annotated[str, "Its id, or last"]


def _seconds(duration: str | None) -> float | None:
    return None if duration is None else parse_duration(duration)


def _approval(project: Project, plan: Plan, *also: str) -> Approval | None:
    question = plans.question(project, plan)
    return Approval(question, also + ("set_power_supply",) * bool(plan.voltages_v)) if question else None


def _asking(make: Callable[..., Plan]) -> Callable[[Project, dict[str, Any]], Approval | None]:
    return lambda project, arguments: _approval(project, make(project, **arguments))


def _started(project: Project, plan: Plan) -> Result:
    return control.describe_job(project, control.start_job(project, plan))


def _check(project: Project, duration: str | None, mode: str | None) -> Plan:
    return plans.plan_check(project, _seconds(duration), mode)


def _experiment(
    project: Project,
    modes: list[str] | None,
    duration: str | None,
    repeats: int,
    voltages_v: list[float] | None,
) -> Plan:
    return plans.plan_experiment(project, modes or [], _seconds(duration), repeats, voltages_v or [])


def _bisect(project: Project, good: str, bad: str, duration: str | None, mode: str | None) -> Plan:
    return plans.plan_bisect(project, good, bad, _seconds(duration), mode)


def _ask_resume(project: Project, arguments: dict[str, Any]) -> Approval | None:
    plan = control.resumable_job(project, arguments["job"]).plan
    return _approval(project, plan, _TOOLS[plan.kind])


@declare(effect=Effect.HARDWARE, listed=_modes, approval=_asking(plans.plan_mode))
def set_device_mode(project: Project, mode: Annotated[str, "Which", Choices(_modes)]) -> Result:
    """Put the device in one of its modes. Needs approval. To compare modes use run_power_experiment."""
    return control.set_mode(project, plans.plan_mode(project, mode))


@declare(effect=Effect.HARDWARE, listed=has_meters, approval=_asking(_check))
def measure_power_change(
    project: Project, duration: Annotated[str | None, "At most, such as 30s"] = None, mode: AnyMode = None
) -> Result:
    """Build and flash the code as it is now, record a new session, and judge it against the last one, the
    baseline and the budgets (A). Starts a job: use get_job. For saved sessions use compare_power_sessions."""
    return _started(project, _check(project, duration, mode))


@declare(effect=Effect.HARDWARE, listed=_can_experiment, approval=_asking(_experiment))
def run_power_experiment(
    project: Project,
    modes: Annotated[list[str] | None, "Omit for all", Choices(_modes)] = None,
    duration: RunLength = None,
    repeats: Annotated[int, "Least rounds; default 3", Field(ge=1, le=plans.MOST_REPEATS), RARE] = 3,
    voltages_v: Annotated[list[float] | None, "Supply volts to sweep"] = None,
) -> Result:
    """Rank modes or supply voltages by mean current (A), with ties. Needs approval. Starts a job: use get_job."""
    return _started(project, _experiment(project, modes, duration, repeats, voltages_v))


@declare(effect=Effect.READ, listed=_has_history)
def get_recent_commits(
    project: Project, limit: Annotated[int, "How many; default 10", Field(ge=1, le=1000), RARE] = 10
) -> Result:
    """List commits with their files, measured current (A) and verdict. Flags steps and creep. To measure now use
    measure_power_change."""
    return history.recent_commits(project, limit)


@declare(effect=Effect.HARDWARE, listed=_can_bisect, approval=_asking(_bisect))
def bisect_power_regression(
    project: Project,
    good: Annotated[str, "Older git ref that drew less"],
    bad: Annotated[str, "Git ref that draws more"],
    duration: RunLength = None,
    mode: AnyMode = None,
) -> Result:
    """Find the commit that raised the draw, by flashing and measuring. Look at get_recent_commits first. Needs
    approval. Starts a job: use get_job."""
    return _started(project, _bisect(project, good, bad, duration, mode))


@declare(effect=Effect.READ, listed=has_meters)
def get_job(
    project: Project,
    job: Annotated[str, "Id of a job or timed session"],
    wait: Annotated[bool, "Hold the call up to 25 s for its end"] = False,
) -> Result:
    """A job's progress, or its result. To stop it use cancel_job."""
    return control.get_job(project, job, wait=wait)


@declare(effect=Effect.STOP, listed=has_meters)
def cancel_job(project: Project, job: JobName) -> Result:
    """Stop a job and put the device back. For a session use stop_power_logging."""
    return control.cancel_job(project, job)


@declare(
    effect=Effect.HARDWARE,
    listed=lambda project: _can_experiment(project) or _can_bisect(project),
    approval=_ask_resume,
)
def resume_job(project: Project, job: JobName) -> Result:
    """Go on with a failed or cancelled job, keeping its runs. Needs approval. Then use get_job."""
    return control.describe_job(project, control.resume_job(project, job))
