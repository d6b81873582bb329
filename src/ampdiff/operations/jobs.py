"""Operations that follow, stop and resume jobs."""

from typing import TYPE_CHECKING, Annotated, Any

from annotated_types import Ge, Le

from ampdiff.core.limits import (
    MOST_LISTED,
)
from ampdiff.operations import lab
from ampdiff.operations.common import (
    has_meters,
)
from ampdiff.operations.declare import Approval, Effect, operation
from ampdiff.project.context import Context

if TYPE_CHECKING:
    from ampdiff.answers.jobs import Jobs, JobStatus
    from ampdiff.project.project import Project


JobName = Annotated[str, "Its id, or last"]

_STARTED_BY = {
    "mode": lab.set_mode,
    "check": lab.start_check,
    "experiment": lab.experiment,
    "bisect": lab.bisect,
}


@operation(Effect.READ, command="jobs", route="jobs")
def list_jobs(
    context: Context, *, limit: Annotated[int, "How many to list", Ge(1), Le(MOST_LISTED)] = 50
) -> "Jobs":
    """List jobs, or show, follow, cancel or resume one."""
    from ampdiff.lab import status

    return status.list_jobs(context.project, limit)


@operation(Effect.READ, tool="get_job", listed=has_meters, polls=True)
def get_job(
    context: Context,
    job: Annotated[str, "Id of a job or timed session"],
    wait: Annotated[bool, "Hold the call up to 25 s for its end"] = False,
) -> "JobStatus":
    """A job's progress, or its result. To stop it use cancel_job."""
    from ampdiff.lab import status

    return status.get_job(context, job, wait=wait)


@operation(Effect.STOP, tool="cancel_job", listed=has_meters)
def cancel_job(context: Context, job: JobName) -> "JobStatus":
    """Stop a job and put the device back. For a session use stop_power_logging."""
    from ampdiff.lab import status

    return status.cancel_job(context, job)


def _ask_resume(project: "Project", arguments: dict[str, Any]) -> Approval | None:
    from ampdiff.lab.control import resumable_job

    plan = resumable_job(project, arguments["job"]).plan
    return lab.approval_of(project, plan, _STARTED_BY[plan.kind].name)


@operation(
    Effect.HARDWARE,
    tool="resume_job",
    listed=lambda project: lab.can_experiment(project) or lab.can_bisect(project),
    approval=_ask_resume,
)
def resume_job(context: Context, job: JobName) -> "JobStatus":
    """Go on with a failed or cancelled job, keeping its runs. Needs approval. Then use get_job."""
    from ampdiff.lab import control, status

    return status.job_status(control.resume_job(context.project, job))
