"""Holds a session to the operator's budgets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ampdiff.analysis.estimate import Estimate, total
from ampdiff.core.meter import Quantity
from ampdiff.core.trace import Trace
from ampdiff.core.units import format_duration, format_si
from ampdiff.findings.describing import adds_currents
from ampdiff.findings.explanations import explained
from ampdiff.findings.totals import top_traces, total_of
from ampdiff.project.settings.device import BUDGET_UNITS, Budget
from ampdiff.store.sessions import Session


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One limit, and how a session stands against it."""

    quantity: str
    meter: str | None
    mode: str | None
    limit: float
    value: float | None = None
    margin: float = 0.0
    #: None where the session cannot tell, and `doubt` says why.
    passed: bool | None = None
    doubt: str = ""

    @property
    def name(self) -> str:
        where = f" of {self.meter}" * bool(self.meter) + f" in mode {self.mode}" * bool(self.mode)
        return self.quantity.replace("_", " ") + where

    @property
    def summary(self) -> str:
        unit = BUDGET_UNITS[self.quantity]
        value, limit = (format_si(figure, unit, digits=3) for figure in (self.value, self.limit))
        if self.passed is None:
            return f"Cannot tell whether the {self.name} is within {limit}. {self.doubt}"
        return f"The {self.name} is {value}, {'within' if self.passed else 'over'} its budget of {limit}."

    def data(self) -> dict[str, Any]:
        unit = BUDGET_UNITS[self.quantity].lower()
        named = {key: getattr(self, key) for key in ("meter", "mode", "limit", "value", "passed")}
        return {"basis": f"{self.quantity}_{unit}"} | named


def check_budgets(
    budgets: Iterable[Budget],
    session: Session,
    mode: str | None,
    *,
    start_s: float | None = None,
    confidence: float = 0.95,
) -> list[Outcome]:
    """Those that apply in `mode`. A limit holds, or breaks, only if the whole interval says so."""
    outcomes = []
    for budget in (budget for budget in budgets if budget.mode in (None, mode)):
        # A file's one rail need not be named as the bench's is.
        meter = None if session.manifest.source and len(session.streams) == 1 else budget.meter
        for quantity, limit in budget.limits.items():
            outcome = Outcome(quantity=quantity, meter=budget.meter, mode=budget.mode, limit=limit)
            if meter is None or meter in session.streams:
                outcomes.append(_judge(outcome, top_traces(session, meter, start_s), confidence))
            else:
                outcomes.append(replace(outcome, doubt=f"The session does not include {meter}."))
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
    # A load that never wakes sleeps, if at all, at its one level.
    return total((rail.floor or rail.mean) if name == "sleep_current" else rail.mean for rail in rails)


def _judge(outcome: Outcome, top: Mapping[str, Trace], confidence: float) -> Outcome:
    found, measured = total_of(top), figure(outcome.quantity, top)
    if found.unfit:
        return replace(outcome, doubt=found.unfit)
    if measured is None:
        return replace(outcome, doubt="These meters do not give that figure: name a meter, or its voltage.")
    unit = BUDGET_UNITS[outcome.quantity]
    blind = found.blind_step / 2 if (unit == "A") == (found.quantity == "current_a") else 0.0
    outcome = replace(outcome, value=measured.value, margin=max(measured.margin(confidence), blind))
    if found.too_short and outcome.quantity.startswith("mean"):
        return replace(outcome, doubt="The session is too short for a long-run average: record ten cycles.")
    if measured.value <= outcome.limit and (risen := _risen_floor(outcome, top)):
        return replace(outcome, doubt=risen)
    if abs(measured.value - outcome.limit) >= outcome.margin:
        return replace(outcome, passed=measured.value <= outcome.limit)
    value, margin = format_si(measured.value, unit, digits=3), format_si(outcome.margin, unit, digits=2)
    advice = "Use a finer meter." if outcome.margin == blind else "Measure for longer."
    return replace(outcome, doubt=f"It is {value} ± {margin}. {advice}")


def _risen_floor(outcome: Outcome, top: Mapping[str, Trace]) -> str | None:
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
    return f"After {format_duration(max(starts))} it was {format_si(later.value, 'A', digits=3)}."
