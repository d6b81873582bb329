"""What the meters show now."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ampdiff.answers.base import ABSENT, Absent, Label
from ampdiff.answers.budgets import BudgetRow
from ampdiff.answers.meters import ReadingRow, Readings, Total
from ampdiff.core.meter import UNITS, MeterInfo
from ampdiff.core.notes import Amount, Note, error_note, note, verbatim
from ampdiff.core.rails import rail_shares, share_voltage, top_rails
from ampdiff.core.units import iso_time
from ampdiff.findings.caveats import output_notices
from ampdiff.findings.standing import reading_budgets
from ampdiff.live.reaching import STREAM_HZ, outdated, reach_smoothed
from ampdiff.project.checkout.provenance import board_state
from ampdiff.project.context import Context
from ampdiff.recorder.client import PATIENCE_S
from ampdiff.recorder.latest import LatestReading
from ampdiff.recorder.live import SMOOTHED_TICKS

#: A reading older than this is worth a warning, and so is a meter whose own timestamp stands still this long.
_OLD_S = 5
_STUCK_S = 10
#: A stream that was watched for less may not have shown its wakes yet.
_WATCHED_S = 5
#: A bursty load's scatter is its wakes, not noise, and must not cost a reading more digits than this.
_BURSTY_NOISE_SHARE = 0.005


def read_now(context: Context, meter: str | None = None) -> Readings:
    links = context.links(meter)
    statuses, errors = reach_smoothed(links, PATIENCE_S)
    rows = []
    caveats = [error_note(error) for error in errors.values()]
    for name, status in statuses.items():
        assert status.reading is not None
        info = MeterInfo._from_json(status.info)
        rows.append(_row(name, status.reading, info))
        caveats += [caveat.about(name) for caveat in _caveats(status.reading, info)]
    total: Total | Absent = ABSENT
    if len(links) > 1:
        fed_by = context.project.config.fed_by
        total = _total(rows, fed_by)
        rows = _with_shares(rows, fed_by)
    budgets: tuple[BudgetRow, ...] = ()
    if context.project.config.settings.budgets:
        bursty = {name for name, status in statuses.items() if status.reading and status.reading.bursty}
        summed = _total(rows, context.project.config.fed_by)
        mode = board_state(context.project).mode
        budgets = tuple(reading_budgets(context.project, rows, summed, mode=mode, bursty=bursty))
    return Readings(
        budgets=budgets or ABSENT,
        readings=tuple(rows),
        total=total,
        unavailable=tuple(errors) or ABSENT,
        notices=output_notices({name: status.output for name, status in statuses.items()}),
        caveats=(*caveats, *outdated(links, statuses)),
        labels=tuple(_labels(rows)),
    )


def _labels(rows: Sequence[ReadingRow]) -> Iterator[Label]:
    if any(row.simulated for row in rows):
        yield "simulated"
    if any(row.voltage_assumed for row in rows):
        yield "assumed"
    if any(row.stale for row in rows):
        yield "stale"


def _row(name: str, reading: LatestReading, info: MeterInfo) -> ReadingRow:
    # Several ticks are averaged, so a reading's last useful digit is a little finer than one tick's noise.
    noise_share = (reading.noise or 0) / abs(reading.level or 1) / math.sqrt(SMOOTHED_TICKS)
    return ReadingRow(
        meter=name,
        time=iso_time(reading.time),
        voltage_v=reading.voltage_v,
        current_a=reading.current_a,
        power_w=reading.power_w,
        energy_j=reading.energy_j,
        energy_since=iso_time(reading.energy_since) if reading.energy_since else None,
        noise_a=reading.noise_a,
        simulated=info.simulated,
        stale=bool(reading.stale),
        voltage_assumed=reading.voltage_v is not None and "voltage_v" not in info.quantities,
        missing=reading.missing,
        noise_share=min(noise_share, _BURSTY_NOISE_SHARE) if reading.bursty else noise_share,
        remarks=tuple(_remarks(reading, info)),
    )


def _remarks(reading: LatestReading, info: MeterInfo) -> Iterator[Note]:
    unit = UNITS[reading.quantity]
    if reading.bursty:
        mean, peak = Amount(reading.recent_mean, unit), Amount(reading.recent_peak, unit)
        yield note("recent_load", mean=mean, peak=peak, seen_s=reading.recent_s)
        return
    if reading.step:
        yield note(
            "stepped", before=Amount(reading.step["from"], unit), age_s=round(reading.step["age_s"], 1)
        )
    yield noise_note(reading, info.resolution_a if unit == "A" else info.resolution_w)


def noise_note(reading: LatestReading, resolution: float | None) -> Note:
    if reading.noise is None and not (reading.repeated and reading.noise_ticks <= 1):
        return note("noise_unknown")
    # Close to Student's t at 95%, without the time that SciPy takes to load.
    freedom = max(reading.noise_ticks - 1, 1)
    spread = (2 + 2.4 / freedom + 4.4 / freedom**2) * (reading.noise or 0)
    if threshold := max(spread, resolution or 0):
        return note("noise_threshold", threshold=Amount(threshold, UNITS[reading.quantity]))
    return note("no_noise", seen_s=reading.recent_s)


def age_caveats(reading: LatestReading) -> Iterator[Note]:
    """Say why the reading may not be current, if there is a reason."""
    age_s = time.time() - reading.time
    if reading.stale:
        yield note("stale_value", reason=reading.stale)
    elif age_s > _OLD_S:
        yield note("last_reported", age_s=age_s)
    elif reading.stamp_stuck_s > _STUCK_S:
        yield note("reply_stuck", stuck_s=reading.stamp_stuck_s)
    elif reading.repeated:
        yield note("replies_repeat")


def _caveats(reading: LatestReading, info: MeterInfo) -> Iterator[Note]:
    yield from verbatim(info.warnings)
    yield from age_caveats(reading)
    if reading.bursty:
        # With no figures in it, one warning serves every bursty rail.
        yield note("bursty_load")
    elif (info.rate_hz or 0) >= STREAM_HZ and reading.recent_s < _WATCHED_S:
        yield note("watched_briefly", seen_s=reading.recent_s)


def _sum(figures: Sequence[float | None]) -> float | None:
    return None if None in figures else sum(figure or 0.0 for figure in figures)


def _total(rows: Sequence[ReadingRow], fed_by: Mapping[str, str | None]) -> Total:
    top_names = top_rails([row.meter for row in rows], fed_by)
    top = [row for row in rows if row.meter in top_names]
    current_a = (
        _sum([row.current_a for row in top]) if share_voltage([row.voltage_v for row in top]) else None
    )
    return Total(power_w=_sum([row.power_w for row in top]), current_a=current_a)


def _with_shares(rows: Sequence[ReadingRow], fed_by: Mapping[str, str | None]) -> list[ReadingRow]:
    watts = {row.meter: row.power_w for row in rows if row.power_w is not None}
    shares = rail_shares(watts, fed_by) if len(watts) == len(rows) else {}
    return [
        replace(row, share=shares.get(row.meter), feeds_others=row.meter in fed_by.values()) for row in rows
    ]
