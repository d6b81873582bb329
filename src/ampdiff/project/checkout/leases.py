"""Tells whether a job's command still runs, and ends it, when the job itself is gone."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ampdiff.project.checkout.supervisor import GRACE_S
from ampdiff.system.groups import group_is_gone, signal_group
from ampdiff.system.locks import try_lock

#: A flash is left to finish, since half an image may not boot. Nobody waits for any other command's result.
_FINISHES, _STOPS = ".finishes", ".stops"
_POLL_S = 0.05


@contextmanager
def lease(folder: Path, job: str, *, must_finish: bool) -> Iterator[Path | None]:
    """A file for a supervisor to lock. None on a disk too full even for that."""
    path = folder / f"{job}.{secrets.token_hex(4)}{_FINISHES if must_finish else _STOPS}"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        path.touch()
    try:
        yield path if path.exists() else None
    finally:
        with suppress(OSError):
            path.unlink()


def _leases(folder: Path) -> list[Path]:
    return [*folder.glob(f"*{_FINISHES}"), *folder.glob(f"*{_STOPS}")]


def _is_held(path: Path, *, void_if_free: bool = False) -> bool:
    with suppress(FileNotFoundError):
        with path.open("r+b") as file:
            if not try_lock(file.fileno()):
                return True
            if not void_if_free:
                return False
            # Under the lock, so that a supervisor which is only now starting finds it gone.
            with suppress(PermissionError):
                path.unlink()
        # Windows deletes no open file, and so none that a supervisor is about to lock.
        try:
            path.unlink()
        except PermissionError:
            return True
    return False


def leaseholder(folder: Path) -> str | None:
    """Name the job whose command is running, if one is."""
    return next((path.name.partition(".")[0] for path in _leases(folder) if _is_held(path)), None)


def outlast_commands(folder: Path, while_waiting: Callable[[], None]) -> None:
    """Return once no dead job's command runs. The caller has the device, so no live job holds a lease."""
    for path in _leases(folder):
        asked_at: float | None = None
        while _is_held(path, void_if_free=True):
            if (running := _read(path)) is not None:
                leader, deadline = running
                now = time.monotonic()
                if asked_at is None and (path.suffix == _STOPS or now > deadline):
                    asked_at = now
                    signal_group(leader, force=False)
                elif asked_at is not None and now > asked_at + GRACE_S:
                    signal_group(leader, force=True)
                # What holds the lock is then a server that left the command's group, and is no part of it.
                if group_is_gone(leader):
                    path.unlink(missing_ok=True)
            while_waiting()
            time.sleep(_POLL_S)


def _read(path: Path) -> tuple[int, float] | None:
    with suppress(OSError, ValueError):
        leader, deadline = path.read_text(encoding="ascii").split()
        return int(leader), float(deadline)
    return None
