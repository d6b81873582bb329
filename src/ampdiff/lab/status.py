"""What a client is told of a job, or of a timed session."""

import math
import time
from dataclasses import replace

from ampdiff.answers.base import ABSENT, Worded
from ampdiff.answers.jobs import JobRow, Jobs, JobStatus, Problem, RunRow
from ampdiff.core.errors import AmpdiffError
from ampdiff.core.notes import Note, error_note, note, verbatim
from ampdiff.core.units import iso_time
from ampdiff.findings.analyzing import analyze_session
from ampdiff.lab.control import require_job, start_job, wait_for_job
from ampdiff.lab.jobs import Job, all_jobs, find_job
from ampdiff.lab.plans import Plan
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.recorder.control import unpack_error
from ampdiff.store.sessions import Session
from ampdiff.text.notes import Reader, say

#: A call that waits ends within 25 s, well before hosts give up on it.
_LONGEST_WAIT_S = 23.0
_POLL_S = 0.1


def outcome(job: Job) -> Worded:
    """Give the answer of a job that has ended, or else raise its error."""
    if job.state == "done":
        answer = job.answer()
        return replace(answer, data=answer.data | {"job": job.id})
    error = (
        unpack_error(job.error)
        if job.error
        else AmpdiffError(f"Job {job.id} was cancelled.", code="cancelled")
    )

    def with_aftermath(hint: str, reader: Reader) -> str:
        return " ".join(
            [hint, *job.warnings, *(say(advice, reader) for advice in _how_to_resume(job))]
        ).strip()

    raise type(error)(
        error.message,
        hint=with_aftermath(error.hint, "person"),
        model_hint=with_aftermath(error.model_hint, "model"),
        code=error.code,
    )


def _how_to_resume(job: Job) -> tuple[Note, ...]:
    return (note("runs_kept", count=len(job.runs), job=job.id),) if job.runs else ()


def progress_note(job: Job) -> Note:
    return note("job_running", job=job.id, title=job.plan.title, progress=job.progress, step=job.step)


def _remarks(job: Job) -> tuple[Note, ...]:
    if job.state == "running":
        return progress_note(job), note("wait_for_job", job=job.id)
    if job.state == "done":
        return ()
    if job.error:
        ending = note(
            "job_failed", job=job.id, title=job.plan.title, error=error_note(unpack_error(job.error))
        )
    else:
        ending = note("job_cancelled", job=job.id, title=job.plan.title)
    return ending, *_how_to_resume(job)


def job_status(job: Job) -> JobStatus:
    return JobStatus(
        job=job.id,
        state=job.state,
        progress=job.progress,
        result=job.answer() if job.state == "done" else None,
        error=Problem(code=job.error["code"], message=job.error["message"]) if job.error else ABSENT,
        remarks=_remarks(job),
        caveats=tuple(verbatim(job.warnings)),
        labels=tuple(job.labels),
    )


def set_mode(context: Context, plan: Plan) -> JobStatus:
    """Run it as a job like any other, so that a slow command holds up no call. A quick one is simply answered."""
    job = wait_for_job(start_job(context.project, plan), context.left_s)
    if job.state == "running":
        return job_status(job)
    return replace(job_status(job), mode=outcome(job).data["mode"])


def get_job(context: Context, reference: str, *, wait: bool = False) -> JobStatus:
    """Give the status of a job, or of a session, which is done when it ends."""
    project = context.project
    wait_s = _LONGEST_WAIT_S if wait else 0.0
    if find_job(project, reference) is None and (session := _session_named(project, reference)):
        return _session_status(context, session, wait_s)
    return job_status(wait_for_job(require_job(project, reference), wait_s))


def _session_named(project: Project, reference: str) -> Session | None:
    named = (each for each in project.store.sessions() if reference in ("last", each.manifest.name))
    return project.store.get(reference) or next(named, None)


def _session_status(context: Context, session: Session, wait_s: float) -> JobStatus:
    ends_by_itself = session.manifest.planned_s or session.manifest.waits_for or session.manifest.stops_on
    until = time.monotonic() + (wait_s if ends_by_itself else 0.0)
    while (session := Session(session.folder)).is_recording() and time.monotonic() < until:
        time.sleep(_POLL_S)
    if session.is_recording():
        planned_s = session.manifest.planned_s
        code = "session_logging" if planned_s else "session_open_ended"
        logged = note(code, label=session.label, duration_s=session.duration_s, planned_s=planned_s)
        if session.manifest.waits_for:
            logged = note("session_waiting", label=session.label, condition=session.manifest.waits_for)
        elif session.manifest.stops_on:
            condition = session.manifest.stops_on
            logged = note(
                "session_until", label=session.label, duration_s=session.duration_s, condition=condition
            )
        progress = min(session.duration_s / (planned_s or math.inf), 0.99)
        return JobStatus(job=session.id, state="running", progress=progress, result=None, remarks=(logged,))
    # The wait was asked for, so the analysis has its own time after it.
    found = analyze_session(session, deadline=Context(context.project, context.caller).deadline)
    return JobStatus(
        job=session.id,
        state="done" if session.state == "complete" else "failed",
        progress=1.0,
        result=found,
        caveats=found.caveats,
        labels=found.labels,
    )


def cancel_job(context: Context, reference: str) -> JobStatus:
    job = require_job(context.project, reference)
    if job.state != "running":
        return replace(job_status(job), remarks=(note("job_had_ended", job=job.id, state=job.state),))
    job.cancel_request.touch()
    job = wait_for_job(job, context.left_s)
    if job.state == "running":
        return replace(
            job_status(job), remarks=(note("job_stopping", job=job.id), note("wait_for_job", job=job.id))
        )
    return job_status(job)


def list_jobs(project: Project, limit: int) -> Jobs:
    return Jobs(jobs=tuple(map(_job_row, all_jobs(project)[:limit])))


def _job_row(job: Job) -> JobRow:
    ending = () if job.state == "running" else _remarks(job)
    return JobRow(
        job=job.id,
        kind=job.plan.kind,
        title=job.plan.title,
        started_at=iso_time(job.started_at),
        state=job.state,
        progress=job.progress,
        step=job.step,
        summary=note("sentences", notes=ending) if ending else note("text", text=job.summary),
        session=(job.result or {}).get("session"),
        runs=tuple(RunRow(session=run["session"], note=run["note"]) for run in job.runs),
        warnings=tuple(job.warnings),
        result=job.result,
    )
