"""A client's side of jobs: start, watch, cancel and resume."""

import json
import math
import secrets
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from filelock import FileLock

from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError
from ampdiff.core.processes import spawn_detached
from ampdiff.core.result import Result
from ampdiff.core.units import format_duration, iso_time
from ampdiff.findings.analyzing import analyze_session
from ampdiff.findings.explanations import deadline_for
from ampdiff.lab.jobs import Job, all_jobs, find_job, jobs_folder
from ampdiff.lab.plans import Plan, actions, require_flash
from ampdiff.live.device_lock import device_busy, watching_sessions
from ampdiff.project.checkout.provenance import provenance
from ampdiff.project.project import Project
from ampdiff.project.replies import MOST_BYTES
from ampdiff.recorder.control import unpack_error
from ampdiff.store.sessions import Session

LONGEST_WAIT_S = 25.0
_BRIEF_WAIT_S = 2.2
_POLL_S = 0.05
_KEPT_JOBS = 200
#: The keys of a result that a model can best do without, since the summary says the same.
_DETAILS = ("summary", "advice", "measured", "sessions", "parts", "skipped", "files", "range")


def start_job(project: Project, plan: Plan) -> Job:
    """The caller has obtained approval."""
    folder = jobs_folder(project) / f"{plan.kind}-{time.strftime('%m%d')}-{secrets.token_hex(3)}"
    return _launch(project, Job(folder=folder, plan=plan, device={}))


def resumable_job(project: Project, reference: str) -> Job:
    job = require_job(project, reference)
    if job.state in ("running", "done"):
        raise InputError(
            f"Job {job.id} is {job.state}.", hint="Only a failed or cancelled job can be resumed."
        )
    if job.plan.commits:
        require_flash(project)
    if job.plan.kind == "experiment" and job.runs and (first := project.store.get(job.runs[0]["session"])):
        then, now = first.manifest.provenance, provenance(project)
        if then.get("verified") and any(
            then.get(key) != now.get(key) for key in ("commit", "changes", "image")
        ):
            raise InputError(
                f"The firmware has changed since job {job.id} ran.", hint="Start a new experiment."
            )
    return job


def resume_job(project: Project, reference: str) -> Job:
    """It keeps its finished runs, and takes the commands that are configured, and were approved, now."""
    stopped = resumable_job(project, reference)
    fresh = replace(stopped, state="running", step="resuming", pid=None, error=None, warnings=[])
    fresh.started_at = time.time()
    return _launch(project, fresh)


def _launch(project: Project, job: Job) -> Job:
    job.device = project.config.settings.device.model_dump(mode="json", exclude_unset=True)
    with FileLock(project.make_data_folder() / "jobs.lock"):
        others = all_jobs(project)
        if not job.plan.is_unattended:
            _require_free_device(project, job.plan, others)
        for old in others[_KEPT_JOBS:]:
            if old.state != "running" and old.id != job.id:
                shutil.rmtree(old.folder, ignore_errors=True)
        job.cancel_request.unlink(missing_ok=True)
        job.save()
    spawn_detached(
        "ampdiff.lab", [str(project.config_path), str(project.root), job.id], job.folder / "job.log"
    )
    return job


def _require_free_device(project: Project, plan: Plan, others: list[Job]) -> None:
    if running := [job for job in others if job.state == "running"]:
        raise device_busy(running[-1].id)
    # A user may well switch modes in a session of their own, which then has a marker for it.
    if plan.kind != "mode" and actions(project, plan) and (sessions := watching_sessions(project)):
        raise UnavailableError(
            f"Session {sessions[0].label} is recording, and this would flash or switch the device under it.",
            hint="Nothing was changed. Wait for that session, or stop it if it is yours.",
            code="device_busy",
        )


def wait_for_job(
    job: Job, wait_s: float = math.inf, on_progress: Callable[[Job], None] = lambda job: None
) -> Job:
    """The job once it has ended, or as it is when the time is up."""
    deadline = time.monotonic() + wait_s
    while (job := Job.open(job.folder)).state == "running" and time.monotonic() < deadline:
        on_progress(job)
        time.sleep(_POLL_S)
    return job


def outcome(job: Job) -> Result:
    """The result of a job that has ended, or else its error."""
    if job.state == "done":
        return Result(job.summary, job.result or {}, job.warnings)
    error = (
        unpack_error(job.error)
        if job.error
        else AmpdiffError(f"Job {job.id} was cancelled.", code="cancelled")
    )
    hint = " ".join(filter(None, [error.hint, *job.warnings, _resume_hint(job)]))
    raise type(error)(error.message, hint=hint, code=error.code)


def _resume_hint(job: Job) -> str:
    kept = f"Its finished runs ({len(job.runs)}) are kept: resume_job, or `ampdiff jobs {job.id} --resume`, goes on."
    return kept if job.runs else ""


def describe_job(project: Project, job: Job) -> Result:
    if job.state == "running":
        summary = (
            f"Job {job.id} ({job.plan.title}) is {job.progress:.0%} done: {job.step}. Use get_job with wait."
        )
    elif job.state == "done":
        summary = job.summary
    else:
        ending = f"failed. {unpack_error(job.error)}" if job.error else "was cancelled."
        summary = f"Job {job.id} ({job.plan.title}) {ending} {_resume_hint(job)}".strip()
    data: dict[str, Any] = {"job": job.id, "state": job.state, "progress": job.progress, "result": job.result}
    data |= {"error": {key: job.error[key] for key in ("code", "message")}} if job.error else {}
    for detail in _DETAILS if project.for_model else ():
        if len(json.dumps([summary, data, job.warnings], ensure_ascii=False).encode()) > MOST_BYTES - 80:
            data["result"] = _without(detail, data["result"])
    return Result(summary, data, job.warnings)


def _without(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without(key, item) for name, item in value.items() if name != key}
    return [_without(key, item) for item in value] if isinstance(value, list) else value


def set_mode(project: Project, plan: Plan) -> Result:
    """A job like any other, so that a slow command holds up no call. A quick one is simply answered."""
    job = wait_for_job(start_job(project, plan), _BRIEF_WAIT_S if project.for_model else math.inf)
    described = describe_job(project, job)
    if job.state == "running":
        return described
    return replace(described, data=outcome(job).data | described.data)


def get_job(project: Project, reference: str, *, wait: bool = False) -> Result:
    """Of a job, or of a session, which is done when it ends."""
    wait_s = LONGEST_WAIT_S - 2 if wait else 0.0
    if find_job(project, reference) is None and (session := _session_named(project, reference)):
        return _describe_session(project, session, wait_s)
    return describe_job(project, wait_for_job(require_job(project, reference), wait_s))


def _session_named(project: Project, reference: str) -> Session | None:
    named = (each for each in project.store.sessions() if reference in ("last", each.manifest.name))
    return project.store.get(reference) or next(named, None)


def _describe_session(project: Project, session: Session, wait_s: float) -> Result:
    planned_s = session.manifest.planned_s
    deadline = time.monotonic() + (wait_s if planned_s else 0.0)
    while (session := Session(session.folder)).is_recording() and time.monotonic() < deadline:
        time.sleep(2 * _POLL_S)
    if session.is_recording():
        until = f"of {format_duration(planned_s)}" if planned_s else "and goes on until stop_power_logging"
        progress = min(session.duration_s / (planned_s or math.inf), 0.99)
        return Result(
            f"Session {session.label} has logged {format_duration(session.duration_s)} {until}.",
            {"job": session.id, "state": "running", "progress": progress, "result": None},
        )
    found = analyze_session(session, deadline=deadline_for(project))
    state = "done" if session.state == "complete" else "failed"
    return replace(found, data={"job": session.id, "state": state, "progress": 1.0, "result": found.data})


def require_job(project: Project, reference: str) -> Job:
    if job := find_job(project, reference):
        return job
    newest = ", ".join(job.id for job in all_jobs(project)[:5])
    hint = f"The newest jobs are: {newest}." if newest else "No job has been started."
    if project.store.get(reference):
        hint = "That is a session: stop it with stop_power_logging."
    raise InputError(f"There is no job {reference[:100]!r}.", hint=hint, code="unknown_job")


def cancel_job(project: Project, reference: str) -> Result:
    job = require_job(project, reference)
    if job.state != "running":
        return replace(
            describe_job(project, job), summary=f"Job {job.id} had already ended: it is {job.state}."
        )
    job.cancel_request.touch()
    job = wait_for_job(job, _BRIEF_WAIT_S if project.for_model else math.inf)
    described = describe_job(project, job)
    stopping = (
        f"Job {job.id} is stopping: it lets a flash finish, and puts the device back. Use get_job with wait."
    )
    return replace(described, summary=stopping) if job.state == "running" else described


def list_jobs(project: Project, limit: int = 20) -> Result:
    rows, lines = [], []
    for job in all_jobs(project)[:limit]:
        rows.append(
            {
                "job": job.id,
                "kind": job.plan.kind,
                "title": job.plan.title,
                "started_at": iso_time(job.started_at),
            }
            | {key: getattr(job, key) for key in ("state", "progress", "step", "summary")}
        )
        doing = f" {job.progress:.0%}, {job.step}" if job.state == "running" else ""
        lines.append(f"{job.id}: {job.plan.title}: {job.state}{doing}")
    return Result("\n".join(lines) or "There are no jobs yet.", {"jobs": rows})
