"""Words a battery's life, and what it rests on."""

import math
from collections.abc import Callable, Iterator

from ampdiff.answers.battery import BatteryLife
from ampdiff.core.notes import Amount
from ampdiff.core.units import format_percent
from ampdiff.text.notes import Reader, Sentence, amount, labelled, say
from ampdiff.text.reply import Detail, words

_YEAR_DAYS = 365.25
#: Between these, a life is given in years too.
_FEWEST_DAYS_AS_YEARS, _MOST_DAYS_AS_YEARS = 730, 36000
_NAMED_DRAWS = 4
#: A comparison needs a third digit to show a small change, and one run must read the same everywhere.
_LIFE_DIGITS = 3
#: The cell data supports no more.
_RANGE_DIGITS = 2
_ASSUMPTIONS = {
    "capacity": "capacity",
    "self_discharge": "self-discharge",
    "cutoff": "cut-off",
    "pulse_sag": "pulse sag",
    "regulator": "regulator",
}


def _unit_for(days: float) -> tuple[str, float]:
    """Give the unit that suits a life, and how many of it make a day."""
    if days >= 2:
        return "days", 1
    return ("h", 24) if days >= 1 / 12 else ("min", 1440)


def _as_shown(days: float) -> float:
    per_day = _unit_for(days)[1]
    return float(f"{days * per_day:.{_LIFE_DIGITS}g}") / per_day


def format_days(days: float) -> str:
    unit, per_day = _unit_for(days)
    return f"{_as_shown(days) * per_day:g} {unit}"


def _range_end(days: float, outwards: Callable[[float], int]) -> tuple[str, str]:
    unit, per_day = _unit_for(days)
    number = _as_shown(days) * per_day
    step = 10.0 ** (math.floor(math.log10(number or 1)) - _RANGE_DIGITS + 1)
    return f"{outwards(round(number / step, _LIFE_DIGITS)) * step:g}", unit


def format_range(low_days: float, high_days: float) -> str:
    """Round outwards, so that the range holds the life as it is shown."""
    low, low_unit = _range_end(low_days, math.floor)
    high, high_unit = _range_end(high_days, math.ceil)
    return (
        f"{low} to {high} {high_unit}" if low_unit == high_unit else f"{low} {low_unit} to {high} {high_unit}"
    )


def _battery_days(
    *, battery: str, meter: str | None, old: float, new: float, is_real: bool, buffered: bool
) -> str:
    subject = f"{battery} for {meter} alone" if meter else battery
    days = _days_moved(old, new) if is_real else f"about {format_days(new)} either way"
    return f"{subject}: {days}, if a capacitor carries the wakes." if buffered else f"{subject}: {days}."


def _days_moved(old: float, new: float) -> str:
    # The three figures add up as they are printed.
    moved = format_days(abs(_as_shown(new) - _as_shown(old)) or abs(new - old))
    sides = f"{format_days(old)} to {format_days(new)}"
    return f"{sides}, {moved} won" if new > old else f"{sides}, {moved} lost"


def _pulse_sag(*, sag: Amount, pulse: Amount, usable: tuple[float, float]) -> str:
    shares = " to ".join(dict.fromkeys(map(format_percent, usable)))
    return f"{amount(sag, 2)} at {amount(pulse, 2)}, so {shares} of the capacity is usable"


SENTENCES: dict[str, Sentence] = {
    "battery_days": _battery_days,
    "days_need_verdict": "Days of battery need a verdict.",
    "days_need_mean": "Days of battery need a mean draw, and this verdict is on something else.",
    "days_need_one_routine": "Days of battery need runs that keep one routine: estimate each side by itself.",
    "no_battery_life": "No battery life: {error}",
    "cannot_supply_wakes": "{battery} cannot supply the {load:2} wakes: even when fresh it is then below the"
    " {cutoff_v:.3g} V cut-off.",
    "cannot_supply_mean": "{battery} cannot supply a mean of {load:2}: even when fresh it is then below the"
    " {cutoff_v:.3g} V cut-off.",
    "current_without_voltage": "The session has a current but no voltage, which this estimate needs.",
    "power_without_voltage": "The session has a power but no voltage, which this estimate needs.",
    "give_voltage_or_mah": "State the voltage (voltage_v, or --voltage for a file), or give a capacity in mAh.",
    "give_voltage_or_wh": "State the voltage (voltage_v, or --voltage for a file), or give a capacity in Wh.",
    "draws_nothing": "The session draws nothing on average.",
    "check_the_polarity": "Check the meter's wiring and polarity.",
    # Caveats.
    "beyond_shelf_life": "That is beyond a shelf life of about {years:g} years, so ageing will decide.",
    "peaks_cost_capacity": "The {peak:2} peaks cost much of the capacity, unless a capacitor carries them.",
    "peaks_may_reset": "The {peak:2} peaks may reset the device even on a fresh cell, unless a capacitor carries them.",
    "beyond_cell_data": "The mean current is beyond the data for this cell, so expect less.",
    "episodes_as_seen": "Each episode counts for the share of the time that it had here. The routine alone draws"
    " {routine}.",
    "added_peak_unknown": "The added load's peak is unknown, so the sag that it causes is not counted.",
    "voltage_assumed": "The supply voltage is assumed, not measured.",
    # The values of `assumptions`.
    "bare_capacity": "{capacity}, up to 15% less",
    "cell_capacity": "{capacity} ({model}, 21 °C), up to 15% less",
    "scaled_capacity": "{capacity} (scaled from {model}, 21 °C), up to 15% less",
    "self_discharge": "{least_percent:g}-{most_percent:g}% a year",
    "unknown_self_discharge": "0-3% a year (name a rechargeable cell: it loses far more)",
    "cutoff": "{cutoff_v:.3g} V",
    "unknown_cutoff": "leaves 0-15% unused",
    "pulse_sag": _pulse_sag,
    "unknown_sag": "unknown without a named cell",
    "linear_regulator": "none or linear, so the battery gives the measured current",
    "no_regulator": "none, so the battery gives the measured power",
    "stated_converter": "a converter, {efficiency:.0%} efficient",
    "unknown_converter": "a converter, 70-95% efficient",
}


@words(BatteryLife, details={"as_measured": Detail("figures as measured", 0, ("assumptions",))})
def _life(answer: BatteryLife, reader: Reader) -> Iterator[str]:
    if answer.what_if:
        yield f"A what-if, not a measurement: {'; '.join(answer.what_if)}."
    if answer.obstacle:
        yield say(answer.obstacle)
    if answer.life_days and answer.range_days:
        condition = "With a capacitor that carries them" if answer.obstacle else answer.battery
        days = f"about {_length(answer.life_days)} ({format_range(*answer.range_days)})"
        estimate = f"{condition}: {days}, at {_load(answer)}."
        yield f"If the whole life is like this capture: {estimate}" if answer.too_short else estimate
    if answer.as_measured and answer.as_measured.life_days:
        yield f"As measured: about {_length(answer.as_measured.life_days)}."
    stated = [f"{_ASSUMPTIONS[name]} {say(note)}" for name, note in answer.assumptions.items()]
    yield f"Assumed: {'; '.join(stated)}."


def _length(days: float) -> str:
    if _FEWEST_DAYS_AS_YEARS < days < _MOST_DAYS_AS_YEARS:
        return f"{format_days(days)}, or {days / _YEAR_DAYS:.2g} years"
    return format_days(days)


def _load(answer: BatteryLife) -> str:
    draws = [amount(draw) for draw in answer.draws[:_NAMED_DRAWS]]
    if len(answer.draws) > _NAMED_DRAWS:
        draws.append("…")
    return labelled(" + ".join(draws), answer.is_simulated)
