"""One job at a time drives a project's device."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ampdiff.core.errors import UnavailableError
from ampdiff.core.files import digest, user_folder, write_atomically
from ampdiff.project.checkout.leases import leaseholder
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session
from ampdiff.system.files import read_replaceable

_LOCK = "device.lock"
_HOLDER = "device.json"

#: The locks that this process holds.
_held: set[str] = set()


def state_folder(project: Project) -> Path:
    """For what a job leaves to its successor. It is outside the project, since a clone could forge it."""
    return user_folder() / "jobs" / digest(str(project.config_path))


def device_busy(job: str) -> UnavailableError:
    return UnavailableError(
        f"Job {job} is using the device.",
        hint="Nothing was changed. Wait for it with `ampdiff jobs --wait`, or stop it with `ampdiff jobs --cancel`.",
        model_hint="Nothing was changed. Wait for it with get_job, or stop it with cancel_job.",
        code="device_busy",
    )


@contextmanager
def driving(project: Project, job: str, while_waiting: Callable[[], None]) -> Iterator[None]:
    """Wait for the device, and hold it. The system frees it if this process is killed."""
    lock = FileLock(project.make_data_folder() / _LOCK)
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            while_waiting()
    try:
        _held.add(lock.lock_file)
        with suppress(OSError):  # it only names the job to others
            write_atomically(project.data_folder / _HOLDER, json.dumps({"job": job, "pid": os.getpid()}))
        yield
    finally:
        _held.discard(lock.lock_file)
        lock.release()


def watching_sessions(project: Project) -> list[Session]:
    """Those that are recording the device now. The recorders know, however many sessions are stored."""
    links = project.links(use=False) if project.config.meters else []
    ids = {session for link in links if (status := link.status()) for session in status.sessions}
    return [
        session for session in map(project.store.salvage, sorted(ids)) if session and session.is_recording()
    ]


def refuse_under_job(project: Project) -> None:
    """Raise if another process's job has the device, or the command of one that was killed."""
    lock = project.data_folder / _LOCK
    if str(lock) in _held or not lock.exists():
        return
    try:
        FileLock(lock).acquire(timeout=0.1).lock.release()
    except Timeout:
        raise device_busy(_holder(project)) from None
    if job := leaseholder(state_folder(project)):
        raise UnavailableError(
            f"Job {job} was killed, and its command is still using the device.",
            hint="Nothing was changed. Try again once that has ended, at its time limit at the latest.",
            code="device_busy",
        )


def _holder(project: Project) -> str:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(read_replaceable(project.data_folder / _HOLDER))["job"])
    return "last"
