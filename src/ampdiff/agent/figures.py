"""Checks the figures in an answer against what the model was told."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ampdiff.core.units import unit_scale

_WORDS = {"微": "µ", "毫": "m", "纳": "n", "安": "A", "伏": "V", "瓦": "W"}
_WORDS |= {"micro": "µ", "milli": "m", "nano": "n", "amperes": "A", "amps": "A", "volts": "V", "watts": "W"}
# Replaced before the words that they hold.
_WORDS = {"安时": "Ah", "瓦时": "Wh", "库仑": "C", "焦耳": "J", "秒": "s"} | _WORDS
_WORDS |= {"coulombs": "C", "joules": "J", "seconds": "s"}
_NUMBER = r"(?<![\d.])\d{1,12}(?:,\d{3}){0,3}(?:\.(\d{1,12}))?(?:e([-+]?\d\d?))?"
# A bare C is more often a temperature or a battery's rate than a charge.
_UNIT = "[nuµμmk]?(?:[AW]h|[AVWJs])|[nuµμm]C"
_FIGURE = re.compile(rf"({_NUMBER})[ \u00a0\u202f]?({_UNIT})(?![A-Za-z])")
_IN_DATA = re.compile(rf'"(?:\w+_[avwcjs]|mean|std|min|max|p50|p99|baseline|candidate|change)":-?({_NUMBER})')
#: A constant in source code, such as `INTERVAL_MS 500`, whose name ends with its unit.
_IN_CODE = re.compile(r"(?i)_([num][asv])\b[\s=:(]{1,40}(\d{1,12}(?:\.\d{1,12})?)")
#: A figure may differ from its source by this share, besides its own rounding.
_SLACK = 0.01


@dataclass(frozen=True)
class Figure:
    text: str
    #: `A`, `V`, `W`, `C`, `J` or `s`.
    unit: str
    value: float
    #: Half of its last digit.
    rounding: float


def figures(text: str) -> Iterator[Figure]:
    """Currents, voltages, powers, charges, energies and times, as English or Chinese text gives them."""
    for word, symbol in _WORDS.items():
        text = text.replace(word, symbol)
    for match in _FIGURE.finditer(text):
        number, decimals, exponent, spelling = match.groups()
        if known := unit_scale(spelling):
            unit, scale = known
            rounding = 0.5 * 10.0 ** (int(exponent or 0) - len(decimals or ""))
            yield Figure(match[0], unit, float(number.replace(",", "")) * scale, rounding * scale)


def claims(answer: str) -> list[Figure]:
    """A time of a second or more is left out, being as often advice, such as to record for 30 s, as a finding."""
    return [figure for figure in figures(answer) if figure.unit != "s" or figure.value < 1]


def unsupported(answer: str, sources: Iterable[str]) -> list[str]:
    """The answer's figures that are in none of the sources, even when rounded."""
    known: set[tuple[str | None, float]] = set()
    for source in sources:
        known |= {(figure.unit, figure.value) for figure in figures(source)}
        known |= {(None, float(match[1].replace(",", ""))) for match in _IN_DATA.finditer(source)}
        for spelling, number in _IN_CODE.findall(source):
            unit = spelling[0].lower() + spelling[1].upper().replace("S", "s")
            known |= {(figure.unit, figure.value) for figure in figures(f"{number} {unit}")}

    def is_known(figure: Figure) -> bool:
        margin = figure.rounding + _SLACK * figure.value
        return any(
            unit in (None, figure.unit) and abs(value - figure.value) <= margin for unit, value in known
        )

    return list(dict.fromkeys(figure.text for figure in claims(answer) if not is_known(figure)))
