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
_IN_DATA = re.compile(
    rf'"(?:\w+_[avwcjs]|\w+_days|mean|std|min|max|p50|p99|baseline|candidate|change)":-?({_NUMBER})'
)
#: A constant in source code, such as `INTERVAL_MS 500`, whose name ends with its unit.
_IN_CODE = re.compile(r"(?i)_([num][asv])\b[\s=:(]{1,40}(\d{1,12}(?:\.\d{1,12})?)")
#: A battery's life, in days for each of its words.
_LIFE_DAYS = {
    "day": 1,
    "天": 1,
    "week": 7,
    "周": 7,
    "month": 30.44,
    "个月": 30.44,
    "year": 365.25,
    "年": 365.25,
}
_LIFE = re.compile(rf"({_NUMBER})[ \u00a0\u202f]?({'|'.join(_LIFE_DAYS)})s?(?![A-Za-z])")
#: The lower end of a range has no unit of its own.
_RANGE_START = re.compile(r"([\d.]{1,12})(?= to [\d.]{1,12} days)")
#: A figure may differ from its source by this share, besides its own rounding.
_SLACK = 0.01
#: From here on, a number of years is a date.
_FIRST_YEAR = 1900


@dataclass(frozen=True)
class Figure:
    text: str
    #: `A`, `V`, `W`, `C`, `J`, `s` or `days`.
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


def _lives(text: str) -> Iterator[Figure]:
    for match in _LIFE.finditer(_RANGE_START.sub(r"\1 days", text)):
        number, decimals, _, word = match.groups()
        rounding = 0.5 * 10.0 ** -len(decimals or "")
        days = _LIFE_DAYS[word]
        yield Figure(match[0], "days", float(number.replace(",", "")) * days, rounding * days)


def claims(answer: str) -> list[Figure]:
    """Whole seconds are left out, being as often advice, such as to record for 30 s, as a finding."""
    found = [figure for figure in figures(answer) if figure.unit != "s" or figure.value < 1]
    return [*found, *(life for life in _lives(answer) if life.value < _FIRST_YEAR * _LIFE_DAYS["year"])]


def unsupported(answer: str, sources: Iterable[str]) -> list[str]:
    """The answer's figures that are in none of the sources, even when rounded."""
    known: set[tuple[str | None, float]] = set()
    for source in sources:
        known |= {(figure.unit, figure.value) for figure in (*figures(source), *_lives(source))}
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
