"""One job at a time drives a project's device."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from ampdiff.core.errors import UnavailableError
from ampdiff.core.files import write_atomically
from ampdiff.project.project import Project
from ampdiff.store.sessions import Session

_LOCK = "device.lock"
_HOLDER = "device.json"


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
        write_atomically(project.data_folder / _HOLDER, json.dumps({"job": job, "pid": os.getpid()}))
        yield
    finally:
        lock.release()


def watching_sessions(project: Project) -> list[Session]:
    """Those that are recording the device now. The recorders know, however many sessions are stored."""
    links = project.links(use=False) if project.config.meters else []
    ids = {session for link in links if (status := link.status()) for session in status.sessions}
    return [session for session in map(project.store.get, sorted(ids)) if session and session.is_recording()]


def refuse_under_job(project: Project) -> None:
    """Raise if another process's job has the device."""
    with suppress(FileNotFoundError):
        holder = json.loads((project.data_folder / _HOLDER).read_bytes())
        if holder["pid"] != os.getpid():
            try:
                FileLock(project.data_folder / _LOCK).acquire(timeout=0.1).lock.release()
            except Timeout:
                raise device_busy(holder["job"]) from None
