"""What the meters show now, and what they showed over the last minutes."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from ampdiff.core.errors import AmpdiffError
from ampdiff.core.meter import UNITS, MeterInfo
from ampdiff.core.rails import rail_shares, share_voltage, top_rails
from ampdiff.core.result import Result
from ampdiff.core.units import format_duration, format_si, iso_time
from ampdiff.findings.analyzing import describe
from ampdiff.findings.explanations import deadline_for
from ampdiff.project.caveats import labelled, output_notice
from ampdiff.project.project import Project
from ampdiff.recorder.client import PATIENCE_S, MeterLink, start_recorders
from ampdiff.recorder.control import Status
from ampdiff.recorder.live import SMOOTHED_TICKS

_WARM_S = 1.3
_DESCRIBED_RAILS = 8
_STUCK_S = 10


def has_reading(status: Status, at: float | None = None) -> bool:
    """Whether it has one that is current now, or was still so `at` a time on the monotonic clock."""
    return status.reading is not None and (time.monotonic() if at is None else at) < status.fresh_until


def _smoothed(links: list[MeterLink], patience_s: float) -> tuple[dict[str, Status], dict[str, AmpdiffError]]:
    """A reading counts if it was current when asked for, however late a busy computer passes it on."""
    now = time.monotonic()
    return reach(links, partial(_is_smoothed, at=now), partial(has_reading, at=now), patience_s)


def _is_smoothed(status: Status, at: float) -> bool:
    if status.reading is None or not has_reading(status, at):
        return False
    rate_hz = status.info["rate_hz"] or 0
    # A new recorder watches a stream for a second, so that it can tell whether the load is bursty.
    watched = rate_hz < 20 or time.monotonic() - status.started > _WARM_S
    unsmoothable = status.reading["stale"] or status.reading.get("missing")
    return bool(unsmoothable) or rate_hz < 3 or (watched and status.reading["ticks"] >= SMOOTHED_TICKS)


def reach(
    links: list[MeterLink],
    ready: Callable[[Status], bool],
    enough: Callable[[Status], bool],
    patience_s: float,
) -> tuple[dict[str, Status], dict[str, AmpdiffError]]:
    """Wait for all meters at once. Raises only if none of them answers."""
    deadline = time.monotonic() + patience_s
    start_recorders(links)
    statuses, errors = {}, {}
    with ThreadPoolExecutor(len(links)) as pool:
        waits = {
            link.name: pool.submit(link.wait, deadline, ready, enough=enough, among=len(links))
            for link in links
        }
    for name, wait in waits.items():
        try:
            statuses[name] = wait.result()
        except AmpdiffError as error:
            errors[name] = error
    if not statuses:
        first, *others = errors.values()
        message = " ".join(error.message for error in [first, *others[:3]])
        raise type(first)(message, hint=first.hint, code=first.code)
    return statuses, errors


def read_now(project: Project, meter: str | None = None) -> Result:
    links = project.links(meter)
    statuses, errors = _smoothed(links, PATIENCE_S)
    readings = [_reading_data(name, status) for name, status in statuses.items()]
    sentences = [_sentence(name, status) for name, status in statuses.items()][:_DESCRIBED_RAILS]
    warnings = [
        text for link in links if link.name in statuses for text in _warnings(link, statuses[link.name])
    ]
    if (unsaid := len(statuses) - len(sentences)) > 0:
        sentences.append(f"{unsaid} more answered.")
    data: dict[str, Any] = {"readings": readings}
    if len(links) > 1:
        data["total"], total = _total(readings, project.config.fed_by, incomplete=bool(errors))
        sentences.append(total)
    if errors:
        data["unavailable"] = list(errors)
        sentences.insert(0, f"No reading from {', '.join(errors)}.")
    notices = "".join(output_notice(name, status.output) for name, status in statuses.items())
    return Result(
        notices + " ".join(filter(None, sentences)), data, [*map(str, errors.values()), *warnings][:10]
    )


def _reading_data(name: str, status: Status) -> dict[str, Any]:
    reading = status.reading or {}
    return {
        "meter": name,
        "time": iso_time(reading["time"]),
        **{key: reading[key] for key in ("voltage_v", "current_a", "power_w", "energy_j")},
        "energy_since": reading["energy_since"] and iso_time(reading["energy_since"]),
        "noise_a": reading["noise_a"],
    }


def _sentence(name: str, status: Status) -> str:
    reading, info = status.reading or {}, MeterInfo._from_json(status.info)
    if reading.get("missing"):
        return f"{labelled(name, info)}: no value ({reading['missing']})."
    unit = UNITS[reading["quantity"]]
    resolution = info.resolution_a if unit == "A" else info.resolution_w
    # Five ticks are averaged, so a reading's last useful digit is a little finer than one tick's noise.
    relative = (reading["noise"] or 0) / abs(reading[reading["quantity"]] or 1) / SMOOTHED_TICKS**0.5
    relative = min(relative, 0.005) if reading["bursty"] else relative
    figures = []
    if (current_a := reading["current_a"]) is not None:
        figures.append(format_si(current_a, "A", noise=relative * abs(current_a)))
    if reading["voltage_v"] is not None:
        assumed = "" if "voltage_v" in info.quantities else " (assumed)"
        figures[:1] = [" at ".join([*figures, format_si(reading["voltage_v"], "V", digits=3) + assumed])]
    if (power_w := reading["power_w"]) is not None:
        figures.append(format_si(power_w, "W", noise=relative * abs(power_w)))
    sentence = f"{labelled(name, info)}: {'stale value, ' * bool(reading['stale'])}{', '.join(figures) or 'no value'}."
    if reading["bursty"]:
        return f"{sentence} The load is bursty, so this is neither its average nor its sleep current."
    if step := reading["step"]:
        earlier = format_si(step["from"], unit, digits=3)
        sentence += f" It stepped from {earlier} about {format_duration(round(step['age_s'], 1))} ago."
    return f"{sentence} {_noise_sentence(reading, resolution, unit)}"


def _noise_sentence(reading: dict[str, Any], resolution: float | None, unit: str) -> str:
    if reading["noise"] is None and not (reading["repeated"] and reading["noise_ticks"] <= 1):
        return "Its noise is not known yet: that takes three different replies."
    # Close to Student's t at 95%: a few readings often show far less scatter than there is.
    freedom = max(reading["noise_ticks"] - 1, 1)
    spread = (2 + 2.4 / freedom + 4.4 / freedom**2) * (reading["noise"] or 0)
    if threshold := max(spread, resolution or 0):
        return f"Changes under {format_si(threshold, unit, digits=2)} are noise."
    return f"It shows no noise over the last {format_duration(reading['recent_s'])}."


def _warnings(link: MeterLink, status: Status) -> list[str]:
    reading, info = status.reading or {}, MeterInfo._from_json(status.info)
    unit, seen = UNITS[reading["quantity"]], format_duration(reading["recent_s"])
    warnings = list(info.warnings)
    if reading["stale"]:
        warnings.append(f"the value is stale, of unknown age ({reading['stale']}).")
    elif (age_s := time.time() - reading["time"]) > 5:
        warnings.append(f"it last reported {format_duration(age_s)} ago.")
    elif reading["stamp_stuck_s"] > _STUCK_S:
        stuck = format_duration(reading["stamp_stuck_s"])
        warnings.append(
            f"its reply, timestamp included, has not changed for {stuck}: the value may be stale."
        )
    elif reading["repeated"]:
        warnings.append("its last replies were identical, so it may refresh more slowly than it is asked.")
    if reading["bursty"]:
        mean, peak = (format_si(reading[key], unit, digits=3) for key in ("recent_mean", "recent_peak"))
        warnings.append(
            f"bursty load: mean {mean} and peak {peak} over the last {seen}. Use read_power_stats."
        )
    elif (info.rate_hz or 0) >= 20 and reading["recent_s"] < 5:
        warnings.append(f"watched for only {seen}, so a rarer wake may not have shown yet.")
    return [f"{link.name}: {warning}" for warning in warnings] + outdated([link], {link.name: status})


def outdated(links: list[MeterLink], statuses: dict[str, Status]) -> list[str]:
    """A warning for each meter whose figures do not follow the configuration as it is now."""
    return [
        f"{link.name}: it is busy, so it keeps its earlier settings until `ampdiff release`."
        for link in links
        if link.name in statuses and link.is_outdated(statuses[link.name])
    ]


def _total(
    readings: list[dict[str, Any]], fed_by: dict[str, str | None], *, incomplete: bool
) -> tuple[dict[str, float | None], str]:
    """Also gives each reading its share."""
    by_name = {reading["meter"]: reading for reading in readings}
    tops = [by_name[name] for name in top_rails(by_name, fed_by)]

    def add(key: str, rails: list[dict[str, Any]]) -> float | None:
        return None if any(rail[key] is None for rail in rails) else sum(rail[key] for rail in rails)

    one_voltage = share_voltage([rail["voltage_v"] for rail in tops])
    total = {"power_w": add("power_w", tops), "current_a": add("current_a", tops) if one_voltage else None}
    if add("power_w", readings) is None:
        for reading in readings:
            reading["share"] = None
        return total, "Shares need each meter's power: set voltage_v where a meter measures none."
    shares = rail_shares({name: reading["power_w"] for name, reading in by_name.items()}, fed_by)
    for name, reading in by_name.items():
        reading["share"] = shares[name]
    largest = sorted(
        filter(lambda name: shares[name] is not None, shares), key=lambda name: -(shares[name] or 0)
    )
    feeders = set(fed_by.values())
    parts = [
        f"{name}{' itself' * (name in feeders)} {shares[name]:.0%}" for name in largest[:_DESCRIBED_RAILS]
    ]
    heading = "Total of those that answered" if incomplete else "Total"
    sentence = f"{heading} {format_si(total['power_w'], 'W', digits=3)}" + (
        f": {', '.join(parts)}." if parts else "."
    )
    if any((share or 0) < -0.05 for share in shares.values()):
        sentence += " A rail reads more than the one that feeds it: check fed_by, or use read_power_stats."
    return total, sentence


def read_window(project: Project, meter: str | None, window_s: float) -> Result:
    """Statistics of the time just past, or of as much of it as has been seen."""
    deadline = deadline_for(project)
    links = project.links(meter)
    statuses, errors = _smoothed(links, PATIENCE_S - 0.4)
    links = [link for link in links if link.name in statuses]
    for flushed in [link.send("flush") for link in links]:
        flushed()
    views = {link.name: link.view() for link in links}
    seen_s = min(window_s, *(view.end_s - view.first_sample_s() for view in views.values()))
    traces = {name: view.window(view.end_s - seen_s) for name, view in views.items()}
    warnings = [*map(str, errors.values()), *outdated(links, statuses)]
    title = f"Last {format_duration(seen_s)}"
    if seen_s < window_s:
        title = f"Only {format_duration(seen_s)} of the {format_duration(window_s)} asked for has been seen"
        warnings.append(f"Ask again in {format_duration(window_s - seen_s)} for the whole window.")
    changes = [marker for marker in traces[links[0].name].markers() if marker.kind in ("flash", "mode")]
    changes += [marker for trace in traces.values() for marker in trace.markers() if marker.kind == "supply"]
    warnings += [
        f"A {change.kind} change ({change.label}) lies inside this window, so the figures mix before and after."
        for change in changes[-3:]
    ]
    return describe(
        traces,
        project.config.fed_by,
        title=title,
        time_zero={name: status.epoch for name, status in statuses.items()},
        data={"session": None, "state": "recording", "window_s": window_s},
        warnings=warnings,
        deadline=deadline,
    )


def last_hour(project: Project, meter: str, points: int = 60) -> Result:
    """As much of the last hour as the meter's recorder has seen, in bins."""
    (link,) = project.links(meter)
    status = reach([link], has_reading, has_reading, PATIENCE_S - 0.4)[0][meter]
    link.send("flush")()
    view = link.view()
    view = view.window(view.first_sample_s())
    bins = [
        {
            "time": iso_time(status.epoch + start_s),
            "covered_s": covered_s,
            "mean": mean,
            "min": low,
            "max": high,
        }
        for start_s, covered_s, mean, low, high in view.envelope(view.quantity, points).tolist()
    ]
    seen = format_duration(view.duration_s)
    summary = f"{labelled(meter, view.info)} over the last {seen}, in {UNITS[view.quantity]}."
    data = {"meter": meter, "quantity": view.quantity, "coverage": view.coverage, "bins": bins}
    return Result(output_notice(meter, view.output) + summary, data)
