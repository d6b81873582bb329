"""The meters' states, their supplies, and letting go of them."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

from ampdiff.answers.meters import MeterRow, Meters, MeterState, Release, Supply
from ampdiff.core.errors import DeniedError, InputError
from ampdiff.core.notes import note
from ampdiff.drivers.base import Output
from ampdiff.findings.caveats import simulated_label
from ampdiff.live.device_lock import refuse_under_job
from ampdiff.live.owed_supplies import forget_supply
from ampdiff.live.reaching import has_reading, reach
from ampdiff.project.checkout.provenance import board_state, update_board_state
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.recorder import limits
from ampdiff.recorder.client import HUNG_AFTER_S, PATIENCE_S, MeterLink
from ampdiff.recorder.control import Status


def _state(link: MeterLink, status: Status | None) -> MeterState:
    if status is None:
        return "idle"
    if not link.is_ours(status):
        return "busy"
    if status.error or time.monotonic() - status.heartbeat > HUNG_AFTER_S:
        return "unavailable"
    return "logging" if status.sessions else "live" if has_reading(status) else "starting"


def list_meters(project: Project) -> Meters:
    """List them without opening any."""
    links = project.links(use=False) if project.config.meters else []
    return Meters(meters=tuple(map(_meter_row, links)))


def _meter_row(link: MeterLink) -> MeterRow:
    status = link.status()
    settings = link.meter.settings
    unopened_output = "unknown" if link.meter.driver.control else None
    return MeterRow(
        name=link.name,
        driver=settings.driver,
        description=settings.description,
        state=_state(link, status),
        output=status.output if status else unopened_output,
        pid=status.pid if status else None,
        simulated=link.meter.driver.info.simulated,
        fed_by=settings.fed_by,
    )


def check_supply(project: Project, meter: str, wanted: Output) -> Output:
    """What would be sent. The recorder decides; this spares a person the question about a hopeless request."""
    (link,) = project.links(meter, use=False)
    if link.meter.driver.control is None:
        raise InputError(f"{meter} has no supply or switch.", hint="Use a meter that has one.")
    project.admit_meters(meter)
    refuse_under_job(project)
    return limits.permitted(link.meter, wanted) if wanted.on else Output(on=False)


def set_supply(context: Context, meter: str, wanted: Output) -> Supply:
    """The caller has obtained approval. This choice stands, whatever a dead job had meant to put back."""
    answer = switch_supply(context, meter, wanted)
    forget_supply(context.project, meter)
    return answer


def switch_supply(context: Context, meter: str, wanted: Output) -> Supply:
    project = context.project
    check_supply(project, meter, wanted)
    (link,) = context.links(meter)
    reach([link], lambda status: status.connected, lambda status: False, PATIENCE_S)
    output = Output(**link.send("switch", **asdict(wanted))())
    if not wanted.on and board_state(project).mode:
        update_board_state(project, mode=None)
    warnings = []
    if wanted.on and output.current_limit_a is None and link.meter.settings.max_current_a:
        warnings.append(note("cannot_limit_current", meter=meter))
    if wanted.on and link.meter.driver.closing_cuts_power:
        warnings.append(note("stays_powered"))
    return Supply(
        meter=meter,
        output=limits.state_of(output),
        on=output.on,
        voltage_v=output.voltage_v,
        current_limit_a=output.current_limit_a,
        setting=limits.describe(output),
        caveats=tuple(warnings),
        labels=simulated_label(link.meter.driver.info.simulated),
    )


def release(project: Project, meter: str | None = None, *, confirm: Callable[[str], bool]) -> Release:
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
            " ".join(busy),
            hint="Nothing was released. To end that, pass --yes to the command, or force=True in Python.",
            code="not_approved",
        )
    with ThreadPoolExecutor(len(running) or 1) as pool:
        gone = list(pool.map(lambda link: link.release(even_if_busy=bool(busy)), running))
    released = [link.name for link, has_gone in zip(running, gone, strict=True) if has_gone]
    caveats = tuple(note("still_in_use", meter=link.name) for link in running if link.name not in released)
    return Release(released=tuple(released), were_running=bool(running), caveats=caveats)
