"""A client's side of jobs: finding, starting, waiting for and resuming them."""

import math
import secrets
import shutil
import time
from collections.abc import Callable
from dataclasses import replace

from filelock import FileLock

from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.lab.jobs import Job, all_jobs, find_job, jobs_folder
from ampdiff.lab.plans import Plan, actions, require_flash, require_trust
from ampdiff.live.device_lock import device_busy, watching_sessions
from ampdiff.project.checkout.provenance import provenance
from ampdiff.project.project import Project
from ampdiff.system.processes import spawn_detached

_POLL_S = 0.05
_KEPT_JOBS = 200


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
        was_flashed = then.get("verified") or then.get("head_moved")
        if was_flashed and any(then.get(key) != now.get(key) for key in ("commit", "changes", "image")):
            raise InputError(
                f"The firmware has changed since job {job.id} ran.", hint="Start a new experiment."
            )
    return job


def resume_job(project: Project, reference: str) -> Job:
    """It keeps its finished runs, and takes the commands that are configured, and were approved, now."""
    stopped = resumable_job(project, reference)
    fresh = replace(stopped, state="running", step="resuming", pid=None, error=None, warnings=[])
    fresh.started_at = time.time()
    # What it owed is put back before it starts, from a record that no clone can bring.
    fresh.owed_supplies, fresh.command = {}, None
    return _launch(project, fresh)


def _launch(project: Project, job: Job) -> Job:
    require_trust(project, job.plan)
    job.device = project.config.settings.device.model_dump(mode="json", exclude_unset=True)
    with FileLock(project.make_data_folder() / "jobs.lock"):
        others = all_jobs(project)
        if not job.plan.is_unattended:
            _require_free_device(project, job.plan, others)
        for old in others[_KEPT_JOBS:]:
            if old.state != "running" and old.id != job.id:
                shutil.rmtree(old.folder, ignore_errors=True)
        job.cancel_request.unlink(missing_ok=True)
        with job.launching():
            arguments = [str(project.config_path), str(project.root), job.id]
            spawn_detached("ampdiff.lab", arguments, job.folder / "job.log")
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


def finish_job(job: Job) -> Job:
    """Wait for its end. Ctrl-C cancels it, so that it puts the device back."""
    try:
        return wait_for_job(job)
    except KeyboardInterrupt:
        job.cancel_request.touch()
        raise


def require_job(project: Project, reference: str) -> Job:
    if job := find_job(project, reference):
        return job
    message = f"There is no job {reference[:100]!r}."
    if project.store.get(reference):
        raise InputError(
            message,
            hint="That is a session: stop it with `ampdiff stop`.",
            model_hint="That is a session: stop it with stop_power_logging.",
            code="unknown_job",
        )
    newest = ", ".join(job.id for job in all_jobs(project)[:5])
    hint = f"The newest jobs are: {newest}." if newest else "No job has been started."
    raise InputError(message, hint=hint, code="unknown_job")
