"""The meters as they are now. It waits for none of them, and sends their recorders no command."""

import math
import time
from contextlib import suppress
from typing import Any

from ampdiff.core.errors import AmpdiffError, UnavailableError
from ampdiff.core.meter import MeterInfo
from ampdiff.core.rails import rail_shares, top_rails
from ampdiff.core.result import plain
from ampdiff.dashboard.traces import drawing, figures
from ampdiff.live.reaching import has_reading
from ampdiff.project.project import Project
from ampdiff.recorder.client import MeterLink, start_recorders
from ampdiff.recorder.control import Status

_READING_KEYS = ("current_a", "voltage_v", "power_w", "quantity", "bursty", "stale")


def snapshot(project: Project, window_s: float, points: int) -> dict[str, Any]:
    # Only these requests keep a recorder alive, so a meter's port is free soon after the page is closed.
    links = project.links(use=False, patient=False)
    start_recorders(links)
    meters = {link.name: _meter(link, window_s, points) for link in links}
    watts = {
        name: meter["figures"]["power_w"]["mean"]
        for name, meter in meters.items()
        if meter["reading"] and "power_w" in meter.get("figures", ())
    }
    fed_by = project.config.fed_by
    for name, share in rail_shares(watts, fed_by).items():
        meters[name]["share"] = share
    running = dict.fromkeys(session for meter in meters.values() for session in meter["sessions"])
    sessions = filter(None, map(project.store.get, running))
    return {
        "meters": list(meters.values()),
        "total_w": sum(watts[name] for name in top_rails(watts, fed_by)) if watts else None,
        "recording": [
            {
                "session": session.id,
                "label": session.label,
                "duration_s": session.duration_s,
                "planned_s": session.manifest.planned_s,
            }
            for session in sessions
        ],
    }


def _meter(link: MeterLink, window_s: float, points: int) -> dict[str, Any]:
    settings = link.meter.settings
    meter: dict[str, Any] = {
        "name": link.name,
        "description": settings.description,
        "fed_by": settings.fed_by,
    }
    meter |= {"reading": None, "share": None, "sessions": [], "problem": None}
    try:
        status: Status | None = link.wait(time.monotonic(), has_reading, enough=has_reading)
        assert status and status.reading
        meter["reading"] = plain({key: getattr(status.reading, key) for key in _READING_KEYS})
        meter["state"] = "logging" if status.sessions else "live"
    except AmpdiffError as error:
        meter["state"] = {"meter_starting": "starting", "meter_busy": "busy"}.get(error.code, "unavailable")
        meter["problem"] = None if meter["state"] == "starting" else str(error)
        status = link.status()
    status = status if status and link.is_ours(status) and status.info else None
    info = MeterInfo._from_json(status.info) if status else link.meter.driver.info
    meter |= {key: getattr(info, key) for key in ("model", "rate_hz", "simulated", "warnings")}
    meter["voltage_assumed"] = "voltage_v" not in info.quantities
    if status:
        meter |= {"output": status.output, "sessions": status.sessions}
        with suppress(UnavailableError):
            meter |= _history(link, window_s, points)
    return meter


def _history(link: MeterLink, window_s: float, points: int) -> dict[str, Any]:
    view, width_s = link.view(), window_s / points
    # Bins keep their places from one answer to the next, or the trace would shimmer.
    end_s = math.floor(view.end_s / width_s) * width_s
    seen = view.window(max(end_s - window_s, math.ceil(view.first_sample_s() / width_s) * width_s), end_s)
    if not seen.duration_s:
        return {}
    return {
        "trace": drawing(seen, seen.quantity, width_s),
        "figures": figures(seen),
        "quantity": seen.quantity,
    }
