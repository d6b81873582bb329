"""Clears up after a job that died: its command, its supplies, its run and its checkout."""

from collections.abc import Callable
from contextlib import suppress

from ampdiff.core.errors import AmpdiffError, UnavailableError
from ampdiff.drivers.base import Output
from ampdiff.lab.jobs import all_jobs
from ampdiff.lab.supplying import as_restored, put_back
from ampdiff.lab.worktree import remove_checkout
from ampdiff.live.device_lock import state_folder, watching_sessions
from ampdiff.live.owed_supplies import forget_supply, owed_supplies
from ampdiff.live.recording import stop_session
from ampdiff.project.checkout.leases import outlast_commands
from ampdiff.project.project import Project
from ampdiff.recorder import limits


def clear_up(project: Project, while_waiting: Callable[[], None]) -> None:
    """The caller has the device. Raises if a supply cannot be put back, since no run could then be believed."""
    outlast_commands(state_folder(project), while_waiting)
    owed = owed_supplies(project)
    try:
        _put_supplies_back(project, owed)
    finally:
        with suppress(AmpdiffError, OSError):
            _drop_runs(project)
        remove_checkout(project)
    for job in all_jobs(project):
        job.record_cleared_up(owed.keys() & project.config.meters)


def _put_supplies_back(project: Project, owed: dict[str, Output]) -> None:
    failures = []
    for meter, found in owed.items():
        if meter not in project.config.meters:
            forget_supply(project, meter)
            continue
        try:
            # Even if it looks right, since the dead job's last command may still be in the queue.
            put_back(project, meter, found)
        except AmpdiffError as error:
            setting = limits.describe(as_restored(found))
            failures.append(
                f"An earlier job changed {meter}, which cannot be put back to {setting}. {error.message}"
            )
    if failures:
        hint = "Set it with `ampdiff supply`, then try again."
        raise UnavailableError(" ".join(failures), hint=hint, code="supply_not_put_back")


def _drop_runs(project: Project) -> None:
    """Part of a run must not be taken for a measurement."""
    for session in watching_sessions(project):
        if session.manifest.provenance.get("job"):
            project.store.delete(stop_session(session))
