"""Puts a comparison into words."""

import math
from statistics import fmean

from ampdiff.analysis.families import Members, seen
from ampdiff.analysis.judgement import Change, Rule
from ampdiff.analysis.parts import Cause, Pair, Split
from ampdiff.analysis.wording import CHARGE_UNITS, percent
from ampdiff.core.meter import UNITS, Quantity
from ampdiff.core.units import format_duration, format_si

_PLACES: dict[Cause, str] = {
    "sleep_floor": "in the sleep floor",
    "wake_rate": "in the wake rate",
    "wake_charge": "in the charge per wake",
    "new_activity": "in one activity",
}


def headline(change: Change, basis: str, unit: str, rail: str | None) -> str:
    """`Worse: +310 µA (+290 to +330), mean current 152 µA to 462 µA (+204%).`"""
    noise = min(change.margin / 2, abs(change.baseline) / 100)
    before, after = (format_si(value, unit, noise=noise) for value in (change.baseline, change.candidate))
    # Where a rail is named there are several, and the figures are those of all together.
    figures = f"{'total ' * bool(rail)}{basis[:-2].replace('_', ' ')} {before} to {after}"
    verdict = change.verdict.capitalize() + (f" on {rail}" if rail and change.is_real else "")
    if change.change_percent is None or change.interval_percent is None:
        return f"{verdict}: {figures}."
    relative = percent(change.change_percent / 100, signed=True)
    if change.is_real:
        return f"{verdict}: {_with_interval(change, unit)}, {figures} ({relative})."
    low, high = (percent(bound / 100, signed=True) for bound in change.interval_percent)
    return f"{verdict}: {figures}, {relative} ({low} to {high})."


def _with_interval(change: Change, unit: str) -> str:
    number, prefixed = format_si(abs(change.change), unit, digits=3, noise=change.margin / 2).split()
    scale = 10.0 ** (3 * round(_exponent(abs(change.change) / float(number)) / 3))
    decimals = len(number.partition(".")[2])
    middle, low, high = (
        f"{(change.change + side * change.margin) / scale:+.{decimals}f}" for side in (0, -1, 1)
    )
    return f"{middle} {prefixed} ({low} to {high})"


def _exponent(value: float) -> int:
    return round(math.log10(value))


def reasons(change: Change, cause: Cause | None, found: Split, quantity: Quantity, rule: Rule) -> list[str]:
    """The cause, and any other part that really changed."""
    if "level" in found.parts:
        return ["The load is steady, and its whole level moved."] if cause else []
    said = []
    if cause:
        share = found.parts[cause].change / change.change
        amount = "All of it is" if share > 0.95 else "Most of it is" if share > 0.5 else "The largest part is"
        said.append(f"{amount} {_PLACES[cause]}: {_detail(cause, found, quantity)}.")
    others = [
        _detail(other, found, quantity)
        for other, part in sorted(found.parts.items(), key=lambda item: -abs(item[1].change))
        if other != cause
        and part.is_real
        and abs(part.change) >= max(rule.tolerance * abs(part.baseline), 1.3 * part.margin)
    ]
    if others:
        said.append(f"{'Also' if cause else 'But'} {'; and '.join(others)}.")
    return said


def _mover(cause: Cause, found: Split) -> Pair:
    direction = found.parts[cause].change
    movers = [pair for pair in found.pairs if pair.shared != (cause == "new_activity")]
    return max(movers, key=lambda pair: pair.moved(cause) * direction)


def _mean(members: Members, figure: str) -> float:
    return fmean(getattr(activity, figure) for activity in seen(members))


def _detail(cause: Cause, found: Split, quantity: Quantity) -> str:
    part, unit, charge_unit = found.parts[cause], UNITS[quantity], CHARGE_UNITS[quantity]
    if cause == "sleep_floor":
        before, after = (format_si(value, unit, digits=3) for value in (part.baseline, part.candidate))
        if not any(pair.after.present for pair in found.pairs):
            return f"it no longer sleeps at {before}, and draws a steady {after}"
        return f"the floor {'rose' if part.change > 0 else 'fell'} from {before} to {after}"
    pair = _mover(cause, found)
    old, new = pair.family.baseline, pair.family.candidate
    name = f"{format_si(_mean(old if seen(old) else new, 'peak'), unit, digits=2)} wake"
    if cause == "new_activity":
        members, side = (new, pair.after) if seen(new) else (old, pair.before)
        what = f"{name} of {format_duration(_mean(members, 'duration_s'))}"
        what += f" every {format_duration(1 / side.rate)}" if _mean(members, "count") > 1 else ""
        return f"there is a new {what}" if seen(new) else f"the {what} is gone"
    if cause == "wake_rate" or not (seen(old) and seen(new)):
        before, after = (format_duration(1 / side.rate) for side in (pair.before, pair.after))
        return f"the {name} comes every {after} instead of {before}"
    before, after = (format_si(_mean(members, "charge"), charge_unit, digits=3) for members in (old, new))
    if _lasts_differently(pair):
        was, now = (format_duration(_mean(members, "duration_s")) for members in (old, new))
        return f"the {name} takes {after} instead of {before}, and lasts {now} instead of {was}"
    text = f"the {name} takes {after} instead of {before}"
    if math.isclose(_mean(old, "peak"), _mean(new, "peak"), rel_tol=0.02):
        return text
    was, now = (format_si(_mean(members, "peak"), unit, digits=3) for members in (old, new))
    return f"{text}, and peaks at {now} instead of {was}"


def _lasts_differently(pair: Pair) -> bool:
    """Whether its length, more than its height, changed its charge."""
    if not (seen(pair.family.baseline) and seen(pair.family.candidate)):
        return False
    longer = _mean(pair.family.candidate, "duration_s") / _mean(pair.family.baseline, "duration_s") - 1
    return longer / (pair.after.charge / pair.before.charge - 1 or 1.0) > 0.5


def usual_cause(cause: Cause | None, change: Change, found: Split) -> str | None:
    if cause is None or change.verdict != "worse":
        return None
    if cause == "sleep_floor":
        if not any(pair.after.present for pair in found.pairs):
            return "A busy loop, a held wake lock or an attached debugger looks like this."
        if found.parts[cause].change < 30e-6:
            return (
                "A floating pin, a pull resistor, retained RAM or a sensor left in standby looks like this."
            )
        return "A peripheral or clock left on, or a lighter sleep mode, looks like this."
    if cause == "wake_charge":
        if _lasts_differently(_mover(cause, found)):
            return "A busy wait, logging, retries or a longer packet looks like this."
        return "More transmit power, a faster clock or another peripheral on while awake looks like this."
    return {
        "wake_rate": "A shorter timer or advertising interval, or a noisy interrupt, looks like this.",
        "new_activity": "A new timer, task or sensor poll looks like this.",
        "level": "A faster clock, less idle time or a peripheral left on looks like this.",
    }[cause]


def time_and_draw(energy: Change, time: Change) -> list[str]:
    """Whether marked work changed in cost through its length or its draw."""
    if not (energy.is_real and energy.baseline > 0):
        return []
    longer = time.candidate / time.baseline
    draw = percent(energy.candidate / energy.baseline / longer - 1, signed=True)
    before, after = format_duration(time.baseline), format_duration(time.candidate)
    return [
        f"It takes {after} instead of {before} ({percent(longer - 1, signed=True)}), and the draw meanwhile is {draw}."
    ]
