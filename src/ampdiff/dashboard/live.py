"""The meters as they are now. It waits for none of them, and sends their recorders no command."""

import math
import time
from contextlib import suppress
from typing import Any

from ampdiff.core.errors import AmpdiffError, UnavailableError
from ampdiff.core.meter import MeterInfo
from ampdiff.core.rails import rail_shares, top_rails
from ampdiff.core.result import plain
from ampdiff.dashboard.doubts import doubt_about
from ampdiff.dashboard.traces import drawing, figures
from ampdiff.live.reaching import has_reading
from ampdiff.live.readings import age_caveats
from ampdiff.project.project import Project
from ampdiff.recorder.client import MeterLink, start_recorders
from ampdiff.text.notes import say

_READING_KEYS = ("current_a", "voltage_v", "power_w", "quantity", "bursty")
#: What a meter's state is called while its reading has this caveat.
_DOUBTS = {
    "stale_value": "stale",
    "reply_stuck": "stale",
    "last_reported": "waiting",
    "replies_repeat": "unchanged",
}
_FAULTS = {"meter_starting": "starting", "meter_busy": "busy"}


def snapshot(project: Project, window_s: float, points: int, since: float | None) -> dict[str, Any]:
    """A meter that was released after `since` is left alone. With no `since`, the page has just been opened."""
    since = time.time() if since is None else since
    live: dict[str, Any] = {"since": since, "meters": [], "total_w": None, "problem": None}
    try:
        live |= _meters(project, window_s, points, since)
    except AmpdiffError as error:
        live["problem"] = {"code": error.code, "message": str(error)}
    return live | {"recording": _recording(project)}


def _recording(project: Project) -> list[dict[str, Any]]:
    """Ask the recorders, which go on logging whatever becomes of the configuration."""
    statuses = filter(None, (link.status() for link in project.recorders()))
    running = sorted({session for status in statuses for session in status.sessions})
    return [
        {
            "session": session.id,
            "label": session.label,
            "duration_s": session.duration_s,
            "planned_s": session.manifest.planned_s,
            "waits_for": session.manifest.waits_for,
        }
        for session in filter(None, map(project.store.get, running))
    ]


def _meters(project: Project, window_s: float, points: int, since: float) -> dict[str, Any]:
    # Only these requests keep a recorder alive, so a meter's port is free soon after the page is closed.
    links = project.links(use=False, patient=False)
    start_recorders([link for link in links if not _was_released(link, since)])
    meters = {link.name: _meter(link, window_s, points, since) for link in links}
    watts = {
        name: meter["figures"]["power_w"]["mean"]
        for name, meter in meters.items()
        if meter["reading"] and "mean" in meter.get("figures", {}).get("power_w", ())
    }
    fed_by = project.config.fed_by
    for name, share in rail_shares(watts, fed_by).items():
        meters[name]["share"] = share
    total_w = sum(watts[name] for name in top_rails(watts, fed_by)) if watts else None
    return {"meters": list(meters.values()), "total_w": total_w}


def _was_released(link: MeterLink, since: float) -> bool:
    with suppress(FileNotFoundError):
        return link.control.released.stat().st_mtime > since
    return False


def _meter(link: MeterLink, window_s: float, points: int, since: float) -> dict[str, Any]:
    settings = link.meter.settings
    meter: dict[str, Any] = {
        "name": link.name,
        "description": settings.description,
        "fed_by": settings.fed_by,
        "state": "released",
        "reading": None,
        "doubt": None,
        "problem": None,
        "share": None,
    }
    status = None
    if not _was_released(link, since):
        meter |= _now(link)
        status = link.status()
    status = status if status and link.is_ours(status) and status.info else None
    info = MeterInfo._from_json(status.info) if status else link.meter.driver.info
    meter |= {key: getattr(info, key) for key in ("model", "rate_hz", "simulated", "warnings")}
    meter["voltage_assumed"] = "voltage_v" not in info.quantities
    if status:
        meter["output"] = status.output
        with suppress(UnavailableError):
            meter |= _history(link, window_s, points)
    return meter


def _now(link: MeterLink) -> dict[str, Any]:
    """Give the meter's state, and its reading unless that is known to be old."""
    try:
        status = link.wait(time.monotonic(), has_reading, enough=has_reading)
    except AmpdiffError as error:
        state = _FAULTS.get(error.code, "unavailable")
        return {"state": state, "problem": None if state == "starting" else str(error)}
    assert status.reading is not None
    if status.reading.missing:
        return {"state": "no value", "doubt": status.reading.missing}
    now: dict[str, Any] = {"state": "logging" if status.sessions else "live"}
    if caveat := next(age_caveats(status.reading), None):
        now = {"state": _DOUBTS[caveat.code], "doubt": say(caveat)}
    if now["state"] != "stale":
        now["reading"] = plain({key: getattr(status.reading, key) for key in _READING_KEYS})
    return now


def _history(link: MeterLink, window_s: float, points: int) -> dict[str, Any]:
    view, width_s = link.view(), window_s / points
    # Bins keep their places from one answer to the next, or the trace would shimmer.
    end_s = math.floor(view.end_s / width_s) * width_s
    seen = view.window(max(end_s - window_s, math.ceil(view.first_sample_s() / width_s) * width_s), end_s)
    if not seen.duration_s:
        return {}
    return {
        "trace": drawing(seen, seen.quantity, width_s),
        "figures": figures(seen, doubt_about(seen)),
        "quantity": seen.quantity,
    }
