"""Gathers what a report says about a session, or about a comparison."""

from collections.abc import Sequence
from dataclasses import replace

from ampdiff.answers.analysis import Analysis
from ampdiff.answers.base import Absent
from ampdiff.core.errors import InputError
from ampdiff.core.units import format_duration, format_moment, format_percent, format_si, some_of
from ampdiff.findings.analyzing import analyze_session
from ampdiff.findings.battery import battery_life
from ampdiff.findings.comparing import comparison_of, in_project
from ampdiff.findings.rules import rule_of
from ampdiff.project.project import Project
from ampdiff.project.settings.battery import BatterySettings
from ampdiff.render.report import Document, Table
from ampdiff.store.sessions import Session
from ampdiff.text.notes import amount
from ampdiff.text.part_table import COLUMNS as PART_COLUMNS
from ampdiff.text.part_table import named_parts, part_cells
from ampdiff.text.reply import lines_of, summary_of
from ampdiff.text.stage_table import COLUMNS as STAGE_COLUMNS
from ampdiff.text.stage_table import stage_tables


def session_report(session: Session, battery: BatterySettings, *, meter: str | None = None) -> Document:
    found = analyze_session(session, meter=meter)
    opening, *details = (line.text for line in lines_of(found))
    notes = {"Where the charge goes": details}
    figures = {
        "Mean current": _figure(found.current_a.mean if found.current_a else None, "A"),
        "Mean power": _figure(found.power_w.mean if found.power_w else None, "W"),
        "Sleep floor": _figure(found.sleep_current_a, "A") or _figure(found.sleep_power_w, "W"),
        "Charge": _figure(found.charge_c, "C"),
        "Energy": _figure(found.energy_j, "J"),
    }
    if battery.cell:
        try:
            life = battery_life(session, battery, meter=meter)
            notes["Battery life"] = [line.text for line in lines_of(life)]
            found = replace(found, caveats=found.caveats + life.caveats)
        except InputError as error:
            notes["Battery life"] = [error.message]
    tables = [
        _activities("Activities", found),
        _rails(found),
        _stretches(found),
        _provenance([("", session)]),
    ]
    return Document(
        title=session.label,
        answer=found,
        conclusion=opening,
        figures={name: figure for name, figure in figures.items() if figure},
        pictured=[("", session)],
        meter=meter,
        notes={heading: lines for heading, lines in notes.items() if lines},
        tables=[table for table in tables if table.rows],
    )


def comparison_report(
    project: Project,
    baseline: Sequence[Session],
    candidate: Sequence[Session],
    battery: BatterySettings,
    *,
    meter: str | None = None,
) -> Document:
    found = comparison_of(baseline, candidate, meter=meter, rule=rule_of(project))
    answer = in_project(project, found, baseline, candidate, battery=battery, meter=meter)
    parts = [part_cells(name, part) for name, part in named_parts(answer)]
    pictured = [("before", baseline[-1]), ("after", candidate[-1])]
    tables = [
        Table("The change, and the draw that each part accounts for", PART_COLUMNS, parts),
        *(Table(title, STAGE_COLUMNS, rows) for title, rows in stage_tables(answer)),
        *(_activities(f"Activities {role}", analyze_session(run, meter=meter)) for role, run in pictured),
        _provenance([*(("before", run) for run in baseline), *(("after", run) for run in candidate)]),
    ]
    figures = {}
    if parts:
        basis, before, after, change, _, _ = parts[0]
        figures = {f"{basis} before": before, f"{basis} after": after, "Change": change}
    return Document(
        title=f"{_side(candidate)} against {_side(baseline)}",
        answer=answer,
        conclusion=summary_of(answer),
        verdict=found.verdict,
        figures=figures,
        pictured=pictured,
        wakes=found.wakes,
        meter=meter,
        tables=[table for table in tables if table.rows],
    )


def _side(runs: Sequence[Session]) -> str:
    return some_of([run.label for run in reversed(runs)], 1)


def _figure(value: float | Absent | None, unit: str) -> str:
    return format_si(value, unit, digits=3) if isinstance(value, float) else ""


def _activities(title: str, found: Analysis) -> Table:
    rows = [
        [
            format_percent(row.share),
            str(row.count),
            format_duration(row.period_s) if row.period_s else "",
            format_duration(row.duration_s),
            amount(row.cost),
            amount(row.peak),
        ]
        for row in found.activities
    ]
    return Table(title, ("Share", "Count", "Every", "Lasts", "Each takes", "Peak"), rows)


def _rails(found: Analysis) -> Table:
    rows = [
        [
            name,
            _figure(rail.current_a, "A"),
            _figure(rail.power_w, "W"),
            _figure(rail.sleep_current_a, "A"),
            "" if rail.share is None else format_percent(rail.share),
        ]
        for name, rail in found.rails.items()
    ]
    return Table(
        "Rails", ("Rail", "Current", "Power", "Sleep floor", "Own share"), rows if len(rows) > 1 else []
    )


def _stretches(found: Analysis) -> Table:
    rows = [
        [
            row.label,
            str(row.count),
            format_duration(row.duration_s),
            _figure(row.current_a, "A") or _figure(row.power_w, "W"),
            _figure(row.charge_c, "C"),
            _figure(row.energy_j, "J"),
        ]
        for row in found.markers or ()
    ]
    return Table("Marked stretches", ("Label", "Count", "Lasts", "Mean", "Charge", "Energy"), rows)


def _provenance(runs: Sequence[tuple[str, Session]]) -> Table:
    columns = ("Side", "Session", "Started", "Length", "Meter", "Commit", "Mode")
    rows = [[role, *_origin(session)] for role, session in runs]
    filled = [number for number in range(len(columns)) if any(row[number] for row in rows)]
    return Table("Measured", [columns[n] for n in filled], [[row[n] for n in filled] for row in rows])


def _origin(session: Session) -> list[str]:
    manifest = session.manifest
    length = format_duration(session.duration_s)
    commit = str(manifest.provenance.get("commit") or "")[:10]
    return [
        session.label,
        "" if manifest.started_at is None else format_moment(manifest.started_at),
        length if session.state == "complete" else f"{length} ({session.state})",
        ", ".join(dict.fromkeys(rail.info.model for rail in session.streams.values())),
        f"{commit} with changes" if manifest.provenance.get("dirty") else commit,
        str(manifest.provenance.get("mode") or ""),
    ]
