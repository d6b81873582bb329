"""`python -m ampdiff.lab.guardian CONFIG ROOT JOB`: waits beside a job, and clears up at once if that is killed."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ampdiff.system.processes import leave_parent, spawn_detached

_ENDED_WELL = b"."


class _InOtherHands(Exception):
    """The next job has the device, and clears up before anything else."""


@contextmanager
def guarded(config_path: str, root: Path, job_folder: Path) -> Iterator[None]:
    """The guardian reads a pipe from this process, which the system closes however this process ends."""
    arguments = [config_path, str(root), job_folder.name]
    pipe = spawn_detached("ampdiff.lab.guardian", arguments, job_folder / "job.log", stdin=subprocess.PIPE)
    assert pipe is not None
    with pipe:
        yield
        with suppress(OSError):
            os.write(pipe.fileno(), _ENDED_WELL)


def _clear_up(config_path: str, job: str) -> None:
    from ampdiff.lab.aftermath import clear_up
    from ampdiff.live.device_lock import driving
    from ampdiff.project.project import Project

    def give_way() -> None:
        raise _InOtherHands

    project = Project(config_path)
    with suppress(_InOtherHands), driving(project, job, give_way):
        clear_up(project, lambda: None)


if __name__ == "__main__":
    leave_parent()
    if sys.stdin.buffer.read(1) != _ENDED_WELL:
        # With the user's own configuration, the project is the working folder.
        os.chdir(sys.argv[2])
        _clear_up(sys.argv[1], sys.argv[3])
