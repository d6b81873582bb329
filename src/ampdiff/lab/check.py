"""The daily loop: build, flash, settle, record until the verdict is clear, and compare."""

from contextlib import ExitStack
from dataclasses import replace

from ampdiff.answers.check import Check
from ampdiff.lab import gate
from ampdiff.lab.device import Device
from ampdiff.lab.runs import RunRecorder
from ampdiff.lab.stopping import EARLY_CONFIDENCE, early_looks, is_clear
from ampdiff.lab.worktree import separate_checkout
from ampdiff.live.alerts import send_alert
from ampdiff.store.sessions import Session


def run_check(device: Device) -> Check:
    project, plan = device.project, device.job.plan

    def is_enough(session: Session) -> bool:
        found = gate.judge(project, session, EARLY_CONFIDENCE)
        budgets = [outcome.passed for outcome in found.budgets]
        return is_clear(found.total, found.comparisons, budgets, session.duration_s / plan.duration_s)

    device.prepare()
    name = plan.commits[0][:7] if plan.commits else "the firmware"
    with ExitStack() as stack:
        for commit in plan.commits:
            # The user goes on editing meanwhile.
            device.worktree = stack.enter_context(separate_checkout(project, device.settings, commit))
            device.worktree.switch(commit)
        device.flash(name, device.build(name))
        for mode in plan.modes:
            device.switch(mode)
    session = RunRecorder(device, 1).record(name, early_looks(plan.duration_s), is_enough)
    result = gate.conclude(project, session)
    if plan.is_unattended and gate.is_new_failure(project, session):
        failures = send_alert(project, device.settings, "regression", result)
        return replace(result, caveats=(*failures, *result.caveats))
    return result
