"""Lists one activity's wakes, and looks inside the typical one or a chosen one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ampdiff.analysis.activity import Activity
from ampdiff.analysis.anatomy import dissect
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.plausibility import spoils_figures
from ampdiff.analysis.profiles import Profile, usual_wakes
from ampdiff.analysis.wakes import Wakes
from ampdiff.answers.base import if_in
from ampdiff.answers.wakes import VariantRow, WakeList, WakeRow
from ampdiff.core.errors import InputError
from ampdiff.core.meter import CHARGE_UNITS, UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note, verbatim
from ampdiff.core.outline import BIN_S
from ampdiff.findings.caveats import labels_of, output_notices
from ampdiff.findings.stage_rows import stage_row
from ampdiff.findings.totals import top_traces, total_of
from ampdiff.project.names import unknown_name
from ampdiff.project.windows import moment_in
from ampdiff.store.sessions import Session
from ampdiff.text.notes import say

#: The costliest wakes are timed from their samples, until this many have been read. The rest are timed by their bins.
_MOST_SAMPLES = 5_000_000


def list_wakes(
    session: Session,
    *,
    activity: str | None,
    at: str | None,
    meter: str | None,
    limit: int,
    deadline: float | None = None,
) -> WakeList:
    traces = top_traces(session, meter)
    found = total_of(traces, deadline)
    if found.unfit and spoils_figures(found):
        raise InputError(
            f"{session.label}: {say(found.unfit)}", hint=say(note("check_the_bench")), code="unfit"
        )
    named = found.named_activities
    empty = WakeList(
        session=session.id,
        activity=None,
        count=0,
        period_s=None,
        stages=(),
        variants=(),
        wakes=(),
        other_activities=(),
        label=session.label,
        share=0.0,
        notices=output_notices({name: trace.output for name, trace in traces.items()}),
        caveats=(*filter(None, [found.unfit]), *found.warnings, *verbatim(found.info.warnings)),
        labels=labels_of(traces.values()),
    )
    if activity is not None and activity.upper() not in named:
        raise unknown_name("activity", activity, named)
    if not named:
        return empty
    at_s = None if at is None else moment_in(session, at)
    name = activity.upper() if activity else _activity_at(named, at_s)
    listed = _with_wakes(empty, named[name], found, limit)
    listed = replace(listed, activity=name, other_activities=tuple(other for other in named if other != name))
    return _with_stages(listed, named[name], found, at_s)


def _distances_s(wakes: Wakes, at_s: float) -> Wakes:
    distances_s: Wakes = np.maximum(np.maximum(wakes["start_s"] - at_s, at_s - wakes["end_s"]), 0)
    return distances_s


def _activity_at(named: Mapping[str, Activity], at_s: float | None) -> str:
    """Choose the costliest of those that come nearest to that time."""
    if at_s is None:
        return next(iter(named))
    return min(named, key=lambda name: float(_distances_s(named[name].wakes, at_s).min()))


def _with_wakes(listed: WakeList, activity: Activity, found: Explanation, limit: int) -> WakeList:
    costliest = activity.wakes[np.argsort(-activity.wakes["excess"], kind="stable")[:limit]]
    is_read = np.cumsum(costliest["end_s"] - costliest["start_s"]) <= _MOST_SAMPLES * found.sample_s
    quantity = found.quantity
    return replace(
        listed,
        count=activity.count,
        period_s=activity.period_s,
        duty=activity.duty,
        share=activity.share,
        wakes=tuple(
            _wake_row(wake, activity, quantity, is_read[at] or not at) for at, wake in enumerate(costliest)
        ),
        variants=tuple(_variants(activity, quantity)),
    )


def _wake_row(wake: Wakes, activity: Activity, quantity: Quantity, is_read: bool) -> WakeRow:
    start_s = float(wake["start_s"])
    duration_s = float(wake["end_s"]) - start_s
    if activity.reader and is_read:
        profile = activity.reader.read(wake, with_lines=False)
        start_s = profile.start_s if profile else start_s
        duration_s = profile.duration_s if profile else min(duration_s, activity.duration_s)
    cost = Amount(float(wake["excess"]) + activity.beneath, CHARGE_UNITS[quantity])
    peak = Amount(float(wake["peak"]), UNITS[quantity])
    return WakeRow(
        start_s=start_s,
        duration_s=duration_s,
        charge_c=if_in("C", cost),
        peak_a=if_in("A", peak),
        energy_j=if_in("J", cost),
        peak_w=if_in("W", peak),
        cost=cost,
        peak=peak,
    )


def _variants(activity: Activity, quantity: Quantity) -> Iterator[VariantRow]:
    usual = usual_wakes(activity.wakes)
    is_dearer = activity.wakes["excess"] > activity.wakes["excess"][usual].mean()
    for group in (activity.wakes[~usual & is_dearer], activity.wakes[~usual & ~is_dearer]):
        if len(group):
            cost = Amount(float(group["excess"].mean()) + activity.beneath, CHARGE_UNITS[quantity])
            yield VariantRow(
                count=len(group),
                first_s=float(group["start_s"][0]),
                charge_c=if_in("C", cost),
                energy_j=if_in("J", cost),
                cost=cost,
            )


def _with_stages(listed: WakeList, activity: Activity, found: Explanation, at_s: float | None) -> WakeList:
    profiles: list[Profile] = activity.profiles
    caveats: list[Note] = []
    wakes = activity.wakes
    if at_s is not None:
        wakes = wakes[[int(_distances_s(wakes, at_s).argmin())]]
        one = activity.reader.read(wakes[0]) if activity.reader and profiles else None
        profiles = [one] if one else []
        listed = replace(listed, at_s=one.start_s if one else float(wakes["start_s"][0]))
        if _distances_s(wakes, at_s)[0] > max(activity.duration_s, BIN_S):
            caveats.append(note("nearest_wake", asked_s=at_s))
    if wakes["cut"].all():
        caveats.append(note("wake_is_cut"))
    if not profiles:
        caveats.append(note("no_stages"))
    stages = dissect(profiles).stages if profiles else []
    return replace(
        listed,
        stages=tuple(stage_row(stage, found.quantity) for stage in stages),
        caveats=(*caveats, *listed.caveats),
    )
