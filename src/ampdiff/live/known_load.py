"""Checks a meter against a resistor, which shows a wrong unit, shunt or wiring."""

import math
import re

from ampdiff.core.errors import InputError
from ampdiff.core.notes import Amount, Note, note
from ampdiff.core.trace import Trace
from ampdiff.core.units import format_si
from ampdiff.text.notes import say

#: A PPK2 is good to 10%, and a common resistor to 5%.
TOLERANCE = 0.15
_FEWEST_STEPS = 10
_FACTORS = {"": 1.0, "r": 1.0, "R": 1.0, "k": 1e3, "K": 1e3, "M": 1e6}


def parse_resistance(text: str) -> float:
    """`330`, `1k`, `4.7 kΩ`, `4k7` or `1M`. A small m is refused, since it is often meant as mega."""
    match = re.fullmatch(
        r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([rRkKM]?)([0-9]{0,3}) ?(?i:Ω|ohms?)?", text.strip()
    )
    if match and (not match[3] or (match[2] and "." not in match[1])):
        number = float(f"{match[1]}.{match[3]}" if match[3] else match[1])
        if ohms := number * _FACTORS[match[2]]:
            return ohms
    raise InputError(f"{text[:40]!r} is not a resistance.", hint="Write it as 330, 4.7k or 1M.")


def check_load(name: str, trace: Trace, ohms: float, nominal_v: float | None) -> Note:
    """Say that the meter agrees with the resistor, or raise with the likely cause."""
    if trace.output in ("off", "unknown"):
        raise InputError(
            f"The output is {trace.output}, so the resistor may have no power.",
            hint=f"Run `ampdiff supply {name} --on`, then this again.",
            code="output_off",
        )
    volts = trace.stats("voltage_v").mean if trace.stats("voltage_v") else nominal_v
    if volts is None:
        raise InputError(
            "It measures no voltage, so the resistor's current is unknown.",
            hint=f"Set voltage_v in [meters.{name}].",
            code="no_voltage",
        )
    # A voltage and a current that are both out by 1000 would agree with each other.
    if not 0.1 <= abs(volts) <= 1000 or (nominal_v and _unit_slip(volts / nominal_v)):
        raise InputError(
            f"It reads {format_si(volts, 'V', digits=3)}" + (f", not {nominal_v:g} V." if nominal_v else "."),
            hint="Check that the supply is on, and the unit stated for the voltage.",
            code="wrong_reading",
        )
    is_measured = "voltage_v" in trace.info.quantities and trace.stats("voltage_v")
    code = "resistor" if is_measured else "resistor_at_assumed"
    resistor = note(code, ohms=Amount(ohms, "Ω"), voltage=Amount(volts, "V"))
    agreements = []
    if current := trace.stats("current_a"):
        agreements.append(_compare(current.mean, volts / ohms, "A", trace.info.resolution_a, resistor))
    if "power_w" in trace.info.quantities and (power := trace.stats("power_w")):
        # A sketch prints power in coarse steps, and does not say how coarse.
        step_w = trace.info.resolution_w or (trace.info.resolution_a or 0) * volts * 20
        if (
            not current
            or volts**2 / ohms >= _FEWEST_STEPS * step_w
            or _unit_slip(power.mean * ohms / volts**2)
        ):
            agreements.append(_compare(power.mean, volts**2 / ohms, "W", trace.info.resolution_w, resistor))
    return agreements[0]


def _unit_slip(ratio: float) -> str | None:
    """How a ratio near a power of 1000 is out."""
    steps = round(math.log(ratio, 1000)) if ratio > 0 else 0
    if steps and 0.5 < ratio / 1000.0**steps < 2:
        return f"{1000 ** abs(steps):,} times too {'high' if steps > 0 else 'low'}"
    return None


def _compare(measured: float, expected: float, unit: str, step: float | None, resistor: Note) -> Note:
    ratio = measured / expected
    reads = note(
        "reads_resistor", measured=Amount(measured, unit), resistor=resistor, expected=Amount(expected, unit)
    )
    if step and abs(expected) < _FEWEST_STEPS * step and not _unit_slip(ratio):
        cause, hint = (
            f"its steps of {format_si(step, unit, digits=2)} are too coarse to tell",
            "Use a smaller resistor.",
        )
    elif abs(ratio - 1) <= TOLERANCE:
        return note("load_agrees", reads=reads, percent=max(math.ceil(abs(ratio - 1) * 100), 1))
    elif slip := _unit_slip(ratio):
        cause, hint = (
            slip,
            "A unit is probably wrong, such as mA for A. Correct it in the meter's entry or sketch.",
        )
    elif ratio < -0.5:
        cause, hint = "the sign is reversed", "Swap the meter's two current terminals."
    elif abs(ratio) < 0.02:
        cause, hint = "almost no current flows", "Check that the resistor is connected, and the supply on."
    else:
        cause = f"{abs(ratio - 1):.0%} too {'high' if ratio > 1 else 'low'}"
        hint = (
            "Check the resistor's value, that nothing else is connected, and any shunt value in the sketch."
        )
    raise InputError(f"{say(reads)}: {cause}.", hint=hint, code="wrong_reading")
