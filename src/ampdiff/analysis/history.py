"""Judges each run against the usual level of the runs before it, as a control chart does.

A run that fails never joins the usual ones, so a regression cannot become the norm unless somebody pins it.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Literal

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.by_episodes import STARTUP_BASES
from ampdiff.analysis.comparison import FLOOR_BASES
from ampdiff.analysis.estimate import quantile
from ampdiff.analysis.judgement import Rule, Verdict
from ampdiff.analysis.parts import Cause
from ampdiff.analysis.run_figures import Figures, Part
from ampdiff.analysis.usual import (
    Scatter,
    before_any_rise,
    mixes_firmwares,
    passing_runs,
    scatter_of,
    shift_evidence,
)
from ampdiff.core.blocks import Floats

#: The scatter is that of the latest runs, since a bench changes over the months.
_SCATTER_RUNS = 60
#: A lasting shift is looked for over up to this many runs.
_LONGEST_SHIFT = 30
#: A part that fewer runs have shows no scatter.
_FEWEST_USUAL = 5

Doubt = Literal["part_is_new", "part_is_missing", "noisy_run", "stopped_waking", "may_matter"]


@dataclass(frozen=True, kw_only=True)
class PartStanding:
    part: Part
    verdict: Verdict
    usual: float
    value: float
    #: The least change that one run shows, as a logarithm.
    band: float
    #: Half the width of the change's 95% interval, likewise.
    margin: float = 0.0
    #: For a lasting shift within the band: how many runs show it, and its size as a share.
    shift: tuple[int, float] | None = None
    doubt: Doubt | None = None

    @property
    def is_usual(self) -> bool:
        return self.verdict == "same" or self.doubt == "may_matter"

    @property
    def is_far(self) -> bool:
        return bool(self.band) and abs(math.log(self.value / self.usual)) > tuning.FAR_BANDS * self.band


@dataclass(frozen=True)
class Standing:
    """How one run stands against those before it."""

    parts: list[PartStanding]
    #: The places of the runs that make the usual level.
    usual_runs: list[int]
    cause: Cause | None

    @property
    def deciding(self) -> PartStanding:
        order = ("worse", "inconclusive", "better", "same")
        return min(self.parts, key=lambda each: (order.index(each.verdict), each.shift is not None))

    @property
    def verdict(self) -> Verdict:
        return self.deciding.verdict


class History:
    """Comparable runs, taken in order."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._runs: list[Figures] = []
        self._has_begun = False
        #: The runs that were accepted, in stretches: a pin or a lasting gain begins a new one.
        self._levels: list[list[int]] = [[]]
        self._gains: list[int] = []
        #: The runs that show the bench's noise: all but those far from the usual level.
        self._near: list[int] = []
        #: The runs that were beyond each part's band.
        self._high: dict[Part, set[int]] = defaultdict(set)

    def add(self, run: Figures, *, is_pinned: bool = False) -> Standing | None:
        """Judge the next run. Give None until those before it show the bench's scatter."""
        if run.ending and self._runs and not any(self._runs[each].ending for each in self._levels[-1]):
            # The usual runs keep their routine to the end.
            run = run.ending
        self._runs.append(run)
        place = len(self._runs) - 1
        if not self._has_begun and self._shows_scatter():
            self._has_begun = True
            self._judge_first_runs()
        usual = list(self._levels[-1])
        standing = self._standing([self._runs[each] for each in usual], usual) if self._has_begun else None
        self._settle(place, standing, is_pinned=is_pinned)
        return standing

    def _shows_scatter(self) -> bool:
        earlier = self._runs[:-1][-_SCATTER_RUNS:]
        if len(earlier) < tuning.HISTORY_RUNS:
            return False
        figures = (_logs(part, earlier) for part in _parts_to_judge(earlier[-1], earlier))
        return not any(len(logs) >= _FEWEST_USUAL and mixes_firmwares(logs) for logs in figures)

    def _judge_first_runs(self) -> None:
        """Only now is the scatter known by which to tell which of them were regressions."""
        first = self._runs[self._levels[-1][0]]
        for part in _parts_to_judge(first, self._runs[:-1]):
            level = self._levels[-1]
            places = [at for at in level if self._runs[at].value(part)]
            if not places or (scatter := self._scatter(part)) is None:
                continue
            logs = _logs(part, [self._runs[at] for at in places])
            least = least_change(part, math.exp(logs[0]), first, self._rule)
            count = before_any_rise(logs, least) if len(logs) >= _FEWEST_USUAL else len(logs)
            passing = passing_runs(logs[:count], scatter, least)
            others = [at for at in range(len(places)) if at not in passing]
            self._high[part].update(places[at] for at in others if logs[at] > logs[passing].max())
            dropped = {places[at] for at in others}
            self._levels[-1] = [at for at in level if at not in dropped]

    def against_one(self, other: Figures) -> Standing:
        """Judge the latest run against a single other, by the history's scatter."""
        return self._standing([other], [])

    def _settle(self, place: int, standing: Standing | None, *, is_pinned: bool) -> None:
        self._gains = [*self._gains, place] if standing and standing.verdict == "better" else []
        if standing is None or not any(each.is_far for each in standing.parts):
            self._near.append(place)
        for each in standing.parts if standing and not is_pinned else ():
            if each.verdict == "worse" and each.shift is None:
                self._high[each.part].add(place)
        if is_pinned:
            self._levels.append([place])
        elif len(self._gains) == tuning.LASTING_RUNS:
            self._levels.append(self._gains)
            self._gains = []
        elif standing is None or all(each.is_usual for each in standing.parts):
            self._levels[-1].append(place)

    def _standing(self, usual: Sequence[Figures], places: list[int]) -> Standing:
        run = self._runs[-1]
        parts = [self._part(part, usual, places) for part in _parts_to_judge(run, usual)]
        if not run.keeps_waking and all(each.keeps_waking for each in usual) and parts[0].verdict == "better":
            parts[0] = replace(parts[0], verdict="inconclusive", doubt="stopped_waking")
        found = Standing(parts, places, None)
        if found.verdict in ("same", "inconclusive"):
            return found
        return replace(found, cause=cause_of(found.deciding.part, usual, [run]))

    def _part(self, part: Part, usual: Sequence[Figures], places: list[int]) -> PartStanding:
        run = self._runs[-1]
        value = run.value(part)
        logs = _logs(part, usual)
        scatter = self._scatter(part)
        level = math.exp(float(np.median(logs))) if len(logs) else 0.0
        if value is None or not len(logs) or scatter is None:
            doubt: Doubt = "part_is_missing" if value is None else "part_is_new"
            return PartStanding(
                part=part, verdict="inconclusive", usual=level, value=value or 0.0, band=0, doubt=doubt
            )
        least = least_change(part, level, run, self._rule)
        band = max(scatter.band(len(logs)), least)
        margin = quantile(Rule.confidence, scatter.count - 1) * scatter.error(1, len(logs))
        found = PartStanding(part=part, verdict="same", usual=level, value=value, band=band, margin=margin)
        change = math.log(value / level)
        if abs(change) > band:
            if value == run.mean and _may_be_its_own_noise(run, usual, abs(change) - band):
                return replace(found, verdict="inconclusive", doubt="noisy_run")
            return replace(found, verdict="worse" if change > 0 else "better")
        shifts = (each for each in self._shifts(found, places, scatter) if each[2] >= least)
        errors, runs, size = max(shifts, default=(0.0, 0, 0.0))
        if errors < tuning.SUSPECT_SHIFT:
            return _as_stated(found, least) if self._rule.is_stated and part.is_level else found
        verdict: Verdict = "worse" if errors >= tuning.SURE_SHIFT else "inconclusive"
        return replace(found, verdict=verdict, shift=(runs, math.expm1(size)))

    def _scatter(self, part: Part) -> Scatter | None:
        def earlier(places: list[int]) -> list[int]:
            return [at for at in places if at < len(self._runs) - 1 and self._runs[at].value(part)][
                -_SCATTER_RUNS:
            ]

        near = earlier(self._near)
        differences = np.diff(_logs(part, [self._runs[at] for at in near]))
        # The step into a regression is no noise, and must not widen the band for the runs that follow it.
        differences = differences[~np.diff([at in self._high[part] for at in near]).astype(bool)]
        if len(differences) + 1 < _FEWEST_USUAL:
            return None
        is_total = part.is_level and not part.rail
        own_wander = median(self._runs[at].wander for at in near) if is_total else 0.0
        return scatter_of(
            differences, _logs(part, [self._runs[at] for at in earlier(self._levels[-1])]), own_wander
        )

    def _shifts(
        self, standing: PartStanding, usual: list[int], scatter: Scatter
    ) -> Iterator[tuple[float, int, float]]:
        """For each number of latest runs: how many standard errors they lie above the usual, and how far."""
        if not usual:
            return
        places = [*(at for at in self._near if usual[0] <= at < len(self._runs) - 1), len(self._runs) - 1]
        logs = {at: math.log(value) for at in places if (value := self._runs[at].value(standing.part))}
        near = list(logs)
        accepted = np.array([at for at in usual if at in logs])
        accepted_logs = np.array([logs[at] for at in accepted])
        for count in range(tuning.LASTING_RUNS, min(len(near), _LONGEST_SHIFT) + 1):
            before = accepted_logs[accepted < near[-count]]
            if len(before) < tuning.HISTORY_RUNS:
                return
            recent = np.array([logs[at] for at in near[-count:]])
            size, errors = shift_evidence(before, recent, scatter)
            # One that the latest runs no longer show is over.
            if recent[-tuning.LASTING_RUNS :].mean() - np.median(before) > size / 2:
                yield errors, count, size


def _as_stated(found: PartStanding, least: float) -> PartStanding:
    """A rise that the user said matters is never the same, though it lies within the band."""
    change = math.log(found.value / found.usual)
    if change < least:
        return found
    if change > found.margin:
        return replace(found, verdict="worse")
    return replace(found, verdict="inconclusive", doubt="may_matter")


def _logs(part: Part, runs: Sequence[Figures]) -> Floats:
    return np.log([value for run in runs if (value := run.value(part))])


def least_change(part: Part, level: float, run: Figures, rule: Rule) -> float:
    """Give the least change of a part that counts, as a logarithm. A rail's is the tolerance."""
    own = rule.for_level(level, part.unit, run.voltage_v) if part.is_level else rule
    return math.log1p(max(own.min_effect, 0.0 if rule.is_stated or not part.rail else rule.tolerance))


def _parts_to_judge(run: Figures, usual: Sequence[Figures]) -> list[Part]:
    """Take the run's own, and those that it lacks and most usual runs have."""
    counts = {part: sum(each.value(part) is not None for each in usual) for part, _ in usual[-1].parts}
    missing = [part for part, count in counts.items() if part.is_needed and count > len(usual) / 2]
    own = [
        part for part, _ in run.parts if part.is_needed or part in counts or part.basis.startswith("episode")
    ]
    has_small_startup = (
        max(run.startup_share, median(each.startup_share for each in usual)) < tuning.LARGE_PART
    )
    skipped = STARTUP_BASES[run.quantity] if has_small_startup else None
    return [part for part in dict.fromkeys([*own, *missing]) if part.basis != skipped]


def _may_be_its_own_noise(run: Figures, usual: Sequence[Figures], excess: float) -> bool:
    error = run.mean_error / run.mean
    return (
        error > tuning.NOISIER_RUN * median(each.mean_error / each.mean for each in usual)
        and excess < 2 * error
    )


def cause_of(part: Part, before: Sequence[Figures], after: Sequence[Figures]) -> Cause:
    """Name what accounts for most of a change in one part."""
    quantity = after[0].quantity
    if part.basis == STARTUP_BASES[quantity]:
        return "startup"
    if part.basis == FLOOR_BASES[quantity]:
        return "sleep_floor"
    if not part.is_level:
        return "wake_charge"
    if part.rail or part.basis.startswith("episode") or not any(each.sleeps for each in before):
        return "level"

    def sides(figure: str) -> tuple[float, float]:
        return median(getattr(each, figure) for each in before), median(
            getattr(each, figure) for each in after
        )

    (old_mean, new_mean), (old_rest, new_rest) = sides("mean"), sides("rest")
    (old_rate, new_rate), (old_charge, new_charge) = sides("wake_rate"), sides("wake_charge")
    moved: dict[Cause, float] = {"sleep_floor": new_rest - old_rest, "wake_rate": 0.0, "wake_charge": 0.0}
    # If both its rate and its charge differ, the costliest activity is now another one.
    if math.isclose(old_rate, new_rate, rel_tol=tuning.SAME_WORK) or math.isclose(
        old_charge, new_charge, rel_tol=tuning.SAME_WORK
    ):
        moved["wake_rate"] = (new_rate - old_rate) * old_charge
        moved["wake_charge"] = new_rate * (new_charge - old_charge)
    moved["new_activity"] = new_mean - old_mean - sum(moved.values())
    return max(moved, key=lambda cause: moved[cause] * (new_mean - old_mean))


def standings(runs: Sequence[Figures], rule: Rule, pinned: Collection[int] = ()) -> list[Standing | None]:
    history = History(rule)
    return [history.add(run, is_pinned=place in pinned) for place, run in enumerate(runs)]
