"""Holds a session to the operator's budgets."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ampdiff.analysis import tuning
from ampdiff.analysis.activity import Activity
from ampdiff.analysis.cycles import missed_wakes, shows_only_sleep
from ampdiff.analysis.estimate import Estimate, total
from ampdiff.analysis.explanation import Explanation
from ampdiff.analysis.rails import combined
from ampdiff.analysis.usual import robust_sigma
from ampdiff.answers.budgets import BudgetRow
from ampdiff.core.errors import InputError
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.rails import top_rails
from ampdiff.core.trace import Trace
from ampdiff.findings.explanations import explained
from ampdiff.findings.totals import adds_currents, session_traces, total_of
from ampdiff.project.settings.device import BUDGET_BASES, BUDGET_UNITS, Budget
from ampdiff.store.sessions import Session

_UNMEASURED = {"startup_charge": "no_startup_recorded", "wake_charge": "no_wake_recorded"}


@dataclass(frozen=True, kw_only=True)
class BudgetOutcome:
    """One limit, and how a session stands against it."""

    quantity: str
    meter: str | None
    mode: str | None
    limit: float
    value: float | None = None
    margin: float = 0.0
    #: None where the session cannot tell, and `doubt` says why.
    passed: bool | None = None
    doubt: Note | None = None

    @property
    def identity(self) -> tuple[str, str | None, str | None]:
        return self.quantity, self.meter, self.mode

    def as_row(self, sentence: str = "budget") -> BudgetRow:
        basis = BUDGET_BASES[self.quantity]
        unit = BUDGET_UNITS[self.quantity]
        summary = note(
            sentence,
            basis=basis,
            meter=self.meter,
            mode=self.mode,
            limit=Amount(self.limit, unit),
            value=Amount(self.value, unit),
            passed=self.passed,
            doubt=self.doubt,
        )
        return BudgetRow(
            basis=basis,
            meter=self.meter,
            mode=self.mode,
            limit=self.limit,
            value=self.value,
            passed=self.passed,
            summary=summary,
        )


def check_budgets(
    budgets: Iterable[Budget],
    session: Session,
    mode: str | None,
    *,
    start_s: float | None = None,
    cycle_s: float | None = None,
    confidence: float = 0.95,
) -> list[BudgetOutcome]:
    """Those that apply in `mode`. A limit holds, or breaks, only if the whole interval says so."""
    traces = session_traces(session, None, start_s)
    if not traces:
        raise InputError(f"{session.label} has no samples.", hint="Record it again.", code="no_samples")
    fed_by = {rail.name: rail.fed_by for rail in session.manifest.rails}
    applying = [budget for budget in budgets if budget.mode in (None, mode)]
    if session.manifest.source and len(traces) == 1:
        # A file's one rail need not be named as the bench's is.
        (only,) = traces.values()
        return [
            outcome
            for budget in applying
            for outcome in judge_budgets([budget], {budget.meter or "": only}, {}, confidence, cycle_s)
        ]
    return judge_budgets(applying, traces, fed_by, confidence, cycle_s)


def judge_budgets(
    budgets: Iterable[Budget],
    traces: Mapping[str, Trace],
    fed_by: Mapping[str, str | None],
    confidence: float = 0.95,
    cycle_s: float | None = None,
) -> list[BudgetOutcome]:
    outcomes = []
    for budget in budgets:
        names = [budget.meter] if budget.meter else top_rails({**fed_by, **traces}, fed_by)
        missing = [name for name in names if name not in traces]
        for quantity, limit in budget.limits.items():
            outcome = BudgetOutcome(quantity=quantity, meter=budget.meter, mode=budget.mode, limit=limit)
            if not missing:
                outcomes.append(_judge(outcome, {name: traces[name] for name in names}, confidence, cycle_s))
            else:
                outcomes.append(replace(outcome, doubt=note("rail_not_in_session", meter=missing[0])))
    return outcomes


def figure(name: str, top: Mapping[str, Trace]) -> Estimate | None:
    """One of the figures that a budget may limit, or None where these rails do not give it."""
    traces = list(top.values())
    quantity: Quantity = "power_w" if BUDGET_UNITS[name] == "W" else "current_a"
    if not all(trace.stats(quantity) for trace in traces):
        return None
    if quantity == "current_a" and not adds_currents(traces):
        return None
    if name == "peak_current":
        # The rails' peaks may or may not coincide.
        peaks = [trace.stats(quantity).max for trace in traces]
        return Estimate((max(peaks) + sum(peaks)) / 2, (sum(peaks) - max(peaks)) / 4)
    rails = [explained(trace, quantity) for trace in traces]
    if name == "startup_charge":
        startup = combined(rails).startup
        return Estimate(startup.charge) if startup else None
    if name == "wake_charge":
        return next((_median_charge(each) for each in combined(rails).named_activities.values()), None)
    # A load that never wakes sleeps, if at all, at its one level.
    return total(rail.rest if name == "sleep_current" else rail.mean for rail in rails)


def _median_charge(activity: Activity) -> Estimate:
    excess = activity.wakes["excess"].astype(float)
    error = math.sqrt(math.pi / 2 / len(excess)) * robust_sigma(excess)
    return Estimate(float(np.median(excess)) + activity.beneath, error, max(len(excess) - 1, 1))


def _judge(
    outcome: BudgetOutcome, top: Mapping[str, Trace], confidence: float, cycle_s: float | None
) -> BudgetOutcome:
    found = total_of(top)
    measured = figure(outcome.quantity, top)
    if found.unfit:
        return replace(outcome, doubt=found.unfit)
    if measured is None:
        return replace(outcome, doubt=note(_UNMEASURED.get(outcome.quantity, "figure_not_measured")))
    unit = BUDGET_UNITS[outcome.quantity]
    blind = found.blind_step / 2 if unit == UNITS[found.quantity] else 0.0
    outcome = replace(outcome, value=measured.value, margin=max(measured.margin(confidence), blind))
    if found.too_short and outcome.quantity.startswith("mean"):
        return replace(outcome, doubt=note("too_short_for_budget"))
    # A longer run could not lower these.
    only_grows = outcome.quantity in ("peak_current", "startup_charge")
    if found.is_unsettled and not (only_grows and measured.value > outcome.limit):
        return replace(outcome, doubt=note("ends_in_startup"))
    left = next((each for each in found.shortfalls if each.code == "never_sleeps_again"), None)
    if left and outcome.quantity.startswith(("mean", "sleep")) and measured.value <= outcome.limit:
        return replace(outcome, doubt=left)
    # If what passed for no power is a sleep, the true figures are lower still.
    holds_anyway = found.has_doubtful_outage and measured.value <= outcome.limit
    if found.off_may_be_sleep and outcome.quantity.startswith(("mean", "sleep")) and not holds_anyway:
        return replace(outcome, doubt=note("budget_off_or_asleep"))
    if outcome.quantity == "wake_charge" and measured.value <= outcome.limit and _has_no_whole_wake(found):
        return replace(outcome, doubt=note("wake_is_cut"))
    is_about_wakes = outcome.quantity.startswith(("mean", "peak"))
    missed = missed_wakes(only_sleeps=shows_only_sleep(found), routine_s=found.routine_s, cycle_s=cycle_s)
    if (
        measured.value <= outcome.limit
        and is_about_wakes
        and missed
        and not _has_own_start(outcome, found, cycle_s)
    ):
        return replace(outcome, doubt=missed)
    if measured.value <= outcome.limit and (risen := _risen_floor(outcome, top)):
        return replace(outcome, doubt=risen)
    if measured.value <= outcome.limit and outcome.quantity.startswith("mean"):
        level = max(
            (other.mean.value for other in found.others if other.share >= tuning.LARGE_PART), default=0.0
        )
        if (highest := measured.value * level / found.mean.value) > outcome.limit:
            return replace(outcome, doubt=note("episode_over_budget", mean=Amount(highest, unit)))
    if abs(measured.value - outcome.limit) >= outcome.margin:
        return replace(outcome, passed=measured.value <= outcome.limit)
    code = "needs_finer_meter" if outcome.margin == blind else "needs_longer_run"
    doubt = note(code, value=Amount(measured.value, unit), margin=Amount(outcome.margin, unit))
    return replace(outcome, doubt=doubt)


def _has_no_whole_wake(found: Explanation) -> bool:
    costliest = next(iter(found.named_activities.values()))
    return costliest.cut and bool(costliest.wakes["cut"].all())


def _has_own_start(outcome: BudgetOutcome, found: Explanation, cycle_s: float | None) -> bool:
    """A device that boots and then sleeps has shown its peak, unless it is known to wake."""
    return outcome.quantity == "peak_current" and found.startup is not None and not cycle_s


def _risen_floor(outcome: BudgetOutcome, top: Mapping[str, Trace]) -> Note | None:
    """A floor that ends above its budget must not pass on its average over the session."""
    if outcome.quantity != "sleep_current":
        return None
    starts = [
        trace.end_s - trace.duration_s / 4 if found.kind == "drift" else found.time_s
        for trace in top.values()
        for found in explained(trace).digest
        if found.kind in ("level_shift", "drift")
    ]
    if not starts:
        return None
    later = figure(outcome.quantity, {name: trace.window(max(starts)) for name, trace in top.items()})
    if later is None or later.value <= outcome.limit:
        return None
    return note("floor_ended_higher", time_s=max(starts), floor=Amount(later.value, "A"))
