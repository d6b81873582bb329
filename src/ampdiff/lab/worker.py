"""Runs one job to its end, and puts the device back whatever happens."""

import errno
import logging
import os
import signal
from collections.abc import Callable
from functools import cached_property

from ampdiff.answers.base import Answer
from ampdiff.answers.jobs import JobState, ModeSet
from ampdiff.core.errors import AmpdiffError
from ampdiff.core.grants import is_trusted, trust_for_this_run
from ampdiff.core.notes import note
from ampdiff.lab.aftermath import clear_up
from ampdiff.lab.bisect import run_bisect
from ampdiff.lab.check import run_check
from ampdiff.lab.device import Device
from ampdiff.lab.experiment import run_experiment
from ampdiff.lab.guardian import guarded
from ampdiff.lab.jobs import Cancelled, Job, all_jobs, jobs_folder
from ampdiff.lab.plans import JobKind
from ampdiff.live.device_lock import driving, watching_sessions
from ampdiff.project.checkout.provenance import update_board_state
from ampdiff.project.project import Project
from ampdiff.project.settings.config import Config
from ampdiff.project.settings.device import DeviceSettings
from ampdiff.recorder.control import pack_error
from ampdiff.system.awake import StayAwake
from ampdiff.system.processes import is_tied_to_host

#: Several times the record of a long job.
_RESERVE_BYTES = 200_000


class _PinnedProject(Project):
    """Keeps the configuration that the job began with, though the user edits it or changes branch."""

    @cached_property
    def config(self) -> Config:
        return super().config


def _run_mode(device: Device) -> ModeSet:
    (mode,) = device.job.plan.modes
    device.switch(mode)
    device.job.owes_mode = False
    update_board_state(device.project, chosen_mode=mode)
    caveats = tuple(
        note("marked_in_session", label=session.label) for session in watching_sessions(device.project)
    )
    return ModeSet(mode=mode, caveats=caveats)


_WORK: dict[JobKind, Callable[[Device], Answer]] = {
    "mode": _run_mode,
    "check": run_check,
    "experiment": run_experiment,
    "bisect": run_bisect,
}


def work(config_path: str, job_id: str) -> None:
    project = _PinnedProject(config_path)
    job = Job.read(jobs_folder(project) / job_id)
    # It keeps its trust as it keeps its configuration, or it might be unable to put the device back.
    trust_for_this_run(filter(is_trusted, project.grants()))
    signal.signal(signal.SIGTERM, lambda *_: job.cancel_request.touch())
    awake = StayAwake()
    with guarded(config_path, project.root, job.folder), job.lock():
        if Job.read(job.folder).state != "running":
            return  # Its client died while starting it, and another has reported it as failed.
        job.pid = os.getpid()
        if is_tied_to_host():
            job.warn(note("job_tied_to_host"))
        job.save()
        awake.set(job.plan.kind != "mode")
        try:
            state = _attempt(project, job)
        finally:
            awake.set(False)
            job.reserve.unlink(missing_ok=True)
        job.state = state
        job.step = "ended"
        job.save()


def _attempt(project: Project, job: Job) -> JobState:
    def wait_in_line() -> None:
        job.report("waiting for another job")
        job.pause(0.3)

    def wait_for_command() -> None:
        job.report("waiting for a killed job's command to end")
        job.check_cancelled()

    try:
        job.reserve.write_bytes(os.urandom(_RESERVE_BYTES))
        while any(each.state == "running" and each.started_at < job.started_at for each in all_jobs(project)):
            wait_in_line()
        with driving(project, job.id, wait_in_line):
            project.keep_recorders()
            clear_up(project, wait_for_command)
            device = Device(project, job, DeviceSettings.model_validate(job.device))
            try:
                answer = _WORK[job.plan.kind](device)
            finally:
                device.restore()
    except Cancelled:
        return "cancelled"
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            error = AmpdiffError("The disk is full.", hint="Free some space.", code="disk")
        elif not isinstance(error, AmpdiffError):
            logging.exception("The job failed")
            hint = f"The details are in {job.folder / 'job.log'}."
            error = AmpdiffError(f"{type(error).__name__}: {str(error)[:300]}.", hint=hint, code="internal")
        job.error = pack_error(error)
        return "failed"
    job.keep_answer(answer)
    return "done"
