"""Fills in an `Analysis` from what is known about one or more rails."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from ampdiff.analysis.activity import Activity
from ampdiff.analysis.explanation import Episode, Explanation
from ampdiff.analysis.plausibility import spoils_figures
from ampdiff.analysis.sections import LineState, Window, by_label
from ampdiff.answers.analysis import (
    ActivityRow,
    Analysis,
    Breakdown,
    DigitalRow,
    EpisodeRow,
    FindingRow,
    MarkerRow,
    RailRow,
    Spread,
    StartupRow,
)
from ampdiff.answers.base import ABSENT, Absent, if_in
from ampdiff.core.meter import CHARGE_UNITS, UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note, verbatim
from ampdiff.core.rails import rail_shares
from ampdiff.core.units import iso_time
from ampdiff.findings.caveats import labels_of, output_notices
from ampdiff.findings.evidence import Evidence, known_figure

#: A coverage below this is worth saying.
FULL_COVERAGE = 0.99
#: The mean of the samples is exact, so it shows this share of itself however unsure the long-run average is.
_MEAN_PRECISION = 0.005
#: With fewer, rounding again to a percentage may not give what a plot shows.
_SHARE_DECIMALS = 6
_TIME_DECIMALS = 3


def _iso_time(unix_s: float | None) -> str | None:
    return None if unix_s is None else iso_time(unix_s)


def as_analysis(evidence: Evidence, title: Note, caveats: Sequence[Note]) -> Analysis:
    """Give the analysis of a live window. For a session, the caller adds its id and state."""
    analysis = _with_figures(evidence, title, caveats)
    spoiled = [name for name, found in evidence.explanations.items() if spoils_figures(found)]
    blank = {name: _blank_rail(analysis.rails[name]) for name in spoiled}
    analysis = replace(analysis, rails=analysis.rails | blank)
    return _without_figures(analysis) if evidence.top.keys() & blank else analysis


def _blank_rail(rail: RailRow) -> RailRow:
    return replace(
        rail,
        current_a=None,
        power_w=None,
        sleep_current_a=None,
        share=None,
        draw=Amount(None, rail.draw.unit),
    )


def _without_figures(analysis: Analysis) -> Analysis:
    return replace(
        analysis,
        charge_c=None,
        energy_j=None,
        current_a=None,
        power_w=None,
        sleep_current_a=None,
        sleep_power_w=ABSENT,
        episodes=(),
        activities=(),
        startup=ABSENT,
        digest=ABSENT,
        markers=ABSENT,
        digital=ABSENT,
        mean=Amount(None, analysis.mean.unit),
        breakdown=None,
        is_spoiled=True,
    )


def _with_figures(evidence: Evidence, title: Note, caveats: Sequence[Note]) -> Analysis:
    total = evidence.total
    unit = UNITS[evidence.quantity]
    first_name, first = next(iter(evidence.top.items()))
    long_run = Amount(total.mean.value if total and total.has_long_run else None, unit)
    floor = _floor_level(total)
    current = _spread(evidence, "current_a")
    return Analysis(
        session=None,
        state="recording",
        started_at=_iso_time(evidence.unix_s(first_name, first.start_s)),
        samples=sum(trace.stats(trace.quantity).samples for trace in evidence.traces.values()),
        duration_s=max(trace.duration_s for trace in evidence.top.values()),
        coverage=min(trace.coverage for trace in evidence.traces.values()),
        charge_c=evidence.integral("current_a") if current else None,
        energy_j=evidence.integral("power_w"),
        current_a=current,
        voltage_v=_spread(evidence, "voltage_v"),
        power_w=_spread(evidence, "power_w"),
        long_run_current_a=if_in("A", long_run),
        long_run_power_w=if_in("W", long_run),
        sleep_current_a=floor if unit == "A" else None,
        sleep_power_w=floor if unit == "W" and floor is not None else ABSENT,
        episodes=tuple(_episode(episode, evidence, total) for episode in total.episodes) if total else (),
        activities=_activities(total, evidence) if total else (),
        startup=_startup(total),
        rails=_rails(evidence),
        digest=_digest(evidence) or ABSENT,
        markers=tuple(_marker(label, windows) for label, windows in by_label(evidence.sections).items())
        or ABSENT,
        digital=tuple(_digital(state, unit) for state in evidence.states) or ABSENT,
        pending=evidence.pending or ABSENT,
        title=title,
        top_rails=tuple(evidence.top),
        empty_rails=tuple(name for name, trace in evidence.top.items() if not trace.coverage),
        mean=_mean(evidence),
        breakdown=_breakdown(total) if total and not total.flat and total.sample_s else None,
        notices=_notices(evidence),
        caveats=(*caveats, *_caveats(evidence)),
        labels=labels_of(evidence.top.values()),
    )


def _spread(evidence: Evidence, quantity: Quantity) -> Spread | None:
    first, *others = evidence.top.values()
    if others:
        # Rails are not sampled in step, so of their sum only the mean is known.
        mean = evidence.mean(quantity)
        return None if mean is None else Spread(mean=mean, std=None, min=None, max=None, p50=None, p99=None)
    stats = first.stats(quantity)
    if math.isnan(stats.mean):
        return None
    return Spread(
        mean=stats.mean,
        std=stats.std,
        min=stats.min,
        max=stats.max,
        p50=stats.percentile(50),
        p99=stats.percentile(99),
    )


def _mean(evidence: Evidence) -> Amount:
    mean = evidence.mean(evidence.quantity)
    noise = None
    if evidence.total and mean is not None:
        noise = min(evidence.total.mean.error, abs(mean) * _MEAN_PRECISION)
    return Amount(mean, UNITS[evidence.quantity], noise)


def _floor_level(found: Explanation | None) -> float | None:
    return found.sleep.value if found and found.sleep else None


def _episode(episode: Episode, evidence: Evidence, total: Explanation) -> EpisodeRow:
    quantity = evidence.quantity
    charge = episode.charge
    level = episode.mean
    floor = episode.floor
    if len(evidence.top) > 1:
        # One rail's episodes, with the figures of all.
        windows = [
            trace.window(episode.start_s, episode.end_s).stats(quantity) for trace in evidence.top.values()
        ]
        charge = sum(stats.integral for stats in windows)
        level = sum(stats.mean for stats in windows)
        floor = total.rest.value if episode.role == "routine" else None
    if len(total.episodes) == 1:
        floor = _floor_level(total)
    by_current = quantity == "current_a"
    cost = Amount(known_figure(charge), CHARGE_UNITS[quantity])
    mean = Amount(known_figure(level), UNITS[quantity])
    whole = evidence.integral(quantity)
    return EpisodeRow(
        start_s=episode.start_s,
        end_s=episode.end_s,
        kind=f"E{episode.kind}",
        role=episode.role,
        may_be_sleep=(episode.role == "off" and total.off_may_be_sleep) or ABSENT,
        charge_c=cost.value if by_current else None,
        mean_current_a=mean.value if by_current else None,
        sleep_current_a=floor if by_current else None,
        energy_j=if_in("J", cost),
        mean_power_w=if_in("W", mean),
        sleep_power_w=ABSENT if by_current else floor,
        cost=cost,
        mean=mean,
        floor=Amount(floor, mean.unit),
        share=(cost.value or 0.0) / whole if whole else 0.0,
    )


def _activities(total: Explanation, evidence: Evidence) -> tuple[ActivityRow, ...]:
    return tuple(
        _activity(f"A{number}", f"E{kind}", _rail_of(activity, evidence), activity, total.quantity)
        for number, (kind, activity) in enumerate(total.every_activity, 1)
    )


def _rail_of(activity: Activity, evidence: Evidence) -> str | Absent:
    rails = evidence.explanations.items() if len(evidence.top) > 1 else ()
    owners = (name for name, rail in rails for _, own in rail.every_activity if own.wakes is activity.wakes)
    return next(owners, ABSENT)


def _activity(
    name: str, episode: str, meter: str | Absent, activity: Activity, quantity: Quantity
) -> ActivityRow:
    level = Amount(activity.level, UNITS[quantity])
    cost = Amount(activity.charge, CHARGE_UNITS[quantity])
    peak = Amount(activity.peak, UNITS[quantity])
    by_current = quantity == "current_a"
    return ActivityRow(
        id=name,
        episode=episode,
        meter=meter,
        count=activity.count,
        first_s=activity.first_s,
        mean_a=activity.level if by_current else None,
        mean_w=if_in("W", level),
        level=level,
        period_s=activity.period_s,
        duration_s=activity.duration_s,
        charge_c=activity.charge if by_current else None,
        peak_a=activity.peak if by_current else None,
        energy_j=if_in("J", cost),
        peak_w=if_in("W", peak),
        share=round(activity.share, _SHARE_DECIMALS),
        regular=activity.regular,
        duty=activity.duty,
        cost=cost,
        peak=peak,
    )


def _startup(total: Explanation | None) -> StartupRow | Absent:
    if total is None or total.startup is None:
        return ABSENT
    cost = Amount(total.startup.charge, CHARGE_UNITS[total.quantity])
    return StartupRow(
        end_s=total.startup.end_s,
        charge_c=if_in("C", cost),
        energy_j=if_in("J", cost),
        cost=cost,
        share=total.startup.share,
    )


def _breakdown(total: Explanation) -> Breakdown:
    unit = UNITS[total.quantity]
    differs_from_mean = bool(total.activities) or len(total.episodes) > 1
    return Breakdown(
        mains=total.info.mains,
        floor=Amount(total.sleep.value, unit, total.sleep.error) if total.sleep else None,
        floor_margin=total.rest.margin(),
        floor_share=total.floor_share,
        floor_steps=total.has_several_floors,
        long_run=Amount(total.mean.value, unit, total.mean.error)
        if differs_from_mean and total.has_long_run
        else None,
        long_run_margin_share=total.mean.margin() / abs(total.mean.value or 1.0),
    )


def _rails(evidence: Evidence) -> dict[str, RailRow]:
    traces = evidence.traces
    by: Quantity = "power_w" if all(trace.stats("power_w") for trace in traces.values()) else "current_a"
    draws = {name: trace.stats(by).mean for name, trace in traces.items() if trace.stats(by)}
    shares = rail_shares(draws, evidence.fed_by)
    rails = {}
    for name in sorted(traces, key=lambda name: -(shares.get(name) or 0)):
        trace = traces[name]
        share = shares.get(name)
        rails[name] = RailRow(
            current_a=known_figure(trace.stats("current_a").mean),
            power_w=known_figure(trace.stats("power_w").mean),
            sleep_current_a=sleep_current_a(evidence.explanations.get(name)) if len(traces) > 1 else ABSENT,
            share=None if share is None else round(share, _SHARE_DECIMALS),
            draw=Amount(known_figure(trace.stats(trace.quantity).mean), UNITS[trace.quantity]),
            feeds_others=name in evidence.fed_by.values(),
        )
    return rails


def sleep_current_a(found: Explanation | None) -> float | None:
    return _floor_level(found) if found and found.quantity == "current_a" else None


def _digest(evidence: Evidence) -> tuple[FindingRow, ...]:
    findings = [(name, finding) for name, each in evidence.explanations.items() for finding in each.digest]
    findings.sort(key=lambda pair: -pair[1].weight)
    rows = []
    for name, finding in findings:
        unix_s = evidence.unix_s(name, finding.time_s)
        row = FindingRow(
            kind=finding.kind,
            time_s=round(finding.time_s, _TIME_DECIMALS),
            time=_iso_time(unix_s),
            meter=name if len(evidence.traces) > 1 else ABSENT,
            notes=finding.notes,
            unix_s=unix_s,
        )
        rows.append(row)
    return tuple(rows)


def _average(figures: Sequence[float | None]) -> float | Absent:
    known = [figure for figure in figures if figure is not None]
    return fmean(known) if len(known) == len(figures) else ABSENT


def _ratio(amount: float | Absent, per: float | Absent) -> float | Absent:
    return ABSENT if amount is ABSENT or per is ABSENT else amount / per


def _marker(label: str, windows: Sequence[Window]) -> MarkerRow:
    duration_s = fmean(window.duration_s for window in windows)
    coverage = fmean(window.coverage for window in windows)
    charge_c = _average([window.charge_c for window in windows])
    energy_j = _average([window.energy_j for window in windows])
    operations = _average([window.operations for window in windows])
    return MarkerRow(
        label=label,
        count=len(windows),
        start_s=round(windows[0].start_s, _TIME_DECIMALS),
        duration_s=duration_s,
        charge_c=charge_c,
        energy_j=energy_j,
        operations=operations,
        current_a=_ratio(charge_c, duration_s),
        power_w=_ratio(energy_j, duration_s) if charge_c is ABSENT else ABSENT,
        coverage=coverage if coverage < FULL_COVERAGE else ABSENT,
        energy_per_operation_j=_ratio(energy_j, operations),
    )


def _digital(state: LineState, unit: str) -> DigitalRow:
    draw = Amount(state.mean, unit)
    return DigitalRow(
        bits=state.bits,
        duration_s=state.duration_s,
        current_a=if_in("A", draw),
        power_w=if_in("W", draw),
        draw=draw,
    )


def _notices(evidence: Evidence) -> tuple[Note, ...]:
    notices = output_notices({name: trace.output for name, trace in evidence.traces.items()})
    total = evidence.total
    if total and total.flat and total.unfit and not notices:
        return (total.unfit,)
    return notices


def _caveats(evidence: Evidence) -> Iterator[Note]:
    for name, trace in evidence.traces.items():
        found = evidence.explanations.get(name)
        own = found.caveats if found else []
        # An output that is off has its notice already.
        if found and found.unfit and trace.output not in ("off", "unknown"):
            own.insert(0, found.unfit)
        elif trace.coverage < FULL_COVERAGE:
            own.insert(0, note("has_gaps", coverage=trace.coverage))
        yield from (caveat.about(name if len(evidence.traces) > 1 else "") for caveat in own)
    for trace in evidence.traces.values():
        yield from verbatim(trace.info.warnings)
