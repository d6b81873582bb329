"""Reads and sets supplies for a job, through a meter's brief absences."""

import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ampdiff.core.errors import UnavailableError
from ampdiff.drivers.base import Output
from ampdiff.live.meters import switch_supply
from ampdiff.live.owed_supplies import forget_supply
from ampdiff.live.reaching import reach
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.recorder.control import Status

T = TypeVar("T")

_METER_PATIENCE_S = 10.0


def retrying(action: Callable[[], T]) -> T:
    """A meter may drop out for a moment, as after a power cycle. That must not end a job of hours."""
    deadline = time.monotonic() + _METER_PATIENCE_S
    while True:
        try:
            return action()
        except UnavailableError as error:
            if error.code not in ("meter_starting", "meter_unavailable") or time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def connected_statuses(project: Project, meter: str | None = None) -> dict[str, Status]:
    def connected(status: Status) -> bool:
        return status.connected

    statuses, errors = reach(project.links(meter), connected, connected, _METER_PATIENCE_S)
    for error in errors.values():
        raise error
    return statuses


def present_output(project: Project, meter: str) -> Output:
    found = Output(**retrying(partial(connected_statuses, project, meter))[meter].supply)
    return found if project.config.meters[meter].driver.control == "supply" else Output(on=found.on)


def set_output(project: Project, meter: str, wanted: Output) -> None:
    retrying(partial(switch_supply, Context(project), meter, wanted))


def as_restored(found: Output) -> Output:
    """An output that was not known to be on is left off."""
    return found if found.on else Output(on=False)


def put_back(project: Project, meter: str, found: Output) -> None:
    """Writes nothing, so a full disk cannot stop it. Nor can a session: a wrong voltage is the greater harm."""
    set_output(project, meter, as_restored(found))
    forget_supply(project, meter)
