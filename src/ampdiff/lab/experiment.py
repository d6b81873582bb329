"""Which mode, or supply voltage, draws least: the experiment on the real bench."""

from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

from ampdiff.analysis.explanation import Explanation
from ampdiff.answers.base import ABSENT
from ampdiff.answers.lab import Experiment, RankRow
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import Amount
from ampdiff.drivers.base import Output
from ampdiff.findings.budgets import figure
from ampdiff.findings.caveats import labels_of
from ampdiff.findings.totals import top_traces, total_of
from ampdiff.lab.device import Device
from ampdiff.lab.ranking import Place, Ranking, rank
from ampdiff.lab.runs import RunRecorder
from ampdiff.project.checkout.provenance import board_state, firmware_caveats
from ampdiff.project.supplies import swept_supply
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


def run_experiment(device: Device) -> Experiment:
    plan = device.job.plan
    modes: list[str | None] = [*plan.modes] or [None]
    voltages_v: list[float | None] = [*plan.voltages_v] or [None]
    settings = [_Setting(mode, voltage_v) for voltage_v in voltages_v for mode in modes]
    runs = RunRecorder(device, len(settings) * plan.repeats)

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
    return _as_experiment(rank(len(settings), measure, plan.repeats), settings, present_mode)


def _total(session: Session) -> Explanation:
    """Several rails are ranked in watts, since they may share a voltage in one setting and not in the next."""
    top = top_traces(session)
    return total_of(top, quantity="power_w" if len(top) > 1 else None)


def _as_experiment(ranking: Ranking, settings: list[_Setting], present_mode: str | None) -> Experiment:
    first = settings[0].sessions[0]
    unit = UNITS[_total(first).quantity]
    why_unranked = {settings[index].label: why for index, why in ranking.unfit.items()}
    caveats = firmware_caveats(first.manifest.provenance)
    for setting in settings:
        caveats += [caveat.about(setting.label) for caveat in _total(setting.sessions[-1]).caveats]
    return Experiment(
        ranking=tuple(_rank_row(place, settings, unit, present_mode) for place in ranking.places),
        basis="mean_current_a" if unit == "A" else "mean_power_w",
        rounds=ranking.rounds,
        clear=ranking.is_clear,
        unranked=tuple(why_unranked),
        why_unranked=why_unranked,
        caveats=tuple(caveats),
        labels=labels_of(top_traces(first).values()),
    )


def _rank_row(place: Place, settings: list[_Setting], unit: str, present_mode: str | None) -> RankRow:
    setting = settings[place.setting]
    interval = (place.mean - place.margin, place.mean + place.margin)
    return RankRow(
        mode=setting.mode or present_mode,
        voltage_v=ABSENT if setting.voltage_v is None else setting.voltage_v,
        rank=place.rank,
        mean_current_a=setting.mean_of("mean_current"),
        mean_power_w=setting.mean_of("mean_power"),
        interval_a=interval if unit == "A" else ABSENT,
        interval_w=interval if unit == "W" else ABSENT,
        sessions=tuple(session.id for session in setting.sessions),
        tied_with=tuple(settings[other].label for other in place.tied_with),
        label=setting.label,
        mean=Amount(place.mean, unit, place.margin / 2),
        margin=Amount(place.margin, unit),
    )
