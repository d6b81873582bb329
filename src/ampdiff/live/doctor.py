"""Checks each meter through its recorder, so that no session is disturbed and no power is switched."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ampdiff.answers.setup import Checkup, CheckupRow, CommandRow, Fault
from ampdiff.core.blocks import Floats
from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note, verbatim
from ampdiff.core.trace import Trace
from ampdiff.findings.caveats import output_notices
from ampdiff.live.device_lock import refuse_under_job
from ampdiff.live.dialogue import save_dialogue
from ampdiff.live.known_load import check_load
from ampdiff.live.reaching import STREAM_HZ, has_reading
from ampdiff.live.readiness import command_faults
from ampdiff.project.project import Project
from ampdiff.recorder.client import PATIENCE_S, MeterLink, start_recorders

LONGEST_WATCH_S = 60.0
_SHORTEST_WATCH_S, _LONGEST_DEFAULT_S = 3.0, 15.0
#: How far a stream's samples may trail the host's clock without any being lost.
_LAG_S = 0.3
_ENOUGH = 0.9
_NOISE_SAMPLES = 1_000_000
_SLEEP_CURRENT_A = 10e-6


@dataclass(frozen=True)
class _Examination:
    row: CheckupRow
    caveats: list[Note]
    problem: AmpdiffError | None


def check_meters(
    project: Project,
    meter: str | None = None,
    *,
    load_ohms: float | None = None,
    watch_s: float | None = None,
    dialogue_path: Path | None = None,
) -> Checkup:
    links = project.links(meter)
    names = ", ".join(link.name for link in links)
    if dialogue_path and len(links) > 1:
        raise InputError("A dialogue is with one meter.", hint=f"Name it: {names}.")
    if load_ohms is not None and len(links) > 1:
        raise InputError("A resistor checks one meter.", hint=f"Name the one that it is on: {names}.")
    if watch_s is not None and not 1 <= watch_s <= LONGEST_WATCH_S:
        raise InputError(f"A meter is watched for 1 s to {LONGEST_WATCH_S:g} s.", hint="Try --for 10s.")
    is_saved = False
    if dialogue_path:
        refuse_under_job(project)
        is_saved = save_dialogue(links[0], dialogue_path)
    start_recorders(links)
    with ThreadPoolExecutor(len(links)) as pool:
        found = list(pool.map(lambda link: _examine(link, load_ohms, watch_s), links))
    caveats = [caveat.about(each.row.name) for each in found for caveat in each.caveats]
    if dialogue_path and not is_saved:
        caveats.append(note("no_dialogue").about(links[0].name))
    commands = {} if meter else dict(command_faults(project))
    problems = [*(each.problem for each in found), *commands.values()]
    return Checkup(
        meters=tuple(each.row for each in found),
        commands=tuple(
            CommandRow(key=key, problem=_as_fault(error) if error else None)
            for key, error in commands.items()
        ),
        first_problem=next(filter(None, problems), None),
        dialogue=str(dialogue_path) if is_saved else None,
        caveats=tuple(caveats),
    )


def _as_fault(error: AmpdiffError) -> Fault:
    return Fault(code=error.code, message=error.message, hint=error.hint)


def _examine(link: MeterLink, load_ohms: float | None, watch_s: float | None) -> _Examination:
    row = CheckupRow(name=link.name, problem=None)
    caveats: list[Note] = []
    try:
        trace, elapsed_s = _watch(link, watch_s)
        caveats = list(_advice(link, trace))
        row = _describe(link, trace, elapsed_s)
        if load_ohms is not None:
            agrees = check_load(link.name, trace, load_ohms, link.meter.settings.voltage_v)
            row = replace(row, observations=(*row.observations, (agrees,)))
        _require_coverage(trace, row.coverage or 0.0)
    except AmpdiffError as error:
        return _Examination(replace(row, problem=_as_fault(error)), caveats, error)
    return _Examination(row, caveats, None)


def _watch(link: MeterLink, watch_s: float | None) -> tuple[Trace, float]:
    """What the meter gives from now on, and how long that took by the host's clock."""
    driver = link.meter.driver
    first_report_s = min(driver.silence_s, _LONGEST_DEFAULT_S) if driver.poll_interval_s is None else 0
    status = link.wait(time.monotonic() + PATIENCE_S + first_report_s, has_reading, enough=has_reading)
    ten_samples_s = 10 / (status.info["rate_hz"] or 2)
    link.send("flush")()
    started, start_s = time.monotonic(), link.view().end_s
    deadline = started + (watch_s or min(max(ten_samples_s, _SHORTEST_WATCH_S), _LONGEST_DEFAULT_S))
    while (left_s := deadline - time.monotonic()) > 0:
        time.sleep(min(left_s, 5))
        link.ring()
    elapsed_s = time.monotonic() - started
    link.send("flush")()
    trace = link.view().window(start_s)
    if not trace.stats(trace.quantity):
        link.wait(time.monotonic(), has_reading, enough=has_reading)
        reason = next((gap.reason for gap in trace.gaps()), "its values are invalid or out of range")
        raise UnavailableError(f"It gave no valid sample: {reason}.", hint="Check its display and wiring.")
    return trace, elapsed_s


def _describe(link: MeterLink, trace: Trace, elapsed_s: float) -> CheckupRow:
    info = trace.info
    stats = trace.stats(trace.quantity)
    unit = UNITS[trace.quantity]
    # A stream that runs slow covers less time than has passed.
    watched_s = max(trace.duration_s, elapsed_s - _LAG_S)
    rate_hz = stats.samples / watched_s
    timing = [
        note("sample_rate", model=info.model, simulated=info.simulated, rate_hz=rate_hz, watched_s=watched_s)
    ]
    refresh_hz: float | None = rate_hz
    if link.meter.driver.poll_interval_s is not None or rate_hz < STREAM_HZ:
        refresh_hz, refresh = _refresh(trace, rate_hz, watched_s)
        timing.append(refresh)
    recent = trace.window(trace.end_s - _NOISE_SAMPLES / rate_hz) if stats.samples > _NOISE_SAMPLES else trace
    noise = _noise(recent, repeats=refresh_hz != rate_hz)
    step = Amount(info.resolution_a if unit == "A" else info.resolution_w, unit)
    level = note("mean_and_noise", mean=Amount(stats.mean, unit), noise=Amount(noise, unit), step=step)
    return CheckupRow(
        name=link.name,
        problem=None,
        rate_hz=rate_hz,
        refresh_hz=refresh_hz,
        coverage=min(stats.covered_s / watched_s, 1.0),
        noise_a=noise if unit == "A" else None,
        noise_w=noise if unit == "W" else None,
        observations=(tuple(timing), (*output_notices({link.name: trace.output}), level)),
    )


def _require_coverage(trace: Trace, coverage: float) -> None:
    if coverage < _ENOUGH:
        reasons = dict.fromkeys(gap.reason.rstrip(".") for gap in trace.gaps())
        raise UnavailableError(
            f"Its samples cover only {coverage:.0%} of the time: {'; '.join(list(reasons)[:2]) or 'some were lost'}.",
            hint="Check its connection. For USB, avoid hubs and virtual machines, and close whatever else reads it.",
            code="poor_coverage",
        )


def _samples(trace: Trace, quantity: Quantity) -> Floats:
    """Without the rows that only carry a reading forward."""
    parts: list[Floats] = [np.empty(0)]
    for block in trace.blocks():
        found = getattr(block, quantity)
        found = np.full(len(block), np.nan) if found is None else found
        parts.append(found if block.held is None else found[~block.held])
    return np.concatenate(parts)


def _refresh(trace: Trace, rate_hz: float, watched_s: float) -> tuple[float | None, Note]:
    """A meter that is asked faster than it measures repeats itself, which only its values show."""
    table = np.nan_to_num([_samples(trace, quantity) for quantity in trace.info.quantities])
    is_new = (np.diff(table) != 0).any(axis=0)
    if (changes := int(is_new.sum())) < 2:
        return None, note("refresh_unknown")
    if is_new.mean() >= 0.8:
        return rate_hz, note("each_reading_new")
    return changes / watched_s, note("refreshes_slowly", every_s=watched_s / changes)


def _noise(trace: Trace, *, repeats: bool) -> float | None:
    """The standard deviation of one sample, from neighbours' differences, less the load's own steps."""
    steps = np.abs(np.diff(_samples(trace, trace.quantity)))
    steps = steps[steps > 0] if repeats else steps[np.isfinite(steps)]
    if len(steps) < 3 or not steps.any():
        return None
    steps = steps[steps <= 8 * np.median(steps[steps > 0])]
    return float(np.sqrt(np.mean(np.square(steps, dtype=np.float64)) / 2))


def _advice(link: MeterLink, trace: Trace) -> Iterator[Note]:
    settings = link.meter.settings
    yield from verbatim(trace.info.warnings)
    if trace.output and settings.max_voltage_v is None:
        yield note("needs_voltage_limit")
    elif trace.output == "off":
        yield note("switch_on", meter=link.name)
    if not trace.stats("power_w") and "voltage_v" not in trace.info.quantities:
        yield note("needs_voltage")
    if trace.info.mains or (trace.info.resolution_a or 0) >= _SLEEP_CURRENT_A:
        yield note("too_coarse")
    if (status := link.status()) and status.log_fault:
        yield note("log_is_unreadable", fault=status.log_fault)
    elif settings.log_port and not any(marker.kind == "log" for marker in link.view().markers()):
        yield note("log_is_silent", port=str(settings.log_port))
