"""Reads a stream's `meta` table, and works out lost rows from the samples and summaries."""

import json
import sqlite3
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ampdiff.core.meter import QUANTITIES, MeterInfo
from ampdiff.store.database import damaged
from ampdiff.store.sealing import RESERVE

_STATES = ("recording", "complete", "interrupted")


class StreamMeta(NamedTuple):
    info: MeterInfo
    state: Any
    reason: str | None
    start_s: float
    end_s: float
    samples_from_s: float
    #: What was lost, and had to be worked out.
    damage: str | None


def read_stream_meta(db: sqlite3.Connection, folder: Path) -> StreamMeta:
    meta: dict[str, Any] = {}
    for key, value in db.execute("SELECT key, value FROM meta"):
        with suppress(ValueError, TypeError):
            meta[key] = json.loads(value)
    lost = []
    try:
        info = MeterInfo._from_json(meta["info"])
    except (KeyError, TypeError, AttributeError):
        lost.append("description of the meter")
        info = _info_from_samples(db, folder)
    if not isinstance(end_s := meta.get("end_s"), int | float):
        lost.append("length")
        ends = "SELECT max(end_s) FROM (SELECT end_s FROM summaries UNION ALL SELECT end_s FROM gaps)"
        end_s = db.execute(ends).fetchone()[0] or 0.0
    if (state := meta.get("state")) not in _STATES:
        lost.append("state")
        state = "recording" if (folder / RESERVE).exists() else "interrupted"
    damage = f"{folder.name} has lost its {' and '.join(lost)}" if lost else None
    if damage:
        warning = f"This session is damaged: {damage}. Its figures come from the samples that remain."
        info = replace(info, warnings=(warning, *info.warnings))
    reason = meta.get("reason")
    return StreamMeta(
        info=info,
        state=state,
        reason=reason if isinstance(reason, str) else damage,
        start_s=_seconds(meta, "start_s", folder),
        end_s=end_s,
        samples_from_s=_seconds(meta, "samples_from_s", folder),
        damage=damage,
    )


def _seconds(meta: dict[str, Any], key: str, folder: Path) -> float:
    if not isinstance(value := meta.get(key, 0.0), int | float):
        raise damaged(folder, f"its {key} is no number")
    return value


def _info_from_samples(db: sqlite3.Connection, folder: Path) -> MeterInfo:
    stored = {
        name for (names,) in db.execute("SELECT DISTINCT columns FROM samples") for name in names.split()
    }
    quantities = tuple(quantity for quantity in QUANTITIES if quantity in stored)
    if not quantities:
        raise damaged(folder, "it has lost its description of the meter, and has no samples")
    has_power = db.execute(
        "SELECT 1 FROM summaries WHERE quantity = 'power_w' AND covered_s LIMIT 1"
    ).fetchone()
    (interval_s,) = db.execute("SELECT min(interval_s) FROM samples").fetchone()
    return MeterInfo(
        model="unknown meter",
        quantities=quantities,
        rate_hz=1 / interval_s if interval_s else None,
        # Only on mains is no power worked out from a current and a voltage.
        mains={"current_a", "voltage_v"} <= stored and not has_power,
        warnings=("Its meter is unknown: it may have been simulated, or have had caveats of its own.",),
    )
