"""Chooses the columns that hold the readings. What the file does not settle is refused, with the flag that would."""

import re
from dataclasses import dataclass, replace

import numpy as np

from ampdiff.core.errors import InputError
from ampdiff.formats.capture import argument, no_samples, which_one
from ampdiff.formats.questions import SHUNT, QuestionError, ambiguous, choice
from ampdiff.formats.table.cells import if_garbled, is_value
from ampdiff.formats.table.column import VALUE, Column
from ampdiff.formats.table.headings import ACROSS_SHUNT, BASES, MEASURED, parse_unit
from ampdiff.formats.table.layout import SCOPE_CHANNEL, Layout, listing, no_unit
from ampdiff.formats.table.numbers import Doubles, Numbers
from ampdiff.formats.table.series import NONE

#: A shunt that drops more than this starves its load.
_MOST_DROP_V = 1.0
#: A shunt monitor's full scale.
_MOST_SHUNT_V = 0.33
_MAINS = re.compile(r"\b(pf|power factor|cos|ac|vac|mains|apparent|reactive)\b|功率因数")
#: No battery-powered device runs at this, and every mains supply is above it.
_MAINS_V = 85.0
#: Between the phases of an industrial supply.
_HIGHEST_MAINS_V = 750.0
#: Of several columns: the sum of the phases, and an INA219's bus voltage.
_PREFERRED = r"\b(total|sum)\b|bus( v|$)"


@dataclass(frozen=True)
class Channel:
    """A column that holds a quantity."""

    column: Column
    numbers: Numbers
    unit: str
    #: The column whose cells give this one's unit.
    units: Column | None
    #: Where the column holds the volts across a shunt.
    shunt_ohm: float | None = None

    def magnitudes(self) -> Doubles:
        """Give the size of its first readings, in SI."""
        unit = parse_unit(self.unit.split(",")[0], exact=True)
        return np.abs(self.column.sample) * (unit.scale if unit else 1)


#: By role. The first is the main one.
Channels = dict[str, Channel]


def find_channels(layout: Layout) -> Channels:
    if layout.options.shunt_ohm and (across := _across_shunt(layout)):
        return _shunt_channels(layout, across)
    channels: Channels = {}
    _add(layout, channels, "current")
    _add(layout, channels, "power")
    if not channels or "energy" in _chosen(layout):
        _add(layout, channels, "energy")
    if "energy" in channels:
        return {"energy": channels["energy"]}
    if not channels:
        raise _nothing_measured(layout)
    _add(layout, channels, "voltage")
    return channels


def _chosen(layout: Layout) -> set[str]:
    return {"energy" if role == "counter" else role for role in layout.options.columns}


def _add(layout: Layout, channels: Channels, role: str) -> None:
    """An unclear current stops the import. An unclear voltage or power beside a clear current is left out."""
    main, chosen = next(iter(channels.values()), None), _chosen(layout)
    try:
        if column := _choose(layout, role, main):
            channel = _channel(layout, role, column)
            if main:
                _check_same_clock(layout, column, main.column)
            if main and role == "voltage" and role not in chosen:
                _check_not_shunt(channel, main)
            if role == "voltage" and role not in layout.options.units:
                _check_not_millivolts(channel)
            channels[role] = channel
    except QuestionError as question:
        if role in chosen or not (main or chosen & set(MEASURED)):
            raise
        layout.warnings.append(f"The {role} was left out. {question}")


def _choose(layout: Layout, role: str, main: Channel | None) -> Column | None:
    typed = layout.options.columns
    if typed.get(role, NONE if role in layout.dialect.ignored else "") == NONE:
        return None
    key = "counter" if role == "energy" and "counter" in typed else role
    if (given := layout.given(key)) and (key in typed or _of_rail(layout, [given], main)):
        return given
    found = _of_rail(layout, layout.candidates(role), main)
    filled = [column for column in found if any(map(is_value, column.top))]
    # Numbers with a unit that is not known are a question too.
    found = filled or [column for column in found if column.heading.unit or column.has_numbers]
    found = [column for column in found if column.heading.named] or found
    found = [column for column in found if re.search(_PREFERRED, column.words)] or found
    if len(found) > 1:
        raise which_one(f"Several columns could be the {role}: {listing(found)}.", role, found[0].typed_name)
    return found[0] if found else None


def _of_rail(layout: Layout, columns: list[Column], main: Channel | None) -> list[Column]:
    """Where a table has several rails, keep those columns whose headings are most like the main one's."""
    rails = layout.candidates(main.column.role or "current") if main else []
    if main is None or main.shunt_ohm or not set(rails) - {main.column}:
        return columns
    shared = {column: column.shared_words(main.column) for column in columns}
    own = [each for each in columns if all(shared[each] >= each.shared_words(rail) for rail in rails)]
    return [column for column in own if shared[column] == max(map(shared.__getitem__, own))]


def _channel(layout: Layout, role: str, column: Column) -> Channel:
    # A bare `v` may as well stand for "value".
    if role != "voltage" and column.role == "voltage" and (column.words != "v" or column.heading.unit):
        hint = f"If they are across a shunt, pass its resistance as --shunt OHMS, with no --unit {role}."
        raise ambiguous(f"{column.shown} holds volts, which are no {role}.", hint, SHUNT)
    in_cells = [unit.symbol for unit in column.cell_units if unit.base == BASES[role]]
    unit = layout.unit(role, column)
    if in_cells:
        return Channel(column, column.numbers(unit, BASES[role]), ", ".join(in_cells), column.units)
    if unit is None:
        raise no_unit(role, column)
    return Channel(column, column.numbers(unit), unit.symbol, None)


def _check_same_clock(layout: Layout, column: Column, main: Column) -> None:
    own, mains = layout.own_clocks.get(column), layout.own_clocks.get(main)
    if own and mains and own.cells != mains.cells:
        raise ambiguous(f"{column.shown} has times of its own.", "For a power, give the --voltage.")


def _check_not_shunt(voltage: Channel, main: Channel) -> None:
    volts, drawn = voltage.magnitudes(), main.magnitudes()
    if not 3 <= len(volts) == len(drawn) or volts.max() > _MOST_SHUNT_V:
        return
    with np.errstate(all="ignore"):
        follows = np.corrcoef(volts, drawn)[0, 1] > 0.99
    if follows:
        raise ambiguous(
            f"{voltage.column.shown} is small and follows the current, as a shunt's voltage does.",
            f"Give the supply's --voltage, or if this is it, pass --column voltage={argument(voltage.column.name)}.",
        )


def _check_not_millivolts(voltage: Channel) -> None:
    """A bare `V` may name the quantity, and not its unit."""
    volts = voltage.magnitudes()
    if len(voltage.column.name.strip()) == 1 and volts.size and np.median(volts) > _HIGHEST_MAINS_V:
        raise no_unit("voltage", voltage.column)


def _unknown_numbers(layout: Layout) -> list[Column]:
    """Find the columns of numbers that have no role, leaving out one that looks like the clock."""
    found = [each for each in layout.columns if each.role is None and each is not layout.given("time")]
    found = [each for each in found if not each.heading.aside or re.fullmatch(f"{VALUE}|state", each.words)]
    found = [each for each in found if each.has_numbers]
    return [each for each in found if not each.rises()] or found[-1:]


def _nothing_measured(layout: Layout) -> QuestionError:
    found = (
        f"No column is clearly a current, a power or an energy. The columns are {listing(layout.columns)}."
    )
    by_shunt = "If a voltage is across a shunt, pass its resistance as --shunt OHMS."
    volts = _volt_columns(layout)
    unknown = [column for column in _unknown_numbers(layout) if column not in volts]
    if volts and not unknown:
        return ambiguous(found, by_shunt, SHUNT)
    unknown = [column for column in unknown if re.fullmatch(r"i ?\d", column.words)] or unknown
    is_likely = len(unknown) == 1
    needs = [choice("current", first.typed_name, is_likely=is_likely) for first in unknown[:1]]
    shown = argument(unknown[0].typed_name) if is_likely else "NAME"
    hint = f"Name one, as in --column current={shown}, or likewise power or energy. {by_shunt}"
    return ambiguous(found, hint + if_garbled(layout.table.header), *needs)


def _volt_columns(layout: Layout) -> list[Column]:
    """Find those that could be across a shunt. One that says so outranks the rest."""
    volts = [column for column in layout.columns if column.role == "voltage"]
    said = [column for column in volts if ACROSS_SHUNT.search(column.words)]
    inputs = [column for column in layout.columns if SCOPE_CHANNEL.fullmatch(column.words)]
    bare = [column for column in layout.columns if column.role is None and column.words == "shunt"]
    return said or bare or [column for column in volts if not column.heading.aside] or inputs


def _across_shunt(layout: Layout) -> Column | None:
    """Find the column that `--shunt` is about. A supply's voltage beside a current is not it."""
    for role in ("current", "voltage"):
        if role in layout.options.columns and (column := layout.given(role)):
            return None if column.role in MEASURED and not _may_hold_volts(layout, column) else column
    found = _volt_columns(layout)
    measured = layout.candidates(*MEASURED)
    if measured and not any(ACROSS_SHUNT.search(column.words) for column in found):
        found = measured
        if not all(_may_hold_volts(layout, column) for column in measured):
            return None
    found = found or _unknown_numbers(layout)
    if len(found) > 1:
        several = f"Several columns could be across the shunt: {listing(found)}."
        # The first channel may as well be the supply.
        raise which_one(several, "voltage", found[0].typed_name, is_likely=False)
    return found[0] if found else None


def _may_hold_volts(layout: Layout, column: Column) -> bool:
    """People call a scope's channel `Current`. Only a unit says that it holds one."""
    has_unit = column.heading.unit or column.cell_units or "current" in layout.dialect.units
    return column.role == "current" and not has_unit


def _shunt_channels(layout: Layout, column: Column) -> Channels:
    if "current" in layout.options.units:
        hint = "Leave out --unit current. If the file names no unit, pass --unit voltage=V or mV."
        raise InputError("With --shunt, the column holds volts and not a current.", hint=hint)
    if layout.dialect.only_volts and set(column.cells) <= {"0", "1", "X"}:
        raise no_samples("it holds a channel's logic levels, and not its analog samples")
    across = replace(_channel(layout, "voltage", column), shunt_ohm=layout.options.shunt_ohm)
    volts = across.magnitudes()
    if (volts := volts[np.isfinite(volts)]).size and np.median(volts) > _MOST_DROP_V:
        layout.warnings.append(
            f"{column.shown} is about {np.median(volts):.2g} V, which is more than a shunt drops: "
            "check that it was measured across the shunt, and that --shunt allows for any gain."
        )
    channels, chosen = {"current": across}, _chosen(layout)
    # A scope's other channel may be anything, so the supply is read only where that is clear.
    if {"current", "voltage"} <= chosen or ("voltage" not in chosen and ACROSS_SHUNT.search(column.words)):
        _add(layout, channels, "voltage")
    return channels


def is_mains(layout: Layout, voltage: Channel | None) -> bool:
    words = " | ".join(f"{column.words} {column.name.lower()}" for column in layout.columns)
    if layout.dialect.mains:
        return True
    if "dc" in layout.options.units.get("voltage", "").lower():
        return False
    if _MAINS.search(words):
        return True
    if voltage is None or re.search(r"\b(v?dc|battery|pack)\b", words):
        return False
    volts = voltage.magnitudes()
    volts = volts[volts < 1e6]  # without overloads
    return bool(volts.size and np.percentile(volts, 75) > _MAINS_V)
