"""Puts the explanation of one or more rails into words and figures."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ampdiff.analysis.activity import Activity
from ampdiff.analysis.digest import Finding
from ampdiff.analysis.explain import Explanation
from ampdiff.analysis.rails import combined
from ampdiff.analysis.sections import LineState, Window, by_label
from ampdiff.analysis.wording import CHARGE_UNITS, percent
from ampdiff.core.meter import QUANTITIES, UNITS, Quantity
from ampdiff.core.rails import rail_shares, share_voltage, top_rails
from ampdiff.core.result import Result
from ampdiff.core.stats import Stats
from ampdiff.core.trace import Trace
from ampdiff.core.units import counted, format_duration, format_si, iso_time
from ampdiff.project.caveats import labelled, output_notice
from ampdiff.project.replies import first_of

#: What earns a place in a short reply, the most deserving first.
WISHES = (
    *("activities", "warnings", "findings", "told", "rails", "rails", "activities", "activities", "sections"),
    *("warnings", "findings", "rails", "states", "states", "told", "source", "sections", "activities"),
    *("findings", "sections", "warnings", "told", "rails", "findings", "digest", "digest", "digest"),
    *6 * ("activities", "warnings", "rails", "sections", "states", "told", "findings", "digest"),
)


@dataclass(frozen=True)
class Account:
    """All that is known about some rails over one window. A rail still being worked on has no explanation."""

    title: str
    traces: Mapping[str, Trace]
    fed_by: Mapping[str, str | None]
    #: Unix time at which each trace's clock reads 0.
    time_zeros: Mapping[str, float | None]
    #: What the rails at the top are added up in.
    quantity: Quantity
    explanations: Mapping[str, Explanation]
    sections: Sequence[Window]
    states: Sequence[LineState]
    pending: bool
    notes: Sequence[str]
    warnings: Sequence[str]
    data: Mapping[str, Any]

    @property
    def top(self) -> list[str]:
        return top_rails(self.traces, self.fed_by)

    @property
    def whole(self) -> Explanation | None:
        found = [self.explanations[name] for name in self.top if name in self.explanations]
        summable = len(found) == len(self.top) and all(each.quantity == self.quantity for each in found)
        return combined(found) if summable else None

    def mean(self, quantity: Quantity) -> float:
        """Of the total. NaN where a rail lacks the quantity, or currents at different voltages would be added."""
        if quantity != "power_w" and not adds_currents([self.traces[name] for name in self.top]):
            return math.nan
        means = [self.traces[name].stats(quantity).mean for name in self.top]
        return fmean(means) if quantity == "voltage_v" else sum(means)


def adds_currents(traces: Sequence[Trace]) -> bool:
    volts = [trace.stats("voltage_v") for trace in traces]
    return share_voltage([each.mean if each else None for each in volts])


def render(account: Account, counts: Mapping[str, int]) -> Result:
    """`counts` says how many items of each list to give."""
    whole = account.whole
    findings = sorted(
        ((name, finding) for name, each in account.explanations.items() for finding in each.digest),
        key=lambda found: -found[1].weight,
    )
    rails, groups = _rails(account), _grouped(account.sections)
    lines = [_opening(account, whole)]
    if whole and not whole.flat and whole.sample_s:
        lines += _breakdown(whole, counts["told"])
    if len(rails) > 1 and counts["rails"]:
        lines.append(_rails_line(account, rails, counts["rails"]))
    lines += [_finding_line(account, *found) for found in findings[: counts["findings"]]]
    lines += _left_out(findings, counts["findings"], "finding")
    lines += [_section_line(group) for group in groups[: counts["sections"]]]
    lines += _left_out(groups, counts["sections"], "marked stretch")
    if states := account.states[: counts["states"]]:
        lines.append(_states_line(states, UNITS[account.quantity]))
    if account.pending:
        lines.append("More is coming: the analysis is still running. Ask again in a few seconds.")
    lists = {
        "digest": [_finding_data(account, *found) for found in findings[: counts["digest"]]],
        "markers": groups[: counts["sections"]],
        "digital": [
            {"bits": state.bits, "duration_s": state.duration_s, account.quantity: state.mean}
            for state in states
        ],
    }
    data = _figures(account, whole, counts) | {"rails": dict([*rails.items()][: counts["rails"]])}
    data |= {key: rows for key, rows in lists.items() if rows} | (
        {"pending": True} if account.pending else {}
    )
    return Result(
        "\n".join([*lines, *account.notes]), data, first_of(list(_warnings(account)), counts["warnings"])
    )


def _left_out(items: Sequence[object], shown: int, noun: str) -> list[str]:
    rest = len(items) - shown
    return (
        [f"({rest} more {noun}{'' if rest == 1 else 'es' if noun.endswith('h') else 's'})"]
        if rest > 0
        else []
    )


def _spread(stats: Stats) -> dict[str, float]:
    percentiles = {"p50": stats.percentile(50), "p99": stats.percentile(99)}
    return {"mean": stats.mean, "std": stats.std, "min": stats.min, "max": stats.max} | percentiles


def _figures(account: Account, whole: Explanation | None, counts: Mapping[str, int]) -> dict[str, Any]:
    top = [account.traces[name] for name in account.top]
    spreads: dict[str, dict[str, float] | None] = {}
    for quantity in QUANTITIES:
        # Rails are not sampled in step, so of their sum only the mean is known.
        own = _spread(top[0].stats(quantity) if len(top) == 1 else Stats(mean=account.mean(quantity)))
        spreads[quantity] = None if math.isnan(own["mean"]) else own
    by_current = account.quantity == "current_a"
    floor = whole.floor.value if whole and whole.floor else None
    known = whole is not None and not whole.too_short and not whole.unfit
    data = {
        **{key: value for key, value in account.data.items() if key != "source" or counts["source"]},
        "started_at": _iso_time_of(account, account.top[0], top[0].start_s),
        "samples": sum(trace.stats(trace.quantity).samples for trace in account.traces.values()),
        "duration_s": max(trace.duration_s for trace in top),
        "coverage": min(trace.coverage for trace in account.traces.values()),
        "charge_c": sum(trace.stats("current_a").integral for trace in top) if spreads["current_a"] else None,
        "energy_j": sum(trace.stats("power_w").integral for trace in top),
        **spreads,
        f"long_run_{account.quantity}": whole.mean.value if whole and known else None,
        "sleep_current_a": floor if by_current else None,
        "activities": [
            _activity_data(each, by_current)
            for each in (whole.activities if whole else ())[: counts["activities"]]
        ],
    }
    if floor is not None and not by_current:
        data["sleep_power_w"] = floor
    if whole and whole.startup:
        data["startup"] = {
            "end_s": whole.startup.end_s,
            "charge_c" if by_current else "energy_j": whole.startup.charge,
        }
    return data


def _activity_data(activity: Activity, by_current: bool) -> dict[str, Any]:
    timing = {"count": activity.count, "period_s": activity.period_s, "duration_s": activity.duration_s}
    size: dict[str, float | None] = {"charge_c": activity.charge, "peak_a": activity.peak}
    if not by_current:
        size = dict.fromkeys(size) | {"energy_j": activity.charge, "peak_w": activity.peak}
    return timing | size | {"share": round(activity.share, 4)}


def _opening(account: Account, whole: Explanation | None) -> str:
    top = {name: account.traces[name] for name in account.top}
    (name, first), unit = next(iter(top.items())), UNITS[account.quantity]
    notices = [output_notice(name, trace.output) for name, trace in account.traces.items()]
    notice = "".join([*filter(None, notices)][:2])
    if whole and whole.flat and not notice:
        notice = f"{whole.unfit} "
    simulated = " (simulated)" * any(trace.info.simulated for trace in top.values())
    who = labelled(name, first.info) if len(top) == 1 else f"the {len(account.traces)} rails{simulated}"
    mean = account.mean(account.quantity)
    if math.isnan(mean):
        empty = [name for name, trace in top.items() if not trace.coverage]
        lacking = f"{', '.join(empty[:3])} has no samples" if empty else "not all have a voltage"
        problem = "has no samples" if len(top) == 1 else f"cannot be added up, since {lacking}"
        return f"{notice}{account.title}: {who} {problem}."
    noise = min(whole.mean.error, abs(mean) / 200) if whole else None
    text = f"{notice}{account.title}: {who} averaged {format_si(mean, unit, noise=noise)}"
    volts, power = account.mean("voltage_v"), account.mean("power_w")
    assumed = any(trace.voltage_assumed for trace in top.values())
    if account.quantity == "current_a" and not math.isnan(power):
        text += f" ({format_si(power, 'W', digits=3)} at {'an assumed ' * assumed}{format_si(volts, 'V', digits=3)})"
    elif assumed:
        text += " (at an assumed voltage)"
    return f"{text} over {format_duration(first.duration_s)}."


def _breakdown(whole: Explanation, told: int) -> Iterator[str]:
    unit, charge_unit = UNITS[whole.quantity], CHARGE_UNITS[whole.quantity]
    noun, floor_name = ("load", "base load") if whole.info.mains else ("wake", "sleep floor")
    if whole.floor is None:
        yield (
            "A steady load: no sleep floor and no activities."
            if not whole.digest
            else "No sleep floor or activities."
        )
    for activity in whole.activities[:told]:
        when = "once"
        if activity.period_s:
            every = "every" if activity.regular else "on average every"
            when = f"{every} {format_duration(activity.period_s)} (×{activity.count})"
        size = f"{format_si(activity.charge, charge_unit, digits=3)}, peak {format_si(activity.peak, unit, digits=2)}"
        yield f"{percent(activity.share)}: {format_duration(activity.duration_s)} {noun} {when}, {size}."
    if rest := whole.activities[told:]:
        yield f"{percent(sum(each.share for each in rest))}: {counted(len(rest), 'other kind')} of {noun}."
    if whole.floor is not None:
        level = format_si(whole.floor.value, unit, digits=3, noise=whole.floor.error)
        if whole.floor.margin() > abs(whole.floor.value) / 4:
            level += f" ±{format_si(whole.floor.margin(), unit, digits=2)}"
        # People and models ask for it by this other name.
        alias = " (the sleep current)" * (whole.quantity == "current_a")
        yield f"{percent(whole.floor_share)}: {floor_name} {level}{alias}."
    if whole.startup:
        cost = format_si(whole.startup.charge, charge_unit, digits=3)
        yield f"Start-up, until {format_duration(whole.startup.end_s)}, took {cost} and is set apart."
    if (whole.activities or whole.startup) and not whole.too_short:
        margin = percent(whole.mean.margin() / abs(whole.mean.value or 1.0))
        yield f"Long-run average {format_si(whole.mean.value, unit, noise=whole.mean.error)} ±{margin}."


def _rails(account: Account) -> dict[str, dict[str, float | None]]:
    """The largest first."""
    by: Quantity = (
        "power_w" if all(trace.stats("power_w") for trace in account.traces.values()) else "current_a"
    )
    draws = {name: trace.stats(by).mean for name, trace in account.traces.items() if trace.stats(by)}
    shares = rail_shares(draws, account.fed_by)
    rails: dict[str, dict[str, float | None]] = {}
    for name in sorted(account.traces, key=lambda name: -(shares.get(name) or 0)):
        trace, found = account.traces[name], account.explanations.get(name)
        rails[name] = {quantity: trace.stats(quantity).mean for quantity in ("current_a", "power_w")}
        if len(account.traces) > 1:
            asleep = found and found.quantity == "current_a" and found.floor
            rails[name] |= {"sleep_current_a": asleep.value if asleep else None}
        rails[name]["share"] = None if (share := shares.get(name)) is None else round(share, 4)
    return rails


def _rails_line(account: Account, rails: Mapping[str, Mapping[str, float | None]], count: int) -> str:
    parts = []
    for name, rail in list(rails.items())[:count]:
        trace = account.traces[name]
        draw = format_si(rail[trace.quantity], UNITS[trace.quantity], digits=3)
        own = " itself" * (name in account.fed_by.values())
        parts.append(
            f"{name} {draw}" + (f" ({percent(rail['share'])}{own})" if rail["share"] is not None else "")
        )
    return f"Rails: {', '.join([*parts, *_left_out(list(rails), count, 'rail')])}."


def _finding_line(account: Account, name: str, finding: Finding) -> str:
    when = f"At {format_duration(finding.time_s)}"
    if (time_zero := account.time_zeros[name]) is not None:
        duration_s = account.traces[name].end_s
        shape = (
            "%Y-%m-%d %H:%M"
            if duration_s > 30 * 86400
            else "%b %d %H:%M:%S"
            if duration_s > 86400
            else "%H:%M:%S"
        )
        clock = time.strftime(shape, time.localtime(time_zero + finding.time_s))
        when = f"At {clock} ({finding.time_s:.0f} s)"
    return f"{when}{f' on {name}' * (len(account.traces) > 1)}: {finding.text}."


def _iso_time_of(account: Account, name: str, time_s: float) -> str | None:
    time_zero = account.time_zeros[name]
    return None if time_zero is None else iso_time(time_zero + time_s)


def _finding_data(account: Account, name: str, finding: Finding) -> dict[str, Any]:
    clock = _iso_time_of(account, name, finding.time_s)
    row = {"kind": finding.kind, "time_s": round(finding.time_s, 3), "time": clock}
    return row | ({"meter": name} if len(account.traces) > 1 else {})


def _grouped(sections: Sequence[Window]) -> list[dict[str, Any]]:
    """A row for each label, with the figures of one occurrence."""
    rows = []
    for label, windows in by_label(sections).items():
        row: dict[str, Any] = {
            "label": label[:60],
            "count": len(windows),
            "start_s": round(windows[0].start_s, 3),
        }
        for key in ("duration_s", "charge_c", "energy_j", "operations"):
            if None not in (figures := [getattr(window, key) for window in windows]):
                row[key] = fmean(figures)
        for key, name in (("charge_c", "current_a"), ("energy_j", "power_w")):
            if key in row:
                row[name] = row[key] / row["duration_s"]
                break
        if (coverage := fmean(window.coverage for window in windows)) < 0.99:
            row["coverage"] = coverage
        if "operations" in row and "energy_j" in row:
            row["energy_per_operation_j"] = row["energy_j"] / row["operations"]
        rows.append(row)
    return rows


def _section_line(row: Mapping[str, Any]) -> str:
    if "current_a" not in row and "power_w" not in row:
        return f"{row['label']!r}: no samples."
    level, unit, cost, cost_unit = (
        ("current_a", "A", "charge_c", "C") if "current_a" in row else ("power_w", "W", "energy_j", "J")
    )
    times = f" ×{row['count']}" if row["count"] > 1 else ""
    text = f"{row['label']!r}{times}: {format_si(row[level], unit, digits=3)}"
    text += f" for {format_duration(row['duration_s'])}, {format_si(row[cost], cost_unit, digits=3)}"
    if each := row.get("energy_per_operation_j"):
        text += f", {format_si(each, 'J')} an operation"
    if "coverage" in row:
        text += f", estimated from the {row['coverage']:.0%} that has samples"
    return text + "."


def _states_line(states: Sequence[LineState], unit: str) -> str:
    def named(bits: int) -> str:
        return "+".join(f"D{line}" for line in range(8) if bits >> line & 1) + " high" if bits else "all low"

    parts = (
        f"{named(s.bits)} {format_si(s.mean, unit, digits=3)} for {format_duration(s.duration_s)}"
        for s in states
    )
    return f"Digital lines: {'; '.join(parts)}."


def _warnings(account: Account) -> Iterator[str]:
    yield from account.warnings
    for name, trace in account.traces.items():
        prefix = f"{name}: " * (len(account.traces) > 1)
        found = account.explanations.get(name)
        if found and found.unfit and trace.output not in ("off", "unknown"):
            yield prefix + found.unfit
        elif trace.coverage < 0.99:
            yield f"{prefix}Samples cover {percent(trace.coverage)} of the time; the gaps are left out."
        yield from (prefix + warning for warning in (found.warnings if found else ()))
    yield from (warning for trace in account.traces.values() for warning in trace.info.warnings)
