"""The meters' states, their supplies, and letting go of them."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.result import Result
from ampdiff.drivers.base import Output
from ampdiff.live.device_lock import refuse_under_job
from ampdiff.live.readings import has_reading, reach
from ampdiff.project.caveats import labelled
from ampdiff.project.checkout.provenance import board_state, update_board_state
from ampdiff.project.project import Project
from ampdiff.recorder import limits
from ampdiff.recorder.client import HUNG_AFTER_S, PATIENCE_S, MeterLink
from ampdiff.recorder.control import Status


def _state(link: MeterLink, status: Status | None) -> str:
    if status is None:
        return "idle"
    if not link.is_ours(status):
        return "busy"
    if status.error or time.monotonic() - status.heartbeat > HUNG_AFTER_S:
        return "unavailable"
    return "logging" if status.sessions else "live" if has_reading(status) else "starting"


def list_meters(project: Project) -> Result:
    """Opens no meter."""
    if not project.config.meters:
        summary = "No meter is configured. Saved files can be analyzed; `ampdiff init` sets up a meter."
        return Result(summary, {"meters": []})
    rows: list[dict[str, Any]] = []
    lines = []
    for link in project.links(use=False):
        status, settings, driver = link.status(), link.meter.settings, link.meter.driver
        row = {
            "name": link.name,
            "driver": settings.driver,
            "description": settings.description,
            "state": _state(link, status),
            "output": status.output if status else "unknown" if driver.control else None,
            "pid": status and status.pid,
            "simulated": driver.info.simulated,
        }
        facts = [settings.driver, "simulated" * driver.info.simulated, str(row["state"])]
        facts += [
            f"output {row['output']}" * bool(row["output"]),
            f"fed by {settings.fed_by}" * bool(settings.fed_by),
        ]
        rows.append(row)
        lines.append(
            f"{link.name} ({', '.join(filter(None, facts))}): {settings.description}".removesuffix(": ")
        )
    return Result("\n".join(lines), {"meters": rows})


def check_supply(project: Project, meter: str, wanted: Output) -> Output:
    """What would be sent. The recorder decides; this spares a person the question about a hopeless request."""
    (link,) = project.links(meter, use=False)
    if link.meter.driver.control is None:
        raise InputError(f"{meter} has no supply or switch.", hint="Use a meter that has one.")
    refuse_under_job(project)
    return limits.permitted(link.meter, wanted) if wanted.on else Output(on=False)


def set_supply(project: Project, meter: str, wanted: Output) -> Result:
    """The caller has obtained approval."""
    check_supply(project, meter, wanted)
    (link,) = project.links(meter)
    reach([link], lambda status: status.connected, lambda status: False, PATIENCE_S)
    output = Output(**link.send("switch", **asdict(wanted))())
    if not wanted.on and board_state(project).mode:
        update_board_state(project, mode=None)
    warnings = []
    if wanted.on and output.current_limit_a is None and link.meter.settings.max_current_a:
        warnings.append(f"{meter} cannot limit current, so max_current_a does not protect the target.")
    if wanted.on and link.meter.driver.closing_cuts_power:
        warnings.append("The target stays powered until the output is switched off, or `ampdiff release`.")
    summary = f"{labelled(meter, link.meter.driver.info)}: {limits.describe(output)}."
    return Result(summary, {"meter": meter, "output": limits.state_of(output)} | asdict(output), warnings)


def release(project: Project, meter: str | None = None, *, confirm: Callable[[str], bool]) -> Result:
    """Stop this project's recorders, or whichever holds the named meter. The configuration may be broken."""
    links = [link for link in project.recorders() if meter in (None, link.name)]
    if meter and not links:
        links += project.links(meter, use=False)
    running = {link: status for link in links if (status := link.status())}
    busy = [
        f"{link.name} is {'logging ' + ', '.join(status.sessions) if status.sessions else 'powering a target'}."
        for link, status in running.items()
        if status.busy
    ]
    if busy and not confirm(f"{' '.join(busy)} Release anyway?"):
        raise DeniedError(
            " ".join(busy), hint="Nothing was released. Pass --yes to end that.", code="not_approved"
        )
    with ThreadPoolExecutor(len(running) or 1) as pool:
        gone = list(pool.map(lambda link: link.stop_recorder(even_if_busy=bool(busy)), running))
    released = [link.name for link, has_gone in zip(running, gone, strict=True) if has_gone]
    warnings = [f"{link.name} is still in use." for link in running if link.name not in released]
    summary = f"Released {', '.join(released)}." if released else "No recorder was released."
    return Result(summary if running else "No recorder is running.", {"released": released}, warnings)
