"""The one grammar of dates and times. It both tells them from other cells and takes them apart."""

import re
from datetime import UTC, datetime

import numpy as np

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = (
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
    r"(?P<date>\d{1,4}[-/.年 ](?:\d\d?|[A-Za-z]{3,9})[-/.月 ]\d{1,4}|\d{8}"
    rf"|(?i:{'|'.join(_MONTHS)})[A-Za-z]* +\d\d?(?:,? \d{{4}})?)日?"
)
_TIME = (
    r"(?P<before>[上下]午)? ?(?P<hour>\d\d?[:.\-时]|\d\d)(?P<minute>\d\d?)(?:[:.\-分]?(?P<second>\d\d?)秒?)?"
    r"(?:[.,:](?P<part>\d+))? ?(?P<after>[AaPp][Mm])? ?"
    r"(?P<zone>Z|[A-Z]{3,4})?(?:(?P<sign>[-+])(?P<ahead>\d\d):?(?P<ahead_minute>\d\d)?)?"
)
#: C's `ctime` puts the year last.
DATE_TIME = rf"^{_DATE},?(?:[T _]*{_TIME}(?: (?P<year>\d{{4}}))?)?$"
ELAPSED = (
    r"^(?:(?P<days>\d+) days?,? )?(?P<minus>-)?(?P<first>\d+):(?P<minute>\d\d?)(?::(?P<second>\d\d?))?"
    r"(?:[.,:](?P<part>\d+))? ?(?P<after>[AaPp][Mm])?(?:Z|[-+]\d\d:?\d\d)?$"
)
#: A time as Finland and Denmark write it, or a date with a short year.
DOTTED = r"^(\d\d?)[.-](\d\d)[.-](\d\d(?:[.,]\d+)?)$"
_FORMS = [re.compile(form) for form in (DATE_TIME, ELAPSED, DOTTED)]
_NUMBER = re.compile(r"\d+(?:[.,]\d+)? ?[A-Z]*")


def is_date_or_time(text: str) -> bool:
    """Eight digits alone are a number, though they could be a date."""
    text = text.strip("[]")
    return not _NUMBER.fullmatch(text) and any(form.match(text) for form in _FORMS)


def has_date(cell: str) -> bool:
    return not re.match(r"\[?(\d+ days?,? )?-?\d+:", cell)


def is_compact_date(cell: str) -> bool:
    return bool(re.fullmatch(r"20\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d(\.\d+)?", cell))


def date_parts(date: str) -> tuple[list[int], str | None]:
    """Give its numbers as they are written, and their order where the date itself shows it."""
    parts = [date[:4], date[4:6], date[6:]] if date.isdecimal() else re.findall(r"\d+|[A-Za-z]+", date)
    months = {name: number for number, name in enumerate(_MONTHS, 1)}
    numbers = [int(part) if part.isdecimal() else months.get(part[:3].lower(), 0) for part in parts]
    has_long_year = len(parts[-1]) > 2
    if parts[0].isalpha():
        return numbers, "mdy"
    if len(parts[0]) > 2:
        return numbers, "ymd"
    if parts[1].isalpha() or "." in date or (numbers[0] > 12 and has_long_year):
        return numbers, "dmy"
    return numbers, "mdy" if numbers[1] > 12 and has_long_year else None


def day_s(date: str, order: str) -> float:
    """Give the Unix time at which it begins in UTC, or NaN."""
    if not date.strip():
        return np.nan
    numbers, shown = date_parts(date.strip())
    order = shown if shown == "ymd" or (shown and date[0].isalpha()) else order
    try:
        year, month, day = (numbers[order.index(part)] for part in "ymd")
        return datetime(year + 2000 if year < 100 else year, month, day, tzinfo=UTC).timestamp()
    except (ValueError, IndexError):
        return np.nan
