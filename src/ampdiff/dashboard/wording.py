"""What the page shows of an answer beyond its keys. It is worded by the reports' code, so that the two agree."""

from typing import Any

from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import Answer
from ampdiff.answers.battery import BatteryLife
from ampdiff.answers.comparison import ChangeRow, Difference, WakeLines
from ampdiff.answers.jobs import Jobs
from ampdiff.answers.lab import Commits
from ampdiff.answers.sessions import Sessions
from ampdiff.answers.trend import Trend
from ampdiff.core.result import plain
from ampdiff.core.units import format_percent
from ampdiff.dashboard.outcomes import outcome_of
from ampdiff.dashboard.series import commit_series, trend_series
from ampdiff.text.notes import amount, say
from ampdiff.text.part_table import named_parts, part_cells
from ampdiff.text.stage_table import COLUMNS as STAGE_COLUMNS
from ampdiff.text.stage_table import stage_cells
from ampdiff.text.topics.battery import format_days, format_range

_BUFFERED = "if a capacitor carries the wakes"


def for_page(answer: Answer | None) -> dict[str, Any]:
    match answer:
        case Difference():
            return dict(plain(_comparison(answer)))
        case Analysis():
            return _long_run(answer) | _shares_and_findings(answer)
        case BatteryLife():
            return _life(answer)
        case Commits():
            return {"series": commit_series(answer)}
        case Trend():
            return {"series": trend_series(answer)}
        case Sessions():
            return {
                "dirty": [row.session for row in answer.sessions if row.is_dirty],
                "baselines": [row.session for row in answer.sessions if row.is_baseline],
            }
        case Jobs():
            return {job.job: outcome_of(job) for job in answer.jobs}
    return {}


def _comparison(answer: Difference) -> dict[str, Any]:
    return {
        "parts": [_part(name, part) for name, part in named_parts(answer)],
        "battery": _days(answer),
        "wakes": [_wake(answer, lines) for lines in answer.wake_lines],
    }


def _part(name: str, part: ChangeRow) -> dict[str, Any]:
    cells = part_cells(name, part)._asdict()
    return {"cells": cells, "unit": part.unit, "change": part.change, "margin": part.margin}


def _days(answer: Difference) -> dict[str, Any] | None:
    if not answer.battery or not answer.battery_note:
        return None
    said = answer.battery_note.values
    note = _BUFFERED if said["buffered"] else None
    if not said["is_real"]:
        either_way = format_days(answer.battery.candidate_days)
        return {"name": f"{answer.battery.cell}, either way", "days": [either_way], "note": note}
    sides = answer.battery.baseline_days, answer.battery.candidate_days
    return {"name": answer.battery.cell, "days": [format_days(days) for days in sides], "note": note}


def _wake(answer: Difference, lines: WakeLines) -> dict[str, Any]:
    rows = sorted((row for row in answer.stages if row.activity == lines.activity), key=lambda row: row.place)
    stages = []
    for row in rows:
        stage = row.candidate or row.baseline
        assert stage is not None
        stages.append(
            {
                "cells": dict(zip(STAGE_COLUMNS, stage_cells(row), strict=True)),
                "offset_s": stage.offset_s,
                "duration_s": stage.duration_s,
                "change": row.change.value,
                "how": row.how,
                "verdict": row.verdict,
            }
        )
    return vars(lines) | {"stages": stages}


def _long_run(answer: Analysis) -> dict[str, Any]:
    if not answer.breakdown or not answer.breakdown.long_run:
        return {}
    margin = format_percent(answer.breakdown.long_run_margin_share)
    of_what = ", of the routine alone" if len(answer.episodes) > 1 else ""
    return {"long_run": amount(answer.breakdown.long_run, 4), "margin": f"±{margin}{of_what}"}


def _shares_and_findings(answer: Analysis) -> dict[str, Any]:
    return {
        "startup_share": answer.startup.share if answer.startup else 0.0,
        "findings": [" ".join(map(say, finding.notes)) for finding in answer.digest or ()],
    }


def _life(answer: BatteryLife) -> dict[str, Any]:
    if not answer.life_days or not answer.range_days:
        return {}
    notes = [format_range(*answer.range_days)]
    if answer.obstacle:
        notes.append(_BUFFERED)
    if answer.too_short:
        notes.append("from a short capture")
    return {"name": answer.battery, "days": [format_days(answer.life_days)], "note": ", ".join(notes)}
