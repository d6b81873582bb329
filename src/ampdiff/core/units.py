"""Plain SI inside; prefixes, rounding and typed-in quantities at the edges."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from ampdiff.core.errors import InputError

_PREFIXES = {-12: "p", -9: "n", -6: "µ", -3: "m", 0: "", 3: "k", 6: "M", 9: "G", 12: "T"}
_FACTORS = {prefix: 10.0**power for power, prefix in _PREFIXES.items()} | {"u": 1e-6, "μ": 1e-6}
_SCALES = {
    prefix + symbol: (base, factor * scale)
    for prefix, factor in _FACTORS.items()
    for symbol, base, scale in [
        *((unit, unit, 1.0) for unit in ("A", "V", "W", "J", "C", "s", "Hz")),
        ("Wh", "J", 3600.0),
        ("Ah", "C", 3600.0),
    ]
} | {"Wmin": ("J", 60.0)}
_SECONDS = {
    spelling: seconds
    for seconds, spellings in (
        (1e-6, "us µs"),
        (1e-3, "ms 毫秒"),
        (1.0, "s sec secs second seconds 秒"),
        (60.0, "m min mins minute minutes 分钟"),
        (3600.0, "h hr hrs hour hours 小时"),
        (86400.0, "d day days 天"),
    )
    for spelling in spellings.split()
}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
_DURATION_PART = re.compile(rf"({_NUMBER})\s*({'|'.join(sorted(_SECONDS, key=len, reverse=True))})\s*")
_LONGEST_TEXT = 64
#: No meter resolves this: it is what is left when equal figures are subtracted.
_ROUNDING_ERROR = 1e-15


def unit_scale(unit: str) -> tuple[str, float] | None:
    """The SI unit and factor of a spelling such as `mA` or `kWh`. Case matters: `mW` is not `MW`."""
    return _SCALES.get(unit.strip())


def parse_quantity(text: str, unit: str) -> float:
    """Read text such as `50 uA` as a number of `unit`."""
    match = len(text) <= _LONGEST_TEXT and re.fullmatch(rf"\s*({_NUMBER})\s*(\S+)\s*", text)
    if match and (scale := unit_scale(match[2])) and scale[0] == unit:
        return float(match[1]) * scale[1]
    raise InputError(
        f"{text[:_LONGEST_TEXT]!r} is not a quantity in {unit}.",
        hint=f"Write a number and its unit, such as '50 m{unit}'.",
    )


def parse_duration(text: str) -> float:
    """Read `500ms`, `30s`, `8 hours` or `1h30m` as seconds. A bare number is seconds."""
    typed = text.strip().lower()
    if 0 < len(typed) <= _LONGEST_TEXT:
        if re.fullmatch(_NUMBER, typed):
            return float(typed)
        if not _DURATION_PART.sub("", typed):
            return sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(typed))
    raise InputError(f"{text[:_LONGEST_TEXT]!r} is not a duration.", hint="Write it as 500ms, 30s, 5m or 8h.")


def format_si(value: float | None, unit: str, *, digits: int = 4, noise: float | None = None) -> str:
    """`0.24561, "A"` as `245.6 mA`, with no digit finer than the first digit of `noise`."""
    if value is None or not math.isfinite(value):
        return "unknown"
    if abs(value) < _ROUNDING_ERROR:
        return f"0 {unit}"
    prefix_power, last_power = _powers_of_ten(float(f"{value:.{digits}g}"), digits, noise)
    rounded = round(value, -last_power)
    if abs(rounded) >= 10.0 ** (prefix_power + 3):
        # 996 nA has become 1.00 µA.
        prefix_power, _ = _powers_of_ten(rounded, digits, noise)
    decimals = max(prefix_power - last_power, 0)
    return f"{rounded / 10.0**prefix_power:.{decimals}f} {_PREFIXES[prefix_power]}{unit}"


def _powers_of_ten(value: float, digits: int, noise: float | None) -> tuple[int, int]:
    """Choose the power of ten of a value's prefix, and that of the last digit to show."""
    magnitude = math.floor(math.log10(abs(value)))
    last_power = magnitude - digits + 1
    if noise and math.isfinite(noise):
        last_power = max(last_power, min(math.floor(math.log10(noise)), magnitude - 1))
    return min(max(magnitude // 3 * 3, -12), 12), last_power


def format_change(change: float, margin: float, unit: str) -> str:
    """Write a change and the ends of its interval with one prefix: `+310 µA (+290 to +330)`."""
    size, low, high, prefixed_unit = change_figures(change, margin, unit)
    return f"{size} {prefixed_unit} ({low} to {high})"


def change_figures(change: float, margin: float, unit: str) -> tuple[str, str, str, str]:
    """Give a change, the two ends of its interval, and the prefixed unit that they share."""
    prefix_power, last_power = _powers_of_ten(float(f"{change:.3g}") or _ROUNDING_ERROR, 3, margin / 2)
    decimals = max(prefix_power - last_power, 0)

    def scaled(value: float) -> str:
        return f"{value / 10.0**prefix_power:+.{decimals}f}"

    return scaled(change), scaled(change - margin), scaled(change + margin), _PREFIXES[prefix_power] + unit


#: A smaller share is rounding, and is written as zero.
_LEAST_PERCENT = 0.0001


def format_percent(share: float, *, signed: bool = False) -> str:
    """Write a share with about two digits: `34%`, `2.6%`, `0.04%`."""
    size = abs(share) * 100
    decimals = 0
    if _LEAST_PERCENT <= size < 0.095:
        decimals = -math.floor(math.log10(size / 0.95))
    elif size < 9.95 or 99 < size < 99.95:
        decimals = 1
    sign = "+" if signed else ""
    return f"{share * 100:{sign}.{decimals}f}%"


def format_duration(seconds: float) -> str:
    """Three digits, in the unit that a person would choose."""
    for unit, size, start in (("days", 86400, 172800), ("h", 3600, 7200), ("min", 60, 120), ("s", 1, 0.9995)):
        if seconds >= start:
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"
    return format_si(seconds, "s", digits=3)


def format_time(time_s: float, step_s: float = 0.001) -> str:
    """Write a time within a session so that it can be typed back: in seconds, as finely as `step_s`."""
    decimals = max(math.ceil(-math.log10(step_s)), 0)
    return f"{round(time_s, decimals):.12g} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str], most: int) -> str:
    """`a, b and 3 more`."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def format_moment(unix_s: float) -> str:
    """Write `2026-03-01 14:05:09 UTC+01:00`, for a page that may be read in another zone."""
    written = iso_time(unix_s)
    return f"{written[:10]} {written[11:19]} {format_zone(unix_s)}"


def format_zone(unix_s: float) -> str:
    return f"UTC{iso_time(unix_s)[23:]}".removesuffix("+00:00")


def iso_time(unix_s: float) -> str:
    """ISO 8601 to the millisecond, with this machine's offset."""
    return datetime.fromtimestamp(unix_s, UTC).astimezone().isoformat(timespec="milliseconds")
