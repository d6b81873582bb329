"""Judges each of a series of comparable sessions from those before it, as the gate does, and finds its steps."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from ampdiff.analysis.comparison import Comparison
from ampdiff.analysis.cycles import LEAST_CYCLES, missed_wakes
from ampdiff.analysis.history import Standing, standings
from ampdiff.analysis.judgement import Rule, Verdict
from ampdiff.analysis.parts import Cause
from ampdiff.analysis.run_figures import Figures, Part
from ampdiff.analysis.steps import Step, lasting_steps, odd_runs
from ampdiff.core.errors import InputError
from ampdiff.core.notes import Note, UnanswerableError
from ampdiff.findings.comparing import comparison_of
from ampdiff.findings.kept_figures import session_figures
from ampdiff.project.comparable import is_comparable
from ampdiff.store.sessions import Session
from ampdiff.text.notes import input_error

PASSES: dict[Verdict, bool | None] = {"better": True, "same": True, "worse": False, "inconclusive": None}


def learned_cycle_s(stated_s: float | None, earlier: Sequence[Figures]) -> float | None:
    """Give the device's cycle as it is stated, or else as the latest run that was long enough showed it."""
    if stated_s is not None:
        return stated_s
    cycle_s = 0.0
    for run in earlier:
        if run.cycle_s:
            cycle_s = run.cycle_s if run.routine_s >= LEAST_CYCLES * cycle_s else max(cycle_s, run.cycle_s)
    return cycle_s or None


def unseen_wakes(run: Figures, cycle_s: float | None) -> Note | None:
    has_startup = run.startup is not None
    return missed_wakes(
        only_sleeps=run.only_sleeps, routine_s=run.routine_s, cycle_s=cycle_s, has_startup=has_startup
    )


def worse_rails(found: Comparison, rule: Rule) -> list[str]:
    """Name the rails that rose by more than the tolerance, or by what the user said matters."""
    least = 0.0 if rule.is_stated else rule.tolerance
    worse = {name: rail for name, rail in found.rails.items() if rail.verdict == "worse"}
    return [name for name, rail in worse.items() if rail.change >= least * rail.baseline]


def lost_rails(found: Comparison) -> dict[str, Note]:
    """Say why each rail that could be judged in the earlier run cannot be now."""
    refusals = {name: rail.refusal for name, rail in found.rails.items() if rail.refusal}
    return {name: why for name, why in refusals.items() if why.code != "baseline_unfit"}


def passes(found: Comparison, rule: Rule) -> bool | None:
    if found.verdict == "worse" or worse_rails(found, rule):
        return False
    return None if lost_rails(found) else PASSES[found.verdict]


def into_series(sessions: Sequence[Session]) -> list[list[int]]:
    """Group the places of comparable sessions. One that cannot be read is in no group."""
    groups: list[list[int]] = []
    for place, session in enumerate(sessions):
        try:
            if session.streams:
                alike = next((each for each in groups if is_comparable(sessions[each[-1]], session)), None)
                alike.append(place) if alike else groups.append([place])
        except InputError:
            continue
    return groups


@dataclass(frozen=True, kw_only=True)
class Judged:
    """One run's verdict."""

    passed: bool | None
    verdict: Verdict | None = None
    cause: Cause | None = None
    change_percent: float | None = None
    #: The change that decided whether it passed, which may be that since the first run.
    deciding_percent: float | None = None
    #: The places of the runs that it was judged against.
    against: Sequence[int] = ()
    #: A rise that no one run made: since which place, and its size as a share.
    creep: tuple[int, float] | None = None
    standing: Standing | None = None


class Series:
    def __init__(
        self,
        sessions: Sequence[Session],
        rule: Rule,
        *,
        pinned: Collection[str] = (),
        cycle_s: float | None = None,
        deadline: float | None = None,
    ) -> None:
        self.sessions = sessions
        self.figures = [session_figures(session, deadline) for session in sessions]
        self._rule = rule
        self._cycle_s = cycle_s
        self._deadline = deadline
        #: The places of the runs on which a verdict may rest.
        self._sound = [place for place, run in enumerate(self.figures) if run.parts and not run.is_unfit]
        #: Whether each run that was judged directly passed.
        self._passed: dict[int, bool | None] = {}
        self._compared: dict[tuple[int, int], Comparison] = {}
        self._pinned = [place for place in self._sound if sessions[place].id in pinned]

    @cached_property
    def _standings(self) -> dict[int, Standing | None]:
        runs = [self.figures[place] for place in self._sound]
        try:
            found = standings(runs, self._rule, [self._sound.index(place) for place in self._pinned])
        except UnanswerableError as error:
            raise input_error(error) from None
        return dict(zip(self._sound, found, strict=True))

    @cached_property
    def steps(self) -> dict[int, Step]:
        """Give the lasting changes, by the place of their first run."""
        found = lasting_steps([self.figures[place] for place in self._sound], self._rule)
        return {self._sound[step.place]: step for step in found}

    @cached_property
    def odd_runs(self) -> dict[int, tuple[Part, float]]:
        """Give each run that is unlike those on both sides of it: in which part, and by what share."""
        latest = next((each for each in reversed(self._standings.values()) if each), None)
        bands = {each.part: each.band for each in latest.parts if each.band} if latest else {}
        found = odd_runs([self.figures[place] for place in self._sound], bands)
        return {self._sound[at]: odd for at, odd in found.items() if self._sound[at] not in self.steps}

    def judge(self, place: int) -> Judged:
        if place not in self._standings:
            return Judged(passed=None)
        earlier = [at for at in self._sound if at < place]
        since_pin = [
            at for at in earlier if at >= max((pin for pin in self._pinned if pin < place), default=0)
        ]
        cycle_s = learned_cycle_s(self._cycle_s, [self.figures[at] for at in since_pin])
        doubt = unseen_wakes(self.figures[place], cycle_s)
        if standing := self._standings[place]:
            return self._by_history(standing, place, doubt)
        return self._directly(since_pin, place, doubt) if earlier else Judged(passed=None if doubt else True)

    def _by_history(self, standing: Standing, place: int, doubt: Note | None) -> Judged:
        deciding = standing.deciding
        creep = None
        if deciding.shift:
            runs, size = deciding.shift
            creep = (self._sound[max(self._sound.index(place) - runs, 0)], size)
        change_percent = 100 * (deciding.value / deciding.usual - 1) if deciding.band else None
        return Judged(
            passed=None if doubt and standing.verdict != "worse" else PASSES[standing.verdict],
            verdict=standing.verdict,
            cause=standing.cause,
            change_percent=change_percent,
            deciding_percent=change_percent,
            against=[self._sound[at] for at in standing.usual_runs],
            creep=creep,
            standing=standing,
        )

    def _compare(self, before: int, after: int) -> Comparison:
        if (before, after) not in self._compared:
            sides = [self.sessions[before]], [self.sessions[after]]
            self._compared[before, after] = comparison_of(
                *sides, rule=self._rule, retries_apart=True, with_stages=False, deadline=self._deadline
            )
        return self._compared[before, after]

    def _directly(self, earlier: list[int], place: int, doubt: Note | None) -> Judged:
        """With too little history, judge it against the run before, the first, and the last that passed."""
        step = self._compare(earlier[-1], place)
        overall = step if len(earlier) == 1 else self._compare(earlier[0], place)
        passed = next((at for at in reversed(earlier[1:]) if self._has_passed(at)), earlier[0])
        if overall.verdict != "worse" and passed not in (earlier[0], earlier[-1]):
            again = self._compare(passed, place)
            overall = again if again.verdict == "worse" else overall
        deciding = overall if overall.verdict == "worse" and step.verdict != "worse" else step
        outcomes = {passes(step, self._rule), passes(overall, self._rule)}
        return Judged(
            passed=False if False in outcomes else None if doubt or None in outcomes else True,
            verdict=step.verdict,
            cause=step.cause or deciding.cause,
            change_percent=step.change_percent,
            deciding_percent=deciding.change_percent,
            against=list(dict.fromkeys([earlier[0], earlier[-1]])),
            creep=None if step.is_real else self._creep(earlier, place),
        )

    def _has_passed(self, place: int) -> bool:
        if place not in self._passed:
            self._passed[place] = self.judge(place).passed
        return bool(self._passed[place])

    def _creep(self, earlier: list[int], place: int) -> tuple[int, float] | None:
        """Find a rise since the last step, though no run made one."""
        anchor = earlier[-1]
        for before in reversed(earlier[:-1]):
            step = self._compare(before, anchor)
            if step.is_real or step.refusal:
                break
            anchor = before
        overall = self._compare(anchor, place)
        return (anchor, (overall.change_percent or 0) / 100) if overall.verdict == "worse" else None
