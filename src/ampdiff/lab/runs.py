"""Records a job's runs: each settled and whole, and kept so that a resumed job need not repeat it."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial

from ampdiff.analysis import tuning
from ampdiff.analysis.plausibility import spoils_figures
from ampdiff.analysis.settling import settles_late
from ampdiff.core.errors import AmpdiffError, UnavailableError
from ampdiff.core.meter import UNITS
from ampdiff.core.notes import note
from ampdiff.core.units import format_si
from ampdiff.findings.totals import explain_total, top_traces
from ampdiff.lab.device import Device
from ampdiff.lab.stopping import has_settled
from ampdiff.lab.supplying import retrying
from ampdiff.live.recording import start_logging, stop_session
from ampdiff.project.checkout.provenance import provenance
from ampdiff.project.context import Context
from ampdiff.store.sessions import Session

_ATTEMPTS = 3
#: Runs that hold too few cycles grow by this factor, once.
_STRETCH = 4
#: With fewer samples in a third of a run, its noise is unknown.
_FEWEST_SAMPLES = 15
#: A run from power-on must have samples from this early.
_BOOT_S = 0.5


class RunRecorder:
    def __init__(self, device: Device, expected: int) -> None:
        """`expected` is about how many there will be, for the job's progress."""
        self._device, self._job, self._project = device, device.job, device.project
        self._expected, self._duration_s = expected, device.job.plan.duration_s
        self._taken: Counter[str] = Counter()
        #: Whether a run's level was still moving at the last attempt.
        self.never_settled = False

    def measure(self, key: str, label: str, set_up: Callable[[], None]) -> Session:
        """The next run of what `key` names, over whole cycles. One kept from before a resume needs no `set_up`."""
        kept = [self._project.store.get(run["session"]) for run in self._job.runs if run["key"] == key]
        session = next(iter([*filter(None, kept)][self._taken[key] :]), None)
        if session is None:
            set_up()
            session = self.record(label)
            if explain_total(session).too_short and self._duration_s == self._job.plan.duration_s:
                self._project.store.delete(session)
                self._duration_s *= _STRETCH
                session = self.record(label)
            found = explain_total(session)
            mean = format_si(found.mean.value, UNITS[found.quantity], digits=3)
            mean = "its readings cannot be true" if spoils_figures(found) else mean
            self._job.runs.append({"key": key, "session": session.id, "note": f"{label}: {mean}"})
            self._job.save()
        self._taken[key] += 1
        return session

    def record(
        self,
        label: str,
        looks_s: Sequence[float] = (),
        is_enough: Callable[[Session], bool] = lambda session: False,
        duration_s: float | None = None,
    ) -> Session:
        """Settle, then record. A run whose level still moves, or whose meter faltered, is taken again."""
        self._duration_s = duration_s or self._duration_s
        from_power_on = self._job.plan.from_power_on
        if not from_power_on:
            self._job.report(f"letting {label} settle")
            self._job.pause(self._device.settings.settle_s)
        for attempts_left in reversed(range(_ATTEMPTS)):
            since = self._device.cycle_power() if from_power_on else None
            session = self._log(label, list(looks_s), is_enough, since)
            is_whole = _is_whole(session, self._project.config.meters, [*looks_s, self._duration_s][0])
            if from_power_on:
                is_whole &= all(
                    trace.window(end_s=_BOOT_S).coverage > 0.5 for trace in top_traces(session).values()
                )
            # From power-on, another attempt would only start up again.
            if is_whole and (from_power_on or _is_settled(session)):
                return session
            if is_whole and not attempts_left:
                self._job.warn(note("still_settling", label=label))
                self.never_settled = True
                return session
            self._project.store.delete(session)
        raise UnavailableError(
            f"{_ATTEMPTS} runs in a row of {label} were cut short, or had gaps.",
            hint="Check the meter with `ampdiff doctor`.",
            code="meter_unavailable",
        )

    def comes_to_rest(self, label: str, level: float, duration_s: float) -> bool:
        """Watch on, and say whether the device then rests far below `level`. Nothing is kept."""
        planned_s, self._duration_s = self._duration_s, duration_s
        session = self._log(f"whether {label} settles", [], lambda session: False, None)
        self._duration_s = planned_s
        try:
            closing_s = (1 - tuning.ROUTINE_SHARE) * session.duration_s
            views = (explain_total(session), explain_total(session, closing_s))
            return any(view.rest.value * tuning.EPISODE_CONTRAST < level for view in views)
        finally:
            self._project.store.delete(session)

    def _log(
        self, label: str, looks_s: list[float], is_enough: Callable[[Session], bool], since: float | None
    ) -> Session:
        kind = self._job.plan.kind
        firmware = provenance(self._project, just_flashed=self._job.plan.installs)
        known = {"verified": False} | firmware | {"job": self._job.id, "purpose": kind}
        name = None if kind == "check" else f"{kind} {label}"
        started = retrying(
            partial(
                start_logging,
                Context(self._project),
                name=name,
                duration_s=self._duration_s,
                known=known,
                since=since,
            )
        )
        folder = self._project.store.folder / started.session
        began = time.monotonic()
        try:
            self._job.latest_session = str(folder)
            self._job.save()
            while (session := Session(folder)).is_recording():
                done = self._taken.total() + min((time.monotonic() - began) / self._duration_s, 1)
                self._job.report(f"measuring {label}", done / max(self._expected, self._taken.total() + 1))
                if looks_s and session.duration_s >= looks_s[0]:
                    looks_s = [look_s for look_s in looks_s if look_s > session.duration_s]
                    if is_enough(session):
                        break
                self._job.pause(0.1)
            return retrying(partial(stop_session, session))
        except BaseException:
            with suppress(AmpdiffError, OSError):
                self._project.store.delete(retrying(partial(stop_session, Session(folder))))
            raise


def _is_whole(session: Session, meters: Iterable[str], least_s: float) -> bool:
    # A replayed file may end before the time is up.
    plays_file = any(rail.driver == "replay" for rail in session.manifest.rails)
    return (
        session.state == "complete"
        # A total that lacks a rail would pass for a saving.
        and all(meter in session.streams for meter in meters)
        and (plays_file or session.duration_s >= 0.9 * least_s)
        and all(trace.coverage >= tuning.LEAST_COVERAGE for trace in top_traces(session).values())
    )


def _is_settled(session: Session) -> bool:
    found = explain_total(session)
    if settles_late(found):
        return False
    start_s = found.startup.end_s if found.startup else 0.0
    third_s = (session.duration_s - start_s) / 3
    if found.unfit or third_s < _FEWEST_SAMPLES * found.sample_s:
        return True
    return has_settled(
        explain_total(session, start_s, start_s + third_s), explain_total(session, start_s + 2 * third_s)
    )
