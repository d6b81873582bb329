"""Which mode, or supply voltage, draws least: the experiment on the real bench."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

from ampdiff.analysis.explain import Explanation
from ampdiff.core.meter import UNITS
from ampdiff.core.result import Result
from ampdiff.core.units import counted, format_si
from ampdiff.drivers.base import Output
from ampdiff.findings.budgets import figure
from ampdiff.findings.totals import top_traces, total_of
from ampdiff.lab.device import Device
from ampdiff.lab.plans import swept_supply
from ampdiff.lab.ranking import Place, Ranking, rank
from ampdiff.lab.runs import Runs
from ampdiff.project.checkout.provenance import board_state, firmware_caveats
from ampdiff.store.sessions import Session


@dataclass(frozen=True)
class _Setting:
    mode: str | None
    voltage_v: float | None
    sessions: list[Session] = field(default_factory=list)

    @property
    def label(self) -> str:
        return " at ".join(
            filter(None, [self.mode, None if self.voltage_v is None else f"{self.voltage_v:g} V"])
        )

    def mean_of(self, name: str) -> float | None:
        found = [figure(name, top_traces(session)) for session in self.sessions]
        return None if None in found else fmean(each.value for each in found if each)


def run_experiment(device: Device) -> Result:
    plan = device.job.plan
    modes: list[str | None] = [*plan.modes] or [None]
    voltages_v: list[float | None] = [*plan.voltages_v] or [None]
    settings = [_Setting(mode, voltage_v) for voltage_v in voltages_v for mode in modes]
    runs = Runs(device, len(settings) * plan.repeats)

    def set_up(setting: _Setting) -> None:
        if setting.voltage_v is not None:
            device.supply(swept_supply(device.project), Output(on=True, voltage_v=setting.voltage_v))
        if setting.mode is not None:
            device.switch(setting.mode)

    def measure(index: int) -> Explanation:
        setting = settings[index]
        setting.sessions.append(runs.measure(setting.label, setting.label, partial(set_up, setting)))
        return _total(setting.sessions[-1])

    device.prepare()
    present_mode = board_state(device.project).mode
    return _as_result(rank(len(settings), measure, plan.repeats), settings, present_mode)


def _total(session: Session) -> Explanation:
    """Several rails are ranked in watts, since they may share a voltage in one setting and not in the next."""
    top = top_traces(session)
    return total_of(top, quantity="power_w" if len(top) > 1 else None)


def _as_result(ranking: Ranking, settings: list[_Setting], present_mode: str | None) -> Result:
    first = settings[0].sessions[0]
    quantity = _total(first).quantity
    simulated = " (simulated)" * any(trace.info.simulated for trace in top_traces(first).values())
    lines = [f"{_winner(ranking, settings)}, after {counted(ranking.rounds, 'round')}{simulated}."]
    rows: list[dict[str, Any]] = []
    for place in ranking.places:
        setting, ties = settings[place.setting], [settings[other].label for other in place.tied_with]
        mean = format_si(place.mean, UNITS[quantity], noise=place.margin / 2)
        margin = format_si(place.margin, UNITS[quantity], digits=2)
        lines.append(
            f"{place.rank}. {setting.label}: {mean} ± {margin}{f', tied with {_and(ties)}' if ties else ''}"
        )
        rows.append(
            {"mode": setting.mode or present_mode}
            | _figures(place, setting, UNITS[quantity])
            | {"tied_with": ties}
        )
    lines += [f"Not ranked: {settings[index].label}. {why}" for index, why in ranking.unfit.items()]
    if not ranking.is_clear:
        lines.append("Time ran out, so a tie may hide a real difference. Use longer runs, or more repeats.")
    data = {
        "ranking": rows,
        "basis": f"mean_{quantity}",
        "rounds": ranking.rounds,
        "clear": ranking.is_clear,
        "unranked": [settings[index].label for index in ranking.unfit],
    }
    warnings = [*firmware_caveats(first.manifest.provenance), *_caveats(settings)]
    return Result("\n".join(lines), data, warnings)


def _caveats(settings: list[_Setting]) -> list[str]:
    """Each is said once, with the settings that it concerns."""
    labels: dict[str, list[str]] = defaultdict(list)
    for setting in settings:
        for warning in _total(setting.sessions[-1]).warnings:
            labels[warning].append(setting.label)
    return [
        warning if len(names) == len(settings) else f"{_and(names)}: {warning}"
        for warning, names in labels.items()
    ]


def _figures(place: Place, setting: _Setting, unit: str) -> dict[str, Any]:
    return ({} if setting.voltage_v is None else {"voltage_v": setting.voltage_v}) | {
        "rank": place.rank,
        "mean_current_a": setting.mean_of("mean_current"),
        "mean_power_w": setting.mean_of("mean_power"),
        f"interval_{unit.lower()}": [place.mean - place.margin, place.mean + place.margin],
        "sessions": [session.id for session in setting.sessions],
    }


def _winner(ranking: Ranking, settings: list[_Setting]) -> str:
    if not ranking.places:
        return "Nothing could be ranked"
    lowest = ranking.places[0]
    names = [settings[index].label for index in (lowest.setting, *lowest.tied_with)]
    return f"{names[0]} draws least" if len(names) == 1 else f"{_and(names)} tie for the least"


def _and(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
