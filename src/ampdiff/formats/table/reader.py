"""From a table's cells to a capture."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ampdiff.core.blocks import Block, Marker
from ampdiff.core.meter import MeterInfo
from ampdiff.core.units import counted, format_duration
from ampdiff.formats import nordic
from ampdiff.formats.capture import ROLES, Capture, Source, as_samples, plausible_start
from ampdiff.formats.coverage import without_partial_power
from ampdiff.formats.table.cells import Table
from ampdiff.formats.table.channels import Channels, find_channels, is_mains
from ampdiff.formats.table.clock import Ends
from ampdiff.formats.table.dialects import NORDIC
from ampdiff.formats.table.energy import as_amounts
from ampdiff.formats.table.layout import Layout
from ampdiff.formats.table.ordering import put_in_order
from ampdiff.formats.table.rows import Rows
from ampdiff.formats.table.spacing import Spacing, measure_spacing
from ampdiff.formats.table.spill import Spill
from ampdiff.formats.table.timeline import Span, Timeline, hold_sparse
from ampdiff.formats.table.timing import Timing, find_timing, sample_seconds


def read(source: Source, table: Table) -> Capture:
    if source.preview:
        source.preview(table.header, table.sample)
    layout = Layout(source, table)
    channels = find_channels(layout)
    mains = is_mains(layout, channels.get("voltage"))
    timing = find_timing(layout, channels)
    rows = Rows(source, layout, channels, timing)
    spill, restarts_s = put_in_order(rows.spill, timing.clock) if timing.clock else (rows.spill, [])
    how, warnings = table.how | _account(layout, channels, timing), source.warnings
    is_total = False
    if energy := channels.get("energy"):
        spill, is_total = as_amounts(spill, layout, energy.column, timing)
        how["energy"] = "a running total" if is_total else "an amount per row"
    for found in rows.placeholders.values():
        # A counter's own checks bridge a spike, and ask about a leap.
        warnings += found.warnings() + ([] if is_total else found.doubts())
    if held := _hold_sparse_channels(spill, rows):
        how["held_for_rows"] = held
    spacing = _spacing(spill, timing)
    if spacing.same_s:
        warnings.append(
            "Rows were stamped as they arrived, in packets: each packet was spread over its interval."
        )
    holds = "gap" in source.options.units or (layout.dialect.holds and "energy" not in spill)
    timeline = Timeline(spill, spacing, holds=holds)
    info = _info(layout, rows, timeline, mains=mains)
    if layout.dialect.name == NORDIC and "current" in spill:
        info = nordic.as_the_app_stores(info)
        warnings += _undo_nordic_app(spill, info.rate_hz)
    if info.mains and "power_w" not in info.quantities:
        warnings.append(
            "This looks like mains, where voltage times current is not power: no power is given. "
            "If it is DC, pass --unit voltage=VDC."
        )
    blocks = partial(_blocks, timeline, spill, info, rows.notes.about.get("assumed_voltage_v"))
    capture = Capture(info=info, duration_s=0, blocks=blocks, how=how, is_table=True)
    capture.warnings = list(dict.fromkeys(warnings))
    capture.markers = [Marker(at - timeline.origin_s, "clock restarted", "log") for at in restarts_s]
    _survey(capture, timeline, spill, rows)
    if clock := timing.calendar or timing.clock:
        first_s = float(sample_seconds(layout, clock)[0]) if timing.calendar else timeline.origin_s
        capture.started_at, assumed = clock.start(first_s)
        capture.warnings += assumed
    capture.started_at = plausible_start(rows.notes.about.get("started_at")) or capture.started_at
    has_empty_cells = any(count < spill.rows for count in rows.valid.values())
    return without_partial_power(capture, source.progress) if has_empty_cells else capture


def _blocks(timeline: Timeline, spill: Spill, info: MeterInfo, volts: object) -> Iterator[Block]:
    assumed_v = volts if isinstance(volts, int | float) and 0 < volts < 1e6 else None
    for span in timeline.spans():
        columns = spill.read(span.first, span.first + len(span.starts_s))
        if "energy" in columns:
            with np.errstate(over="ignore"):
                columns["power"] = as_samples(columns["energy"] / span.durations_s)
        named: dict[str, Any] = {quantity: columns[ROLES[quantity]] for quantity in info.quantities}
        named |= {"digital": columns["digital"]} if "digital" in columns else {}
        yield from timeline.blocks(span, named, assumed_voltage_v=assumed_v)


def _undo_nordic_app(spill: Spill, rate_hz: float | None) -> list[str]:
    """Make gaps of the samples that the app lost. Below its full rate they are blended in, and cannot be seen."""
    floor, any_lost = nordic.Floor(), False
    for first, stop in spill.ranges():
        floor.add(spill.column("current", first, stop))
        # With the row before, and enough after to see how a run ends.
        low, high = max(first - 1, 0), stop + nordic.MOST_LOST + 1
        current = spill.column("current", low, high)
        if rate_hz != nordic.FULL_RATE_HZ or not (filled := current == nordic.LEAST_A).any():
            continue
        if "digital" in spill:
            filled &= spill.column("digital", low, high) == 0
        current = current.copy()
        for start, end in nordic.lost_runs(filled, current, exact=False):
            if first <= low + start < stop:
                current[start:end] = np.nan
                any_lost = True
        spill.write("current", low, current)
    return ([nordic.LOST_WARNING] if any_lost else []) + floor.warnings(rate_hz)


def _hold_sparse_channels(spill: Spill, rows: Rows) -> dict[str, int]:
    """By role, how many rows each value stands for, where a channel is sampled more slowly than another."""
    fullest = 0 if "duration" in spill else max(rows.valid.values())
    spacings = {
        role: hold_sparse(spill, role) for role, count in rows.valid.items() if count < fullest * 0.75
    }
    return {role: every for role, every in spacings.items() if every > 1}


def _spacing(spill: Spill, timing: Timing) -> Spacing:
    if timing.interval_s and "duration" not in spill:
        return Spacing(timing.interval_s, timing.interval_s)
    return measure_spacing(spill, host_clock=bool(timing.clock and timing.clock.absolute))


def _account(layout: Layout, channels: Channels, timing: Timing) -> dict[str, Any]:
    """Say how the table was read."""
    names, units = {}, {}
    if timing.clock:
        names["time"] = " + ".join(layout.columns[at].name for at in timing.clock.columns)
        units["time"] = timing.clock.form
    is_end = isinstance(timing.lengths, Ends)
    if timing.lengths and (is_end or not timing.clock):
        role = "end" if is_end else "duration"
        names[role], units[role] = layout.columns[timing.lengths.columns[0]].name, timing.lengths.form
    for role, channel in channels.items():
        names[role], units[role] = channel.column.name, channel.unit
    how: dict[str, Any] = {"columns": names, "units": units}
    if layout.decimals.usual == ",":
        how["decimal"] = "comma"
    if (current := channels.get("current")) and current.shunt_ohm:
        how["shunt_ohm"] = current.shunt_ohm
    return how


def _info(layout: Layout, rows: Rows, timeline: Timeline, *, mains: bool) -> MeterInfo:
    roles = {"power" if role == "energy" else role for role, count in rows.valid.items() if count}
    about = rows.notes.about
    return MeterInfo(
        model=f"{layout.dialect.name} {layout.table.kind}".strip(),
        quantities=tuple(quantity for quantity, role in ROLES.items() if role in roles),
        rate_hz=float(f"{1 / timeline.interval_s:.12g}") if timeline.interval_s else None,
        mains=bool(about.get("mains", mains)),
        digital_lines=8 if rows.digital.columns else 0,
        simulated=bool(about.get("simulated")),
    )


def _survey(capture: Capture, timeline: Timeline, spill: Spill, rows: Rows) -> None:
    """Find the length, the holes, and where the markers fall."""
    holes, missing_s = 0, 0.0
    for span in timeline.spans():
        holes, missing_s = holes + len(span.holes), missing_s + float(span.holes_s.sum())
        capture.duration_s = float(span.starts_s[-1] + span.durations_s[-1])
        capture.markers += _markers(span, spill, rows)
        if rows.tally:
            rows.tally.add_samples(spill.read(span.first, span.first + len(span.starts_s)), span.durations_s)
    capture.warnings += rows.tally.warnings() if rows.tally else []
    capture.markers.sort(key=lambda marker: marker.time_s)
    if holes:
        missing = format_duration(missing_s)
        found = f"No row covers {missing}, in {counted(holes, 'hole')}: that is left out of the mean."
        if "duration" not in spill and "energy" not in spill:
            found += " If the logger writes only on a change, or not while asleep, pass --unit gap=hold."
        capture.warnings.append(found)


def _markers(span: Span, spill: Spill, rows: Rows) -> Iterator[Marker]:
    if rows.notes.by_row:
        places = spill.column("note", span.first, span.first + len(span.starts_s))
        for row in np.flatnonzero(places >= 0):
            yield from (
                marker.shifted(float(span.starts_s[row])) for marker in rows.notes.by_row[places[row]]
            )
