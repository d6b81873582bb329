"""Waits for what shows that the device has started up."""

import time
from contextlib import suppress
from functools import partial

from ampdiff.core.conditions import Level, parse_condition
from ampdiff.core.errors import InputError, UnavailableError
from ampdiff.core.meter import MeterInfo
from ampdiff.core.trace import Trace
from ampdiff.core.units import format_duration
from ampdiff.lab.jobs import Job
from ampdiff.lab.supplying import connected_statuses, retrying
from ampdiff.live.conditions import Lookout, watched_meters
from ampdiff.project.project import Project
from ampdiff.project.settings.device import DeviceSettings
from ampdiff.recorder.client import MeterLink

_PAUSE_S = 0.25


def wait_until_ready(project: Project, job: Job, settings: DeviceSettings, booted_at: float | None) -> None:
    """`booted_at` is the Unix time of its reset. With none, only a level is waited for: no log line would come."""
    if settings.ready is None:
        return
    condition = parse_condition(settings.ready)
    if booted_at is None and not isinstance(condition, Level):
        return
    job.report(f"waiting for {settings.ready}")
    since = booted_at or time.time()
    statuses = retrying(partial(connected_statuses, project))
    infos = {name: MeterInfo._from_json(status.info) for name, status in statuses.items()}
    names = watched_meters(condition, list(project.config.meters.values()), infos)
    lookout = Lookout(condition, {name: since - statuses[name].epoch for name in names})
    links = project.links()
    deadline = time.monotonic() + settings.ready_timeout_s
    while lookout.look(_views([link for link in links if link.name in names])) is None:
        if time.monotonic() > deadline:
            raise _never_ready(settings, lookout.longest_s)
        for link in links:
            link.ring()
        job.pause(_PAUSE_S)


def _views(links: list[MeterLink]) -> dict[str, Trace]:
    views: dict[str, Trace] = {}
    for link in links:
        # A meter may drop out for a moment after a power cycle.
        with suppress(UnavailableError, InputError):
            link.send("flush")()
            views[link.name] = link.view()
            views[link.name].line_names = {
                str(line): name for line, name in link.meter.settings.digital.items()
            }
    return views


def _never_ready(settings: DeviceSettings, longest_s: float) -> UnavailableError:
    waited = format_duration(settings.ready_timeout_s)
    held = f" It held for {format_duration(longest_s)} at most." if longest_s else ""
    return UnavailableError(
        f"The device was not ready after {waited}: {settings.ready!r} was never met.{held}",
        hint="Check that it starts, or change `ready` or ready_timeout_s under [device].",
        code="not_ready",
    )
