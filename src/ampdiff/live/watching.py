"""Notices, once each, when a running session breaks a budget, shifts level or loses a meter.

A watcher looks about once a second at the last 10 s, or `measure_s` if that is shorter, and at up to 64 times as long
where wakes are too rare for that.
"""

from collections.abc import Iterator
from dataclasses import replace

from ampdiff.analysis.compare import compare
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.judgement import Rule
from ampdiff.answers.check import Alert
from ampdiff.core.notes import Amount, Note, note
from ampdiff.findings.budgets import BudgetOutcome, check_budgets
from ampdiff.findings.caveats import simulated_label
from ampdiff.findings.comparing import as_difference
from ampdiff.findings.totals import explain_total
from ampdiff.live.alerts import AlertEvent
from ampdiff.project.settings.config import Settings
from ampdiff.store.sessions import Session

#: A session is looked at thousands of times, so each look must be very sure.
_CONFIDENCE = 0.9999
_LEAST_SHIFT = 0.1
_SHORTEST_WINDOW_S, _LONGEST_FIRST_WINDOW_S = 2.0, 10.0
_CLEAR_LOOKS = 3
#: Multiples of the first window, for a device whose wakes are too rare to be judged in it.
_WINDOWS = (1, 4, 16, 64)

News = tuple[AlertEvent, Alert]


class Watch:
    def __init__(self, settings: Settings) -> None:
        self._budgets, self._settle_s = settings.budgets, settings.device.settle_s
        self.window_s = min(settings.device.measure_s, _LONGEST_FIRST_WINDOW_S)
        #: Since when nothing was changed on purpose, and since when the level has been what it is.
        self._undisturbed_s = self._level_s = self._settle_s
        #: For each limit that is broken, the looks in a row at which it has clearly held again.
        self._broken: dict[object, int] = {}
        self._lost: set[str] = set()

    def look(self, session: Session, mode: str | None, faults: dict[str, str]) -> Iterator[News]:
        """`faults` says why each meter that is lost now gives nothing."""
        for meter in faults.keys() - self._lost:
            lost = _alert(session, note("meter_lost", meter=meter, reason=faults[meter]))
            yield "meter_lost", replace(lost, meter=meter)
        self._lost = set(faults)
        if faults or not session.streams:
            self._start_afresh(session.duration_s)
            return
        for stream in session.streams.values():
            for marker in stream.window(self._undisturbed_s - self._settle_s).markers():
                if marker.kind in ("flash", "mode", "supply"):
                    self._start_afresh(marker.time_s)
        yield from self._broken_budgets(session, mode)
        yield from self._shifts(session)

    def _start_afresh(self, time_s: float) -> None:
        self._undisturbed_s = max(self._undisturbed_s, time_s + self._settle_s)
        self._level_s = max(self._level_s, self._undisturbed_s)

    def _lengths(self, room_s: float) -> list[float]:
        """The windows that fit, shortest first."""
        if room_s < min(self.window_s, _SHORTEST_WINDOW_S):
            return []
        return sorted({min(self.window_s * factor, room_s) for factor in _WINDOWS})

    def _broken_budgets(self, session: Session, mode: str | None) -> Iterator[News]:
        for length_s in self._lengths(session.duration_s - self._undisturbed_s) if self._budgets else ():
            start_s = session.duration_s - length_s
            for outcome in check_budgets(
                self._budgets, session, mode, start_s=start_s, cycle_s=0, confidence=_CONFIDENCE
            ):
                if self._is_new_breach(outcome):
                    row = outcome.as_row()
                    broken = _alert(session, note("budget_broken", budget=row.summary, window_s=length_s))
                    yield "budget", replace(broken, budget=row)
            if not explain_total(session, start_s).too_short:
                return

    def _is_new_breach(self, outcome: BudgetOutcome) -> bool:
        key = outcome.identity, outcome.limit
        if outcome.passed is False and key not in self._broken:
            self._broken[key] = 0
            return True
        if key in self._broken and outcome.passed is not None:
            # A figure that hovers at its limit is one event, and so are peaks that recur.
            is_clear = outcome.passed and (outcome.value or 0) < 0.9 * outcome.limit
            self._broken[key] = self._broken[key] + 1 if is_clear and "peak" not in outcome.quantity else 0
            if self._broken[key] >= _CLEAR_LOOKS:
                del self._broken[key]
        return False

    def _shifts(self, session: Session) -> Iterator[News]:
        for length_s in self._lengths((session.duration_s - self._level_s) / 2):
            usual = explain_total(session, self._level_s, self._level_s + length_s)
            latest = explain_total(session, session.duration_s - length_s)
            if usual.unfit:
                self._level_s += length_s
            elif usual.too_short or latest.too_short:
                continue
            elif shift := _shift(session, usual, latest):
                self._level_s = session.duration_s + self._settle_s
                yield "level_shift", shift
            return


def _alert(session: Session, news: Note) -> Alert:
    labels = simulated_label(any(stream.info.simulated for stream in session.streams.values()))
    return Alert(session=session.id, time_s=session.duration_s, label=session.label, news=news, labels=labels)


def _shift(session: Session, usual: Explanation, latest: Explanation) -> Alert | None:
    if latest.flat:
        return _alert(session, note("level_gone", why=latest.unfit))
    before, after = ([replace(side, windows=())] for side in (usual, latest))
    found = compare(before, after, Rule(_LEAST_SHIFT, confidence=_CONFIDENCE), different_modes=True)
    floor = found.parts.get("sleep_floor")
    if found.is_real:
        news = note("level_shifted")
    elif floor and floor.is_real:
        news = note(
            "floor_shifted",
            before=Amount(floor.baseline, found.unit),
            after=Amount(floor.candidate, found.unit),
        )
    else:
        return None
    return replace(_alert(session, news), comparison=as_difference(found))
