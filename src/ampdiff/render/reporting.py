"""Gathers what a report says about a session, or about a comparison."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ampdiff.analysis.judgement import Change
from ampdiff.analysis.wording import percent
from ampdiff.core.errors import InputError
from ampdiff.core.result import Result, plain
from ampdiff.core.units import format_duration, format_si, iso_time
from ampdiff.findings.analyzing import analyze_session
from ampdiff.findings.battery import battery_change, battery_life
from ampdiff.findings.comparing import as_result, comparison_of
from ampdiff.project.settings.config import BatterySettings
from ampdiff.render.report import Report, Table
from ampdiff.store.sessions import Session

Row = Mapping[str, Any]

_MOST_ROWS = 50
_PARTS = {
    "sleep_floor": "Sleep floor",
    "wake_rate": "Wake rate",
    "wake_charge": "Charge per wake",
    "new_activity": "New activity",
    "level": "Level",
}


def session_report(session: Session, battery: BatterySettings, *, meter: str | None = None) -> Report:
    found = analyze_session(session, meter=meter, everything=True)
    data, (opening, *details) = plain(found.data), found.summary.splitlines()
    warnings, notes = list(found.warnings), {"Where the charge goes": details}
    figures = {
        "Mean current": _level(data["current_a"] or {}, mean="A"),
        "Mean power": _level(data["power_w"] or {}, mean="W"),
        "Sleep floor": _level(data, sleep_current_a="A", sleep_power_w="W"),
        "Charge": _level(data, charge_c="C"),
        "Energy": _level(data, energy_j="J"),
    }
    if battery.cell:
        try:
            life = battery_life(session, battery, meter=meter)
            notes["Battery life"] = life.summary.splitlines()
            warnings += life.warnings
        except InputError as error:
            notes["Battery life"] = [error.message]
    tables = [_activities("Activities", data), _rails(data), _stretches(data), _provenance([("", session)])]
    return Report(
        title=session.label,
        result=Result(opening, found.data, list(dict.fromkeys(warnings))),
        figures={name: figure for name, figure in figures.items() if figure},
        pictured=[("", session)],
        meter=meter,
        notes={heading: lines for heading, lines in notes.items() if lines},
        tables=[table for table in tables if table.rows],
    )


def comparison_report(
    baseline: Sequence[Session],
    candidate: Sequence[Session],
    battery: BatterySettings,
    *,
    meter: str | None = None,
    commits: Result | None = None,
) -> Report:
    """`commits` is what `commits_between` says."""
    found = comparison_of(baseline, candidate, meter=meter)
    result = as_result(found, battery_change(found, baseline, candidate, battery, meter), commits)
    changes = {_PARTS[cause]: part for cause, part in found.parts.items() if part.baseline or part.candidate}
    basis = found.basis[:-2].replace("_", " ").capitalize()
    parts = Table(
        "The change, and the draw that each part accounts for",
        ("Part", "Before", "After", "Change", "95% interval", "Verdict"),
        [_change_row(name, change, found.unit) for name, change in {basis: found, **changes}.items()],
    )
    pictured = [("before", baseline[-1]), ("after", candidate[-1])]
    tables = [
        parts,
        *(
            _activities(f"Activities {role}", plain(analyze_session(run, meter=meter, everything=True).data))
            for role, run in pictured
        ),
        _provenance([*(("before", run) for run in baseline), *(("after", run) for run in candidate)]),
    ]
    _, before, after, change, _, _ = parts.rows[0]
    return Report(
        title=f"{_side(candidate)} against {_side(baseline)}",
        result=Result(result.summary, result.data, list(dict.fromkeys(found.warnings))),
        verdict=found.verdict,
        figures={f"{basis} before": before, f"{basis} after": after, "Change": change},
        pictured=pictured,
        meter=meter,
        tables=[table for table in tables if table.rows],
    )


def _side(runs: Sequence[Session]) -> str:
    return runs[-1].label + f" and {len(runs) - 1} more" * (len(runs) > 1)


def _level(row: Row, **units: str) -> str:
    """The first of these keys that has a value, in its unit."""
    return next(
        (format_si(row[key], unit, digits=3) for key, unit in units.items() if row.get(key) is not None), ""
    )


def _change_row(name: str, change: Change, unit: str) -> list[str]:
    def signed(value: float) -> str:
        return "+" * (value > 0) + format_si(value, unit, digits=3, noise=change.margin / 2)

    sides = [format_si(value, unit, digits=3) for value in (change.baseline, change.candidate)]
    relative = (
        "" if change.change_percent is None else f" ({percent(change.change_percent / 100, signed=True)})"
    )
    interval = f"{signed(change.change - change.margin)} to {signed(change.change + change.margin)}"
    return [name, *sides, signed(change.change) + relative, interval, change.verdict]


def _activities(title: str, data: Row) -> Table:
    rows = [
        [
            percent(row["share"]),
            str(row["count"]),
            format_duration(row["period_s"]) if row["period_s"] else "",
            format_duration(row["duration_s"]),
            _level(row, charge_c="C", energy_j="J"),
            _level(row, peak_a="A", peak_w="W"),
        ]
        for row in data["activities"][:_MOST_ROWS]
    ]
    return Table(title, ("Share", "Count", "Every", "Lasts", "Each takes", "Peak"), rows)


def _rails(data: Row) -> Table:
    rows = [
        [
            name,
            *(_level(rail, **{key: unit}) for key, unit in (("current_a", "A"), ("power_w", "W"))),
            _level(rail, sleep_current_a="A"),
            "" if rail["share"] is None else percent(rail["share"]),
        ]
        for name, rail in data["rails"].items()
    ]
    return Table(
        "Rails", ("Rail", "Current", "Power", "Sleep floor", "Own share"), rows if len(rows) > 1 else []
    )


def _stretches(data: Row) -> Table:
    rows = [
        [
            row["label"],
            str(row["count"]),
            format_duration(row["duration_s"]),
            _level(row, current_a="A", power_w="W"),
            _level(row, charge_c="C"),
            _level(row, energy_j="J"),
        ]
        for row in data.get("markers", ())[:_MOST_ROWS]
    ]
    return Table("Marked stretches", ("Label", "Count", "Lasts", "Mean", "Charge", "Energy"), rows)


def _provenance(runs: Sequence[tuple[str, Session]]) -> Table:
    columns = ("Side", "Session", "Started", "Length", "Meter", "Commit", "Mode")
    rows = [[role, *_origin(session)] for role, session in runs]
    filled = [number for number in range(len(columns)) if any(row[number] for row in rows)]
    return Table("Measured", [columns[n] for n in filled], [[row[n] for n in filled] for row in rows])


def _origin(session: Session) -> Iterator[str]:
    manifest, known = session.manifest, session.manifest.provenance
    yield session.label
    yield "" if manifest.started_at is None else iso_time(manifest.started_at)[:19].replace("T", " ")
    yield format_duration(session.duration_s) + f" ({session.state})" * (session.state != "complete")
    yield ", ".join(dict.fromkeys(rail.info.model for rail in session.streams.values()))
    yield str(known.get("commit") or "")[:10] + " with changes" * bool(known.get("dirty"))
    yield str(known.get("mode") or "")
