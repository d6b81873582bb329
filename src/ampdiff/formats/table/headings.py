"""What a column's heading says: its role and its unit."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ampdiff.core.units import unit_scale

#: The SI unit of each role that has one.
BASES = {"time": "s", "current": "A", "voltage": "V", "power": "W", "energy": "J"}
#: A table needs one of these.
MEASURED = ("current", "power", "energy")
ROLE_OF_BASE = {base: role for role, base in BASES.items()}

_WORDS = {
    "time": "time timestamp timestamps datetime elapsed uptime runtime epoch unix unixtime utc ts millis micros"
    " zeit uhrzeit zeitstempel zeitpunkt temps heure tiempo hora tempo tijd время",
    "date": "date datum fecha",
    "index": "index idx sample samples no nr",
    "current": "current curr cur amps amp ampere amperes amperage strom stromstärke stromstaerke courant"
    " corriente corrente stroom ток ibus ibat ibatt iin iout iload idd icc",
    "voltage": "voltage volt volts spannung tension tensione voltaje spanning напряжение"
    " vbus vbat vbatt vin vout vload vdd vcc",
    "power": "power pwr watt watts wattage leistung wirkleistung puissance potencia potenza мощность apower",
    "energy": "energy energie energia consumption verbrauch zählerstand aenergy",
}
_ROLE_OF_WORD = {word: role for role, words in _WORDS.items() for word in words.split()}
#: Found anywhere in a heading, as these scripts use no spaces.
_ROLE_OF_IDEOGRAPHS = {
    word: role
    for role, words in {
        "date": "日期 日付",
        "time": "时间 時間 时刻 時刻 시간",
        "index": "序号 序號 编号",
        "current": "电流 電流 전류",
        "voltage": "电压 電壓 電圧 전압",
        "power": "功率 功耗 電力 전력",
        "energy": "电能 電能 能量 电量",
    }.items()
    for word in words.split()
}
_ROLE_OF_LETTER = {"t": "time", "i": "current", "u": "voltage", "v": "voltage", "p": "power", "e": "energy"}
#: A column with one of these is about a quantity, and is not the reading itself.
_ASIDE = re.compile(
    r"\b(min|max|minimum|maximum|peak|std|stdev|stddev|sd|raw|limit|set|setpoint|target|range|offset|error"
    r"|returned|ret|reactive|react|apparent|aprt|factor|fund|delta|dt|interval|duration|fractional|zone|unit"
    r"|units|mode|state|status|rate|threshold|adc|code|counts|lsb|assumed)\b"
    r"|最大|最小|峰值|因数|无功|视在|设定|间隔|单位"
)
ACROSS_SHUNT = re.compile(r"shunt|sense|drop|burden|\b[uv] ?sh\b|分流")
#: In lower case.
_SPELLED = {
    spelling: unit
    for unit, spellings in {
        "A": "amp amps ampere amperes 安 安培 а",
        "mA": "milliamp milliamps milliampere milliamperes 毫安 ма",
        "uA": "microamp microamps microampere microamperes 微安 мка",
        "nA": "nanoamp nanoamps 纳安",
        "V": "volt volts 伏 伏特 в",
        "mV": "millivolt millivolts 毫伏 мв",
        "W": "watt watts 瓦 瓦特 вт",
        "mW": "milliwatt milliwatts 毫瓦",
        "uW": "microwatt microwatts 微瓦",
        "kW": "kilowatt kilowatts 千瓦",
        "J": "joule joules 焦耳",
        "kWh": "千瓦时 度",
        "s": "sec secs second seconds sek sekunden 秒 с",
        "ms": "msec millis millisecond milliseconds millisekunden 毫秒 мс",
        "us": "usec μsec micros microsecond microseconds 微秒",
        "ns": "nsec nanos nanosecond nanoseconds 纳秒",
        "min": "mins minute minutes minuten 分 分钟",
        "h": "hr hrs hour hours stunden 小时",
        "d": "day days 天",
    }.items()
    for spelling in spellings.split()
}
_LONG_TIMES = {"min": 60.0, "h": 3600.0, "d": 86400.0}
#: By lower case. A written `MW` is left out below: it is as often megawatts as milliwatts.
_SYMBOLS = {
    (prefix + symbol).lower(): prefix + symbol
    for symbol in ("A", "V", "W", "J", "Wh", "s")
    for prefix in ("", "k", "m", "u", "μ", "n", "p")
    if prefix + symbol not in ("ks", "kA")
} | {"wmin": "Wmin"}
#: A converter of names makes `current_m_a` or `Current M A` of `current_mA`.
_SPLIT_UNIT = re.compile(r"(?i)(?<![^\W_])([kmunpμ])[ _\-.](wh|[avwjs])(?![^\W_])")
_BRACKETS = re.compile(r"[(\[{<【]([^()\[\]{}<>]*)[)\]}>】]")
_SCALED = re.compile(r"(?<![a-z])[x×*/] ?\d|\d ?[x×*]|10\^|\de-?\d|\b0\.\d|\b10+ ?[mμun]?[avws]\b")


class Unit(NamedTuple):
    symbol: str
    base: str
    scale: float


def parse_unit(text: str, *, exact: bool = False) -> Unit | None:
    """A unit in any common spelling. With `exact`, as typed by the user, `MW` is megawatts."""
    text = unicodedata.normalize("NFKC", text).strip()
    if exact and (found := unit_scale(text)):
        return Unit(text, *found)
    if text.startswith(("MW", "MJ")):
        return None
    folded = re.sub(r"^(dc|ac)[ _]?(?=.)|(?<=.)[ _]?(dc|ac|rms)$|[.·\-]", "", text.lower())
    symbol = _SPELLED.get(folded) or _SYMBOLS.get(folded) or folded
    if symbol in _LONG_TIMES:
        return Unit(symbol, "s", _LONG_TIMES[symbol])
    found = unit_scale(symbol) if symbol != folded or folded in _SYMBOLS else None
    return Unit(symbol, *found) if found else None


@dataclass(frozen=True)
class Heading:
    text: str
    #: In lower case, with single spaces between words and without brackets.
    words: str
    role: str | None
    unit: Unit | None
    #: Whether a word gave the role, and not the unit alone.
    named: bool
    aside: bool


def _joined_unit(found: re.Match[str]) -> str:
    """`p_w` and `u_v` are a symbol and its unit, and not picowatts or microvolts."""
    joined = (found[1] + found[2]).lower()
    return found[0] if joined in ("pw", "uv") else joined


def _tokens(text: str) -> list[str]:
    text = re.sub(r"((?i:current|voltage|power|energy|time(?!stamp))|[\u3400-\u9fff]+)", r" \1 ", text)
    text = re.sub(r"^(CH\d)(m?[VA])$", r"\1 \2", text)  # a scope's channel and its unit
    text = re.sub(r"(?<=[a-z]{3})(?=[A-Z][a-z])", " ", text)
    return [token for token in re.split(r"[\s_\-./,:#=\"']+", text) if token]


def _named_role(tokens: list[str]) -> str | None:
    roles = []
    for token in tokens:
        word = token.lower().rstrip("0123456789")
        roles += [role for mark, role in _ROLE_OF_IDEOGRAPHS.items() if mark in word]
        roles += [_ROLE_OF_WORD[word]] if word in _ROLE_OF_WORD else []
    # The last word is the noun: "power supply current". An index or a date only qualifies another word.
    roles = [role for role in roles if role in BASES] or roles
    return roles[-1] if roles else _ROLE_OF_LETTER.get(tokens[0].lower()) if len(tokens) == 1 else None


def _word_units(tokens: list[str]) -> list[Unit]:
    """Last first. A single letter is a unit only at the end, and not as in `phase A`."""
    lettered = len(tokens) > 1 and tokens[-2].lower() in ("phase", "channel", "ch", "rail", "port", "probe")
    last = len(tokens) - 1
    words = [
        t for at, t in enumerate(tokens) if len(t) > 1 or not t.isascii() or (at == last and not lettered)
    ]
    return [unit for word in reversed(words) if (unit := parse_unit(word))]


@lru_cache(maxsize=4096)
def parse_heading(text: str) -> Heading:
    plain = _SPLIT_UNIT.sub(_joined_unit, unicodedata.normalize("NFKC", text[:200]).strip())
    plain = re.sub(r"#$", " no", plain)  # `Reading #` counts the readings.
    if " " in plain and (alone := parse_unit(plain)):
        plain = f"({alone.symbol})"
    bracketed, tokens = _BRACKETS.findall(plain), _tokens(_BRACKETS.sub(" ", plain))
    role = _named_role(tokens)
    in_brackets = [unit for inner in bracketed for part in inner.split(",") if (unit := parse_unit(part))]
    in_words = _word_units(tokens)
    if role in BASES:
        # "Energy Wh (A)" is phase A. "Power (mA)" and "power_ma" are currents.
        fitting = [unit for unit in in_brackets + in_words if unit.base == BASES[role]]
        others = [u for u in in_brackets + in_words[:1] if u.base in ROLE_OF_BASE and len(u.symbol) > 1]
        units = fitting or [u for u in others if u.symbol != "min"] or in_brackets
    else:
        units = in_brackets or ([] if bracketed or not tokens or not parse_unit(tokens[-1]) else in_words)
        if not in_brackets and units and ((len(tokens) == 1 and len(plain) == 1) or units[0].symbol == "min"):
            units = []
    unit = units[0] if units else None
    final = ROLE_OF_BASE.get(unit.base) if unit else role
    words = " ".join(tokens).lower()
    about = f"{words} {' '.join(inner for inner in bracketed if not parse_unit(inner)).lower()}"
    aside = bool(_ASIDE.search(about.replace("min", "") if final == "time" else about))
    aside |= final == "voltage" and bool(ACROSS_SHUNT.search(words) or "ripple" in words)
    return Heading(text, words, final, None if _SCALED.search(plain.lower()) else unit, final == role, aside)


def qualifiers(words: str) -> set[str]:
    """Give the words of a heading that name neither a quantity nor a unit."""
    return {word for word in words.split() if not parse_unit(word) and not parse_heading(word).role}
