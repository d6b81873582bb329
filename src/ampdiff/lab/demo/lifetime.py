"""Sets the demo's bench up, and leaves nothing of it behind."""

import os
import shutil
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.core.files import user_folder
from ampdiff.lab.control import wait_for_job
from ampdiff.lab.demo.repository import check_out, load_board, make_repository
from ampdiff.lab.jobs import all_jobs
from ampdiff.live.device_lock import state_folder
from ampdiff.project.approvals import set_allowed_tools
from ampdiff.project.project import Project
from ampdiff.project.settings.location import CONFIG_NAME
from ampdiff.recorder.client import MeterLink

_PATIENCE_S = 20.0
_ENDINGS = [number for name in ("SIGTERM", "SIGHUP") if (number := getattr(signal, name, None))]


@contextmanager
def demo_bench(ref: str, *, keep_in: Path | None = None, is_server: bool = False) -> Iterator[Project]:
    """A project with `ref` checked out and on the board. Call it on the main thread."""
    if keep_in and keep_in.exists() and any(keep_in.iterdir()):
        raise InputError(f"{keep_in} is not empty.", hint="Name a new folder.")
    had_user_folder = user_folder().exists()
    scratch = (
        None if keep_in else tempfile.TemporaryDirectory(prefix="ampdiff-demo-", ignore_cleanup_errors=True)
    )
    folder = Path(scratch.name if scratch else str(keep_in)).resolve()
    project = Project(folder / CONFIG_NAME)

    def clear_up() -> None:
        for number in handlers:
            signal.signal(number, signal.SIG_IGN)
        with suppress(AmpdiffError):
            _end_processes(project)
            set_allowed_tools(project, ())
        if scratch:
            scratch.cleanup()
        if not had_user_folder:
            with suppress(OSError):
                for empty in (*user_folder().iterdir(), user_folder()):
                    empty.rmdir()

    def end(number: int, frame: object) -> None:
        # A server that is reading its standard input cannot be unwound.
        clear_up()
        os._exit(128 + number)

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, *_ENDINGS)}
    try:
        for number in list(handlers) if is_server else _ENDINGS:
            signal.signal(number, end)
        folder.mkdir(parents=True, exist_ok=True)
        make_repository(folder)
        check_out(folder, ref)
        load_board(folder, project.make_data_folder() / "demo.log")
        yield project
    finally:
        clear_up()
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _end_processes(project: Project) -> None:
    for job in all_jobs(project):
        job.cancel_request.touch()
        wait_for_job(job, _PATIENCE_S)
    shutil.rmtree(state_folder(project), ignore_errors=True)
    for link in project.links(use=False):
        _stop_recorder(link)
        shutil.rmtree(link.control.folder, ignore_errors=True)
        (user_folder() / "meters" / link.meter.key).unlink(missing_ok=True)


def _stop_recorder(link: MeterLink) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while (link.control.is_starting(_PATIENCE_S) or link.is_running()) and time.monotonic() < deadline:
        with suppress(AmpdiffError):
            if link.status():
                link.stop_recorder(even_if_busy=True)
        time.sleep(0.02)
