"""Checks each meter through its recorder, so that no session is disturbed and no power is switched."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ampdiff.core.blocks import Floats
from ampdiff.core.errors import AmpdiffError, InputError, UnavailableError
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.result import Result
from ampdiff.core.trace import Trace
from ampdiff.core.units import format_duration, format_si
from ampdiff.live.known_load import check_load
from ampdiff.live.readings import has_reading
from ampdiff.project.caveats import labelled, output_notice
from ampdiff.project.project import Project
from ampdiff.recorder.client import PATIENCE_S, MeterLink, start_recorders

LONGEST_WATCH_S = 60.0
_SHORTEST_WATCH_S, _LONGEST_DEFAULT_S = 3.0, 15.0
_STREAM_HZ = 20
#: How far a stream's samples may trail the host's clock without any being lost.
_LAG_S = 0.3
_ENOUGH = 0.9
_NOISE_SAMPLES = 1_000_000
_SLEEP_CURRENT_A = 10e-6


@dataclass
class Checkup:
    name: str
    lines: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    problem: AmpdiffError | None = None


def check_meters(
    project: Project,
    meter: str | None = None,
    *,
    load_ohms: float | None = None,
    watch_s: float | None = None,
) -> tuple[Result, AmpdiffError | None]:
    """The report, and the first problem in it."""
    links = project.links(meter)
    if load_ohms is not None and len(links) > 1:
        names = ", ".join(link.name for link in links)
        raise InputError("A resistor checks one meter.", hint=f"Name the one that it is on: {names}.")
    if watch_s is not None and not 1 <= watch_s <= LONGEST_WATCH_S:
        raise InputError(f"A meter is watched for 1 s to {LONGEST_WATCH_S:g} s.", hint="Try --for 10s.")
    start_recorders(links)
    with ThreadPoolExecutor(len(links)) as pool:
        checkups = list(pool.map(lambda link: _check(link, load_ohms, watch_s), links))
    problems = [checkup.problem for checkup in checkups if checkup.problem]
    return _report(checkups), next(iter(problems), None)


def _report(checkups: list[Checkup]) -> Result:
    failing = [checkup.name for checkup in checkups if checkup.problem]
    lines = [
        f"{', '.join(failing)} need{'s' * (len(failing) == 1)} attention." if failing else "No problem found."
    ]
    rows = []
    for checkup in checkups:
        problem = checkup.problem
        lines += [
            f"{checkup.name}: {'PROBLEM' if problem else 'ok'}",
            *(f"  {line}" for line in checkup.lines),
        ]
        lines += [f"  {problem.message}", f"  To mend it: {problem.hint}"] if problem else []
        detail = problem and {"code": problem.code, "message": problem.message, "hint": problem.hint}
        figures = dict.fromkeys(("rate_hz", "refresh_hz", "coverage", "noise_a", "noise_w")) | checkup.figures
        rows.append({"name": checkup.name, "problem": detail, **figures})
    warnings = [f"{checkup.name}: {warning}" for checkup in checkups for warning in checkup.warnings]
    return Result("\n".join(lines), {"meters": rows}, warnings)


def _check(link: MeterLink, load_ohms: float | None, watch_s: float | None) -> Checkup:
    checkup = Checkup(link.name)
    try:
        trace, elapsed_s = _watch(link, watch_s)
        checkup.warnings = _advice(link, trace)
        _describe(checkup, link, trace, elapsed_s)
        if load_ohms is not None:
            checkup.lines.append(check_load(link.name, trace, load_ohms, link.meter.settings.voltage_v))
        _require_coverage(trace, checkup.figures["coverage"])
    except AmpdiffError as error:
        checkup.problem = error
    return checkup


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


def _describe(checkup: Checkup, link: MeterLink, trace: Trace, elapsed_s: float) -> None:
    info, stats, unit = trace.info, trace.stats(trace.quantity), UNITS[trace.quantity]
    # A stream that runs slow covers less time than has passed.
    watched_s = max(trace.duration_s, elapsed_s - _LAG_S)
    rate_hz, coverage = stats.samples / watched_s, min(stats.covered_s / watched_s, 1.0)
    is_polled = link.meter.driver.poll_interval_s is not None
    rate = format_si(rate_hz, "S/s", digits=2) if rate_hz >= 1 else f"{rate_hz:.2g} S/s"
    line = f"{labelled(info.model, info)}: {rate} over {format_duration(watched_s)}."
    refresh_hz: float | None = rate_hz
    if is_polled or rate_hz < _STREAM_HZ:
        refresh_hz, sentence = _refresh(trace, rate_hz, watched_s)
        line += sentence
    recent = trace.window(trace.end_s - _NOISE_SAMPLES / rate_hz) if stats.samples > _NOISE_SAMPLES else trace
    noise = _noise(recent, repeats=refresh_hz != rate_hz)
    step = info.resolution_a if unit == "A" else info.resolution_w
    checkup.lines += [
        line,
        f"{output_notice(link.name, trace.output)}Mean {format_si(stats.mean, unit, digits=3)}, "
        f"noise {format_si(noise, unit, digits=2) if noise else 'not seen'}"
        + (f", resolution {format_si(step, unit, digits=2)}." if step else "."),
    ]
    checkup.figures = {"rate_hz": rate_hz, "refresh_hz": refresh_hz, "coverage": coverage}
    checkup.figures[f"noise_{unit.lower()}"] = noise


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


def _refresh(trace: Trace, rate_hz: float, watched_s: float) -> tuple[float | None, str]:
    """A meter that is asked faster than it measures repeats itself, which only its values show."""
    table = np.nan_to_num([_samples(trace, quantity) for quantity in trace.info.quantities])
    is_new = (np.diff(table) != 0).any(axis=0)
    if (changes := int(is_new.sum())) < 2:
        return None, " Its value hardly changed, so its refresh rate is unknown: try a load that varies."
    if is_new.mean() >= 0.8:
        return rate_hz, " Each reading is new."
    return changes / watched_s, f" Its value changes only about every {watched_s / changes:.2g} s."


def _noise(trace: Trace, *, repeats: bool) -> float | None:
    """The standard deviation of one sample, from neighbours' differences, less the load's own steps."""
    steps = np.abs(np.diff(_samples(trace, trace.quantity)))
    steps = steps[steps > 0] if repeats else steps[np.isfinite(steps)]
    if len(steps) < 3 or not steps.any():
        return None
    steps = steps[steps <= 8 * np.median(steps[steps > 0])]
    return float(np.sqrt(np.mean(np.square(steps, dtype=np.float64)) / 2))


def _advice(link: MeterLink, trace: Trace) -> list[str]:
    info, settings = trace.info, link.meter.settings
    advice = list(info.warnings)
    if trace.output and settings.max_voltage_v is None:
        advice.append("nothing may switch it on until max_voltage_v is set.")
    elif trace.output == "off":
        advice.append(f"`ampdiff supply {link.name} --on` powers the target.")
    if not trace.stats("power_w"):
        advice.append("it measures no voltage, so power and energy need voltage_v.")
    if info.mains or (info.resolution_a or 0) >= _SLEEP_CURRENT_A:
        advice.append("it is too coarse to judge a sleep current of microamps.")
    if settings.log_port:
        lines = [marker.label for marker in link.view().markers() if marker.kind == "log"]
        if not lines:
            advice.append(f"the firmware has printed nothing on {settings.log_port} so far.")
        elif lines[-1].startswith("(no firmware log"):
            advice.append(lines[-1][1:-1])
    return advice
