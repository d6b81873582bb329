"""Says in an analysis or a reading how it stands against the project's budgets, without being asked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ampdiff.analysis import tuning
from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import ABSENT
from ampdiff.answers.budgets import BudgetRow
from ampdiff.answers.meters import ReadingRow, Total
from ampdiff.core.errors import InputError
from ampdiff.core.rails import top_rails
from ampdiff.core.trace import Trace
from ampdiff.findings.budgets import BudgetOutcome, judge_budgets
from ampdiff.findings.explanations import explained_by
from ampdiff.project.context import Context
from ampdiff.project.project import Project
from ampdiff.project.settings.device import Budget
from ampdiff.store.sessions import Session


def _budgets(project: Project, mode: str | None) -> list[Budget]:
    """Files can be analysed beside a configuration that is broken."""
    with suppress(InputError):
        return [budget for budget in project.config.settings.budgets if budget.mode in (None, mode)]
    return []


def with_budgets(
    found: Analysis,
    project: Project,
    traces: Mapping[str, Trace],
    *,
    mode: str | None,
    is_whole: bool,
    deadline: float | None,
) -> Analysis:
    """A budget on the total needs `traces` to be the whole device. What cannot be told is left to `check`."""
    budgets = [
        each for each in _budgets(project, mode) if each.meter in traces or (is_whole and not each.meter)
    ]
    if not budgets or found.breakdown is None or found.pending:
        return found
    if any(explained_by(deadline, trace) is None for trace in traces.values()):
        return found
    fed_by = {name: feeder for name, feeder in project.config.fed_by.items() if name in traces}
    outcomes = judge_budgets(budgets, traces, fed_by, cycle_s=project.config.settings.device.cycle_in(mode))
    rows = [outcome.as_row() for outcome in outcomes if outcome.passed is not None]
    return replace(found, budgets=tuple(sorted(rows, key=lambda row: bool(row.passed))) or ABSENT)


def session_with_budgets(
    found: Analysis, context: Context, session: Session, traces: Mapping[str, Trace]
) -> Analysis:
    mode = session.manifest.provenance.get("mode")
    is_whole = len(traces) == len(session.streams)
    return with_budgets(
        found, context.project, traces, mode=mode, is_whole=is_whole, deadline=context.deadline
    )


def reading_budgets(
    project: Project, rows: Sequence[ReadingRow], total: Total, *, mode: str | None, bursty: set[str]
) -> Iterator[BudgetRow]:
    """Hold steady readings to the budgets on a mean. One reading of a bursty load says nothing of its mean."""
    usable = {row.meter: row for row in rows if not (row.stale or row.missing or row.meter in bursty)}
    fed_by = project.config.fed_by
    for budget in _budgets(project, mode):
        needed = [budget.meter] if budget.meter else top_rails(fed_by, fed_by)
        if not all(meter in usable for meter in needed):
            continue
        figures = usable[budget.meter] if budget.meter else total
        for quantity, value in (("mean_current", figures.current_a), ("mean_power", figures.power_w)):
            if value is None or (limit := budget.limits.get(quantity)) is None:
                continue
            # A device that is asleep may only be between two wakes.
            if value > limit or not 0 <= (figures.current_a or math.inf) < tuning.ASLEEP_A:
                outcome = BudgetOutcome(quantity=quantity, meter=budget.meter, mode=budget.mode, limit=limit)
                yield replace(outcome, value=value, passed=value <= limit).as_row("reading_budget")
