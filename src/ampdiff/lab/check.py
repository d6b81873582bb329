"""The daily loop: build, flash, settle, record until the verdict is clear, and compare."""

from contextlib import ExitStack
from dataclasses import replace

from ampdiff.analysis import tuning
from ampdiff.analysis.cycles import LEAST_CYCLES
from ampdiff.answers.check import Check
from ampdiff.core.notes import Note, note
from ampdiff.findings.series import passes
from ampdiff.lab.conclusion import conclude, is_new_failure
from ampdiff.lab.device import Device
from ampdiff.lab.gate import Judgement, judge
from ampdiff.lab.ready import wait_until_ready
from ampdiff.lab.runs import RunRecorder
from ampdiff.lab.stopping import EARLY_CONFIDENCE, early_looks, is_clear
from ampdiff.lab.worktree import separate_checkout
from ampdiff.live.alerts import send_alert
from ampdiff.store.sessions import Session

#: A check's time is shared among several runs only if each gets this much.
_SHORTEST_SHARE_S = 1.0
#: A comparison with this advice is unsure for want of runs, and not of a longer one.
_MORE_RUNS = ("measure_runs", "measure_more_runs")
#: A first run that never rests is watched for this many times its length, so 30 s outlasts a join of 2 minutes.
_WATCHED_RUNS = 3


def run_check(device: Device) -> Check:
    project, plan = device.project, device.job.plan
    device.prepare()
    name = plan.commits[0][:7] if plan.commits else "the firmware"
    with ExitStack() as stack:
        for commit in plan.commits:
            # The user goes on editing meanwhile.
            device.worktree = stack.enter_context(separate_checkout(project, device.settings, commit))
            device.worktree.switch(commit)
        check = _Check(device, name)
        runs = check.measure()
    result = conclude(project, runs, check.doubts)
    if plan.is_unattended and is_new_failure(project, runs):
        failures = send_alert(project, device.settings, "regression", result)
        return replace(result, caveats=(*failures, *result.caveats))
    return result


class _Check:
    def __init__(self, device: Device, name: str) -> None:
        self._device = device
        self._name = name
        self._plan = device.job.plan
        self._firmware = device.build(name)
        self.recorder = RunRecorder(device, self._plan.repeats or 1)
        #: What the runs themselves do not show.
        self.doubts: dict[str, Note] = {}

    def measure(self) -> list[Session]:
        plan = self._plan
        self._install()
        runs = [self.recorder.record(self._name, [] if plan.repeats else self._looks_s(), self._is_enough)]
        found = judge(self._device.project, runs)
        if not (plan.repeats or plan.limit_s) and (needed_s := _whole_cycles_s(found)) > plan.duration_s:
            # Earlier runs show a slower cycle than this one could hold.
            self._device.project.store.delete(runs.pop())
            runs.append(self.recorder.record(self._name, duration_s=needed_s))
            found = judge(self._device.project, runs)
        while length_s := self._next_length_s(found):
            # A start-up is only seen again if the device starts again.
            if found.total.startup and not plan.from_power_on:
                self._install()
            runs.append(self.recorder.record(self._name, duration_s=length_s))
            found = judge(self._device.project, runs)
        if self.recorder.never_settled:
            self.doubts["settling"] = note("never_settled")
        elif self._settles_afterwards(found):
            self.doubts["settling"] = note("settled_afterwards")
        return runs

    def _settles_afterwards(self, found: Judgement) -> bool:
        """A run inside a long join looks like a steady load. As the baseline, it would hide every later leak."""
        settings = self._device.settings
        becomes_baseline = found.passed is True and not found.references.has_baseline
        has_booted = bool(settings.flash) or self._plan.from_power_on
        is_explained = settings.ready is not None or found.cycle_s == 0
        level = found.total.rest.value
        if not (becomes_baseline and has_booted) or is_explained or level < tuning.ASLEEP_A:
            return False
        run_s = found.runs[-1].duration_s
        watch_s = min(_WATCHED_RUNS * run_s, settings.ready_timeout_s - run_s)
        return watch_s >= _SHORTEST_SHARE_S and self.recorder.comes_to_rest(self._name, level, watch_s)

    def _install(self) -> None:
        device = self._device
        device.flash(self._name, self._firmware)
        if not (device.settings.flash or self._plan.modes or self._plan.from_power_on):
            wait_until_ready(device.project, device.job, device.settings, None)
        for mode in self._plan.modes:
            device.switch(mode)

    @property
    def _share_s(self) -> float | None:
        """Give the length of each run, if a limited time may be shared among several."""
        share_s = (self._plan.limit_s or 0.0) / tuning.ENOUGH_RUNS
        return share_s if share_s >= _SHORTEST_SHARE_S else None

    def _looks_s(self) -> list[float]:
        return sorted([*early_looks(self._plan.duration_s), *filter(None, [self._share_s])])

    def _is_enough(self, session: Session) -> bool:
        found = judge(self._device.project, [session], EARLY_CONFIDENCE)
        if found.doubts or session.duration_s < _whole_cycles_s(found):
            return False
        budgets = [outcome.passed for outcome in found.budgets]
        share = session.duration_s / self._plan.duration_s
        if is_clear(found.total, found.comparisons, budgets, share):
            return True
        may_share = (
            self._share_s is not None and self._share_s <= session.duration_s < self._plan.duration_s / 2
        )
        if not may_share:
            return False
        # The rest of the time goes on more runs only where they would help more than a longer one.
        found = judge(self._device.project, [session])
        return _wants_more_runs(found) and all(
            each.advice and each.advice.code in _MORE_RUNS
            for each in found.comparisons
            if each.verdict == "inconclusive"
        )

    def _next_length_s(self, found: Judgement) -> float | None:
        runs = found.runs
        if self._plan.repeats:
            return self._plan.duration_s if len(runs) < self._plan.repeats else None
        if len(runs) >= tuning.ENOUGH_RUNS:
            return None
        # Two runs show no scatter, so a second is always followed by a third.
        if len(runs) == 1 and not _wants_more_runs(found):
            return None
        if self._plan.limit_s is None:
            return max(self._plan.duration_s, runs[0].duration_s)
        each_s = (self._plan.limit_s - sum(run.duration_s for run in runs)) / (tuning.ENOUGH_RUNS - len(runs))
        return each_s if each_s >= max(_SHORTEST_SHARE_S / 2, _whole_cycles_s(found)) else None


def _whole_cycles_s(found: Judgement) -> float:
    return LEAST_CYCLES * (found.cycle_s or 0.0)


def _wants_more_runs(found: Judgement) -> bool:
    unsure = [each for each in found.comparisons if passes(each, found.rule) is None]
    is_settled = found.passed is not None or bool(found.doubts) or any(each.refusal for each in unsure)
    has_history = found.previous is not None and found.previous.is_usual
    return bool(unsure) and not (is_settled or has_history)
